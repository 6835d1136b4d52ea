//! One pass over a partition.

use std::collections::BTreeMap;
use std::ops::Range;

use daybook_ledger::record::Rewritten;
use daybook_ledger::{Entry, Position, Scanned, Segment, Stamp};
use daybook_wire::{Batch, BatchError};

use super::keys::{Full, KeyMap};
use super::output::Output;
use super::pace::Pace;
use super::plan::Survey;
use super::sieve::{Bounds, Fate, Sieve};
use super::{Allowance, CleanError};
use crate::metrics;
use crate::partition::{Partition, offset};
use crate::retention::after;

/// Aborts are gathered for this many offsets at a time, which bounds their memory.
const ABORTS_WINDOW: i64 = 1 << 18;

pub(super) struct Round<'a> {
    partition: &'a Partition,
    survey: &'a Survey,
    key_map_bytes: usize,
    pace: Pace,
    /// From the clean point as it is to where this round will leave it.
    dirty: Range<i64>,
    /// The first offset of each aborted transaction that reaches into `window`, by its producer and its marker.
    aborts: BTreeMap<(i64, i64), i64>,
    window: Range<i64>,
}

impl<'a> Round<'a> {
    pub(super) fn new(partition: &'a Partition, survey: &'a Survey, allowance: Allowance) -> Self {
        let (key_map_bytes, pace) = (allowance.key_map_bytes, Pace::new(allowance.bytes_per_second));
        let clean = offset(survey.clean());
        Self { partition, survey, key_map_bytes, pace, dirty: clean..clean, aborts: BTreeMap::new(), window: 0..0 }
    }

    /// Compacts the log against as many of the keys in `dirty` as fit in the map.
    pub(super) async fn sieve(mut self, dirty: &[Segment]) -> Result<usize, CleanError> {
        let (survey, clean) = (self.survey, self.dirty.start);
        self.dirty.end = dirty.last().map_or(clean, |last| offset(last.extent.end));
        let mut keys = KeyMap::new(self.key_map_bytes, (self.dirty.end - clean) as usize);
        let through = self.map(dirty, &mut keys).await?;
        self.dirty.end = through;

        let horizon = after(survey.now_ms, survey.compaction.delete_retention);
        let mut sieve =
            Sieve::new(&keys, Bounds { clean, through, end: offset(survey.end()), now_ms: survey.now_ms, horizon });
        let rewritable = &survey.segments[..survey.rewritable];
        let (count, mut swaps) = (rewritable.partition_point(|segment| offset(segment.first) < through), 0);
        for run in survey.runs(count) {
            let inputs = &rewritable[run.clone()];
            let end = inputs[inputs.len() - 1].extent.end;
            // Only an output's record can say that the clean point has moved.
            let certain = (through > clean && run.end == count)
                || inputs.iter().any(|input| survey.has_expired(input))
                || survey.is_worth_merging(&run);
            if certain || self.would_change(inputs, &mut sieve).await? {
                let (output, due) = self.rewrite(inputs, &mut sieve).await?;
                output.swap(Rewritten { through: end.min(Position(through.cast_unsigned())), due }).await?;
                swaps += 1;
            }
        }
        Ok(swaps)
    }

    /// Joins small ledgers, and takes no record out of them. So they need be neither stable nor old.
    pub(super) async fn merge(mut self) -> Result<usize, CleanError> {
        let (survey, keys) = (self.survey, KeyMap::new(0, 0));
        let mut sieve =
            Sieve::new(&keys, Bounds { clean: 0, through: 0, end: 0, now_ms: survey.now_ms, horizon: i64::MAX });
        let mut swaps = 0;
        for run in survey.runs(survey.rewritable).into_iter().filter(|run| survey.is_worth_merging(run)) {
            let inputs = &survey.segments[run];
            let earlier = || inputs.iter().filter_map(|input| input.rewritten);
            let through = earlier().map(|it| it.through).max().unwrap_or(Position(0));
            let (output, _) = self.rewrite(inputs, &mut sieve).await?;
            output.swap(Rewritten { through, due: earlier().filter_map(|it| it.due).min() }).await?;
            swaps += 1;
        }
        Ok(swaps)
    }

    /// Returns the offset up to which it has mapped every committed key. That may be in the middle of a batch.
    async fn map(&mut self, dirty: &[Segment], keys: &mut KeyMap) -> Result<i64, CleanError> {
        let mut scan = self.partition.log.scan(dirty, self.survey.clean());
        while let Some(scanned) = scan.next().await? {
            let Scanned::Entry(entry) = scanned else { continue };
            let batch = self.read(&entry).await?;
            if batch.is_control() || self.is_aborted(&batch).await? {
                continue;
            }
            for record in batch.records().map_err(blame(&entry))?.iter() {
                let record = record.map_err(blame(&entry))?;
                let Some(key) = record.key.filter(|_| record.offset >= self.dirty.start) else { continue };
                if let Err(Full) = keys.insert(key, record.offset) {
                    return Ok(record.offset);
                }
                self.pace.step(key.len() + record.value.map_or(0, <[u8]>::len)).await;
            }
        }
        Ok(self.dirty.end)
    }

    /// Reads up to the first batch that would change. If none would, `sieve` has moved past the run.
    async fn would_change(&mut self, inputs: &[Segment], sieve: &mut Sieve<'_>) -> Result<bool, CleanError> {
        let (mut trial, mut scan) = (sieve.clone(), self.partition.log.scan(inputs, inputs[0].first));
        while let Some(scanned) = scan.next().await? {
            let Scanned::Entry(entry) = scanned else { continue };
            match self.judge(&entry, &mut trial).await? {
                (_, Fate::Stays { .. }) => {}
                // An earlier output needed it, and it is not worth another.
                (batch, Fate::Goes) if batch.record_count() == 0 => {}
                _ => return Ok(true),
            }
        }
        *sieve = trial;
        Ok(false)
    }

    /// Also returns the earliest horizon in the output.
    async fn rewrite(
        &mut self,
        inputs: &[Segment],
        sieve: &mut Sieve<'_>,
    ) -> Result<(Output<'a>, Option<Stamp>), CleanError> {
        let mut output = Output::open(self.partition, inputs, self.dirty.end).await?;
        let (mut scan, mut earliest) = (self.partition.log.scan(inputs, inputs[0].first), None);
        while let Some(scanned) = scan.next().await? {
            match scanned {
                Scanned::Note(note) => output.follow(note).await?,
                Scanned::Entry(entry) => {
                    let (batch, fate) = self.judge(&entry, sieve).await?;
                    let (parts, due) = fate.apply(&batch).map_err(blame(&entry))?;
                    earliest = earliest.into_iter().chain(due).min();
                    let written = parts.iter().map(Batch::size).sum();
                    output.replace(&entry, &batch, parts).await?;
                    metrics::COMPACTION_WRITTEN_BYTES.inc_by(written as u64);
                    self.pace.moved(written).await;
                }
            }
        }
        Ok((output, earliest.map(Stamp)))
    }

    async fn judge(&mut self, entry: &Entry, sieve: &mut Sieve<'_>) -> Result<(Batch, Fate), CleanError> {
        let batch = self.read(entry).await?;
        let aborted = self.is_aborted(&batch).await?;
        let fate = sieve.judge(&batch, aborted, &mut self.pace).await.map_err(blame(entry))?;
        Ok((batch, fate))
    }

    async fn read(&mut self, entry: &Entry) -> Result<Batch, CleanError> {
        metrics::COMPACTION_READ_BYTES.inc_by(entry.payload.len() as u64);
        self.pace.moved(entry.payload.len()).await;
        Batch::from_stored(entry.payload.0.clone()).map_err(blame(entry))
    }

    async fn is_aborted(&mut self, batch: &Batch) -> Result<bool, CleanError> {
        let (producer, at) = (batch.producer_id(), batch.base_offset());
        if !batch.is_transactional() || batch.is_control() || !self.dirty.contains(&at) {
            return Ok(false);
        }
        if !self.window.contains(&at) {
            self.window = at..self.dirty.end.min(at.saturating_add(ABORTS_WINDOW));
            let aborts = self.partition.aborts_in(self.window.clone()).await?;
            self.aborts = aborts.iter().map(|it| ((it.producer_id, it.marker_offset), it.first_offset)).collect();
        }
        Ok(self.aborts.range((producer, at)..=(producer, i64::MAX)).next().is_some_and(|(_, &first)| first <= at))
    }
}

pub(super) fn blame(entry: &Entry) -> impl Fn(BatchError) -> CleanError + use<> {
    let offset = offset(entry.header.start);
    move |error| CleanError::Batch { offset, error }
}
