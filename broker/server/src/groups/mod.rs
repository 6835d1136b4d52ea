//! The group coordinators: one for each partition of `__consumer_offsets` that is open on this broker.

mod catalog;
mod shard;
mod state;
mod sweep;

use std::sync::Arc;

use daybook_coordinator::{GroupId, Summary};
use daybook_service::Health;
use daybook_wire::{Marker, MarkerEpoch, ResponseError};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::catalog::Catalog;
use self::state::{Parts, State};
use crate::host::{self, Host};
use crate::partitions::Partitions;
use crate::settings::BrokerSettings;

pub(crate) type Shard = host::Shard<State>;

/// Finds the coordinator of a group.
#[derive(Clone)]
pub(crate) struct Groups(Host<State>);

impl Groups {
    /// Follows the open partitions of `__consumer_offsets` until the task is dropped.
    pub(crate) fn start(
        settings: Arc<BrokerSettings>,
        partitions: &Partitions,
        health: &Health,
    ) -> (Self, AbortOnDropHandle<()>) {
        let (host, task) = Host::start(Parts { settings, cluster: partitions.cluster().clone() }, partitions, health);
        (Self(host), task)
    }

    pub(crate) async fn shard(&self, group: &GroupId) -> Result<Arc<Shard>, ResponseError> {
        self.0.shard(group.as_str()).await
    }

    /// The partition of `__consumer_offsets` that holds `group`.
    pub(crate) fn index(&self, group: &GroupId) -> Result<i32, ResponseError> {
        self.0.index(group.as_str())
    }

    /// Writes a marker to a partition of `__consumer_offsets`, in its turn among the coordinator's writes, and settles
    /// the offsets that it ends. The errors are those of WriteTxnMarkers.
    pub(crate) async fn end_transaction(
        &self,
        index: i32,
        marker: Marker,
        epoch: MarkerEpoch,
    ) -> Result<(), ResponseError> {
        let ended = async { self.0.shard_at(index).await?.end_transaction(marker, epoch).await };
        ended.await.map_err(|error| match error {
            ResponseError::NotCoordinator
            | ResponseError::CoordinatorNotAvailable
            | ResponseError::CoordinatorLoadInProgress => ResponseError::NotLeaderOrFollower,
            error => error,
        })
    }

    /// This broker's coordinators, without any that are still loading.
    pub(crate) fn loaded(&self) -> Vec<Arc<Shard>> {
        self.0.loaded()
    }

    /// The groups that this broker coordinates.
    pub(crate) async fn list(&self) -> Result<Vec<Summary>, ResponseError> {
        let mut groups = Vec::new();
        for shard in self.0.all().await? {
            // To a client that asked about no group in particular, "not the coordinator" is no reason to ask again.
            groups.extend(shard.list().map_err(|_| ResponseError::CoordinatorLoadInProgress)?);
        }
        Ok(groups)
    }
}
