//! What OffsetCommit, TxnOffsetCommit and OffsetDelete share: the coordinator hears only of partitions that exist,
//! in topics that the user may read.

use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, Topic};
use daybook_coordinator::{Committed, PartitionCommit};
use daybook_wire::{ResponseError, StrBytes};

use crate::api::Denied;
use crate::security::Access;

/// The topic of each partition in a request, in order, or the error for one that is forbidden or does not exist.
pub(super) struct Known(Vec<Result<Arc<Topic>, ResponseError>>);

/// One partition of a commit: its topic and index, then the offset, the leader epoch and the metadata.
pub(super) type Sent<'a> = ((&'a str, i32), (i64, i32, &'a Option<StrBytes>));

impl Known {
    /// If the request as a whole is not `allowed`, that is the error for every partition.
    pub(super) async fn find(
        cluster: &Cluster,
        access: &Access,
        allowed: Result<(), Denied>,
        partitions: &[(&str, i32)],
    ) -> Self {
        let mut rights = Vec::with_capacity(partitions.len());
        for run in partitions.chunk_by(|one, next| one.0 == next.0) {
            let right = match allowed {
                Ok(()) => access.require(Operation::Read, Resource::topic(run[0].0)).await,
                denied => denied,
            };
            rights.resize(rights.len() + run.len(), right);
        }
        let look = |if_unknown| {
            let view = cluster.view();
            let each = partitions.iter().zip(&rights).map(|(&(name, index), &right)| {
                right?;
                view.topic(name).filter(|topic| topic.partition(index).is_some()).cloned().ok_or(if_unknown)
            });
            Self(each.collect())
        };
        let known = look(ResponseError::CoordinatorNotAvailable);
        let is_unknown = |topic: &Result<_, _>| matches!(topic, Err(ResponseError::CoordinatorNotAvailable));
        if known.0.iter().any(is_unknown) && cluster.refresh().await {
            return look(ResponseError::UnknownTopicOrPartition);
        }
        known
    }

    /// The same, with the commits of those that exist.
    pub(super) async fn find_commits(
        cluster: &Cluster,
        access: &Access,
        allowed: Result<(), Denied>,
        sent: Vec<Sent<'_>>,
    ) -> (Self, Vec<PartitionCommit>) {
        let named: Vec<_> = sent.iter().map(|&(partition, _)| partition).collect();
        let known = Self::find(cluster, access, allowed, &named).await;
        let commits = known.select(sent).map(|(topic, ((_, partition), (offset, leader_epoch, metadata)))| {
            let metadata = metadata.as_deref().unwrap_or_default().into();
            let committed = Committed { topic_id: topic.id.0, offset, leader_epoch, metadata };
            PartitionCommit { topic: topic.name.clone(), partition, committed }
        });
        let commits = commits.collect();
        (known, commits)
    }

    /// Keeps those of `items`, one for each partition, whose partition exists.
    pub(super) fn select<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (&Topic, T)> {
        self.0.iter().zip(items).filter_map(|(topic, item)| Some((&**topic.as_ref().ok()?, item)))
    }

    /// An error code for every partition, given the coordinator's answer about those that exist.
    pub(super) fn codes(
        self,
        answer: Result<Vec<Result<(), ResponseError>>, ResponseError>,
    ) -> impl Iterator<Item = i16> {
        let mut answer = answer.map(Vec::into_iter);
        self.0.into_iter().map(move |topic| {
            super::code(topic.and_then(|_| match &mut answer {
                Ok(outcomes) => outcomes.next().expect("the coordinator answers for each partition"),
                Err(error) => Err(*error),
            }))
        })
    }
}
