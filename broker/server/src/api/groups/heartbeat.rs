//! Heartbeat: keeps a member's session, and tells it of a rebalance.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_coordinator::Generation;
use daybook_wire::ResponseError;
use daybook_wire::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{code, identity};
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=4;

pub(super) async fn handle(groups: Groups, context: Context, request: HeartbeatRequest) -> HeartbeatResponse {
    if let Err(denied) = context.access.require(Operation::Read, Resource::group(&request.group_id)).await {
        return HeartbeatResponse::default().with_error_code(denied.code());
    }
    let (group, sender) = (request.group_id.as_str().into(), identity(&request.member_id, &request.group_instance_id));
    let outcome = match groups.shard(&group).await {
        Ok(shard) => shard.heartbeat(&group, &sender, Generation(request.generation_id)),
        // As in Kafka: clients do not expect that code here, and sessions start afresh once the group is loaded.
        Err(ResponseError::CoordinatorLoadInProgress) => Ok(()),
        Err(error) => Err(error),
    };
    HeartbeatResponse::default().with_error_code(code(outcome))
}
