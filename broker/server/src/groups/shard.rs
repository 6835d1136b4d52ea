//! The requests that one loaded group coordinator takes.

use std::sync::Arc;

use daybook_cluster::{PartitionId, TopicId};
use daybook_coordinator::{
    CommitRequest, CommitResult, ConsumerDescription, ConsumerHeartbeat, ConsumerResult, Description, FetchRequest,
    Fetched, Generation, GroupId, Guard, Held, Identity, JoinRequest, JoinResult, Producer, Summary, SyncRequest,
    SyncResult, Topics,
};
use daybook_wire::{Marker, MarkerEpoch, ResponseError};
use tokio::sync::oneshot;

use super::Shard;

impl Shard {
    pub(crate) async fn join(&self, join: JoinRequest) -> Result<JoinResult, ResponseError> {
        let (reply, replied) = oneshot::channel();
        self.change(|state, now| state.joins.insert(state.coordinator.join(now, join), reply))?;
        self.release(replied.await.map_err(|_| ResponseError::NotCoordinator)?).await
    }

    pub(crate) async fn sync(&self, sync: SyncRequest) -> SyncResult {
        let (reply, replied) = oneshot::channel();
        self.change(|state, now| state.syncs.insert(state.coordinator.sync(now, sync), reply))?;
        self.release(replied.await.map_err(|_| ResponseError::NotCoordinator)?).await?
    }

    pub(crate) fn heartbeat(
        &self,
        group: &GroupId,
        sender: &Identity,
        generation: Generation,
    ) -> Result<(), ResponseError> {
        self.change(|state, now| state.coordinator.heartbeat(now, group, sender, generation))?
    }

    pub(crate) async fn leave(
        &self,
        group: &GroupId,
        members: &[Identity],
    ) -> Result<Vec<Result<(), ResponseError>>, ResponseError> {
        self.release(self.change(|state, now| state.coordinator.leave(now, group, members))?).await?
    }

    pub(crate) async fn commit(&self, commit: &CommitRequest) -> CommitResult {
        self.release(self.change(|state, now| state.coordinator.commit(now, commit))?).await?
    }

    pub(crate) fn guard(&self, producer: Producer) -> Result<Guard, ResponseError> {
        self.read(|state| state.coordinator.guard(producer))?
    }

    pub(crate) async fn commit_in_transaction(&self, commit: &CommitRequest, guard: Guard) -> CommitResult {
        self.release(self.change(|state, now| state.coordinator.commit_in_transaction(now, commit, guard))?).await?
    }

    pub(super) async fn end_transaction(&self, marker: Marker, epoch: MarkerEpoch) -> Result<(), ResponseError> {
        self.release(self.change(|state, now| state.coordinator.end_transaction(now, marker, epoch))?).await?
    }

    pub(crate) async fn fetch(&self, fetch: &FetchRequest<'_>) -> Result<Fetched, ResponseError> {
        let held = self.read(|state| state.coordinator.fetch(fetch))?;
        // A replaced owner that has not noticed would send a consumer back to old offsets.
        self.release_confirmed(held).await?
    }

    pub(crate) async fn delete_group(&self, group: &GroupId) -> Result<(), ResponseError> {
        self.release(self.change(|state, now| state.coordinator.delete_group(now, group))?).await?
    }

    pub(crate) async fn delete_offsets(
        &self,
        group: &GroupId,
        partitions: &[(&str, i32)],
    ) -> Result<Vec<Result<(), ResponseError>>, ResponseError> {
        let held = self.change(|state, now| state.coordinator.delete_offsets(now, group, partitions))?;
        // With nothing to delete nothing is written, and a replaced owner would not know of its successor's commits.
        self.release_confirmed(held).await?
    }

    async fn release_confirmed<T>(&self, held: Held<T>) -> Result<T, ResponseError> {
        tokio::try_join!(self.release(held), self.confirm()).map(|(answer, ())| answer)
    }

    pub(crate) async fn consumer_heartbeat(
        &self,
        topics: &Arc<Topics>,
        heartbeat: &ConsumerHeartbeat,
    ) -> Result<ConsumerResult, ResponseError> {
        self.release(self.change(|state, now| state.coordinator.consumer_heartbeat(now, topics, heartbeat))?).await
    }

    pub(crate) fn describe_consumers(&self, group: &GroupId) -> Result<Option<ConsumerDescription>, ResponseError> {
        self.read(|state| state.coordinator.describe_consumers(group))
    }

    pub(crate) fn describe(&self, group: &GroupId) -> Result<Option<Description>, ResponseError> {
        self.read(|state| state.coordinator.describe(group))
    }

    /// A negative offset is how a client takes its commit back.
    pub(crate) fn commits(&self, group: &GroupId) -> Result<Vec<(PartitionId, i64)>, ResponseError> {
        self.read(|state| {
            let commits = state.coordinator.commits(group).filter(|(_, it)| it.offset >= 0);
            commits.map(|(index, it)| (PartitionId { topic: TopicId(it.topic_id), index }, it.offset)).collect()
        })
    }

    pub(crate) fn list(&self) -> Result<Vec<Summary>, ResponseError> {
        self.read(|state| state.coordinator.list().collect())
    }
}
