//! Finding the partitions that one request names, or the error that tells its client what to do next.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{PartitionId, TopicId, View};
use daybook_wire::ResponseError;
use daybook_wire::messages::TopicName;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::{Partitions, Served, Slot};
use crate::security::Access;

/// How long a partition's opening may hold requests up. Waiting is quicker than a client's back-off, but one that
/// cannot be opened must not slow the others in every request that names it.
const OPENING_GRACE: Duration = Duration::from_secs(1);
const NO_EPOCH: i32 = -1;

/// A topic as a request gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TopicRef {
    Name(TopicName),
    Id(Uuid),
}

impl TopicRef {
    pub(crate) fn new(by_id: bool, name: &TopicName, id: Uuid) -> Self {
        if by_id { Self::Id(id) } else { Self::Name(name.clone()) }
    }

    /// The same, without keeping the request's frame alive.
    pub(crate) fn detached(self) -> Self {
        match self {
            Self::Name(name) => Self::Name(TopicName(name.to_string().into())),
            id @ Self::Id(_) => id,
        }
    }

    pub(crate) fn partition(&self, view: &View, index: i32) -> Result<PartitionId, ResponseError> {
        let topic = match self {
            Self::Name(name) => view.topic(name).ok_or(ResponseError::UnknownTopicOrPartition)?,
            Self::Id(id) => view.topic_by_id(TopicId(*id)).ok_or(ResponseError::UnknownTopicId)?,
        };
        topic.partition(index).ok_or(ResponseError::UnknownTopicOrPartition)
    }
}

/// However many partitions it is asked for, it catches up with metadata once and waits for one grace period.
pub(crate) struct Finder<'a> {
    partitions: &'a Partitions,
    /// Whether the view is known to be fresh, once that has been tried.
    caught_up: Option<bool>,
    waiting_since: Option<Instant>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(partitions: &'a Partitions) -> Self {
        Self { partitions, caught_up: None, waiting_since: None }
    }

    /// Demands a right on a topic. Rights go by name, so an id that is unknown fails as it would in [`Self::find`].
    pub(crate) async fn require(
        &mut self,
        access: &Access,
        operation: Operation,
        topic: &TopicRef,
    ) -> Result<(), ResponseError> {
        let id = match topic {
            _ if access.is_unrestricted() => return Ok(()),
            TopicRef::Name(name) => return Ok(access.require(operation, Resource::topic(name)).await?),
            TopicRef::Id(id) => TopicId(*id),
        };
        let cluster = self.partitions.cluster();
        loop {
            let name = cluster.view().topic_by_id(id).map(|topic| topic.name.clone());
            match (name, self.caught_up) {
                (Some(name), _) => return Ok(access.require(operation, Resource::topic(&name)).await?),
                (None, None) => self.caught_up = Some(cluster.refresh().await),
                (None, Some(true)) => return Err(ResponseError::UnknownTopicId),
                (None, Some(false)) => return Err(ResponseError::NotLeaderOrFollower),
            }
        }
    }

    pub(crate) async fn find(&mut self, topic: &TopicRef, index: i32) -> Result<Arc<Served>, ResponseError> {
        let cluster = self.partitions.cluster();
        loop {
            let changed = self.partitions.0.changed.notified();
            let id = topic.partition(&cluster.view(), index);
            let opening_since = match id.ok().and_then(|id| self.partitions.slot(id)) {
                Some(Slot::Open(served)) => return Ok(served),
                Some(Slot::Opening { since }) => Some(since),
                None => None,
            };
            if id.is_ok_and(|id| cluster.view().owned(id).is_some()) {
                let waiting_since = *self.waiting_since.get_or_insert_with(Instant::now);
                let deadline = opening_since.unwrap_or(waiting_since).min(waiting_since) + OPENING_GRACE;
                if Instant::now() >= deadline || timeout_at(deadline, changed).await.is_err() {
                    return Err(ResponseError::NotLeaderOrFollower);
                }
                continue;
            }
            // The client may know of a topic or a move that this broker has yet to hear of.
            match (self.caught_up, id) {
                (None, _) => self.caught_up = Some(cluster.refresh().await),
                (Some(true), Err(unknown)) => return Err(unknown),
                _ => return Err(ResponseError::NotLeaderOrFollower),
            }
        }
    }

    /// Also checks the leader epoch that the client believes in, if it gives one.
    pub(crate) async fn find_in_epoch(
        &mut self,
        topic: &TopicRef,
        index: i32,
        epoch: i32,
    ) -> Result<Arc<Served>, ResponseError> {
        let served = self.find(topic, index).await?;
        match epoch.cmp(&served.log.epoch()) {
            Ordering::Less if epoch != NO_EPOCH => Err(ResponseError::FencedLeaderEpoch),
            Ordering::Greater => Err(ResponseError::UnknownLeaderEpoch),
            _ => Ok(served),
        }
    }
}
