//! OffsetFetch: durable offsets, from a coordinator that has confirmed that it still is one.
//!
//! An offset may carry kilobytes of metadata, so a group or partition that is asked for twice is answered once.
//! With `require_stable`, a partition that an open transaction has committed for is an error, which clients retry.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::Cluster;
use daybook_coordinator::{Committed, FetchRequest, Fetched, Generation, Offsets};
use daybook_wire::ResponseError;
use daybook_wire::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use daybook_wire::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
};
use daybook_wire::messages::{OffsetFetchRequest, OffsetFetchResponse};

use super::{side_by_side, text};
use crate::api::Context;
use crate::groups::Groups;
use crate::security::Access;

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=9;
const GROUP_ERROR_FROM: i16 = 2;
const MANY_GROUPS_FROM: i16 = 8;

struct Asking {
    groups: Groups,
    cluster: Cluster,
    access: Access,
    version: i16,
    require_stable: bool,
}

pub(super) async fn handle(
    (groups, cluster): (Groups, Cluster),
    context: Context,
    request: OffsetFetchRequest,
) -> OffsetFetchResponse {
    let Context { access, version, .. } = context;
    let asking = Asking { groups, cluster, access, version, require_stable: request.require_stable };
    if version >= MANY_GROUPS_FROM {
        let mut seen = HashSet::new();
        let distinct = request.groups.into_iter().filter(|group| seen.insert(group.group_id.clone()));
        let answers = side_by_side(distinct.map(|group| answer(&asking, group))).await;
        return OffsetFetchResponse::default().with_groups(answers);
    }
    to_one_group(answer(&asking, from_one_group(request)).await)
}

async fn answer(asking: &Asking, mut asked: OffsetFetchRequestGroup) -> OffsetFetchResponseGroup {
    let mut seen = HashMap::<_, HashSet<_>>::new();
    for topic in asked.topics.iter_mut().flatten() {
        let seen = seen.entry(topic.name.clone()).or_default();
        topic.partition_indexes.retain(|index| seen.insert(*index));
    }
    let response = OffsetFetchResponseGroup::default().with_group_id(asked.group_id.clone());
    match (fetch(asking, &asked).await, asked.topics) {
        (Ok(fetched), Some(topics)) => {
            let mut answers = Vec::with_capacity(topics.len());
            for topic in topics {
                answers.push(match asking.access.require(Operation::Describe, Resource::topic(&topic.name)).await {
                    Ok(()) => found(topic, &fetched),
                    Err(denied) => refused(topic, denied.into()),
                });
            }
            response.with_topics(answers)
        }
        (Ok(fetched), None) => {
            let mut answers = Vec::new();
            for topic in each_committed(&fetched) {
                if asking.access.permits_quietly(Operation::Describe, Resource::topic(&topic.name)).await {
                    answers.push(topic);
                }
            }
            response.with_topics(answers)
        }
        (Err(error), Some(topics)) if asking.version < GROUP_ERROR_FROM => {
            response.with_topics(topics.into_iter().map(|topic| refused(topic, error)).collect())
        }
        (Err(error), _) => response.with_error_code(error.code()),
    }
}

async fn fetch(asking: &Asking, asked: &OffsetFetchRequestGroup) -> Result<Fetched, ResponseError> {
    asking.access.require(Operation::Describe, Resource::group(&asked.group_id)).await?;
    let wanted = asked.topics.as_ref().map(|topics| {
        let each =
            topics.iter().flat_map(|topic| topic.partition_indexes.iter().map(|index| (topic.name.as_str(), *index)));
        each.collect::<Vec<_>>()
    });
    let fetch = FetchRequest {
        group: asked.group_id.as_str().into(),
        member: asked.member_id.as_deref().map(Into::into),
        epoch: Generation(asked.member_epoch),
        wanted: wanted.as_deref(),
    };
    let mut fetched = asking.groups.shard(&fetch.group).await?.fetch(&fetch).await?;
    if !asking.require_stable {
        fetched.pending = Offsets::default();
    }

    let topic_id = |name: &str| asking.cluster.view().topic(name).map(|topic| topic.id.0);
    if !(fetched.stable.are_current(topic_id) && fetched.pending.are_current(topic_id)) {
        // Hiding an offset resets its consumer, so first rule out that this broker is merely behind.
        asking.cluster.catch_up().await.map_err(|_| ResponseError::CoordinatorNotAvailable)?;
        fetched.stable.retain_current(topic_id);
        fetched.pending.retain_current(topic_id);
    }
    Ok(fetched)
}

fn found(topic: OffsetFetchRequestTopics, fetched: &Fetched) -> OffsetFetchResponseTopics {
    let partitions = topic.partition_indexes.iter().map(|&index| unless_pending(fetched, &topic.name, index));
    OffsetFetchResponseTopics::default().with_partitions(partitions.collect()).with_name(topic.name)
}

fn refused(topic: OffsetFetchRequestTopics, error: ResponseError) -> OffsetFetchResponseTopics {
    let partitions = topic.partition_indexes.iter().map(|&index| partition(index, None).with_error_code(error.code()));
    OffsetFetchResponseTopics::default().with_partitions(partitions.collect()).with_name(topic.name)
}

/// As in Kafka, a partition whose first commit is still pending is left out.
fn each_committed(fetched: &Fetched) -> Vec<OffsetFetchResponseTopics> {
    let each = fetched.stable.topics().map(|(name, partitions)| {
        let partitions = partitions.keys().map(|&index| unless_pending(fetched, name, index));
        OffsetFetchResponseTopics::default().with_name(text(name).into()).with_partitions(partitions.collect())
    });
    each.collect()
}

fn unless_pending(fetched: &Fetched, topic: &str, index: i32) -> OffsetFetchResponsePartitions {
    match fetched.pending.get(topic, index) {
        Some(_) => partition(index, None).with_error_code(ResponseError::UnstableOffsetCommit.code()),
        None => partition(index, fetched.stable.get(topic, index)),
    }
}

fn partition(index: i32, committed: Option<&Committed>) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions::default()
        .with_partition_index(index)
        .with_committed_offset(committed.map_or(-1, |it| it.offset))
        .with_committed_leader_epoch(committed.map_or(-1, |it| it.leader_epoch))
        .with_metadata(Some(text(committed.map_or("", |it| &it.metadata))))
}

fn from_one_group(request: OffsetFetchRequest) -> OffsetFetchRequestGroup {
    let topics = request.topics.map(|topics| {
        let each = topics.into_iter().map(|topic| {
            OffsetFetchRequestTopics::default().with_name(topic.name).with_partition_indexes(topic.partition_indexes)
        });
        each.collect()
    });
    OffsetFetchRequestGroup::default().with_group_id(request.group_id).with_topics(topics)
}

fn to_one_group(group: OffsetFetchResponseGroup) -> OffsetFetchResponse {
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|it| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(it.partition_index)
                .with_committed_offset(it.committed_offset)
                .with_committed_leader_epoch(it.committed_leader_epoch)
                .with_metadata(it.metadata)
                .with_error_code(it.error_code)
        });
        OffsetFetchResponseTopic::default().with_name(topic.name).with_partitions(partitions.collect())
    });
    OffsetFetchResponse::default().with_error_code(group.error_code).with_topics(topics.collect())
}
