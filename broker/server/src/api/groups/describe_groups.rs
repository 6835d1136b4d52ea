//! DescribeGroups: the state and members of each classic group, once however often it is named.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_coordinator::{Description, GroupId};
use daybook_wire::ResponseError;
use daybook_wire::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use daybook_wire::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use futures_util::FutureExt;

use super::{side_by_side, text};
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=6;
const GROUP_NOT_FOUND_FROM: i16 = 6;

pub(super) async fn handle(groups: Groups, context: Context, request: DescribeGroupsRequest) -> DescribeGroupsResponse {
    let mut seen = HashSet::new();
    let distinct = request.groups.into_iter().filter(|id| seen.insert(id.clone()));
    let each = distinct.map(|id| describe(&groups, &context, id.as_str().into()).map(|it| it.with_group_id(id)));
    let mut described = side_by_side(each).await;
    if request.include_authorized_operations {
        for group in described.iter_mut().filter(|group| group.error_code == 0) {
            group.authorized_operations = context.access.operations(Resource::group(&group.group_id));
        }
    }
    DescribeGroupsResponse::default().with_groups(described)
}

async fn describe(groups: &Groups, context: &Context, id: GroupId) -> DescribedGroup {
    if let Err(denied) = context.access.require(Operation::Describe, Resource::group(id.as_str())).await {
        return DescribedGroup::default().with_error_code(denied.code());
    }
    let dead = DescribedGroup::default().with_group_state("Dead".into());
    match groups.shard(&id).await.and_then(|shard| shard.describe(&id)) {
        Ok(Some(description)) => to_described(description),
        Ok(None) if context.version < GROUP_NOT_FOUND_FROM => dead,
        Ok(None) => dead
            .with_error_code(ResponseError::GroupIdNotFound.code())
            .with_error_message(Some("No group of this name uses the classic protocol.".into())),
        Err(error) => DescribedGroup::default().with_error_code(error.code()),
    }
}

fn to_described(group: Description) -> DescribedGroup {
    let members = group.members.into_iter().map(|member| {
        DescribedGroupMember::default()
            .with_member_id(text(member.id.as_str()))
            .with_group_instance_id(member.instance.map(|instance| text(instance.as_str())))
            .with_client_id(member.client.id.into())
            .with_client_host(member.client.host.into())
            .with_member_metadata(member.metadata)
            .with_member_assignment(member.assignment)
    });
    DescribedGroup::default()
        .with_group_state(group.state.name().into())
        .with_protocol_type(group.protocol_type.into())
        .with_protocol_data(group.protocol.into())
        .with_members(members.collect())
}
