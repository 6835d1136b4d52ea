//! SyncGroup: waits for the leader's assignments, and for them to be durable.

use std::ops::RangeInclusive;

use bytes::Bytes;
use daybook_auth::{Operation, Resource};
use daybook_coordinator::{Generation, SyncRequest};
use daybook_wire::ResponseError;
use daybook_wire::messages::{SyncGroupRequest, SyncGroupResponse};

use super::identity;
use crate::api::Context;
use crate::groups::Groups;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;
const NAMES_PROTOCOL_FROM: i16 = 5;

pub(super) async fn handle(groups: Groups, context: Context, request: SyncGroupRequest) -> SyncGroupResponse {
    let sync = to_sync(request);
    let response = SyncGroupResponse::default();
    if context.version >= NAMES_PROTOCOL_FROM && (sync.protocol_type.is_none() || sync.protocol.is_none()) {
        return response.with_error_code(ResponseError::InconsistentGroupProtocol.code());
    }
    if let Err(denied) = context.access.require(Operation::Read, Resource::group(sync.group.as_str())).await {
        return response.with_error_code(denied.code());
    }
    match async { groups.shard(&sync.group).await?.sync(sync).await }.await {
        Ok(synced) => response
            .with_protocol_type(Some(synced.protocol_type.into()))
            .with_protocol_name(synced.protocol.map(Into::into))
            .with_assignment(synced.assignment),
        // Clients do not expect that code here. The move interrupted their rebalance, so they must join again anyway.
        Err(ResponseError::CoordinatorLoadInProgress) => {
            response.with_error_code(ResponseError::RebalanceInProgress.code())
        }
        Err(error) => response.with_error_code(error.code()),
    }
}

fn to_sync(request: SyncGroupRequest) -> SyncRequest {
    let assignments = request.assignments.iter();
    SyncRequest {
        group: request.group_id.as_str().into(),
        sender: identity(&request.member_id, &request.group_instance_id),
        generation: Generation(request.generation_id),
        protocol_type: request.protocol_type.as_deref().map(Into::into),
        protocol: request.protocol_name.as_deref().map(Into::into),
        assignments: assignments
            .map(|it| (it.member_id.as_str().into(), Bytes::copy_from_slice(&it.assignment)))
            .collect(),
    }
}
