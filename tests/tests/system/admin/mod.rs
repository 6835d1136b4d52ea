//! The APIs that describe the cluster and manage topics, at every version, and the controller behind them.

mod configs;
mod controller;
mod describing;
mod in_sync;
mod listing;
pub(crate) mod live_settings;
mod producer_ids;
mod reassignments;
mod topic_keys;
mod topics;

use std::ops::RangeInclusive;

use daybook_tests::{Connection, topic_name};
use daybook_wire::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use daybook_wire::messages::create_topics_response::CreatableTopicResult;
use daybook_wire::messages::metadata_request::MetadataRequestTopic;
use daybook_wire::messages::metadata_response::MetadataResponseTopic;
use daybook_wire::messages::{ApiVersionsRequest, CreateTopicsRequest, MetadataRequest};
use daybook_wire::{ApiKey, ResponseError, StrBytes};

const OFFSETS_TOPIC: &str = "__consumer_offsets";
const TIMEOUT_MS: i32 = 60_000;
/// So that no broker drops out merely because the machine is busy.
const LONG_LEASE: &str = "--set=broker.session.timeout.ms=60s";

/// Every advertised version, which must be those that Kafka 4.1 serves.
fn versions(broker: &mut Connection, api: ApiKey, kafkas: RangeInclusive<i16>) -> RangeInclusive<i16> {
    let served = broker.call(&ApiVersionsRequest::default(), 0).api_keys;
    let served = served.iter().find(|served| served.api_key == api as i16).unwrap();
    assert_eq!(served.min_version..=served.max_version, kafkas);
    kafkas
}

fn error(code: i16) -> Option<ResponseError> {
    ResponseError::try_from_code(code)
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

fn new_topic(name: &str, partitions: i32, copies: i16) -> CreatableTopic {
    CreatableTopic::default()
        .with_name(topic_name(name))
        .with_num_partitions(partitions)
        .with_replication_factor(copies)
}

fn with_setting(topic: CreatableTopic, name: &str, value: Option<&str>) -> CreatableTopic {
    topic.with_configs(vec![CreatableTopicConfig::default().with_name(text(name)).with_value(value.map(text))])
}

fn create_request(topics: impl IntoIterator<Item = CreatableTopic>) -> CreateTopicsRequest {
    CreateTopicsRequest::default().with_topics(topics.into_iter().collect()).with_timeout_ms(TIMEOUT_MS)
}

#[track_caller]
fn create(broker: &mut Connection, topic: CreatableTopic) -> CreatableTopicResult {
    let result = broker.call(&create_request([topic]), 7).topics.remove(0);
    assert_eq!(error(result.error_code), None, "{:?}", result.error_message);
    result
}

fn metadata_request(names: &[&str]) -> MetadataRequest {
    let topics = names.iter().map(|name| MetadataRequestTopic::default().with_name(Some(topic_name(name))));
    MetadataRequest::default().with_topics(Some(topics.collect()))
}

/// It creates nothing.
fn look_up(broker: &mut Connection, name: &str) -> MetadataResponseTopic {
    broker.call(&metadata_request(&[name]).with_allow_auto_topic_creation(false), 13).topics.remove(0)
}

fn exists(broker: &mut Connection, name: &str) -> bool {
    match error(look_up(broker, name).error_code) {
        None => true,
        Some(ResponseError::UnknownTopicOrPartition) => false,
        Some(other) => panic!("{name}: {other}"),
    }
}
