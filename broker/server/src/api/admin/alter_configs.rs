//! AlterConfigs, which replaces all of a resource's settings.

use std::ops::RangeInclusive;

use daybook_cluster::Cluster;
use daybook_wire::messages::alter_configs_request::AlterableConfig;
use daybook_wire::messages::alter_configs_response::AlterConfigsResourceResponse;
use daybook_wire::messages::{AlterConfigsRequest, AlterConfigsResponse};

use super::reconfigure::{Alteration, Edit, SET, alter_all};
use super::refusal::status;
use crate::api::Context;
use crate::settings::Live;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;

pub(super) async fn handle(
    (cluster, live): (Cluster, Live),
    context: Context,
    request: AlterConfigsRequest,
) -> AlterConfigsResponse {
    let edit = |AlterableConfig { name, value, .. }| Edit { operation: SET, name, value };
    let alterations = request.resources.into_iter().map(|resource| Alteration {
        resource_type: resource.resource_type,
        resource_name: resource.resource_name,
        replaces: true,
        edits: resource.configs.into_iter().map(edit).collect(),
    });
    let outcomes = alter_all(&cluster, &live, &context.access, alterations.collect(), request.validate_only).await;
    let responses = outcomes.into_iter().map(|(alteration, outcome)| {
        let (code, message) = status(&outcome);
        AlterConfigsResourceResponse::default()
            .with_resource_type(alteration.resource_type)
            .with_resource_name(alteration.resource_name)
            .with_error_code(code)
            .with_error_message(message)
    });
    AlterConfigsResponse::default().with_responses(responses.collect())
}
