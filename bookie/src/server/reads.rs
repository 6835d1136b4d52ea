//! Running reads beside everything else, within bounds on threads and memory.

use std::ops::Bound;
use std::sync::Arc;

use daybook_ledger::protocol::{Answer, CallId, Holding, MAX_LISTED, MAX_READ_BYTES, Read, Refusal, Response};
use daybook_ledger::{Entry, LedgerId};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::disk::{OFFLOAD_THREADS, SharedDisk, offload};
use crate::metrics;
use crate::storage::{self, Shelf};

/// Reads on the disks at once, which leaves threads for the monitor and a rejoin.
const MAX_THREADS: u32 = OFFLOAD_THREADS as u32 - 2;
/// One connection may have this share of the memory, so a peer that stops reading leaves the others enough.
const CONNECTION_SHARE: u32 = 4;
/// What a read counts as at least, since it brings back an entry however little it asks for.
const MIN_COST_BYTES: u32 = 64 << 10;

pub(crate) struct Reads {
    disk: SharedDisk,
    shelves: Arc<[Arc<Shelf>]>,
    threads: Arc<Semaphore>,
    memory: Arc<Semaphore>,
    connection_bytes: u32,
}

/// An answer, and the memory that it holds until it has been sent.
pub(super) struct Fetched {
    pub(super) response: Response,
    _memory: [OwnedSemaphorePermit; 2],
}

impl Reads {
    pub(crate) fn new(disk: SharedDisk, shelves: Arc<[Arc<Shelf>]>, read_bytes: usize) -> Self {
        let bytes = u32::try_from(read_bytes).unwrap_or(u32::MAX).max(CONNECTION_SHARE);
        let semaphore = |permits: u32| Arc::new(Semaphore::new(permits as usize));
        let (threads, memory) = (semaphore(MAX_THREADS), semaphore(bytes));
        Self { disk, shelves, threads, memory, connection_bytes: bytes / CONNECTION_SHARE }
    }

    /// The memory of a new connection.
    pub(super) fn share(&self) -> Arc<Semaphore> {
        Arc::new(Semaphore::new(self.connection_bytes as usize))
    }

    pub(super) async fn read(self: Arc<Self>, share: Arc<Semaphore>, call: CallId, read: Read) -> Fetched {
        let cost = read.max_bytes.clamp(MIN_COST_BYTES, MAX_READ_BYTES as u32).min(self.connection_bytes);
        let memory = [acquire(&share, cost).await, acquire(&self.memory, cost).await];
        let thread = acquire(&self.threads, 1).await;
        let (shelves, started) = (self.shelves.clone(), Instant::now());
        let read = Read { max_bytes: read.max_bytes.min(cost), ..read };
        let outcome = offload(&*self.disk, move || {
            let _thread = thread;
            storage::read(&shelves, read)
        })
        .await;
        metrics::READ_SECONDS.observe(started.elapsed().as_secs_f64());
        metrics::READ_BYTES.inc_by(outcome.iter().flatten().map(Entry::encoded_length).sum::<usize>() as u64);
        metrics::DAMAGED_READS.inc_by(matches!(outcome, Err(Refusal::Damaged)).into());
        Fetched { response: Response::Answer(call, outcome.map(Answer::Entries)), _memory: memory }
    }

    /// The next page of the ledgers that are on disk. Memory has all that it takes.
    pub(super) fn list(&self, after: LedgerId) -> Answer {
        let mut ledgers = Vec::new();
        for shelf in self.shelves.iter() {
            shelf.with_catalog(|catalog| {
                let page = catalog.ledgers.range((Bound::Excluded(after), Bound::Unbounded)).take(MAX_LISTED);
                ledgers.extend(
                    page.map(|(id, held)| (*id, Holding { entries: held.entries.prefix(), fenced: held.fenced })),
                );
            });
        }
        ledgers.sort_by_key(|(id, _)| *id);
        ledgers.truncate(MAX_LISTED);
        Answer::Ledgers(ledgers)
    }

    /// Waits for the reads that are on the disks.
    pub(crate) async fn drain(&self) {
        drop(acquire(&self.threads, MAX_THREADS).await);
    }
}

async fn acquire(semaphore: &Arc<Semaphore>, permits: u32) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_many_owned(permits).await.expect("the semaphore is never closed")
}
