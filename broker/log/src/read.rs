//! Reading batches: from the tail cache if they are still there, and otherwise from bookies.

use std::ops::Range;

use daybook_ledger::Position;
use daybook_wire::Batch;

use crate::error::ReadError;
use crate::metrics;
use crate::note::Abort;
use crate::partition::{Offsets, Partition, offset};
use crate::transactions::aborts_among;
use crate::watcher::Watcher;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadLimit {
    pub max_bytes: usize,
    /// The first batch is returned whatever its size, so that a consumer cannot get stuck on it.
    pub at_least_one: bool,
}

impl ReadLimit {
    /// Says of each batch in turn whether it still fits.
    pub(crate) fn fits(self) -> impl FnMut(&Batch) -> bool {
        let mut taken = 0;
        move |batch| {
            let first = taken == 0;
            taken += batch.size();
            taken <= self.max_bytes || (first && self.at_least_one)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// Up to the high watermark.
    Uncommitted,
    /// Up to the last stable offset, and with a list of what was aborted.
    Committed,
}

impl Isolation {
    /// The first offset that such a reader may not see.
    pub fn end(self, offsets: Offsets) -> i64 {
        match self {
            Self::Uncommitted => offsets.high_watermark,
            Self::Committed => offsets.last_stable,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fetched {
    /// From the one that holds the offset asked for, or the next that compaction has left. None at the end.
    pub batches: Vec<Batch>,
    /// The aborted transactions that reach into the batches, under [`Isolation::Committed`].
    pub aborts: Vec<Abort>,
    pub offsets: Offsets,
}

/// What memory has of a read.
enum Cached {
    All(Fetched),
    /// The aborts must be gathered from notes.
    Batches(Fetched),
    /// With the offset from which the cache can take over.
    Nothing {
        cached_from: i64,
        offsets: Offsets,
    },
}

impl Partition {
    /// Reads from memory. `None` means that bookies must be asked. `watcher` is registered in the same step, so no
    /// commit falls between the two.
    pub fn read_tail(
        &self,
        offset: i64,
        limit: ReadLimit,
        isolation: Isolation,
        watcher: Option<&Watcher>,
    ) -> Result<Option<Fetched>, ReadError> {
        Ok(match self.cached(offset, limit, isolation, watcher)? {
            Cached::All(fetched) => Some(fetched),
            Cached::Batches(_) | Cached::Nothing { .. } => None,
        })
    }

    /// Under [`Isolation::Uncommitted`].
    pub async fn read(&self, offset: i64, limit: ReadLimit) -> Result<Fetched, ReadError> {
        match self.cached(offset, limit, Isolation::Uncommitted, None)? {
            Cached::All(fetched) | Cached::Batches(fetched) => Ok(fetched),
            Cached::Nothing { cached_from, offsets } => {
                let batches = self.read_stored(offset..offsets.high_watermark, limit, cached_from).await?;
                Ok(Fetched { batches, aborts: Vec::new(), offsets: self.offsets() })
            }
        }
    }

    /// Under [`Isolation::Committed`].
    pub async fn read_committed(&self, offset: i64, limit: ReadLimit) -> Result<Fetched, ReadError> {
        loop {
            let rewrites = self.rewrites();
            let (batches, offsets) = match self.cached(offset, limit, Isolation::Committed, None)? {
                Cached::All(fetched) => return Ok(fetched),
                Cached::Batches(fetched) => (fetched.batches, fetched.offsets),
                Cached::Nothing { cached_from, offsets } => {
                    (self.read_stored(offset..offsets.last_stable, limit, cached_from).await?, offsets)
                }
            };
            let aborts = match batches.last() {
                Some(last) => aborts_among(&batches, self.aborts_in(offset..last.next_offset()).await?),
                None => Vec::new(),
            };
            // Otherwise the batches may have aborted records that the notes no longer speak of.
            if self.rewrites() == rewrites {
                return Ok(Fetched { batches, aborts, offsets });
            }
        }
    }

    /// A batch that has no record for the reader is given only if nothing else would take it to the end of `range`. Kafka's
    /// own consumer passes over any, but kafka-go fetches such a batch for ever, or starts the partition again.
    async fn read_stored(
        &self,
        range: Range<i64>,
        limit: ReadLimit,
        cached_from: i64,
    ) -> Result<Vec<Batch>, ReadError> {
        metrics::TAIL_CACHE_MISSES.inc();
        let (mut next, mut last, mut batches) = (range.start, None, Vec::new());
        while batches.is_empty() && next < range.end {
            let [from, ahead_until] = [next, cached_from].map(|offset| Position(offset.cast_unsigned()));
            let entries = self.log.read(from, limit.max_bytes, ahead_until).await?;
            next = entries.last().map_or(range.end, |entry| offset(entry.header.end));
            for entry in entries {
                match Batch::from_stored(entry.payload.0)? {
                    batch if batch.base_offset() >= range.end => break,
                    batch if batch.is_empty_from(range.start) => last = Some(batch),
                    batch => batches.push(batch),
                }
            }
        }
        if batches.is_empty() {
            batches.extend(last);
        }
        batches.retain(limit.fits());
        Ok(batches)
    }

    /// Succeeds only if no later owner had written when it was called. A deposed owner can still read, so an answer
    /// that would do harm if stale asks this first.
    pub async fn confirm(&self) -> Result<(), ReadError> {
        Ok(self.log.confirm().await?)
    }

    fn cached(
        &self,
        offset: i64,
        limit: ReadLimit,
        isolation: Isolation,
        watcher: Option<&Watcher>,
    ) -> Result<Cached, ReadError> {
        let mut log = self.log.lock();
        if !log.is_serving() {
            return Err(ReadError::NotLeader);
        }
        let offsets = Offsets::of(&mut log);
        if !(offsets.start..=offsets.end).contains(&offset) {
            return Err(ReadError::OutOfRange);
        }
        let state = log.machine();
        if let Some(watcher) = watcher {
            state.watchers.add(watcher);
        }
        let end = isolation.end(offsets);
        let nothing = offset >= end || (limit.max_bytes == 0 && !limit.at_least_one);
        let mut fetched = match if nothing { Ok(Vec::new()) } else { state.tail.read(offset, limit) } {
            Ok(batches) => Fetched { batches, aborts: Vec::new(), offsets },
            Err(first) => return Ok(Cached::Nothing { cached_from: first.unwrap_or(offsets.high_watermark), offsets }),
        };
        if isolation == Isolation::Committed {
            fetched.batches.retain(|batch| batch.base_offset() < end);
            match fetched.batches.last() {
                Some(_) if !state.transactions.knows_from(offset) => return Ok(Cached::Batches(fetched)),
                Some(last) => fetched.aborts.extend(state.transactions.aborts_in(offset..last.next_offset())),
                None => {}
            }
        }
        Ok(Cached::All(fetched))
    }
}
