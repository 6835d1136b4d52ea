//! A ledger's end takes in all that its writer has committed or still could, and stands as firmly as a commit.

use daybook_ledger::record::Extent;
use daybook_ledger::{EntryId, LedgerId};

use crate::random::truth::{Event, Story, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::Recorded { log, ledger, record, .. } => {
            let Some(end) = truth.closing(ledger, record) else { return };
            let story = truth.story(ledger);
            closed(ledger, story, end);
            if truth.logs[log].recovers(record) {
                leaves_out_no_quorum(ledger, story.on_a_quorum(), end.entries);
            }
        }
        Event::Synced { by, ledger, entries } => {
            let story = truth.story(ledger);
            let Some(end) = story.end.filter(|end| story.recovered && entries > end.entries) else { return };
            let others =
                story.record.ensemble.iter().filter(|&&id| id != by && story.holders[&id].acknowledged > end.entries);
            if others.count() + 1 >= story.quorum() {
                leaves_out_no_quorum(ledger, entries, end.entries);
            }
        }
        _ => {}
    }
}

fn closed(ledger: LedgerId, story: &Story, end: Extent) {
    let committed = story.committed;
    assert!(end.entries >= committed, "ledger {ledger} ends after {} of {committed} committed entries", end.entries);
    let Some(last) = end.entries.previous() else { return };
    let written = story.entries.get(last.0 as usize).map(|entry| Extent::through(&entry.header));
    assert_eq!(Some(end), written, "ledger {ledger} ends with what was not written");

    let needed = story.record.minimum_copies.max(story.record.ensemble.len() + 1 - story.quorum());
    let copies = story.holders.values().filter(|holder| holder.reach >= end.entries).count();
    assert!(copies >= needed, "ledger {ledger} is closed with {copies} copies of its last entry, and needs {needed}");
}

/// The old writer may hear of any quorum, however late.
fn leaves_out_no_quorum(ledger: LedgerId, acknowledged: EntryId, end: EntryId) {
    assert!(acknowledged <= end, "ledger {ledger} is recovered with {end} entries, and a quorum has acknowledged more");
}
