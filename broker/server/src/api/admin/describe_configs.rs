//! DescribeConfigs, for topics, groups, this broker and what all brokers share.

use std::ops::RangeInclusive;

use daybook_auth::Operation;
use daybook_cluster::{Cluster, Scope, TopicError};
use daybook_wire::messages::describe_configs_request::DescribeConfigsResource;
use daybook_wire::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use daybook_wire::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use daybook_wire::{ResponseError, StrBytes};

use super::each::distinct;
use super::refusal::status;
use super::resources::{self, Resource};
use super::{Refusal, rules};
use crate::api::Context;
use crate::settings::{BrokerSettings, Description, Live};

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=4;

pub(super) async fn handle(
    (cluster, live): (Cluster, Live),
    context: Context,
    request: DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let fresh = cluster.refresh().await;
    let settings = live.current();
    let mut resources =
        distinct(request.resources, |resource| (resource.resource_type, resource.resource_name.clone()));
    // As in Kafka, one unknown type fails the whole request.
    let known = resources.iter().try_for_each(|(resource, _)| resources::check_type(resource.resource_type));
    for (DescribeConfigsResource { resource_type, resource_name, .. }, checked) in &mut resources {
        *checked = match known.clone() {
            Ok(()) => {
                resources::require(&context.access, Operation::DescribeConfigs, *resource_type, resource_name).await
            }
            unknown => unknown,
        };
    }
    let results = resources.into_iter().map(|(resource, checked)| {
        let result = checked.and_then(|()| describe(&cluster, &settings, &resource, fresh));
        let (code, message) = status(&result);
        let keys = resource.configuration_keys.unwrap_or_default();
        let asked_for = |setting: &Description| keys.is_empty() || keys.iter().any(|key| &**key == setting.name);
        let configs = result.unwrap_or_default().into_iter().filter(asked_for);
        DescribeConfigsResult::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_error_code(code)
            .with_error_message(Some(message.unwrap_or_default()))
            .with_configs(
                configs
                    .map(|setting| entry(setting, request.include_synonyms, request.include_documentation))
                    .collect(),
            )
    });
    DescribeConfigsResponse::default().with_results(results.collect())
}

fn describe(
    cluster: &Cluster,
    settings: &BrokerSettings,
    resource: &DescribeConfigsResource,
    fresh: bool,
) -> Result<Vec<Description>, Refusal> {
    match resources::identify(cluster, resource.resource_type, &resource.resource_name)? {
        Resource::Topic(name) => {
            rules::check_name(name)?;
            let topic = cluster.view().topic(name).cloned();
            match topic {
                Some(topic) => Ok(settings.topics.describe(&topic.config)),
                None if fresh => Err(TopicError::Unknown.into()),
                None => Err(Refusal::new(ResponseError::RequestTimedOut, "the metadata store is unavailable")),
            }
        }
        Resource::Brokers(Scope::Cluster) => Ok(settings.describe_cluster()),
        Resource::Brokers(Scope::Broker(_)) => Ok(settings.describe()),
        Resource::Group => Ok(settings.describe_group()),
    }
}

fn entry(setting: Description, with_synonyms: bool, with_documentation: bool) -> DescribeConfigsResourceResult {
    let synonyms = setting.synonyms.into_iter().filter(|_| with_synonyms).map(|synonym| {
        DescribeConfigsSynonym::default()
            .with_name(StrBytes::from_static_str(synonym.name))
            .with_value(Some(synonym.value.into()))
            .with_source(synonym.source as i8)
    });
    DescribeConfigsResourceResult::default()
        .with_name(StrBytes::from_static_str(setting.name))
        .with_value(setting.value.map(StrBytes::from))
        .with_read_only(setting.read_only)
        .with_config_source(setting.source as i8)
        .with_synonyms(synonyms.collect())
        .with_config_type(setting.config_type as i8)
        .with_documentation(with_documentation.then_some(StrBytes::from_static_str(setting.doc)))
}
