//! ConsumerGroupHeartbeat: all that a member of a consumer group says to its coordinator, but for offsets.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_coordinator::{ConsumerAnswer, ConsumerHeartbeat, Epoch, Viewer};
use daybook_wire::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use daybook_wire::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use super::{client, identity, text};
use crate::api::Context;
use crate::groups::{Catalog, Groups};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;
const OWN_MEMBER_ID_FROM: i16 = 1;
const UNCHANGED_TIMEOUT: i32 = -1;

pub(super) async fn handle(
    (groups, catalog): (Groups, Catalog),
    context: Context,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let heartbeat = to_heartbeat(&context, request);
    let answer = async {
        context.access.require(Operation::Read, Resource::group(heartbeat.group.as_str())).await?;
        for name in heartbeat.topics.iter().flatten() {
            context.access.require(Operation::Describe, Resource::topic(name)).await?;
        }
        groups.shard(&heartbeat.group).await?.consumer_heartbeat(&catalog.topics(), &heartbeat).await
    };
    let refused = ConsumerGroupHeartbeatResponse::default();
    match answer.await {
        Ok(Ok(answer)) => to_response(answer),
        Ok(Err(it)) => refused.with_error_code(it.error.code()).with_error_message(Some(it.message.into())),
        Err(error) => refused.with_error_code(error.code()),
    }
}

fn to_heartbeat(context: &Context, request: ConsumerGroupHeartbeatRequest) -> ConsumerHeartbeat {
    let viewer = || Viewer { user: context.access.user().into(), address: context.client_address.ip() };
    ConsumerHeartbeat {
        group: request.group_id.as_str().into(),
        sender: identity(&request.member_id, &request.instance_id),
        epoch: Epoch(request.member_epoch),
        client: client(context),
        viewer: (!context.access.is_unrestricted()).then(viewer),
        rack: request.rack_id.as_deref().map(Into::into),
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms).filter(|ms| *ms != UNCHANGED_TIMEOUT),
        topics: request.subscribed_topic_names.map(|names| names.iter().map(|name| name.as_str().into()).collect()),
        pattern: request.subscribed_topic_regex.as_deref().map(Into::into),
        assignor: request.server_assignor.as_deref().map(Into::into),
        owned: request.topic_partitions.map(|all| all.into_iter().map(|it| (it.topic_id, it.partitions)).collect()),
        brings_id: context.version >= OWN_MEMBER_ID_FROM,
    }
}

fn to_response(answer: ConsumerAnswer) -> ConsumerGroupHeartbeatResponse {
    let assignment = answer.assignment.map(|assigned| {
        let topics = assigned.by_topic().into_iter();
        let topics = topics.map(|(id, indexes)| TopicPartitions::default().with_topic_id(id).with_partitions(indexes));
        Assignment::default().with_topic_partitions(topics.collect())
    });
    ConsumerGroupHeartbeatResponse::default()
        .with_member_id(Some(text(answer.member.as_str())))
        .with_member_epoch(answer.epoch.0)
        .with_heartbeat_interval_ms(answer.interval.as_millis().try_into().unwrap_or(i32::MAX))
        .with_assignment(assignment)
}
