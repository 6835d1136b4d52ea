//! As much of a broker as a partition needs.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::{Client, ClientConfig, Epoch, LogId};
use daybook_log::{
    Allowance, Appending, Compaction, Identity, OpenError, Origin, Partition, PartitionConfig, Policy, ReadLimit,
    TailCache,
};
use daybook_metadata::ClusterId;
use daybook_transport::SharedTransport;
use daybook_wire::{Batch, BatchBuilder};

use super::pass;
use super::store::FlakyStore;

#[derive(Clone)]
pub(crate) struct Broker {
    pub(crate) store: FlakyStore,
    pub(crate) client: Client,
    cache: TailCache,
    log: LogId,
}

impl Broker {
    pub(crate) async fn start(
        config: ClientConfig,
        store: FlakyStore,
        transport: SharedTransport,
        cluster: ClusterId,
        log: LogId,
        cache_bytes: usize,
        random: fastrand::Rng,
    ) -> Self {
        let client = Client::start(config, Arc::new(store.clone()), transport, cluster, random).await;
        Self { store, client, cache: TailCache::new(cache_bytes), log }
    }

    /// The same broker, for another partition.
    pub(crate) fn for_log(&self, log: &LogId) -> Self {
        Self { log: log.clone(), ..self.clone() }
    }

    pub(crate) async fn open(&self, epoch: Epoch, config: PartitionConfig) -> Result<Partition, OpenError> {
        let identity = Identity { log: self.log.clone(), name: "orders:0".into(), epoch };
        Partition::open(&self.client, &self.cache, identity, config, 0).await
    }

    /// Tries until it succeeds, or the log has moved on.
    pub(crate) async fn open_patiently(&self, epoch: Epoch, config: PartitionConfig) -> Option<Partition> {
        loop {
            match self.open(epoch, config).await {
                Ok(partition) => return Some(partition),
                Err(OpenError::Displaced) => return None,
                Err(OpenError::Unavailable(_)) => pass(100).await,
                Err(OpenError::Format(error)) => panic!("{error}"),
            }
        }
    }
}

/// Compacts whatever it can, as soon as it can.
pub(crate) const EAGER: Compaction = Compaction {
    delete_retention: Duration::from_secs(60),
    min_lag: Duration::ZERO,
    max_lag: None,
    min_dirty_ratio: 0.0,
};

pub(crate) const AMPLE: Allowance = Allowance { key_map_bytes: 1 << 20, bytes_per_second: None };

/// A partition that neither rolls nor expires by itself.
pub(crate) fn config(copies: usize, minimum_copies: usize) -> PartitionConfig {
    PartitionConfig {
        policy: Policy { copies, minimum_copies, roll_bytes: u64::MAX, roll_age: Duration::MAX, essential: false },
        retention: None,
        retention_bytes: None,
        compaction: None,
        producer_expiration: Duration::MAX,
    }
}

/// One record from an idempotent producer.
pub(crate) fn batch(producer: i64, sequence: i32, value: &str) -> Batch {
    BatchBuilder::new().producer(producer, 0, sequence).record(0, None, Some(value.as_bytes())).build()
}

/// Appends one record from a plain producer.
pub(crate) fn append(partition: &Partition, value: &str) -> Appending {
    let batch = BatchBuilder::new().record(0, None, Some(value.as_bytes())).build();
    partition.append(batch, &Origin::new(value.len()), 0).unwrap()
}

/// Every value from the partition's start to its high watermark.
pub(crate) async fn values(partition: &Partition) -> Vec<String> {
    let (offsets, mut values) = (partition.offsets(), Vec::new());
    while let Some(next) = Some(offsets.start + values.len() as i64).filter(|&next| next < offsets.high_watermark) {
        let fetched = partition.read(next, ReadLimit { max_bytes: 1 << 16, at_least_one: true }).await.unwrap();
        assert_eq!(fetched.batches[0].base_offset(), next);
        for batch in fetched.batches {
            for record in batch.records().unwrap().iter() {
                values.push(String::from_utf8(record.unwrap().value.unwrap().to_vec()).unwrap());
            }
        }
    }
    values
}
