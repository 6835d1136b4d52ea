//! Under one id, a bookie never takes back an acknowledgement or a fence, and a fence counts all that came before it.

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::Answered { by, question, holding } => {
            let (ledger, before) = (question.ledger, question.before);
            assert!(holding.fenced || !before.fenced, "bookie {by} has forgotten the fence of ledger {ledger}");
            let (has, had) = (holding.entries, before.promised);
            let now = truth.holder(ledger, by);
            if now.tenure == before.tenure {
                assert!(has >= had, "bookie {by} has {has} entries of ledger {ledger}, and had {had}");
            }
            if holding.fenced && now.tenure == 0 {
                let taken = now.acknowledged;
                assert!(has >= taken, "bookie {by} fences ledger {ledger} at {has} entries, and acknowledged {taken}");
            }
        }
        Event::Synced { by, ledger, entries } => {
            let offered = truth.holder(ledger, by).offered;
            assert!(entries <= offered, "bookie {by} acknowledges {entries} entries of ledger {ledger} past a fence");
        }
        _ => {}
    }
}
