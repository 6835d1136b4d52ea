//! ListGroups: this broker's own groups. A client asks every broker.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_wire::messages::list_groups_response::ListedGroup;
use daybook_wire::messages::{ListGroupsRequest, ListGroupsResponse};

use super::text;
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;

pub(super) async fn handle(groups: Groups, context: Context, request: ListGroupsRequest) -> ListGroupsResponse {
    let mut all = match groups.list().await {
        Ok(all) => all,
        Err(error) => return ListGroupsResponse::default().with_error_code(error.code()),
    };
    if !context.access.permits_quietly(Operation::Describe, Resource::CLUSTER).await {
        all.retain(|group| context.access.sees(Operation::Describe, Resource::group(group.id.as_str())));
    }
    // As in Kafka, space around a state is forgiven, and space around a type is not.
    let states = request.states_filter.iter().map(|state| state.trim().to_lowercase()).collect();
    let types = request.types_filter.iter().map(|group_type| group_type.to_lowercase()).collect();
    let listed = all.into_iter().filter_map(|group| {
        let (group_type, state) = group.status.names();
        (passes(&types, group_type) && passes(&states, state)).then(|| {
            ListedGroup::default()
                .with_group_id(text(group.id.as_str()).into())
                .with_protocol_type(group.protocol_type.into())
                .with_group_state(state.into())
                .with_group_type(group_type.into())
        })
    });
    ListGroupsResponse::default().with_groups(listed.collect())
}

fn passes(filter: &HashSet<String>, name: &str) -> bool {
    filter.is_empty() || filter.contains(&name.to_lowercase())
}
