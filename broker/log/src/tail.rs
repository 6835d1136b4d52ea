//! The latest batches of every partition, in one bounded cache from which the oldest leave first.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use daybook_wire::Batch;
use foldhash::HashMap;

use crate::metrics;
use crate::read::ReadLimit;

/// What the cache itself spends on a batch, with the slack of its queues.
const OVERHEAD_BYTES: usize = 2 * (size_of::<(Batch, Origin)>() + size_of::<TailId>());

/// The buffer that some batches are slices of. All of it stays in memory while one of them does, so the cache counts
/// it whole, and once.
#[derive(Clone, Debug)]
pub struct Origin(Arc<Buffer>);

#[derive(Debug)]
struct Buffer {
    bytes: usize,
    /// Changed only under the cache's lock.
    cached_batches: AtomicUsize,
}

impl Origin {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Buffer { bytes, cached_batches: AtomicUsize::new(0) }))
    }

    /// The bytes that one more cached batch costs.
    fn enter(&self) -> usize {
        if self.0.cached_batches.fetch_add(1, Relaxed) == 0 { self.0.bytes } else { 0 }
    }

    /// The bytes that one fewer frees.
    fn leave(&self) -> usize {
        if self.0.cached_batches.fetch_sub(1, Relaxed) == 1 { self.0.bytes } else { 0 }
    }
}

/// Clones share the cache.
#[derive(Clone)]
pub struct TailCache(Arc<Mutex<Tails>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TailId(u64);

struct Tails {
    capacity: usize,
    bytes: usize,
    /// Each is gapless, and ends at its partition's high watermark.
    tails: HashMap<TailId, VecDeque<(Batch, Origin)>>,
    /// Whose each batch is, oldest first. It may name tails that are gone.
    order: VecDeque<TailId>,
    last_id: u64,
}

impl TailCache {
    pub fn new(capacity: usize) -> Self {
        let tails = Tails { capacity, bytes: 0, tails: HashMap::default(), order: VecDeque::new(), last_id: 0 };
        Self(Arc::new(Mutex::new(tails)))
    }

    pub(crate) fn tail(&self) -> Tail {
        let mut tails = self.0.lock().unwrap();
        tails.last_id += 1;
        Tail { cache: self.clone(), id: TailId(tails.last_id) }
    }
}

impl Tails {
    fn evict(&mut self) {
        while self.bytes > self.capacity {
            let id = self.order.pop_front().expect("bytes belong to batches");
            self.bytes -= OVERHEAD_BYTES;
            let Some(tail) = self.tails.get_mut(&id) else { continue };
            self.bytes -= tail.pop_front().map_or(0, |(_, origin)| origin.leave());
            // A partition that was busy once must not keep its queue's room for ever.
            if tail.capacity() > 4 * tail.len().max(4) {
                tail.shrink_to(2 * tail.len());
            }
        }
        metrics::TAIL_CACHE_BYTES.set(self.bytes as i64);
    }
}

/// One partition's part of the cache.
pub(crate) struct Tail {
    cache: TailCache,
    id: TailId,
}

impl Tail {
    pub(crate) fn push(&self, batch: Batch, origin: Origin) {
        let mut tails = self.cache.0.lock().unwrap();
        tails.bytes += OVERHEAD_BYTES + origin.enter();
        tails.tails.entry(self.id).or_default().push_back((batch, origin));
        tails.order.push_back(self.id);
        tails.evict();
    }

    /// Their places in the order of eviction stay, so some later batches may leave early.
    pub(crate) fn forget_before(&self, offset: i64) {
        let tails = &mut *self.cache.0.lock().unwrap();
        let Some(tail) = tails.tails.get_mut(&self.id) else { return };
        let count = tail.partition_point(|(batch, _)| batch.base_offset() < offset);
        tails.bytes -= tail.drain(..count).map(|(_, origin)| origin.leave()).sum::<usize>();
        metrics::TAIL_CACHE_BYTES.set(tails.bytes as i64);
    }

    /// The batches from the one that holds `offset`. If that is not cached, the first offset that is.
    pub(crate) fn read(&self, offset: i64, limit: ReadLimit) -> Result<Vec<Batch>, Option<i64>> {
        let tails = self.cache.0.lock().unwrap();
        let tail = tails.tails.get(&self.id).ok_or(None)?;
        match tail.front().map(|(batch, _)| batch.base_offset()) {
            Some(first) if first <= offset => {
                let from = tail.partition_point(|(batch, _)| batch.next_offset() <= offset);
                let mut fits = limit.fits();
                Ok(tail.range(from..).map(|(batch, _)| batch).take_while(|batch| fits(batch)).cloned().collect())
            }
            first => Err(first),
        }
    }
}

impl Drop for Tail {
    fn drop(&mut self) {
        let Ok(mut tails) = self.cache.0.lock() else { return };
        let tail = tails.tails.remove(&self.id).unwrap_or_default();
        tails.bytes -= tail.iter().map(|(_, origin)| origin.leave()).sum::<usize>();
        metrics::TAIL_CACHE_BYTES.set(tails.bytes as i64);
    }
}

#[cfg(test)]
mod tests {
    use daybook_wire::BatchBuilder;

    use super::*;

    const ALL: ReadLimit = ReadLimit { max_bytes: usize::MAX, at_least_one: true };

    fn batch(offset: i64) -> Batch {
        let mut batch = BatchBuilder::new().record(0, None, Some(b"value")).build();
        batch.place(offset, 0);
        batch
    }

    #[test]
    fn a_frame_counts_whole_and_once_until_its_last_batch_leaves() {
        let cache = TailCache::new(25_000);
        let (one, other) = (cache.tail(), cache.tail());
        let shared = Origin::new(10_000);
        one.push(batch(0), shared.clone());
        other.push(batch(0), shared);
        one.push(batch(1), Origin::new(10_000));
        assert_eq!(one.read(0, ALL).unwrap().len(), 2);

        one.push(batch(2), Origin::new(10_000));
        assert_eq!(one.read(0, ALL), Err(Some(1)));
        assert_eq!(other.read(0, ALL), Err(None));
        assert_eq!(one.read(2, ALL), Ok(vec![batch(2)]));
    }

    #[test]
    fn a_partition_that_leaves_gives_its_room_to_the_rest() {
        let cache = TailCache::new(25_000);
        let (stays, leaves) = (cache.tail(), cache.tail());
        stays.push(batch(0), Origin::new(10_000));
        leaves.push(batch(0), Origin::new(10_000));
        drop(leaves);
        stays.push(batch(1), Origin::new(10_000));
        assert_eq!(stays.read(0, ALL).unwrap().len(), 2);
    }
}
