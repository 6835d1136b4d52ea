//! OffsetCommit: answers once the offsets are durable.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::Cluster;
use daybook_coordinator::{CommitRequest, Committer, Generation};
use daybook_wire::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use daybook_wire::messages::{OffsetCommitRequest, OffsetCommitResponse};

use super::identity;
use super::known::Known;
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 2..=9;
const MEMBER_EPOCHS_FROM: i16 = 9;
/// Asks for the broker's retention time. Only versions 2 to 4 can ask for another.
const DEFAULT_RETENTION: i64 = -1;

pub(super) async fn handle(
    (groups, cluster): (Groups, Cluster),
    context: Context,
    request: OffsetCommitRequest,
) -> OffsetCommitResponse {
    let allowed = context.access.require(Operation::Read, Resource::group(&request.group_id)).await;
    let sent = request.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|it| {
            let offset = (it.committed_offset, it.committed_leader_epoch, &it.committed_metadata);
            ((topic.name.as_str(), it.partition_index), offset)
        })
    });
    let (known, offsets) = Known::find_commits(&cluster, &context.access, allowed, sent.collect()).await;
    let commit = CommitRequest {
        group: request.group_id.as_str().into(),
        sender: identity(&request.member_id, &request.group_instance_id),
        generation: Generation(request.generation_id_or_member_epoch),
        committer: if context.version < MEMBER_EPOCHS_FROM { Committer::Old } else { Committer::Current },
        retention_ms: Some(request.retention_time_ms).filter(|&retention| retention != DEFAULT_RETENTION),
        offsets,
    };
    let answer = async {
        if commit.offsets.is_empty() {
            Ok(Vec::new())
        } else {
            groups.shard(&commit.group).await?.commit(&commit).await
        }
    };

    let mut codes = known.codes(answer.await);
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(it, code)| {
            OffsetCommitResponsePartition::default().with_partition_index(it.partition_index).with_error_code(code)
        });
        OffsetCommitResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
    });
    OffsetCommitResponse::default().with_topics(topics.collect())
}
