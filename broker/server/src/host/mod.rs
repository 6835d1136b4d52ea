//! Runs a coordinator for each partition of an internal topic that is open on this broker. Groups and transactions
//! each have a [`Host`].
//!
//! - A coordinator is loaded from its partition when that is gained, and dropped when it is lost. Before and after,
//!   clients get only errors that they retry.
//! - Writes are pipelined, and an answer leaves only once the writes before it are durable.
//! - A write fails only when its partition has ended here. The coordinator ends with it, and the next is loaded from
//!   the recovered log, which has the last word on every write whose outcome was unknown.

mod load;
mod shard;
mod tenure;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use daybook_cluster::Cluster;
use daybook_coordinator::{Now, Write, partition_for};
use daybook_log::Partition;
use daybook_service::Health;
use daybook_wire::{Batch, ResponseError};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::load::{ReplayError, each_record};
pub(crate) use self::shard::Shard;
use crate::partitions::Partitions;

/// How long a request waits for its coordinator to load. Most loads are far quicker than a client's back-off.
const LOAD_WAIT: Duration = Duration::from_millis(500);

type ByIndex<T> = BTreeMap<i32, Arc<T>>;

/// A kind of coordinator: a state machine whose state is kept in one partition of [`Self::TOPIC`].
pub(crate) trait Hosted: Sized + Send + 'static {
    const TOPIC: &str;
    /// What it coordinates, for the log.
    const NAME: &str;
    /// Settings, and the other parts of the broker that it uses.
    type Parts: Send + Sync + 'static;
    type Loader: Default + Send;

    /// Takes the log's next batch. Compaction may have emptied it, or removed those before it.
    fn replay(loader: &mut Self::Loader, batch: &Batch) -> Result<(), ReplayError>;

    fn loaded(parts: &Self::Parts, loader: Self::Loader, seat: Seat, now: Now) -> Self;

    /// How long an answer waits for the log. The write itself goes on, as any may whose answer was an error.
    fn patience(parts: &Self::Parts) -> Duration;

    fn poll_write(&mut self) -> Option<Write>;

    fn poll_timeout(&self) -> Option<Instant>;

    fn handle_timeout(&mut self, now: Now);

    /// Follows every change, under the same lock, to pass on effects other than writes and deadlines.
    fn changed(&mut self);

    /// Work of its own, for as long as the coordinator serves.
    fn accompany(parts: &Self::Parts, shard: &Arc<Shard<Self>>) -> impl Future<Output = Infallible> + Send;
}

/// What sets one coordinator apart from the others of its kind.
pub(crate) struct Seat {
    /// The partition's leader epoch, which is higher than that of any earlier coordinator.
    pub(crate) epoch: i32,
    /// Repeats nothing that an earlier coordinator drew.
    pub(crate) random: fastrand::Rng,
}

/// Finds the coordinator of a key.
pub(crate) struct Host<M> {
    cluster: Cluster,
    loaded: watch::Receiver<ByIndex<Shard<M>>>,
}

impl<M> Clone for Host<M> {
    fn clone(&self) -> Self {
        Self { cluster: self.cluster.clone(), loaded: self.loaded.clone() }
    }
}

impl<M: Hosted> Host<M> {
    /// Follows the topic's open partitions until the task is dropped.
    pub(crate) fn start(parts: M::Parts, partitions: &Partitions, health: &Health) -> (Self, AbortOnDropHandle<()>) {
        let (publish, loaded) = watch::channel(ByIndex::new());
        let following = follow(Arc::new(parts), partitions.watch_internal(M::TOPIC), publish);
        let task = health.spawn_vital(format!("the coordinators of {}", M::NAME), following);
        (Self { cluster: partitions.cluster().clone(), loaded }, task)
    }

    /// The coordinator of a group's name or a transactional id.
    pub(crate) async fn shard(&self, key: &str) -> Result<Arc<Shard<M>>, ResponseError> {
        self.shard_at(self.index(key)?).await
    }

    /// The partition that holds `key`.
    pub(crate) fn index(&self, key: &str) -> Result<i32, ResponseError> {
        let partitions = self.cluster.view().topic(M::TOPIC).ok_or(ResponseError::NotCoordinator)?.partitions;
        Ok(partition_for(key, partitions))
    }

    pub(crate) async fn shard_at(&self, index: i32) -> Result<Arc<Shard<M>>, ResponseError> {
        {
            let view = self.cluster.view();
            let partition = view.topic(M::TOPIC).and_then(|topic| topic.partition(index));
            partition.and_then(|id| view.owned(id)).ok_or(ResponseError::NotCoordinator)?;
        }
        self.once_loaded(|loaded| loaded.get(&index).cloned()).await
    }

    /// Every coordinator on this broker. A list with some missing would mislead, so all must be loaded.
    pub(crate) async fn all(&self) -> Result<Vec<Arc<Shard<M>>>, ResponseError> {
        let owned = self.owned();
        self.once_loaded(|loaded| owned.iter().map(|index| loaded.get(index).cloned()).collect()).await
    }

    /// Those that are loaded now.
    pub(crate) fn loaded(&self) -> Vec<Arc<Shard<M>>> {
        let (owned, loaded) = (self.owned(), self.loaded.borrow());
        owned.iter().filter_map(|index| loaded.get(index).cloned()).collect()
    }

    fn owned(&self) -> Vec<i32> {
        let view = self.cluster.view();
        let partitions = view.topic(M::TOPIC).into_iter().flat_map(|topic| topic.partition_ids());
        partitions.filter(|id| view.owned(*id).is_some()).map(|id| id.index).collect()
    }

    async fn once_loaded<T>(&self, pick: impl Fn(&ByIndex<Shard<M>>) -> Option<T>) -> Result<T, ResponseError> {
        let mut loaded = self.loaded.clone();
        _ = timeout(LOAD_WAIT, loaded.wait_for(|loaded| pick(loaded).is_some())).await;
        pick(&loaded.borrow()).ok_or(ResponseError::CoordinatorLoadInProgress)
    }
}

/// Keeps one tenure going for each open partition. A partition that was opened again is a new one.
async fn follow<M: Hosted>(
    parts: Arc<M::Parts>,
    mut open: watch::Receiver<ByIndex<Partition>>,
    loaded: watch::Sender<ByIndex<Shard<M>>>,
) -> Infallible {
    let mut tenures = BTreeMap::<i32, (Arc<Partition>, AbortOnDropHandle<()>)>::new();
    loop {
        let partitions = open.borrow_and_update().clone();
        tenures.retain(|index, (held, _)| partitions.get(index).is_some_and(|partition| Arc::ptr_eq(held, partition)));
        for (index, partition) in partitions {
            tenures.entry(index).or_insert_with(|| {
                let task = tokio::spawn(tenure::run(parts.clone(), index, partition.clone(), loaded.clone()));
                (partition, AbortOnDropHandle::new(task))
            });
        }
        if open.changed().await.is_err() {
            // The broker is stopping, and will drop this task in its turn.
            tenures.clear();
            return std::future::pending().await;
        }
    }
}
