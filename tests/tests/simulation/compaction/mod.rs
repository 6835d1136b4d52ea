//! Compaction of a partition. Every look at the log is also held against the rig's model.

mod crashes;
mod histories;
mod ledgers;
mod records;
mod timing;
mod transactions;

use std::time::Duration;

use daybook_log::{Allowance, Compaction, Origin, Partition, PartitionConfig, ReadLimit};
use daybook_wire::{Batch, BatchBuilder, Marker, Outcome};

use crate::rig::model::{self, Model, Row};
use crate::rig::{AMPLE, Broker, EAGER, World, config, pass};

const HORIZON_MS: i64 = EAGER.delete_retention.as_millis() as i64;
const MAX_ROUNDS: usize = 500;

struct Stage {
    world: World,
    broker: Broker,
    partition: Partition,
    config: PartitionConfig,
    allowance: Allowance,
    model: Model,
    /// The wall clock, which moves only when a test moves it.
    now_ms: i64,
    owners: usize,
}

fn compacted(compaction: Compaction) -> PartitionConfig {
    PartitionConfig { compaction: Some(compaction), ..config(1, 1) }
}

/// No two ledgers with records are small enough to be merged.
fn ledger_per_batch(compaction: Compaction) -> PartitionConfig {
    let mut config = compacted(compaction);
    config.policy.roll_bytes = 1;
    config
}

fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

impl Stage {
    async fn new(seed: u64, config: PartitionConfig) -> Self {
        let mut world = World::new(seed, 1).await;
        let broker = world.broker("broker-0").await;
        let partition = world.give_to(&broker, config).await;
        Self { world, broker, partition, config, allowance: AMPLE, model: Model::default(), now_ms: 1000, owners: 1 }
    }

    /// The owner before is dropped, as by a crash.
    async fn take_over(&mut self) {
        self.broker = self.world.broker(&format!("broker-{}", self.owners)).await;
        self.partition = self.world.give_to(&self.broker, self.config).await;
        self.owners += 1;
    }

    /// One batch, such as `a=1 b`, in which a bare key is a tombstone.
    async fn write(&mut self, records: &str) {
        self.append(self.batch(BatchBuilder::new(), records)).await;
    }

    async fn write_in(&mut self, producer: i64, records: &str) {
        self.append(self.batch(BatchBuilder::new().producer(producer, 0, 0).transactional(), records)).await;
    }

    async fn end(&mut self, producer_id: i64, outcome: Outcome) {
        self.append(Marker { producer_id, producer_epoch: 0, coordinator_epoch: 0, outcome }.to_batch(self.now_ms))
            .await;
    }

    fn batch(&self, builder: BatchBuilder, records: &str) -> Batch {
        let record = |batch: BatchBuilder, text: &str| {
            let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
            batch.record(self.now_ms, Some(key.as_bytes()), value.map(str::as_bytes))
        };
        records.split(' ').fold(builder, record).build()
    }

    async fn append(&mut self, mut batch: Batch) {
        let appending = self.partition.append_own(batch.clone(), &Origin::new(batch.size()), self.now_ms).unwrap();
        batch.place(appending.await.unwrap().base_offset, 0);
        self.model.push(&batch);
        if self.config.policy.roll_bytes == 1 {
            pass(50).await;
        }
    }

    /// Makes all that has been written rewritable, if a ledger is open.
    async fn roll(&self) {
        let mut rolling = self.config;
        rolling.policy.roll_bytes = 1;
        self.partition.configure(rolling);
        pass(200).await;
        self.partition.configure(self.config);
    }

    async fn round(&self) -> usize {
        let swaps = self.partition.clean(self.allowance, self.now_ms).await.unwrap();
        pass(50).await;
        swaps
    }

    /// Until the partition needs nothing. Returns how many rounds that took.
    async fn clean(&self) -> usize {
        for rounds in 0..MAX_ROUNDS {
            if self.partition.need(self.now_ms).is_none() {
                return rounds;
            }
            self.round().await;
        }
        panic!("the partition still has the need {:?}", self.partition.need(self.now_ms));
    }

    async fn stored(&self) -> Vec<Batch> {
        let (offsets, mut batches) = (self.partition.offsets(), Vec::<Batch>::new());
        let mut next = offsets.start;
        while next < offsets.high_watermark {
            let fetched =
                self.partition.read(next, ReadLimit { max_bytes: 1 << 20, at_least_one: true }).await.unwrap();
            let reached = fetched.batches.last().map(Batch::next_offset);
            next = reached.filter(|&reached| reached > next).unwrap_or_else(|| panic!("a reader is stuck at {next}"));
            batches.extend(fetched.batches);
        }
        self.model.check_stored(offsets.start, &batches);
        batches
    }

    /// Such as `0:a=1 2:b 3:commit`.
    async fn contents(&self) -> String {
        let mut found = Vec::new();
        for batch in self.stored().await {
            found.extend(
                batch.marker().unwrap().map(|it| format!("{}:{:?}", batch.base_offset(), it.outcome).to_lowercase()),
            );
            found.extend(model::rows(&batch).iter().map(describe));
        }
        found.join(" ")
    }

    /// What a consumer of committed records is shown, in fetches of this size.
    async fn consume(&self, max_bytes: usize) -> Vec<Row> {
        let (offsets, mut shown) = (self.partition.offsets(), Vec::new());
        assert_eq!(offsets.last_stable, self.model.last_stable());
        let mut next = offsets.start;
        while next < offsets.last_stable {
            let (batches, rows) = model::fetch_committed(&self.partition, next, max_bytes).await.unwrap();
            let reached = batches.last().expect("there is more").next_offset();
            self.model.check_consumed(next, reached, &rows, true);
            shown.extend(rows);
            next = reached;
        }
        shown
    }

    async fn committed(&self) -> String {
        let shown = self.consume(1 << 20).await;
        assert_eq!(self.consume(1).await, shown);
        shown.iter().map(describe).collect::<Vec<_>>().join(" ")
    }
}

fn describe(row: &Row) -> String {
    let value = row.value.as_ref().map(|value| format!("={}", value.escape_ascii())).unwrap_or_default();
    format!("{}:{}{value}", row.offset, row.key.as_deref().unwrap_or_default().escape_ascii())
}
