//! IncrementalAlterConfigs, which changes only the settings that it names.

use std::ops::RangeInclusive;

use daybook_cluster::Cluster;
use daybook_wire::messages::incremental_alter_configs_request::AlterableConfig;
use daybook_wire::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use daybook_wire::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};

use super::reconfigure::{Alteration, Edit, alter_all};
use super::refusal::status;
use crate::api::Context;
use crate::settings::Live;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;

pub(super) async fn handle(
    (cluster, live): (Cluster, Live),
    context: Context,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let edit =
        |AlterableConfig { config_operation, name, value, .. }| Edit { operation: config_operation, name, value };
    let alterations = request.resources.into_iter().map(|resource| Alteration {
        resource_type: resource.resource_type,
        resource_name: resource.resource_name,
        replaces: false,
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
    IncrementalAlterConfigsResponse::default().with_responses(responses.collect())
}
