//! ListConfigResources. Only topics and brokers have settings of their own, so no other kind is ever listed.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::Cluster;
use daybook_wire::ResponseError;
use daybook_wire::messages::list_config_resources_response::ConfigResource;
use daybook_wire::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};

use super::Refusal;
use super::brokers::Reachable;
use super::resources::{BROKER, TOPIC, check_type};
use crate::api::Context;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: ListConfigResourcesRequest,
) -> ListConfigResourcesResponse {
    let (response, types) = (ListConfigResourcesResponse::default(), request.resource_types);
    if let Err(denied) = context.access.require(Operation::DescribeConfigs, Resource::CLUSTER).await {
        return response.with_error_code(denied.code());
    }
    // Version 0 lists only subscriptions to clients' metrics.
    if context.version == 0 {
        return response;
    }
    if types.iter().any(|&wanted| check_type(wanted).is_err()) {
        return response.with_error_code(ResponseError::UnsupportedVersion.code());
    }
    if let Err(error) = cluster.catch_up().await {
        return response.with_error_code(Refusal::from(error).error.code());
    }

    let (me, view) = (cluster.me(), cluster.view());
    let resource =
        |kind, name: String| ConfigResource::default().with_resource_type(kind).with_resource_name(name.into());
    let mut resources = Vec::new();
    if types.is_empty() || types.contains(&BROKER) {
        let brokers = Reachable::through(&context.listener, &me, &view).brokers;
        resources.extend(brokers.iter().map(|(broker, _)| resource(BROKER, broker.id.to_string())));
    }
    if types.is_empty() || types.contains(&TOPIC) {
        resources.extend(view.topics().map(|topic| resource(TOPIC, topic.name.to_string())));
    }
    response.with_config_resources(resources)
}
