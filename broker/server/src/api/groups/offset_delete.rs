//! OffsetDelete: removes offsets of topics that the group's members do not read.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::Cluster;
use daybook_coordinator::GroupId;
use daybook_wire::ResponseError;
use daybook_wire::messages::offset_delete_response::{OffsetDeleteResponsePartition, OffsetDeleteResponseTopic};
use daybook_wire::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::known::Known;
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;

pub(super) async fn handle(
    (groups, cluster): (Groups, Cluster),
    context: Context,
    request: OffsetDeleteRequest,
) -> OffsetDeleteResponse {
    let refuse = |error: ResponseError| OffsetDeleteResponse::default().with_error_code(error.code());
    if let Err(denied) = context.access.require(Operation::Delete, Resource::group(&request.group_id)).await {
        return refuse(denied.into());
    }
    let group = GroupId::from(request.group_id.as_str());
    if group.as_str().is_empty() {
        return refuse(ResponseError::InvalidGroupId);
    }
    let asked = request.topics.iter();
    let asked = asked.flat_map(|topic| topic.partitions.iter().map(|it| (topic.name.as_str(), it.partition_index)));
    let asked: Vec<_> = asked.collect();
    let known = Known::find(&cluster, &context.access, Ok(()), &asked).await;
    let existing: Vec<_> = known.select(asked).map(|(_, partition)| partition).collect();
    let outcomes = match async { groups.shard(&group).await?.delete_offsets(&group, &existing).await }.await {
        Ok(outcomes) => outcomes,
        Err(error) => return refuse(error),
    };

    let mut codes = known.codes(Ok(outcomes));
    let topics = request.topics.into_iter().filter(|topic| !topic.partitions.is_empty()).map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut codes).map(|(it, code)| {
            OffsetDeleteResponsePartition::default().with_partition_index(it.partition_index).with_error_code(code)
        });
        OffsetDeleteResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
    });
    OffsetDeleteResponse::default().with_topics(topics.collect())
}
