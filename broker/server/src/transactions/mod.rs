//! Runs a transaction coordinator for each partition of `__transaction_state` that is open on this broker, and lets
//! this broker's partitions ask the coordinators on any other.
//!
//! - An answer leaves once its own record is durable. One that made no record waits for those before it, and for proof
//!   that the coordinator has not been replaced: a stale "yes" would let a write past the end of its transaction, and
//!   a stale "no" would stop a producer for good.
//! - Markers are sent until they are written, by this coordinator or the next, and bear the epoch of their sender.
//! - A request that meets markers under way waits for them briefly, which is quicker than a client's back-off.

mod batches;
mod markers;
mod state;
mod verifier;

use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::Cluster;
use daybook_coordinator::transactions::{
    Coordinator, EndRequest, InitRequest, Partitions, Step, Transaction, TransactionalId, Version,
};
use daybook_coordinator::{Now, Producer, ProducerId};
use daybook_service::Health;
use daybook_wire::ResponseError;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use self::markers::Courier;
use self::state::{Parts, State};
pub(crate) use self::verifier::{Check, Verifier};
use crate::host::{Host, Shard};
use crate::peers::Peers;
use crate::settings::TransactionSettings;

/// A tagged field of our own, with no value, on a marker in WriteTxnMarkers. It says that the marker's epoch is later
/// than that of the records which it ends. Kafka counts its tags up from 0, and decoding keeps only small ones intact.
pub(crate) const LATER_EPOCH_TAG: i32 = 127;

/// How long a request waits for the markers of the transaction before it.
const MARKERS_WAIT: Duration = Duration::from_millis(500);

/// The coordinators on this broker.
#[derive(Clone)]
pub(crate) struct Transactions {
    cluster: Cluster,
    host: Host<State>,
}

impl Transactions {
    /// Follows the topic's open partitions until the task is dropped.
    pub(crate) fn start(
        settings: TransactionSettings,
        partitions: &crate::partitions::Partitions,
        peers: Peers,
        health: &Health,
    ) -> (Self, AbortOnDropHandle<()>) {
        let cluster = partitions.cluster().clone();
        let parts = Parts { settings, courier: Courier::new(cluster.clone(), peers) };
        let (host, task) = Host::start(parts, partitions, health);
        (Self { cluster, host }, task)
    }

    /// An id that no producer has had before.
    pub(crate) async fn new_producer_id(&self) -> Result<ProducerId, ResponseError> {
        self.cluster.new_producer_id().await.map(ProducerId).map_err(|error| {
            tracing::warn!(%error, "cannot give a producer an id");
            ResponseError::CoordinatorLoadInProgress
        })
    }

    pub(crate) async fn init(&self, id: &str, request: InitRequest) -> Result<Producer, ResponseError> {
        self.ask(id, |coordinator, now, id, fresh| coordinator.init(now, id, request, fresh)).await
    }

    pub(crate) async fn add(
        &self,
        id: &str,
        producer: Producer,
        partitions: &Partitions,
        version: Version,
    ) -> Result<(), ResponseError> {
        self.ask(id, |coordinator, now, id, _| coordinator.add(now, id, producer, partitions, version)).await
    }

    /// Those of `partitions` that are in the transaction.
    pub(crate) async fn verify(
        &self,
        id: &str,
        producer: Producer,
        partitions: &Partitions,
    ) -> Result<Partitions, ResponseError> {
        self.ask(id, |coordinator, now, id, _| coordinator.verify(now, id, producer, partitions)).await
    }

    pub(crate) async fn end(&self, id: &str, request: EndRequest) -> Result<Producer, ResponseError> {
        self.ask(id, |coordinator, now, id, fresh| coordinator.end(now, id, request, fresh)).await
    }

    /// Tools abort a partition's transaction by hand on the strength of this answer, so it too is confirmed.
    pub(crate) async fn describe(&self, id: &str) -> Result<Transaction, ResponseError> {
        let shard = self.shard(id).await?;
        let held = shard.read(|state| state.coordinator.describe(&id.into()))?;
        let (described, ()) = tokio::try_join!(shard.release(held), shard.confirm())?;
        described.ok_or(ResponseError::TransactionalIdNotFound)
    }

    /// What `pick` makes of each transactional id that this broker coordinates.
    pub(crate) async fn list<T>(
        &self,
        pick: impl Fn(&TransactionalId, &Transaction) -> Option<T>,
    ) -> Result<Vec<T>, ResponseError> {
        let mut picked = Vec::new();
        for shard in self.host.all().await? {
            let read = shard.read(|state| picked.extend(state.coordinator.list().filter_map(|(id, it)| pick(id, it))));
            // To a client that asked about no id in particular, "not the coordinator" is no reason to ask again.
            read.map_err(|_| ResponseError::CoordinatorLoadInProgress)?;
        }
        Ok(picked)
    }

    async fn shard(&self, id: &str) -> Result<Arc<Shard<State>>, ResponseError> {
        if id.is_empty() {
            return Err(ResponseError::InvalidRequest);
        }
        self.host.shard(id).await
    }

    /// Puts a request to its coordinator until that has all it needs to answer.
    async fn ask<T>(
        &self,
        id: &str,
        request: impl Fn(&mut Coordinator, Now, &TransactionalId, Option<ProducerId>) -> Step<T>,
    ) -> Result<T, ResponseError> {
        let (shard, id) = (self.shard(id).await?, TransactionalId::from(id));
        let (deadline, mut fresh) = (Instant::now() + MARKERS_WAIT, None);
        loop {
            match shard.change(|state, now| request(&mut state.coordinator, now, &id, fresh))? {
                Step::Wrote(held) => return shard.release(held).await,
                Step::Read(held) => return tokio::try_join!(shard.release(held), shard.confirm())?.0,
                Step::NeedsProducerId => fresh = Some(self.new_producer_id().await?),
                Step::AwaitMarkers => {
                    let written = shard.read(|state| state.markers_written(&id))?;
                    if Instant::now() >= deadline || timeout_at(deadline, written).await.is_err() {
                        // If the markers are stuck because it has been replaced, the client had better look elsewhere.
                        return shard.confirm().await.and(Err(ResponseError::ConcurrentTransactions));
                    }
                }
            }
        }
    }
}
