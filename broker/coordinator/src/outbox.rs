//! A coordinator's effects: records to write, and answers that must not outrun them.

use std::collections::VecDeque;

use daybook_wire::Marker;

use crate::ids::Producer;
use crate::records::Record;

/// Past this many bytes that the caller has not taken yet, requests that would add more are refused.
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// About what a marker takes in the log.
const MARKER_BYTES: usize = 80;

/// Numbers one coordinator's writes from 1. The default comes before them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WriteId(u64);

/// Records to append as one batch, so that all of them are stored or none.
#[derive(Debug)]
pub struct Write {
    pub id: WriteId,
    pub kind: WriteKind,
    pub records: Vec<Record>,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    Plain,
    /// The records count only if this producer's transaction commits.
    Transactional(Producer),
    /// There are no records.
    Marker(Marker),
}

/// An answer worked out from memory, which runs ahead of the log. It can be opened once the log has caught up.
#[derive(Debug)]
#[must_use]
pub struct Held<T> {
    until: WriteId,
    answer: T,
}

impl<T> Held<T> {
    /// The write that must be durable, with all before it, for the answer to be true.
    pub fn until(&self) -> WriteId {
        self.until
    }

    /// # Panics
    ///
    /// If `durable` is before [`Self::until`].
    pub fn release(self, durable: WriteId) -> T {
        assert!(durable >= self.until, "an answer that needs {:?} was released at {durable:?}", self.until);
        self.answer
    }
}

#[derive(Debug)]
pub(crate) struct TooLarge;

pub(crate) struct Outbox {
    max_write_bytes: usize,
    writes: VecDeque<Write>,
    queued_bytes: usize,
    last_write: WriteId,
}

impl Outbox {
    pub(crate) fn new(max_write_bytes: usize) -> Self {
        Self { max_write_bytes, writes: VecDeque::new(), queued_bytes: 0, last_write: WriteId::default() }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.queued_bytes >= MAX_QUEUED_BYTES
    }

    /// Queues all of `records` in one write, or none. While the log is busy, requests come to share a write.
    pub(crate) fn write(&mut self, records: impl IntoIterator<Item = Record>) -> Result<(), TooLarge> {
        self.write_as(WriteKind::Plain, records)
    }

    pub(crate) fn write_as(
        &mut self,
        kind: WriteKind,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<(), TooLarge> {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        // Every key repeats the group's name, so a small request can stand for a great many bytes: stop early.
        for record in records {
            bytes += record.size();
            if bytes > self.max_write_bytes {
                return Err(TooLarge);
            }
            taken.push(record);
        }
        if !taken.is_empty() {
            self.push(kind, taken, bytes);
        }
        Ok(())
    }

    /// Queues a tombstone, which is smaller than the record that it deletes.
    pub(crate) fn delete(&mut self, key: Vec<u8>) {
        let tombstone = Record::tombstone(key);
        let bytes = tombstone.size();
        self.push(WriteKind::Plain, vec![tombstone], bytes);
    }

    pub(crate) fn write_marker(&mut self, marker: Marker) {
        self.push(WriteKind::Marker(marker), Vec::new(), MARKER_BYTES);
    }

    fn push(&mut self, kind: WriteKind, mut records: Vec<Record>, bytes: usize) {
        self.queued_bytes += bytes;
        match self.writes.back_mut() {
            Some(last) if last.kind == kind && last.bytes + bytes <= self.max_write_bytes => {
                last.records.append(&mut records);
                last.bytes += bytes;
            }
            _ => {
                self.last_write.0 += 1;
                self.writes.push_back(Write { id: self.last_write, kind, records, bytes });
            }
        }
    }

    /// Holds `answer` behind everything written so far, so write first and answer second.
    pub(crate) fn hold<T>(&self, answer: T) -> Held<T> {
        Held { until: self.last_write, answer }
    }

    pub(crate) fn pop_write(&mut self) -> Option<Write> {
        let write = self.writes.pop_front()?;
        self.queued_bytes -= write.bytes;
        Some(write)
    }
}
