//! Taking records out of a stored batch, as compaction does. Those that stay keep their offsets and timestamps.

use std::ops::Range;

use bytes::Bytes;

use super::codec::MAX_PLAIN_BYTES;
use super::{Batch, BatchError, Codec, Levels, NO_TIMESTAMP, Record, Records, TimestampType, at, attribute};
use crate::varint;

/// What is to remain of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Filter<'a> {
    /// For each record in turn, whether it stays.
    pub keep: &'a [bool],
    /// A new delete horizon. Without one the batch keeps what it has.
    pub horizon: Option<i64>,
    /// The most that a batch may grow to. A horizon lengthens every record, and a producer may compress harder.
    pub max_bytes: usize,
}

impl Batch {
    /// The time from which its tombstones, or the marker that it is, may be removed.
    pub fn delete_horizon(&self) -> Option<i64> {
        self.has(attribute::DELETE_HORIZON).then(|| self.i64(at::BASE_TIMESTAMP))
    }

    /// A header alone, which lets a consumer move past the batch's offsets.
    ///
    /// It covers only the last, since sarama 1.43 takes an empty batch for one offset. It is nobody's, and no control
    /// batch, since kafka-python fails on one of those that has no record.
    pub fn emptied(&self) -> Self {
        let mut batch = Self { head: self.head, body: Bytes::new() };
        batch.set(at::BASE_OFFSET, (self.next_offset() - 1).to_be_bytes());
        batch.set(at::LAST_OFFSET_DELTA, 0_i32.to_be_bytes());
        batch.set(at::ATTRIBUTES, (self.attributes() & attribute::LOG_APPEND_TIME).to_be_bytes());
        batch.set(at::PRODUCER_ID, (-1_i64).to_be_bytes());
        batch.set(at::PRODUCER_EPOCH, (-1_i16).to_be_bytes());
        batch.set(at::BASE_SEQUENCE, (-1_i32).to_be_bytes());
        batch.set(at::BASE_TIMESTAMP, NO_TIMESTAMP.to_be_bytes());
        batch.set(at::RECORD_COUNT, 0_i32.to_be_bytes());
        batch.set_records(Codec::None, Levels::DEFAULT, Bytes::new());
        batch.seal();
        batch
    }

    /// Whether compaction has left it no record at or after `offset`, which must lie before its end.
    pub fn is_empty_from(&self, offset: i64) -> bool {
        let may_end_in_a_gap = offset > self.base_offset() && self.record_count() <= self.last_offset_delta();
        self.record_count() == 0 || (may_end_in_a_gap && self.first_at_or_after(i64::MIN, offset) == Ok(None))
    }

    /// What `filter` leaves of this batch, whose `records` the caller has already expanded.
    ///
    /// That is nothing if no record stays, and the very same bytes if nothing changes. Otherwise it is one batch over
    /// the same offsets, or several that share them out if one would be too large.
    pub fn filtered(&self, records: &Records, filter: Filter<'_>) -> Result<Vec<Self>, BatchError> {
        assert_eq!(filter.keep.len(), self.record_count() as usize, "each record has a verdict");
        let mut parts = Vec::new();
        if !filter.keep.contains(&true) {
            return Ok(parts);
        }
        if filter.keep.contains(&false) || filter.horizon.is_some_and(|new| Some(new) != self.delete_horizon()) {
            self.encode_parts(records, filter, self.base_offset()..self.next_offset(), &mut parts)?;
        } else {
            parts.push(self.clone());
        }
        Ok(parts)
    }

    fn encode_parts(
        &self,
        records: &Records,
        filter: Filter<'_>,
        offsets: Range<i64>,
        parts: &mut Vec<Self>,
    ) -> Result<(), BatchError> {
        let (mut part, plain) = self.select(records, filter, &offsets)?;
        let too_large = if plain.len() > MAX_PLAIN_BYTES {
            BatchError::ExpandsTooFar
        } else {
            part.set_records(self.codec()?, Levels::DEFAULT, plain.into());
            if part.size() <= filter.max_bytes {
                part.seal();
                parts.push(part);
                return Ok(());
            }
            BatchError::TooLarge { size: part.size(), limit: filter.max_bytes }
        };
        if part.record_count() == 1 {
            return Err(too_large);
        }
        let middle = kept(records, filter, &offsets).nth(part.record_count() as usize / 2);
        let middle = middle.expect("it was counted")?.offset;
        self.encode_parts(records, filter, offsets.start..middle, parts)?;
        self.encode_parts(records, filter, middle..offsets.end, parts)
    }

    /// A header for the kept records among `offsets`, and those records, not yet compressed.
    fn select(
        &self,
        records: &Records,
        filter: Filter<'_>,
        offsets: &Range<i64>,
    ) -> Result<(Self, Vec<u8>), BatchError> {
        // The horizon takes the place of the base timestamp, which is otherwise that of the first record.
        let horizon = filter.horizon.or(self.delete_horizon());
        let mut base_timestamp = horizon;
        let (mut plain, mut deltas, mut count, mut max_timestamp) = (Vec::new(), Vec::new(), 0_i32, NO_TIMESTAMP);
        for record in kept(records, filter, offsets) {
            let record = record?;
            let unused_attributes = 0;
            deltas.clear();
            deltas.push(unused_attributes);
            let base_timestamp = *base_timestamp.get_or_insert(record.timestamp);
            varint::put_i64(&mut deltas, record.timestamp.wrapping_sub(base_timestamp));
            varint::put_i64(&mut deltas, record.offset - offsets.start);
            varint::put_i64(&mut plain, (deltas.len() + record.content.len()) as i64);
            plain.extend_from_slice(&deltas);
            plain.extend_from_slice(record.content);
            count += 1;
            max_timestamp = max_timestamp.max(record.timestamp);
        }

        let mut part = Self { head: self.head, body: Bytes::new() };
        part.set(at::BASE_OFFSET, offsets.start.to_be_bytes());
        part.set(at::LAST_OFFSET_DELTA, ((offsets.end - 1 - offsets.start) as i32).to_be_bytes());
        part.set(at::BASE_TIMESTAMP, base_timestamp.unwrap_or(NO_TIMESTAMP).to_be_bytes());
        part.set(at::RECORD_COUNT, count.to_be_bytes());
        if self.timestamp_type() == TimestampType::CreateTime {
            part.set(at::MAX_TIMESTAMP, max_timestamp.to_be_bytes());
        }
        if self.base_sequence() >= 0 {
            let skipped = (offsets.start - self.base_offset()) as i32;
            part.set(at::BASE_SEQUENCE, (self.base_sequence().wrapping_add(skipped) & i32::MAX).to_be_bytes());
        }
        if horizon.is_some() {
            part.set(at::ATTRIBUTES, (self.attributes() | attribute::DELETE_HORIZON).to_be_bytes());
        }
        Ok((part, plain))
    }
}

fn kept<'a>(
    records: &'a Records,
    filter: Filter<'_>,
    offsets: &Range<i64>,
) -> impl Iterator<Item = Result<Record<'a>, BatchError>> {
    records.iter().zip(filter.keep).filter_map(|(record, &keep)| match record {
        Ok(record) if !keep || !offsets.contains(&record.offset) => None,
        record => Some(record),
    })
}
