//! A partition's clients. They behave as Kafka's do, but are happy to talk to an owner that has been deposed.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use daybook_ledger::{LogId, Position};
use daybook_log::{AppendError, Origin, Partition, PartitionConfig, ReadLimit};
use daybook_wire::{Batch, BatchBuilder};
use fastrand::Rng;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::shape::{BROKERS, pick};
use super::truth::Event;
use super::watch::Watch;
use crate::rig::{pass, within};

const PRODUCERS: usize = 2;

/// A topic of one partition, as its clients and its brokers share it.
pub(super) struct Topic {
    pub(super) log: LogId,
    pub(super) config: Mutex<PartitionConfig>,
    /// Each broker's latest instance.
    pub(super) instances: Mutex<[Option<Arc<Partition>>; BROKERS]>,
    /// For each producer, its first sequence number that is not acknowledged.
    acknowledged: [AtomicI32; PRODUCERS],
    /// One past the highest offset that any client has seen.
    seen: AtomicI64,
    created: Instant,
    watch: Watch,
}

impl Topic {
    pub(super) fn new(log: LogId, config: PartitionConfig, watch: Watch) -> Arc<Self> {
        let (instances, acknowledged, seen) = Default::default();
        Arc::new(Self { log, config: config.into(), instances, acknowledged, seen, created: Instant::now(), watch })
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
        let acknowledged = &self.acknowledged[producer];
        loop {
            let partition = self.find_owner(max_pause, &mut random).await;
            let (first, mut in_flight) = (acknowledged.load(Relaxed), Vec::new());
            for sequence in first..first + random.i32(1..=5) {
                let builder = BatchBuilder::new().producer(producer as i64, 0, sequence);
                let batch = builder.record(self.now_ms(), None, Some(&value(producer as i64, sequence))).build();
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

    async fn consume(self: Arc<Self>, mut random: Rng) {
        loop {
            let partition = self.find_owner(500, &mut random).await;
            let instances = self.instances.lock().unwrap().clone();
            within(100, &mut join_all(instances.iter().flatten().map(|instance| self.confirm(instance)))).await;
            drop(instances);
            let offsets = partition.offsets();
            let recent = offsets.start.max(offsets.high_watermark - 3);
            let from = pick(&mut random, [offsets.start, recent]);
            self.read(&partition, random.i64(from..=offsets.high_watermark), random.usize(..4_000)).await;
        }
    }

    /// Returns whether the instance is the owner's, which must then have all that anyone has seen.
    pub(super) async fn confirm(&self, partition: &Partition) -> bool {
        let seen = self.seen.load(Relaxed);
        let confirmed = partition.confirm().await.is_ok();
        let end = partition.offsets().high_watermark;
        assert!(!confirmed || end >= seen, "a confirmed owner of {} ends at {end}, before {seen}", self.log);
        confirmed
    }

    /// Returns how many batches it read.
    pub(super) async fn read(&self, partition: &Partition, from: i64, max_bytes: usize) -> i64 {
        let Ok(fetched) = partition.read(from, ReadLimit { max_bytes, at_least_one: true }).await else { return 0 };
        for (offset, batch) in (from..).zip(&fetched.batches) {
            let records = batch.records().unwrap();
            let found = records.iter().next().unwrap().unwrap().value.unwrap();
            assert_eq!(batch.base_offset(), offset, "a read of {} skips", self.log);
            assert!(found == value(batch.producer_id(), batch.base_sequence()), "{offset} of {} is altered", self.log);
            self.show(offset, batch);
        }
        fetched.batches.len() as i64
    }

    fn show(&self, offset: i64, batch: &Batch) {
        self.seen.fetch_max(offset + 1, Relaxed);
        self.watch.lock().notice(Event::Shown { log: &self.log, position: Position(offset.cast_unsigned()), batch });
    }
}

fn value(producer: i64, sequence: i32) -> Vec<u8> {
    format!("{producer} {sequence} {}", "x".repeat(sequence as usize * 379 % 1500)).into()
}
