//! The brokers' side of a restore of the metadata store, around that of the ledgers.
//!
//! - No broker may be registered, and one that registers meanwhile ends the run.
//! - Topics and partitions that the store lacks are brought back from the first notes of their ledgers.
//! - No producer id that may have been given out is given out again.

mod catalog;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use daybook_ledger::restore::{self, Awaited, Plan, Restore};
use daybook_ledger::{BookieId, Client, ClientConfig};
use daybook_metadata::{ClusterId, Error, Guard, Revision, SharedStore, Txn, Value, Write, list};
use daybook_transport::SharedTransport;
use tokio::time::{Instant, sleep};

use crate::ids::BrokerId;
use crate::keys;
use crate::records::{Broker, ProducerIds};
use catalog::Catalog;
pub use catalog::{TopicChange, TopicFate};

/// A registration outlives its broker by a lease, and a snapshot of etcd brings back those that it holds.
const LEASES_RUN_OUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Each generation has a trillion producer ids to itself.
const PRODUCER_ID_BITS: u32 = 40;

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("broker {id} is running, at {address:?}: stop every broker, and run this again")]
    BrokerRunning { id: BrokerId, address: String },
    #[error(transparent)]
    Ledgers(#[from] restore::RestoreError),
}

impl From<Error> for RestoreError {
    fn from(error: Error) -> Self {
        Self::Ledgers(error.into())
    }
}

/// A restore that has been worked out. The store is frozen, and stays so unless this is finished.
pub struct Restoration {
    pub cluster: ClusterId,
    pub plan: Plan,
    pub topics: Vec<TopicChange>,
    catalog: Catalog,
    writes: Vec<Write>,
    restore: Restore,
    client: Client,
}

impl Restoration {
    /// Freezes the store, and hears every bookie that is neither retired nor in `give_up`, however long that takes.
    pub async fn prepare(
        store: SharedStore,
        transport: SharedTransport,
        give_up: &BTreeSet<BookieId>,
        waiting: impl FnMut(&[Awaited]),
        random: fastrand::Rng,
    ) -> Result<Self, RestoreError> {
        let cluster = ClusterId::read(&*store).await?.ok_or(restore::RestoreError::Empty)?;
        let restore = Restore::begin(store.clone(), vec![without_brokers(&store).await?]).await?;
        let client = Client::start(ClientConfig::default(), store.clone(), transport, cluster, random).await;
        let mut plan = Plan::new(&restore.survey(&client, give_up, waiting).await?);

        let mut catalog =
            Catalog::new(read_all(&store, keys::TOPICS).await?, read_all(&store, keys::TOMBSTONES).await?);
        let (topics, txn) = catalog.catch_up(&plan.logs);
        for partition in catalog.partitions() {
            plan.include(partition.log_id());
        }
        let counter = store.get(keys::PRODUCER_IDS).await?.as_ref().map(ProducerIds::decode).transpose();
        let next = counter.map_err(Error::from)?.map_or(0, |counter| counter.value.next);
        let next = next.max(i64::from(plan.generation.0) << PRODUCER_ID_BITS);
        let Txn { writes, .. } = txn.put(keys::PRODUCER_IDS, &ProducerIds { next });
        Ok(Self { cluster, plan, topics, catalog, writes, restore, client })
    }

    /// What people call a log, such as `orders-3`. `None` if its topic is deleted.
    pub fn name_of(&self, log: &daybook_ledger::LogId) -> Option<String> {
        self.catalog.name_of(log)
    }

    /// Writes it all, and thaws the store.
    pub async fn finish(self) -> Result<(), RestoreError> {
        Ok(self.restore.finish(&self.client, &self.plan, self.writes).await?)
    }
}

/// Returns a guard that holds until a broker registers.
async fn without_brokers(store: &SharedStore) -> Result<Guard, RestoreError> {
    let deadline = Instant::now() + LEASES_RUN_OUT;
    loop {
        let mark = store.get(keys::CATALOG_MARK).await?.map_or(Revision::ABSENT, |item| item.modified);
        match read_all::<Broker>(store, keys::BROKERS).await?.first() {
            None => return Ok(Guard::Modified(keys::CATALOG_MARK.into(), mark)),
            Some(_) if Instant::now() < deadline => sleep(POLL_INTERVAL).await,
            Some(broker) => return Err(RestoreError::BrokerRunning { id: broker.id, address: broker.address() }),
        }
    }
}

async fn read_all<T: Value>(store: &SharedStore, prefix: &str) -> Result<Vec<T>, Error> {
    list(&**store, prefix, None).await?.items.iter().map(|item| Ok(T::decode(item)?.value)).collect()
}
