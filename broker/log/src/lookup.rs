//! Finding offsets by time and by leader epoch, and times by offset.

use std::cmp::Reverse;
use std::ops::Range;

use daybook_ledger::{Entry, Position, Stamp};
use daybook_wire::{Batch, Stamped};

use crate::error::ReadError;
use crate::partition::{Partition, offset};
use crate::read::{Isolation, ReadLimit};

/// How much is read at a time where a bookie's index is no help.
const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: i64,
    pub timestamp: i64,
    pub leader_epoch: i32,
}

impl Partition {
    /// The first record at or after `timestamp`. Records without one count as stamped on arrival.
    pub async fn offset_for_time(&self, timestamp: i64) -> Result<Option<Found>, ReadError> {
        let mut from = self.offsets().start;
        while let Some(entry) = self.log.find(Stamp(timestamp), position(from)).await? {
            // A bookie finds only a ledger's first such entry. If its records have gone, the rest must be read.
            let entries = if offset(entry.header.end) > from { vec![entry] } else { self.chunk_at(from).await? };
            if entries.is_empty() {
                break;
            }
            for entry in entries {
                let end = offset(entry.header.end);
                if let Some(found) = first_in(entry, timestamp, from)? {
                    return Ok(Some(found));
                }
                from = end;
            }
        }
        Ok(None)
    }

    /// The first record with the largest timestamp.
    pub async fn max_timestamp(&self) -> Result<Option<Found>, ReadError> {
        let start = self.offsets().start;
        let mut segments: Vec<_> = self.log.lock().segments().filter(|it| offset(it.extent.end) > start).collect();
        segments.sort_by_key(|segment| Reverse(segment.extent.stamp));
        let Some(first) = segments.first() else { return Ok(None) };
        if let Some(found) = self.offset_for_time(first.extent.stamp.0).await? {
            return Ok(Some(found));
        }
        // That record has been deleted, so a ledger's stamp is only a bound.
        let mut largest = Stamp::NONE.0;
        for segment in segments {
            let mut from = start.max(offset(segment.first));
            while largest < segment.extent.stamp.0 && from < offset(segment.extent.end) {
                let entries = self.chunk_at(from).await?;
                from = entries.last().map_or(i64::MAX, |last| offset(last.header.end));
                for entry in entries {
                    largest = largest.max(largest_in(&Batch::from_stored(entry.payload.0)?, start)?);
                }
            }
        }
        self.offset_for_time(largest).await
    }

    /// The first record in `range` that a producer wrote. It takes one batch at a time, and reads nothing ahead.
    pub async fn first_record(&self, range: Range<i64>) -> Result<Option<Stamped>, ReadError> {
        const ONE_BATCH: ReadLimit = ReadLimit { max_bytes: 0, at_least_one: true };
        let mut from = range.start;
        while from < range.end {
            // A batch in memory is read without a wait, and may be slow to expand.
            tokio::task::yield_now().await;
            let batch = match self.read_tail(from, ONE_BATCH, Isolation::Uncommitted, None)? {
                Some(mut cached) => cached.batches.pop(),
                None => {
                    let entry = self.log.read(position(from), 0, position(from)).await?.pop();
                    entry.map(|entry| Batch::from_stored(entry.payload.0)).transpose()?
                }
            };
            let Some(batch) = batch else { break };
            if !batch.is_control()
                && let Some(record) = batch.first_at_or_after(i64::MIN, from)?
            {
                return Ok(Some(record).filter(|record| record.offset < range.end));
            }
            from = batch.next_offset().max(from + 1);
        }
        Ok(None)
    }

    async fn chunk_at(&self, from: i64) -> Result<Vec<Entry>, ReadError> {
        Ok(self.log.read(position(from), CHUNK_BYTES, position(from)).await?)
    }

    /// The latest epoch that is no later than `epoch`, and the offset at which it ended.
    ///
    /// Every epoch up to the present one has an answer, even once its records are gone: with none, a Java consumer
    /// would take its position for truncated, and reset it.
    pub fn epoch_end(&self, epoch: i32) -> (i32, i64) {
        if !(0..=self.epoch()).contains(&epoch) {
            return (-1, -1);
        }
        let log = self.log.lock();
        let epochs = || log.segments().map(|segment| (segment.epoch.0.cast_signed(), segment.first));
        let end = epochs().find(|&(later, _)| later > epoch).map_or(log.committed(), |(_, first)| first);
        let written = epochs().rfind(|&(earlier, _)| earlier <= epoch).filter(|_| epoch < self.epoch());
        (written.map_or(epoch, |(earlier, _)| earlier), offset(end))
    }

    /// The epoch in which `at` was written, or will be.
    pub fn epoch_at(&self, at: i64) -> i32 {
        let holder = self.log.lock().segments().find(|segment| at < offset(segment.extent.end));
        holder.map_or(self.epoch(), |segment| segment.epoch.0.cast_signed())
    }
}

fn position(offset: i64) -> Position {
    Position(offset.cast_unsigned())
}

fn first_in(entry: Entry, timestamp: i64, from: i64) -> Result<Option<Found>, ReadError> {
    let arrived_in_time = entry.header.stamp.0 >= timestamp;
    let batch = Batch::from_stored(entry.payload.0)?;
    let wanted = if batch.max_timestamp() < 0 && arrived_in_time { i64::MIN } else { timestamp };
    let found = batch.first_at_or_after(wanted, from)?;
    Ok(found.map(|Stamped { offset, timestamp }| Found { offset, timestamp, leader_epoch: batch.leader_epoch() }))
}

/// The largest timestamp among the batch's records from `start` on.
fn largest_in(batch: &Batch, start: i64) -> Result<i64, ReadError> {
    if batch.base_offset() >= start && batch.record_count() > 0 {
        return Ok(batch.max_timestamp());
    }
    let mut largest = Stamp::NONE.0;
    for record in batch.records()?.iter() {
        let record = record?;
        if record.offset >= start {
            largest = largest.max(record.timestamp);
        }
    }
    Ok(largest)
}
