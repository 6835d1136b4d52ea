//! DeleteGroups: removes groups that have no members, with their offsets.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_coordinator::GroupId;
use daybook_wire::messages::delete_groups_response::DeletableGroupResult;
use daybook_wire::messages::{DeleteGroupsRequest, DeleteGroupsResponse};

use super::{code, side_by_side};
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;

pub(super) async fn handle(groups: Groups, context: Context, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    let mut seen = HashSet::new();
    let distinct = request.groups_names.into_iter().filter(|name| seen.insert(name.clone()));
    let results = distinct.map(|name| async {
        let group = GroupId::from(name.as_str());
        let outcome = async {
            context.access.require(Operation::Delete, Resource::group(group.as_str())).await?;
            groups.shard(&group).await?.delete_group(&group).await
        };
        let outcome = outcome.await;
        DeletableGroupResult::default().with_group_id(name).with_error_code(code(outcome))
    });
    DeleteGroupsResponse::default().with_results(side_by_side(results).await)
}
