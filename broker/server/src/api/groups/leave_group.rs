//! LeaveGroup: a member goes, or an administrator removes several.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_wire::messages::leave_group_response::MemberResponse;
use daybook_wire::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::{code, identity};
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;
const MANY_MEMBERS_FROM: i16 = 3;

pub(super) async fn handle(groups: Groups, context: Context, request: LeaveGroupRequest) -> LeaveGroupResponse {
    if let Err(denied) = context.access.require(Operation::Read, Resource::group(&request.group_id)).await {
        return LeaveGroupResponse::default().with_error_code(denied.code());
    }
    let (group, many) = (request.group_id.as_str().into(), context.version >= MANY_MEMBERS_FROM);
    let leavers = if many {
        request.members.iter().map(|member| identity(&member.member_id, &member.group_instance_id)).collect()
    } else {
        vec![identity(&request.member_id, &None)]
    };
    let response = LeaveGroupResponse::default();
    match async { groups.shard(&group).await?.leave(&group, &leavers).await }.await {
        Ok(outcomes) if many => {
            let members = request.members.into_iter().zip(outcomes).map(|(member, outcome)| {
                MemberResponse::default()
                    .with_member_id(member.member_id)
                    .with_group_instance_id(member.group_instance_id)
                    .with_error_code(code(outcome))
            });
            response.with_members(members.collect())
        }
        Ok(outcomes) => response.with_error_code(code(outcomes[0])),
        Err(error) => response.with_error_code(error.code()),
    }
}
