//! Gathering the batches of one fetch, until it has enough, its time is up or its client has hung up.
//!
//! Each round looks only at the partitions that may have news. What has been gathered is kept while the fetch waits for
//! more, so nothing is read twice.

use std::collections::BTreeMap;

use daybook_log::{News, ReadLimit};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::memory::Share;
use super::reader::Reader;
use super::reading::{Gathered, Reading, Tally, Terms};
use super::session::Session;
use super::wanted::{Key, Place};
use crate::partitions::{Finder, Partitions};

/// How many of a fetch's partitions may be reading from bookies at once.
const MAX_COLD_READS: usize = 16;
const MAX_CONFIRMATIONS: usize = 256;

pub(super) async fn gather(
    partitions: &Partitions,
    mut reader: Reader<'_>,
    session: &mut Session,
    terms: Terms,
    share: &mut Share,
    hung_up: &CancellationToken,
) -> Vec<Gathered> {
    let mut tally = Tally::new(terms, share);
    let mut waiting = BTreeMap::new();
    let grounds = reader.grounds();
    session.rest_on(grounds);
    let mut last_round = loop {
        let mut round = start_round(partitions, &mut reader, session, &mut waiting).await;
        read_round(&mut round, &mut tally, &session.news).await;
        let done = tally.has_enough() || session.len() == 0 || round.iter().any(Reading::is_finished);
        // A timeout alone would never fire while commits keep arriving.
        if done || Instant::now() >= terms.deadline {
            break round;
        }
        let Ok(Some(())) = timeout_at(terms.deadline, hung_up.run_until_cancelled(session.news.arrived())).await else {
            break round;
        };
        waiting.extend(round.into_iter().map(|reading| (reading.place, reading)));
    };
    // A fetch may wait for minutes, and a right that is withdrawn meanwhile must not last until it ends.
    if reader.grounds() != grounds {
        let mut finder = Finder::new(partitions);
        for reading in waiting.values_mut().chain(&mut last_round) {
            if let Err(error) = reader.admit(&mut finder, &reading.key.topic).await {
                reading.refuse(error);
            }
        }
    }
    waiting.into_values().chain(last_round).map(Reading::finish).collect()
}

/// The readings of the partitions that are due. Those that an earlier round began are taken out of `waiting`.
async fn start_round(
    partitions: &Partitions,
    reader: &mut Reader<'_>,
    session: &mut Session,
    waiting: &mut BTreeMap<Place, Reading>,
) -> Vec<Reading> {
    let (mut finder, isolation) = (Finder::new(partitions), session.isolation);
    let due = session.take_due();
    let mut round = Vec::with_capacity(due.len());
    for (place, wanted) in due {
        if let Some(reading) = waiting.remove(&place) {
            round.push(reading);
        } else {
            let Key { topic, index } = &wanted.key;
            let found = match reader.admit(&mut finder, topic).await {
                Ok(()) => finder.find_in_epoch(topic, *index, wanted.current_leader_epoch).await,
                Err(error) => Err(error),
            };
            round.push(Reading::new(place, wanted, isolation, found));
        }
    }
    let doubtful: Vec<_> = round.iter_mut().filter(|reading| reading.seems_overrun).collect();
    stream::iter(doubtful).for_each_concurrent(MAX_CONFIRMATIONS, Reading::confirm_overrun).await;
    round
}

/// Reads each partition once. Those that need the bookies ask together, as many as the response has room for.
async fn read_round(readings: &mut [Reading], tally: &mut Tally<'_>, news: &News) {
    let mut cold = ColdReads::default();
    for reading in readings {
        if !cold.reads.is_empty() && !cold.leaves_room_for(reading, tally) {
            std::mem::take(&mut cold).run(tally).await;
        }
        let limit = tally.limit(reading);
        if reading.read_tail(limit, tally, news) {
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
