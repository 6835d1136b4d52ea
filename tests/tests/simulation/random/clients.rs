//! A partition's clients. They behave as Kafka's do, but are happy to talk to an owner that has been deposed.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use daybook_ledger::{LogId, Position};
use daybook_log::{AppendError, Offsets, Origin, Partition, PartitionConfig, ReadLimit};
use daybook_wire::{Batch, BatchBuilder, Marker, MarkerEpoch, Outcome};
use fastrand::Rng;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::shape::{BROKERS, Habits, pick};
use super::truth::Event;
use super::watch::Watch;
use crate::rig::{model, pass, within};

const PRODUCERS: usize = 2;

/// A topic of one partition, as its clients and its brokers share it.
pub(super) struct Topic {
    pub(super) log: LogId,
    pub(super) config: Mutex<PartitionConfig>,
    pub(super) habits: Habits,
    /// Each broker's latest instance.
    pub(super) instances: Mutex<[Option<Arc<Partition>>; BROKERS]>,
    /// For each producer, its first sequence number that is not acknowledged.
    acknowledged: [AtomicI32; PRODUCERS],
    /// One past the highest offset that any client has seen.
    seen: AtomicI64,
    /// The highest start that a deletion of records has been answered with.
    deleted: AtomicI64,
    created: Instant,
    watch: Watch,
}

impl Topic {
    pub(super) fn new(log: LogId, config: PartitionConfig, habits: Habits, watch: Watch) -> Arc<Self> {
        let (instances, acknowledged, seen, deleted) = Default::default();
        let (config, created) = (config.into(), Instant::now());
        Arc::new(Self { log, config, habits, instances, acknowledged, seen, deleted, created, watch })
    }

    pub(super) fn config(&self) -> PartitionConfig {
        *self.config.lock().unwrap()
    }

    pub(super) fn now_ms(&self) -> i64 {
        self.created.elapsed().as_millis() as i64
    }

    pub(super) fn acknowledged(&self) -> [i32; PRODUCERS] {
        self.acknowledged.each_ref().map(|count| count.load(Relaxed))
    }

    pub(super) fn start_clients(self: &Arc<Self>, random: &mut Rng) -> JoinSet<()> {
        let (mut clients, max_pause) = (JoinSet::new(), pick(random, [300, 700, 1500]));
        for producer in 0..PRODUCERS {
            clients.spawn(self.clone().produce(producer, max_pause, random.fork()));
        }
        clients.spawn(self.clone().consume(random.fork()));
        clients
    }

    /// Usually the instance with the highest epoch.
    async fn find_owner(&self, max_pause: u64, random: &mut Rng) -> Arc<Partition> {
        loop {
            pass(random.u64(1..max_pause)).await;
            let known: Vec<_> = self.instances.lock().unwrap().iter().flatten().cloned().collect();
            let latest = known.iter().max_by_key(|partition| partition.epoch()).cloned();
            if let Some(picked) = if random.u8(..3) == 0 { random.choice(known) } else { latest } {
                return picked;
            }
        }
    }

    /// Keeps up to five batches in flight, and after any trouble sends again from the first that is unacknowledged.
    async fn produce(self: Arc<Self>, producer: usize, max_pause: u64, mut random: Rng) {
        let (acknowledged, transacts) = (&self.acknowledged[producer], self.habits.transacts && producer > 0);
        loop {
            let partition = self.find_owner(max_pause, &mut random).await;
            if transacts && random.u8(..3) != 0 {
                self.end_transaction(&partition, producer, pick(&mut random, [Outcome::Commit, Outcome::Abort]));
            }
            let (first, mut in_flight) = (acknowledged.load(Relaxed), Vec::new());
            for sequence in first..first + random.i32(1..=5) {
                let builder = BatchBuilder::new().producer(producer as i64, 0, sequence);
                let builder = if transacts { builder.transactional() } else { builder };
                let (key, value) = record(producer as i64, sequence);
                let batch = builder.record(self.now_ms(), Some(&key), value.as_deref()).build();
                match partition.append(batch.clone(), &Origin::new(1000), self.now_ms()) {
                    Ok(appending) => in_flight.push((batch, appending)),
                    // A deposed owner has not seen the batches that its successor took.
                    Err(AppendError::Unwritable(_) | AppendError::Early { .. } | AppendError::OutOfOrder { .. }) => {
                        break;
                    }
                    Err(error) => panic!("producer {producer} of {} is refused {sequence}: {error}", self.log),
                }
                if random.u8(..3) == 0 {
                    pass(random.u64(1..5)).await;
                }
            }
            drop(partition);
            for (batch, mut appending) in in_flight {
                let Some(Ok(appended)) = within(random.u64(1..1500), &mut appending).await else { break };
                acknowledged.fetch_add(1, Relaxed);
                self.show(appended.base_offset, &batch);
                self.watch.lock().tally.count("batches acknowledged");
            }
        }
    }

    /// The log alone decides which records a marker ends, so it matters to no check whether this one lands.
    fn end_transaction(&self, partition: &Partition, producer: usize, outcome: Outcome) {
        let marker = Marker { producer_id: producer as i64, producer_epoch: 0, coordinator_epoch: 0, outcome };
        match partition.append_marker(marker, MarkerEpoch::SameOrLater, self.now_ms()) {
            Ok(_) => self.watch.lock().tally.count(format!("markers: {outcome:?}")),
            Err(AppendError::Unwritable(_)) => {}
            Err(error) => panic!("a marker for producer {producer} of {} is refused: {error}", self.log),
        }
    }

    async fn consume(self: Arc<Self>, mut random: Rng) {
        loop {
            let partition = self.find_owner(500, &mut random).await;
            let instances = self.instances.lock().unwrap().clone();
            within(100, &mut join_all(instances.iter().flatten().map(|instance| self.confirm(instance)))).await;
            drop(instances);
            let offsets = partition.offsets();
            let recent = offsets.start.max(offsets.high_watermark - 3);
            let from = pick(&mut random, [offsets.start, recent]);
            let (from, max_bytes) = (random.i64(from..=offsets.high_watermark), random.usize(..4_000));
            match random.u8(..16) {
                0 if self.habits.deletes_records => self.delete_records(&partition, from).await,
                0..8 => drop(self.read(&partition, from, max_bytes).await),
                _ => {
                    let from = random.i64(offsets.start..=from.min(offsets.last_stable));
                    self.read_committed(&partition, from, max_bytes * 3).await;
                }
            }
        }
    }

    async fn delete_records(&self, partition: &Partition, before: i64) {
        if let Some(Ok(start)) = within(1500, &mut Box::pin(partition.delete_before(Some(before)))).await {
            assert!(start >= before, "{} starts at {start}, after a deletion before {before}", self.log);
            self.deleted.fetch_max(start, Relaxed);
            self.watch.lock().tally.count("deletions of records");
        }
    }

    /// Returns whether the instance is the owner's, which must then have all that anyone has seen.
    pub(super) async fn confirm(&self, partition: &Partition) -> bool {
        let (seen, deleted) = (self.seen.load(Relaxed), self.deleted.load(Relaxed));
        let confirmed = partition.confirm().await.is_ok();
        let Offsets { start, high_watermark: end, .. } = partition.offsets();
        assert!(!confirmed || end >= seen, "a confirmed owner of {} ends at {end}, before {seen}", self.log);
        assert!(
            !confirmed || start >= deleted,
            "a confirmed owner of {} starts at {start}, before {deleted}",
            self.log
        );
        confirmed
    }

    /// Returns the offset that it has reached, if it got anywhere.
    pub(super) async fn read(&self, partition: &Partition, from: i64, max_bytes: usize) -> Option<i64> {
        let fetched = partition.read(from, ReadLimit { max_bytes, at_least_one: true }).await.ok()?;
        let mut next = from;
        for batch in &fetched.batches {
            let offset = batch.base_offset();
            assert!(offset == next || (offset > next && self.is_compacted()), "a read of {} skips", self.log);
            for row in model::rows(batch) {
                let (key, value) = record(batch.producer_id(), batch.base_sequence());
                assert!((row.key, row.value) == (Some(key), value), "{offset} of {} is altered", self.log);
            }
            self.show(offset, batch);
            next = offset + 1;
        }
        (next > from).then_some(next)
    }

    /// As [`Self::read`].
    pub(super) async fn read_committed(&self, partition: &Partition, from: i64, max_bytes: usize) -> Option<i64> {
        let (batches, shown) = model::fetch_committed(partition, from, max_bytes).await.ok()?;
        let offsets = from..batches.last()?.next_offset();
        self.reach(partition);
        let (reached, compacted, mut watched) = (offsets.end, self.is_compacted(), self.watch.lock());
        watched.notice(Event::Consumed { log: &self.log, offsets, shown: &shown, compacted });
        watched.tally.count("fetches of committed records");
        Some(reached)
    }

    pub(super) fn reach(&self, partition: &Partition) {
        let high_watermark = partition.offsets().high_watermark;
        self.watch.lock().notice(Event::Reached { log: &self.log, high_watermark });
    }

    fn is_compacted(&self) -> bool {
        self.config().compaction.is_some()
    }

    fn show(&self, offset: i64, batch: &Batch) {
        self.seen.fetch_max(offset + 1, Relaxed);
        self.watch.lock().notice(Event::Shown { log: &self.log, position: Position(offset.cast_unsigned()), batch });
    }
}

/// Producers share keys, and move on to others as they go, so that some old values and tombstones stay the latest.
fn record(producer: i64, sequence: i32) -> (Vec<u8>, Option<Vec<u8>>) {
    let key = (sequence * sequence + producer as i32) % 7 + sequence / 10;
    let value = format!("{producer} {sequence} {}", "x".repeat(sequence as usize * 379 % 1500));
    (key.to_string().into(), (sequence % 4 != 3).then(|| value.into()))
}
