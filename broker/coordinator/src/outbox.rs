//! A coordinator's effects: records to write, and answers that must not outrun them.

use std::collections::VecDeque;

use crate::records::Record;

/// Past this many bytes that the caller has not taken yet, requests that would add more are refused.
const MAX_QUEUED_BYTES: usize = 4 << 20;

/// Numbers one coordinator's writes from 1. The default comes before them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WriteId(u64);

/// Records to append as one batch, so that all of them are stored or none.
#[derive(Debug)]
pub struct Write {
    pub id: WriteId,
    pub records: Vec<Record>,
    bytes: usize,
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
        let (mut taken, mut bytes) = (Vec::new(), 0);
        // Every key repeats the group's name, so a small request can stand for a great many bytes: stop early.
        for record in records {
            bytes += record.size();
            if bytes > self.max_write_bytes {
                return Err(TooLarge);
            }
            taken.push(record);
        }
        self.queued_bytes += bytes;
        match self.writes.back_mut() {
            Some(last) if last.bytes + bytes <= self.max_write_bytes => {
                last.records.append(&mut taken);
                last.bytes += bytes;
            }
            _ if taken.is_empty() => {}
            _ => {
                self.last_write.0 += 1;
                self.writes.push_back(Write { id: self.last_write, records: taken, bytes });
            }
        }
        Ok(())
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
