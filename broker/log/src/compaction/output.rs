//! Writing what is left of a run: its batches, and notes from which readers learn of its aborted transactions.
//!
//! The inputs' notes are not copied, or they would come to outweigh the records. An output has one at each end, one
//! where it stops being clean, and others as its own size asks for them.

use std::collections::BTreeMap;

use daybook_ledger::record::Rewritten;
use daybook_ledger::{Entry, Note, Payload, Position, Rewrite, Segment, Stamp};
use daybook_wire::{Batch, Outcome};

use super::CleanError;
use super::round::blame;
use crate::error::ReadError;
use crate::note::{Abort, Open, Transactions};
use crate::partition::{Partition, offset};
use crate::state::State;

/// A reader of committed records looks about this far ahead for a note.
const NOTE_INTERVAL_BYTES: usize = 1 << 20;

pub(super) struct Output<'a> {
    partition: &'a Partition,
    rewrite: Rewrite<'a, State>,
    /// Where the inputs' last batch ends.
    end: Position,
    /// The clean point, if it lies in the run and has yet to be reached.
    clean: Option<i64>,
    /// The ledger before is as its writer left it, so its last aborts are listed only in this run's first note.
    inherits: bool,
    /// Since the last note. `None` before the first.
    bytes: Option<usize>,
    aborts: Vec<Abort>,
    /// The first offset of each open transaction, by its producer.
    open: BTreeMap<i64, i64>,
}

impl<'a> Output<'a> {
    pub(super) async fn open(partition: &'a Partition, inputs: &[Segment], clean: i64) -> Result<Self, CleanError> {
        let before = partition.log.lock().segments().take_while(|it| it.ledger != inputs[0].ledger).last();
        let last = inputs.iter().rfind(|input| input.first < input.extent.end).unwrap_or(&inputs[0]);
        Ok(Self {
            partition,
            rewrite: partition.log.rewrite(inputs).await?,
            end: last.extent.end,
            clean: (offset(inputs[0].first) < clean).then_some(clean),
            inherits: before.is_some_and(|before| before.rewritten.is_none()),
            bytes: None,
            aborts: Vec::new(),
            open: BTreeMap::new(),
        })
    }

    /// Takes in a note of the inputs.
    pub(super) async fn follow(&mut self, note: Note) -> Result<(), CleanError> {
        let noted = Transactions::of_note(note.state).map_err(ReadError::from)?;
        self.open = noted.open.iter().map(|open| (open.producer_id, open.first_offset)).collect();
        if self.bytes.is_none() {
            self.aborts = if self.inherits { noted.aborts } else { Vec::new() };
            self.note().await?;
        }
        Ok(())
    }

    /// Writes `parts` in the place of `entry`, which holds `batch`.
    pub(super) async fn replace(&mut self, entry: &Entry, batch: &Batch, parts: Vec<Batch>) -> Result<(), CleanError> {
        // Markers go from the clean part, so there the next rewrite cannot tell when a transaction ends.
        if self.clean.take_if(|clean| *clean < batch.next_offset()).is_some() {
            self.note().await?;
        }
        let producer_id = batch.producer_id();
        if let Some(marker) = batch.marker().map_err(blame(entry))? {
            // A consumer that is told of an abort, and never meets its marker, drops the producer's later records.
            let listed = marker.outcome == Outcome::Abort && !parts.is_empty();
            if let Some(first_offset) = self.open.remove(&producer_id).filter(|_| listed) {
                self.aborts.push(Abort { producer_id, first_offset, marker_offset: batch.base_offset() });
            }
        } else if batch.is_transactional() && batch.record_count() > 0 {
            self.open.entry(producer_id).or_insert(batch.base_offset());
        }

        if parts.is_empty() {
            // Consumers must be able to reach the last stable offset too, which may be the clean point.
            let is_needed = entry.header.end == self.end || Some(offset(entry.header.end)) == self.clean;
            return if is_needed { self.append(batch.emptied(), Stamp::NONE).await } else { Ok(()) };
        }
        for part in parts {
            // Records without timestamps go on aging from their arrival.
            let stamp = if part.max_timestamp() < 0 { entry.header.stamp } else { Stamp(part.max_timestamp()) };
            self.append(part, stamp).await?;
        }
        if self.bytes >= Some(NOTE_INTERVAL_BYTES) { self.note().await } else { Ok(()) }
    }

    pub(super) async fn swap(mut self, rewritten: Rewritten) -> Result<(), CleanError> {
        self.note().await?;
        {
            let mut log = self.partition.log.lock();
            let state = log.machine();
            if state.config.compaction.is_none() {
                return Err(CleanError::Interrupted);
            }
            // Or it would go on serving what is deleted, and aborted records that no note gives away any longer.
            state.tail.forget_before(offset(self.end));
        }
        Ok(self.rewrite.swap(rewritten).await?)
    }

    async fn append(&mut self, batch: Batch, stamp: Stamp) -> Result<(), CleanError> {
        self.bytes = self.bytes.map(|bytes| bytes + batch.size());
        let end = Position(batch.next_offset().cast_unsigned());
        // A slice would keep alive all that was read with it, and most of that may be going.
        Ok(self.rewrite.append(Payload(batch.detached().into_parts()), end, stamp).await?)
    }

    async fn note(&mut self) -> Result<(), CleanError> {
        let open = self.open.iter().map(|(&producer_id, &first_offset)| Open { producer_id, first_offset }).collect();
        self.bytes = Some(0);
        Ok(self.rewrite.note(Transactions { open, aborts: std::mem::take(&mut self.aborts) }.into_note()).await?)
    }
}
