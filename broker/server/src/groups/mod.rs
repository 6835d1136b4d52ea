//! The group coordinators: one for each partition of `__consumer_offsets` that is open on this broker.

mod shard;
mod state;

use std::sync::Arc;

use daybook_coordinator::{GroupId, Summary};
use daybook_service::Health;
use daybook_wire::ResponseError;
use tokio_util::task::AbortOnDropHandle;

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
        let (host, task) = Host::start(Parts { settings }, partitions, health);
        (Self(host), task)
    }

    pub(crate) async fn shard(&self, group: &GroupId) -> Result<Arc<Shard>, ResponseError> {
        self.0.shard(group.as_str()).await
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
