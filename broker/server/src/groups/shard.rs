//! The requests that one loaded group coordinator takes.

use daybook_coordinator::{
    CommitRequest, CommitResult, Description, Generation, GroupId, Identity, JoinRequest, JoinResult, Offsets, Summary,
    SyncRequest, SyncResult,
};
use daybook_wire::ResponseError;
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

    /// The group's offsets for the `wanted` partitions, or all of them.
    pub(crate) async fn offsets(
        &self,
        group: &GroupId,
        wanted: Option<&[(&str, i32)]>,
    ) -> Result<Offsets, ResponseError> {
        let held = self.read(|state| match wanted {
            Some(wanted) => state.coordinator.offsets(group, wanted.iter().copied()),
            None => state.coordinator.all_offsets(group),
        })?;
        // A replaced owner that has not noticed would send a consumer back to old offsets.
        tokio::try_join!(self.release(held), self.confirm()).map(|(offsets, ())| offsets)
    }

    pub(crate) fn describe(&self, group: &GroupId) -> Result<Option<Description>, ResponseError> {
        self.read(|state| state.coordinator.describe(group))
    }

    pub(super) fn list(&self) -> Result<Vec<Summary>, ResponseError> {
        self.read(|state| state.coordinator.list().collect())
    }
}
