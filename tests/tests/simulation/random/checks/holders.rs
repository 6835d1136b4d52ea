//! A bookie is in a record before it is sent anything, and stays there until it has dropped its copy or is retired.
//! A drop is final, and leaves enough copies.

use daybook_ledger::record::{Copy, Record, State};
use daybook_ledger::registry::Service;
use daybook_ledger::{BookieId, LedgerId};

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::SentAdd { by, to, entry } => listed(truth, by, to, entry.header.ledger),
        Event::SentFence { by, to, ledger } => listed(truth, by, to, ledger),
        Event::SentFill { by, to, entries } => listed(truth, by, to, entries[0].header.ledger),
        Event::Recorded { by, ledger, record, .. } if truth.ledgers.contains_key(&ledger) => {
            rewritten(truth, by, ledger, record);
        }
        _ => {}
    }
}

/// It may have left since, which the sender cannot know.
fn listed(truth: &Truth, by: &str, to: BookieId, ledger: LedgerId) {
    assert!(truth.story(ledger).holders.contains_key(&to), "{by} sends ledger {ledger} to {to}, which is not listed");
}

fn rewritten(truth: &Truth, by: &str, ledger: LedgerId, record: &Record) {
    for (&id, &was) in &truth.story(ledger).record.holders {
        let (home, retired) = (truth.registry[&id].address == by, truth.service(id) == Some(Service::Retired));
        match (was, record.holders.get(&id)) {
            (Copy::Drop, Some(Copy::Drop)) => {}
            (Copy::Drop, Some(_)) => panic!("{by} takes back the drop of ledger {ledger} on {id}"),
            (_, None) => {
                let gone = retired || (home && (was == Copy::Drop || truth.harmed.contains(&id)));
                assert!(gone, "{by} takes {id} off ledger {ledger}, and nothing will tell it to drop its copy");
            }
            (_, Some(Copy::Drop)) if record.state != State::Deleted => {
                let left = record.holders.values().filter(|&&copy| copy == Copy::Complete).count();
                assert!(left >= record.copies, "{by} leaves ledger {ledger} with {left} copies");
            }
            (_, Some(_)) => {}
        }
    }
}
