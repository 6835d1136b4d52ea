//! What a bookie has said that it holds is on its disks, and would be after a power cut.

use daybook_ledger::record::{Copy, State};
use daybook_ledger::{BookieId, EntryId, LedgerId};

use crate::random::census::Census;
use crate::random::truth::{Event, Truth};

/// A census reads every file, so one is taken for only about one acknowledgement in this many.
const SAMPLE: u64 = 97;

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::Synced { by, ledger, entries } if (by.0 / 2 + ledger.0 * 31 + u64::from(entries.0)) % SAMPLE == 0 => {
            let promised = truth.live().filter_map(|(id, story)| Some((id, story.holders.get(&by)?.promised)));
            let current = truth.story(ledger).keeps(by) && truth.holder(ledger, by).tenure == 0;
            holds(truth, by, promised.chain(current.then_some((ledger, entries))));
        }
        Event::Recorded { ledger, record, .. } => {
            let State::Closed(extent) = record.state else { return };
            let before = &truth.story(ledger).record.holders;
            for (&bookie, _) in record.holders.iter().filter(|(_, copy)| **copy == Copy::Complete) {
                if before.get(&bookie) != Some(&Copy::Complete)
                    && truth.holder(ledger, bookie).promised < extent.entries
                {
                    holds(truth, bookie, [(ledger, extent.entries)].into_iter());
                }
            }
        }
        _ => {}
    }
}

fn holds(truth: &Truth, bookie: BookieId, prefixes: impl Iterator<Item = (LedgerId, EntryId)>) {
    if truth.harmed.contains(&bookie) {
        return;
    }
    let census = Census::after_a_power_cut(truth.disk(bookie), bookie);
    for (ledger, entries) in prefixes {
        let found = census.prefix(ledger);
        assert!(found >= entries, "bookie {bookie} has {found} entries of ledger {ledger} on its disks, not {entries}");
    }
}
