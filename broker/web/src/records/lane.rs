//! One partition's part in a page: what it has yet to look at, and the records that it has found. No I/O.
//!
//! A log can only be read forwards. So to go backwards a lane reads a window that ends where it stands, and keeps the
//! last of what it finds there. If one read does not cover the window, it tries a narrower one.

use std::collections::VecDeque;
use std::ops::Range;

use daybook_admin::{Data, Header, Record, RecordQuery};
use daybook_server::Slice;
use daybook_wire::BatchError;
use memchr::memmem::Finder;

use super::cursor::Way;

/// A record that weighs more is never copied.
pub(super) const MAX_RECORD_BYTES: usize = 16 << 20;
/// What a record or a header costs besides its bytes, in memory or as JSON.
const OVERHEAD_BYTES: usize = 128;

pub(super) struct Filter<'a> {
    key: Option<&'a str>,
    text: Option<Finder<'a>>,
}

/// How much a lane may hold. It always has room for one record.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) records: usize,
    pub(super) bytes: usize,
}

pub(super) struct Found {
    pub(super) offset: i64,
    pub(super) timestamp: i64,
    pub(super) weight: usize,
    /// `None` if it is too large.
    pub(super) record: Option<Record>,
}

pub(super) struct Lane {
    pub(super) partition: i32,
    way: Way,
    unread: Range<i64>,
    /// The oldest first.
    found: VecDeque<Found>,
    /// The weight of those.
    pub(super) held: usize,
    window: i64,
    /// How far the partition could be read, when it last answered.
    stable_end: i64,
    pub(super) skipped: u64,
}

impl<'a> Filter<'a> {
    pub(super) fn new(query: &'a RecordQuery) -> Self {
        Self { key: query.key.as_deref(), text: query.grep.as_deref().map(Finder::new) }
    }

    fn passes(&self, record: &daybook_wire::Record<'_>) -> bool {
        let headers = record.headers().flat_map(|header| [Some(header.key), header.value]);
        let mut parts = [record.value, record.key].into_iter().chain(headers).flatten();
        self.key.is_none_or(|key| record.key == Some(key.as_bytes()))
            && self.text.as_ref().is_none_or(|text| parts.any(|part| text.find(part).is_some()))
    }
}

impl Lane {
    pub(super) fn new(partition: i32, way: Way, unread: Range<i64>, limit: usize) -> Self {
        let (found, window, stable_end) = (VecDeque::new(), limit as i64, unread.end);
        Self { partition, way, unread, found, held: 0, window, stable_end, skipped: 0 }
    }

    /// The offset to read from, if it has nothing to give and more to look at.
    pub(super) fn wants(&self) -> Option<i64> {
        let Range { start, end } = self.unread;
        let from = if self.way == Way::Backward { start.max(end - self.window) } else { start };
        (self.found.is_empty() && from < end.min(self.stable_end)).then_some(from)
    }

    /// Leaves out what lies before the partition's `start`.
    pub(super) fn skip_to(&mut self, start: i64) {
        let start = start.clamp(self.unread.start, self.unread.end);
        self.skipped += (start - self.unread.start).cast_unsigned();
        self.unread.start = start;
    }

    /// Notes how far the partition goes, for a slice that may not be looked at.
    pub(super) fn note(&mut self, slice: &Slice) {
        self.stable_end = slice.readable.end;
    }

    /// Looks through what was read `from` the offset that it wanted. Gives the bytes that this took.
    ///
    /// It stops after the batch that passes `max_bytes`, since a small slice may expand to any size.
    pub(super) fn take(
        &mut self,
        from: i64,
        slice: &Slice,
        filter: &Filter<'_>,
        room: Room,
        max_bytes: usize,
    ) -> Result<usize, BatchError> {
        let Some(covers) = slice.covers.clone() else { return Ok(0) };
        self.skip_to(slice.readable.start);
        let (mut reached, mut bytes, mut has_dropped) = (covers.end, 0, false);
        let has_enough = |lane: &Self| lane.found.len() >= room.records || lane.held >= room.bytes;
        let (wanted, is_backward) = (self.unread.clone(), self.way == Way::Backward);
        let is_worth_it = !is_backward || covers.end >= wanted.end;
        'batches: for batch in slice.batches.iter().filter(|batch| is_worth_it && batch.base_offset() < wanted.end) {
            if bytes > max_bytes && batch.base_offset() > from {
                reached = batch.base_offset();
                break;
            }
            for record in batch.records()?.iter() {
                let record = record?;
                let weight = weigh(&record);
                bytes += weight;
                if !wanted.contains(&record.offset) {
                    continue;
                }
                if filter.passes(&record) {
                    self.push(&record, weight);
                    if !is_backward && has_enough(self) {
                        reached = record.offset + 1;
                        break 'batches;
                    }
                    while self.found.len() > room.records.max(1) || self.found.len() > 1 && self.held > room.bytes {
                        self.held -= self.found.pop_front().map_or(0, |oldest| oldest.weight);
                        has_dropped = true;
                    }
                }
            }
        }
        if !is_backward {
            self.unread.start = reached.clamp(wanted.start, wanted.end);
        } else if reached < wanted.end {
            (self.window, self.held) = ((reached - from).min((wanted.end - from) / 2).max(1), 0);
            self.found.clear();
        } else if let Some(oldest) = self.found.front().filter(|_| has_dropped) {
            self.unread.end = oldest.offset;
        } else {
            self.unread.end = from.min(covers.start).max(wanted.start);
            self.window = self.window.saturating_mul(2);
        }
        Ok(bytes)
    }

    fn push(&mut self, record: &daybook_wire::Record<'_>, weight: usize) {
        let &daybook_wire::Record { offset, timestamp, key, value, .. } = record;
        let data = |bytes: &[u8]| Data(bytes.into());
        let record = (weight <= MAX_RECORD_BYTES).then(|| Record {
            partition: self.partition,
            offset,
            timestamp,
            key: key.map(data),
            value: value.map(data),
            headers: record.headers().map(|it| Header { key: data(it.key), value: it.value.map(data) }).collect(),
        });
        self.held += weight;
        self.found.push_back(Found { offset, timestamp, weight, record });
    }

    /// The record that it would give next.
    pub(super) fn head(&self) -> Option<&Found> {
        if self.way == Way::Backward { self.found.back() } else { self.found.front() }
    }

    pub(super) fn pop(&mut self) -> Option<Found> {
        let found = if self.way == Way::Backward { self.found.pop_back() } else { self.found.pop_front() }?;
        self.held -= found.weight;
        Some(found)
    }

    /// What the next page has to go through, which includes what was found and not given.
    pub(super) fn rest(&self) -> Range<i64> {
        match self.head() {
            Some(head) if self.way == Way::Backward => self.unread.start..head.offset + 1,
            Some(head) => head.offset..self.unread.end,
            None => self.unread.clone(),
        }
    }

    /// How many offsets it has left behind since it was `at_first`. What it has only looked at does not count, since the
    /// next page looks at that again.
    pub(super) fn scanned(&self, at_first: &Range<i64>) -> u64 {
        let rest = self.rest();
        (rest.start - at_first.start + (at_first.end - rest.end)).cast_unsigned() - self.skipped
    }

    /// How many offsets of the rest exist.
    pub(super) fn remaining(&self) -> u64 {
        let Range { start, end } = self.rest();
        (end.min(self.stable_end) - start).max(0).cast_unsigned()
    }
}

fn weigh(record: &daybook_wire::Record<'_>) -> usize {
    let weigh = |key: Option<&[u8]>, value: Option<&[u8]>| {
        OVERHEAD_BYTES + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len)
    };
    weigh(record.key, record.value) + record.headers().map(|it| weigh(Some(it.key), it.value)).sum::<usize>()
}
