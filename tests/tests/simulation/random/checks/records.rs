//! After every swap, a log holds the latest committed value of each key and nothing that was deleted. A consumer of
//! committed records is shown no other, and misses none that compaction has not done away with.

use std::collections::BTreeMap;

use daybook_ledger::{Entry, LogId, Position};
use daybook_wire::Batch;

use crate::random::truth::{Event, Truth};
use crate::rig::model::Model;

#[derive(Default)]
pub(super) struct Records(BTreeMap<LogId, Model>);

impl Records {
    pub(super) fn check(&mut self, truth: &Truth, event: &Event<'_>) {
        match *event {
            Event::Reached { log, high_watermark } => {
                let model = self.0.entry(log.clone()).or_default();
                while model.end() < high_watermark {
                    let position = Position(model.end().cast_unsigned());
                    let entry = truth.story(truth.ledger_at(log, position)).entry_at(position);
                    model.push(&batch(entry.expect("what is committed was written")));
                }
            }
            Event::Consumed { log, ref offsets, shown, compacted } => {
                self.0[log].check_consumed(offsets.start, offsets.end, shown, compacted);
            }
            Event::Transacted { log, swapped: true } => {
                let linked = truth.linked(log);
                let entries = linked.iter().flat_map(|(_, story)| match story.end {
                    Some(end) => &story.entries[..end.entries.0 as usize],
                    None => &story.entries,
                });
                let batches: Vec<_> = entries.filter(|entry| !entry.header.is_note()).map(batch).collect();
                self.0[log].check_stored(linked[0].1.record.first.0.cast_signed(), &batches);
            }
            _ => {}
        }
    }
}

fn batch(entry: &Entry) -> Batch {
    Batch::from_stored(entry.payload.0.clone()).unwrap()
}
