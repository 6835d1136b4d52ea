//! Nothing is shown to a client, or called committed, unless a quorum has acknowledged it or it is inside a closed end.

use daybook_ledger::{EntryId, LedgerId};

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::SentAdd { entry, .. } => committed(truth, entry.header.ledger, entry.header.committed),
        Event::Shown { log, position, .. } => {
            let ledger = truth.ledger_at(log, position);
            let Some(entry) = truth.story(ledger).entry_at(position) else {
                panic!("position {position} of {log} is shown, and was never written to ledger {ledger}");
            };
            committed(truth, ledger, entry.header.id.next());
        }
        Event::Recorded { ledger, record, .. } if !truth.ledgers.contains_key(&ledger) => {
            let needed = record.minimum_copies.max(record.ensemble.len() / 2 + 1);
            assert!(record.quorum >= needed, "ledger {ledger} has too small a quorum: {record:?}");
        }
        _ => {}
    }
}

fn committed(truth: &Truth, ledger: LedgerId, entries: EntryId) {
    let story = truth.story(ledger);
    match story.end {
        _ if entries <= story.committed => {}
        Some(end) => assert!(entries <= end.entries, "ledger {ledger} commits {entries} entries, past its {end:?}"),
        None => assert!(entries <= story.on_a_quorum(), "ledger {ledger} commits {entries} entries with no quorum"),
    }
}
