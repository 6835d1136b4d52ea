//! DeleteGroups: removes groups that have no members, with their offsets.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_coordinator::GroupId;
use daybook_wire::messages::delete_groups_response::DeletableGroupResult;
use daybook_wire::messages::{DeleteGroupsRequest, DeleteGroupsResponse};
use futures_util::future::join_all;

use super::code;
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;

pub(super) async fn handle(groups: Groups, _: Context, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    let mut seen = HashSet::new();
    let distinct = request.groups_names.into_iter().filter(|name| seen.insert(name.clone()));
    let results = distinct.map(|name| async {
        let group = GroupId::from(name.as_str());
        let outcome = async { groups.shard(&group).await?.delete_group(&group).await }.await;
        DeletableGroupResult::default().with_group_id(name).with_error_code(code(outcome))
    });
    DeleteGroupsResponse::default().with_results(join_all(results).await)
}
