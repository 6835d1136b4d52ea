//! All that clients are told, and all that closed ledgers hold, agree: each batch has one position, in its producer's
//! order, and each position has one batch.

use std::collections::BTreeMap;

use daybook_ledger::{LogId, Position};
use daybook_wire::Batch;

use crate::random::truth::{Event, Truth};

/// A producer and a sequence number.
type Name = (i64, i32);

#[derive(Default)]
pub(super) struct History(BTreeMap<LogId, Placed>);

#[derive(Default)]
struct Placed {
    batches: BTreeMap<Position, Name>,
    positions: BTreeMap<Name, Position>,
}

impl History {
    pub(super) fn check(&mut self, truth: &Truth, event: &Event<'_>) {
        match *event {
            Event::Shown { log, position, batch } if batch.record_count() > 0 => self.place(log, position, batch),
            Event::Recorded { log, ledger, record, .. } if record.output.is_none() => {
                let Some(end) = truth.closing(ledger, record) else { return };
                let entries = &truth.story(ledger).entries[..end.entries.0 as usize];
                for entry in entries.iter().filter(|entry| !entry.header.is_note()) {
                    self.place(log, entry.header.start, &Batch::from_stored(entry.payload.0.clone()).unwrap());
                }
            }
            _ => {}
        }
    }

    fn place(&mut self, log: &LogId, position: Position, batch: &Batch) {
        let Placed { batches, positions } = self.0.entry(log.clone()).or_default();
        let name @ (producer, sequence) = (batch.producer_id(), batch.base_sequence());
        assert_eq!(*batches.entry(position).or_insert(name), name, "the batch at {position} of {log} is replaced");
        if batch.is_control() {
            return;
        }
        assert_eq!(*positions.entry(name).or_insert(position), position, "{name:?} is in {log} twice");
        let around = positions.range((producer, sequence - 1)..=(producer, sequence + 1));
        assert!(around.is_sorted_by_key(|(_, position)| position), "{name:?} is out of order in {log}");
    }
}
