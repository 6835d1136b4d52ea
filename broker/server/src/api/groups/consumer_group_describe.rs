//! ConsumerGroupDescribe: the epochs, members and assignments of each consumer group, once however often it is named.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, TopicId};
use daybook_coordinator::{ConsumerDescription, GroupId, Partitions};
use daybook_wire::ResponseError;
use daybook_wire::messages::consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use daybook_wire::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
use futures_util::FutureExt;

use super::{side_by_side, text};
use crate::api::{Context, Denied};
use crate::groups::Groups;
use crate::security::Access;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;
/// As opposed to a member that speaks the classic protocol.
const CONSUMER_MEMBER_TYPE: i8 = 1;

pub(super) async fn handle(
    (groups, cluster): (Groups, Cluster),
    context: Context,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    let (access, mut seen) = (&context.access, HashSet::new());
    let distinct = request.group_ids.into_iter().filter(|id| seen.insert(id.clone()));
    let each =
        distinct.map(|id| describe(&groups, &cluster, access, id.as_str().into()).map(|it| it.with_group_id(id)));
    let mut described = side_by_side(each).await;
    if request.include_authorized_operations {
        for group in described.iter_mut().filter(|group| group.error_code == 0) {
            group.authorized_operations = access.operations(Resource::group(&group.group_id));
        }
    }
    ConsumerGroupDescribeResponse::default().with_groups(described)
}

async fn describe(groups: &Groups, cluster: &Cluster, access: &Access, id: GroupId) -> DescribedGroup {
    let refuse = |error: ResponseError| DescribedGroup::default().with_error_code(error.code());
    if let Err(denied) = access.require(Operation::Describe, Resource::group(id.as_str())).await {
        return refuse(denied.into());
    }
    if id.as_str().is_empty() {
        return refuse(ResponseError::InvalidGroupId);
    }
    match groups.shard(&id).await.and_then(|shard| shard.describe_consumers(&id)) {
        Ok(Some(description)) => {
            let described = to_described(cluster, description);
            match require_topics(access, &described).await {
                Ok(()) => described,
                Err(denied) => refuse(denied.into())
                    .with_error_message(Some("The group reads a topic that this user may not describe.".into())),
            }
        }
        // An admin client takes this to mean that it should try DescribeGroups.
        Ok(None) => refuse(ResponseError::GroupIdNotFound)
            .with_error_message(Some("No group of this name uses the consumer protocol.".into())),
        Err(error) => refuse(error),
    }
}

async fn require_topics(access: &Access, group: &DescribedGroup) -> Result<(), Denied> {
    for Member { assignment, target_assignment, .. } in &group.members {
        for topic in assignment.topic_partitions.iter().chain(&target_assignment.topic_partitions) {
            access.require(Operation::Describe, Resource::topic(&topic.topic_name)).await?;
        }
    }
    Ok(())
}

fn to_described(cluster: &Cluster, group: ConsumerDescription) -> DescribedGroup {
    let members = group.members.into_iter().map(|member| {
        Member::default()
            .with_member_id(text(member.id.as_str()))
            .with_instance_id(member.instance.map(|instance| text(instance.as_str())))
            .with_rack_id(member.rack.map(Into::into))
            .with_member_epoch(member.epoch.0)
            .with_client_id(member.client.id.into())
            .with_client_host(member.client.host.into())
            .with_subscribed_topic_names(member.subscription.names.iter().map(|name| text(name).into()).collect())
            .with_subscribed_topic_regex(Some(text(&member.subscription.pattern)))
            .with_assignment(to_assignment(cluster, &member.assigned))
            .with_target_assignment(to_assignment(cluster, &member.target))
            .with_member_type(CONSUMER_MEMBER_TYPE)
    });
    DescribedGroup::default()
        .with_group_state(group.state.name().into())
        .with_group_epoch(group.epoch.0)
        .with_assignment_epoch(group.assignment_epoch.0)
        .with_assignor_name(group.assignor.name().into())
        .with_members(members.collect())
}

/// A topic that has been deleted has no name, and is left out.
fn to_assignment(cluster: &Cluster, partitions: &Partitions) -> Assignment {
    let topics = partitions.by_topic().into_iter().filter_map(|(id, indexes)| {
        let name = text(&cluster.view().topic_by_id(TopicId(id))?.name);
        Some(TopicPartitions::default().with_topic_id(id).with_topic_name(name.into()).with_partitions(indexes))
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
