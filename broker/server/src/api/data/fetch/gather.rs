//! Gathering the batches of one fetch, until it has enough, its time is up or its client has hung up.
//!
//! Partitions are served in the order given. What has been gathered is kept while the fetch waits for more, so nothing
//! is read twice.

use std::sync::Arc;

use daybook_log::{ReadLimit, Watcher};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::memory::Share;
use super::reading::{Gathered, Reading, Tally, Terms};
use super::wanted::Wanted;
use crate::metrics;
use crate::partitions::{Finder, Partitions};

/// How many of a fetch's partitions may be reading from bookies at once.
const MAX_COLD_READS: usize = 16;
const MAX_CONFIRMATIONS: usize = 256;

pub(super) async fn gather(
    partitions: &Partitions,
    wanted: Vec<Wanted>,
    terms: Terms,
    share: &mut Share,
    hung_up: &CancellationToken,
) -> Vec<Gathered> {
    let mut finder = Finder::new(partitions);
    let mut readings = Vec::with_capacity(wanted.len());
    for wanted in wanted {
        let found = finder.find_in_epoch(&wanted.key.topic, wanted.key.index, wanted.current_leader_epoch).await;
        readings.push(Reading::new(wanted, terms.isolation, found));
    }
    let doubtful: Vec<_> = readings.iter_mut().filter(|reading| reading.seems_overrun()).collect();
    stream::iter(doubtful).for_each_concurrent(MAX_CONFIRMATIONS, Reading::confirm_overrun).await;

    let arrived = Arc::new(Notify::new());
    let watcher = Watcher::notifying(arrived.clone());
    let mut tally = Tally::new(terms, share);
    loop {
        read_round(&mut readings, &mut tally, &watcher).await;
        let done = tally.has_enough() || readings.is_empty() || readings.iter().any(Reading::is_finished);
        // A timeout alone would never fire while commits keep arriving.
        if done || Instant::now() >= terms.deadline {
            break;
        }
        let Ok(Some(())) = timeout_at(terms.deadline, hung_up.run_until_cancelled(arrived.notified())).await else {
            break;
        };
    }
    metrics::FETCHED_BYTES.inc_by(tally.bytes() as u64);
    readings.into_iter().map(Reading::finish).collect()
}

/// Reads each partition once. Those that need the bookies ask together, as many as the response has room for.
async fn read_round(readings: &mut [Reading], tally: &mut Tally<'_>, watcher: &Watcher) {
    let mut cold = ColdReads::default();
    for reading in readings {
        if !cold.reads.is_empty() && !cold.leaves_room_for(reading, tally) {
            std::mem::take(&mut cold).run(tally).await;
        }
        let limit = tally.limit(reading);
        if reading.read_tail(limit, tally, watcher) {
            cold.bytes += limit.max_bytes;
            cold.reads.push((reading, limit));
        }
    }
    if !cold.reads.is_empty() {
        cold.run(tally).await;
    }
}

#[derive(Default)]
struct ColdReads<'a> {
    reads: Vec<(&'a mut Reading, ReadLimit)>,
    /// The sum of their limits.
    bytes: usize,
}

impl ColdReads<'_> {
    /// Whether `next` may be read before these are done. Never before the response has its first batch, or a later
    /// partition could keep taking the one place that a batch of any size may have.
    fn leaves_room_for(&self, next: &Reading, tally: &Tally<'_>) -> bool {
        tally.bytes() > 0
            && self.reads.len() < MAX_COLD_READS
            && self.bytes + tally.limit(next).max_bytes <= tally.room()
    }

    async fn run(self, tally: &mut Tally<'_>) {
        tally.expect(self.bytes);
        let reads = self.reads.into_iter().map(|(reading, limit)| async move { (reading.read(limit).await, reading) });
        for (read, reading) in join_all(reads).await {
            reading.take_cold(read, tally);
        }
    }
}
