//! JoinGroup: waits until the group's next generation begins.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use daybook_auth::{Operation, Resource};
use daybook_coordinator::{JoinRefused, JoinRequest, Joined, Protocol};
use daybook_wire::ResponseError;
use daybook_wire::messages::join_group_response::JoinGroupResponseMember;
use daybook_wire::messages::{JoinGroupRequest, JoinGroupResponse};

use super::{client, identity, text};
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=9;
const ID_FIRST_FROM: i16 = 4;
const NULL_PROTOCOL_FROM: i16 = 7;
const SKIP_ASSIGNMENT_FROM: i16 = 9;

/// How much of a client's reason for joining is logged.
const MAX_REASON_CHARS: usize = 255;

pub(super) async fn handle(groups: Groups, context: Context, request: JoinGroupRequest) -> JoinGroupResponse {
    let refuse = |error: ResponseError, member| {
        JoinGroupResponse::default()
            .with_error_code(error.code())
            .with_member_id(member)
            .with_protocol_name((context.version < NULL_PROTOCOL_FROM).then(|| text("")))
    };
    if let Err(denied) = context.access.require(Operation::Read, Resource::group(&request.group_id)).await {
        return refuse(denied.into(), text(""));
    }
    let member = request.member_id.as_str().into();
    let answer = async {
        let join = to_join(&context, request)?;
        groups.shard(&join.group).await?.join(join).await
    };
    match answer.await.unwrap_or_else(|error| Err(JoinRefused { error, member })) {
        Ok(joined) => to_response(joined),
        Err(JoinRefused { error: error @ ResponseError::GroupMaxSizeReached, .. }) => refuse(error, text("")),
        Err(JoinRefused { error, member }) => refuse(error, text(member.as_str())),
    }
}

fn to_join(context: &Context, request: JoinGroupRequest) -> Result<JoinRequest, ResponseError> {
    let millis = |ms: i32| ms.try_into().ok().map(Duration::from_millis);
    let session_timeout = millis(request.session_timeout_ms).ok_or(ResponseError::InvalidSessionTimeout)?;
    // Version 0 has none, which reads as -1.
    let rebalance_timeout = millis(request.rebalance_timeout_ms).unwrap_or(session_timeout);
    let protocols = request.protocols.iter();
    Ok(JoinRequest {
        group: request.group_id.as_str().into(),
        sender: identity(&request.member_id, &request.group_instance_id),
        client: client(context),
        session_timeout,
        rebalance_timeout,
        protocol_type: request.protocol_type.to_string(),
        protocols: protocols
            .map(|it| Protocol { name: it.name.to_string(), metadata: Bytes::copy_from_slice(&it.metadata) })
            .collect(),
        reason: request.reason.map(|reason| reason.chars().take(MAX_REASON_CHARS).collect()),
        takes_id_first: context.version >= ID_FIRST_FROM,
        can_skip_assignment: context.version >= SKIP_ASSIGNMENT_FROM,
    })
}

fn to_response(joined: Joined) -> JoinGroupResponse {
    let members = joined.members.into_iter().map(|member| {
        JoinGroupResponseMember::default()
            .with_member_id(text(member.id.as_str()))
            .with_group_instance_id(member.instance.map(|instance| text(instance.as_str())))
            .with_metadata(member.metadata)
    });
    JoinGroupResponse::default()
        .with_member_id(text(joined.member.as_str()))
        .with_generation_id(joined.generation.0)
        .with_protocol_type(Some(joined.protocol_type.into()))
        .with_protocol_name(Some(joined.protocol.into()))
        .with_leader(text(joined.leader.as_str()))
        .with_skip_assignment(joined.skip_assignment)
        .with_members(members.collect())
}
