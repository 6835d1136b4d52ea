//! DescribeConfigs, AlterConfigs and IncrementalAlterConfigs.

use daybook_tests::{Connection, Server, batch_of, wait_until};
use daybook_wire::ApiKey;
use daybook_wire::ResponseError::{self, *};
use daybook_wire::messages::describe_configs_request::DescribeConfigsResource;
use daybook_wire::messages::describe_configs_response::DescribeConfigsResult;
use daybook_wire::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use daybook_wire::messages::{
    AlterConfigsRequest, DescribeConfigsRequest, IncrementalAlterConfigsRequest, alter_configs_request,
};

use super::{OFFSETS_TOPIC, create, error, new_topic, text, versions, with_setting};

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
pub(super) const BROKER_LOGGER: i8 = 8;
pub(super) const CLIENT_METRICS: i8 = 16;
pub(super) const GROUP: i8 = 32;

pub(super) const SET: i8 = 0;
pub(super) const DELETE: i8 = 1;
pub(super) const APPEND: i8 = 2;
pub(super) const SUBTRACT: i8 = 3;

pub(super) const FROM_TOPIC: i8 = 1;
pub(super) const FROM_BROKER: i8 = 4;
pub(super) const BY_DEFAULT: i8 = 5;

pub(super) type Edit<'a> = (i8, &'a str, Option<&'a str>);

pub(super) fn describe_request(kind: i8, name: &str, keys: Option<&[&str]>) -> DescribeConfigsRequest {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(text(name))
        .with_configuration_keys(keys.map(|keys| keys.iter().map(|key| text(key)).collect()));
    DescribeConfigsRequest::default().with_resources(vec![resource])
}

pub(super) fn describe(broker: &mut Connection, kind: i8, name: &str) -> DescribeConfigsResult {
    broker.call(&describe_request(kind, name, None), 4).results.remove(0)
}

/// A setting's value and source.
pub(super) fn setting<'a>(result: &'a DescribeConfigsResult, name: &str) -> (&'a str, i8) {
    let config = result.configs.iter().find(|config| &*config.name == name).unwrap();
    (config.value.as_deref().unwrap(), config.config_source)
}

pub(super) fn alter_request(kind: i8, name: &str, edits: &[Edit]) -> IncrementalAlterConfigsRequest {
    let edit = |&(operation, name, value): &Edit| {
        AlterableConfig::default().with_config_operation(operation).with_name(text(name)).with_value(value.map(text))
    };
    let resource = AlterConfigsResource::default().with_resource_type(kind).with_resource_name(text(name));
    IncrementalAlterConfigsRequest::default()
        .with_resources(vec![resource.with_configs(edits.iter().map(edit).collect())])
}

pub(super) fn alter(broker: &mut Connection, kind: i8, name: &str, edits: &[Edit]) -> Option<ResponseError> {
    error(broker.call(&alter_request(kind, name, edits), 1).responses[0].error_code)
}

#[test]
fn a_topics_settings_come_with_their_true_sources_at_every_version() {
    let server = Server::standalone(&["--set", "log.retention.bytes=1GiB", "--set", "log.segment.bytes=2MiB"]);
    let broker = &mut server.connect();
    create(broker, with_setting(new_topic("t", 1, 1), "segment.bytes", Some("3145728")));
    for version in versions(broker, ApiKey::DescribeConfigs, 1..=4) {
        let all = broker.call(&describe_request(TOPIC, "t", None), version).results.remove(0);
        assert_eq!(setting(&all, "segment.bytes"), ("3145728", FROM_TOPIC));
        assert_eq!(setting(&all, "retention.bytes"), ("1073741824", FROM_BROKER));
        assert_eq!(setting(&all, "retention.ms"), ("604800000", BY_DEFAULT));
        assert_eq!(setting(&all, "cleanup.policy"), ("delete", BY_DEFAULT));
        assert!(all.configs.iter().all(|config| config.synonyms.is_empty() && !config.read_only));

        let request = describe_request(TOPIC, "t", Some(&["segment.bytes", "no.such.key"]));
        let request = request.with_include_synonyms(true).with_include_documentation(version >= 3);
        let configs = broker.call(&request, version).results.remove(0).configs;
        let [config] = &configs[..] else { panic!("{configs:?}") };
        let synonyms: Vec<_> = config.synonyms.iter().map(|synonym| (&*synonym.name, synonym.source)).collect();
        assert_eq!(
            synonyms,
            [("segment.bytes", FROM_TOPIC), ("log.segment.bytes", FROM_BROKER), ("log.segment.bytes", BY_DEFAULT)]
        );
        assert_eq!(config.documentation.as_ref().is_some_and(|text| !text.is_empty()), version >= 3);
        assert_eq!(config.config_type, if version >= 3 { 3 } else { 0 });
    }
    assert_eq!(error(describe(broker, TOPIC, "missing").error_code), Some(UnknownTopicOrPartition));
    assert_eq!(error(describe(broker, TOPIC, "no spaces").error_code), Some(InvalidTopicException));
}

#[test]
fn a_broker_describes_only_itself_and_only_topics_and_brokers_can_be_altered() {
    let server = Server::standalone(&["--set", "num.partitions=7"]);
    let (broker, id) = (&mut server.connect(), server.broker_id().to_string());
    let own = describe(broker, BROKER, &id);
    assert_eq!(setting(&own, "num.partitions"), ("7", FROM_BROKER));
    assert_eq!(setting(&own, "auto.create.topics.enable"), ("true", BY_DEFAULT));
    let read_only = |name| own.configs.iter().find(|config| &*config.name == name).unwrap().read_only;
    assert_eq!(["num.partitions", "log.retention.hours", "log.retention.ms"].map(read_only), [true, true, false]);
    assert_eq!(setting(&describe(broker, GROUP, "g"), "consumer.session.timeout.ms"), ("45000", BY_DEFAULT));
    let shared = describe(broker, BROKER, "");
    assert_eq!((shared.error_code, shared.configs.len()), (0, 0));

    for (kind, name) in
        [(BROKER, "99"), (BROKER, "main"), (BROKER_LOGGER, &id), (CLIENT_METRICS, "m"), (GROUP, ""), (99, "")]
    {
        assert_eq!(error(describe(broker, kind, name).error_code), Some(InvalidRequest));
    }
    for (kind, name) in [(BROKER, "99"), (BROKER_LOGGER, &*id), (CLIENT_METRICS, "m"), (GROUP, "g"), (TOPIC, "")] {
        assert_eq!(alter(broker, kind, name, &[(SET, "log.retention.ms", Some("1"))]), Some(InvalidRequest));
    }
}

#[test]
fn a_setting_is_changed_and_taken_away_at_every_version_and_takes_effect() {
    let server = Server::standalone(&["--topic", "t"]);
    let (broker, client) = (&mut server.connect(), server.client());
    let large = batch_of(&["x".repeat(2000)]);
    for version in versions(broker, ApiKey::IncrementalAlterConfigs, 0..=1) {
        let edits = [(SET, "max.message.bytes", Some("1000")), (APPEND, "cleanup.policy", Some("delete"))];
        let request = alter_request(TOPIC, "t", &edits);
        let before = describe(broker, TOPIC, "t");
        assert_eq!(broker.call(&request.clone().with_validate_only(true), version).responses[0].error_code, 0);
        assert_eq!(describe(broker, TOPIC, "t"), before);

        assert_eq!(broker.call(&request, version).responses[0].error_code, 0);
        let after = describe(broker, TOPIC, "t");
        assert_eq!(setting(&after, "max.message.bytes"), ("1000", FROM_TOPIC));
        assert_eq!(setting(&after, "cleanup.policy"), ("delete", FROM_TOPIC));
        wait_until("the limit to apply", || client.produce_batch("t", 0, &large) == Err(MessageTooLarge));

        let request =
            alter_request(TOPIC, "t", &[(DELETE, "max.message.bytes", None), (DELETE, "cleanup.policy", None)]);
        assert_eq!(broker.call(&request, version).responses[0].error_code, 0);
        assert_eq!(describe(broker, TOPIC, "t"), before);
        wait_until("the limit to go", || client.produce_batch("t", 0, &large).is_ok());
    }
}

#[test]
fn one_bad_change_leaves_the_whole_topic_as_it_was() {
    let server = Server::standalone(&["--topic", "t"]);
    let broker = &mut server.connect();
    let before = describe(broker, TOPIC, "t");
    let good = (SET, "segment.ms", Some("1000"));
    for (bad, expected) in [
        ((SET, "retention.mss", Some("1")), InvalidConfig),
        ((SET, "retention.ms", Some("-2")), InvalidConfig),
        ((APPEND, "retention.ms", Some("1")), InvalidConfig),
        ((SET, "retention.ms", None), InvalidRequest),
        (good, InvalidRequest),
        ((4, "retention.ms", Some("1")), InvalidRequest),
        ((APPEND, "cleanup.policy", Some("archive")), InvalidConfig),
        ((SET, "remote.storage.enable", Some("true")), InvalidConfig),
        ((SET, "min.cleanable.dirty.ratio", Some("1.5")), InvalidConfig),
        ((SET, "compression.gzip.level", Some("0")), InvalidConfig),
        ((SET, "leader.replication.throttled.replicas", Some("0:1,2")), InvalidConfig),
    ] {
        assert_eq!(alter(broker, TOPIC, "t", &[good, bad]), Some(expected), "{bad:?}");
    }
    let lags = [(SET, "min.compaction.lag.ms", Some("2")), (SET, "max.compaction.lag.ms", Some("1"))];
    assert_eq!(alter(broker, TOPIC, "t", &lags), Some(InvalidConfig));
    let mut twice = alter_request(TOPIC, "t", &[good]);
    twice.resources.extend_from_within(..);
    let errors: Vec<_> = broker.call(&twice, 1).responses.iter().map(|it| error(it.error_code)).collect();
    assert_eq!(errors, [Some(InvalidRequest); 2]);
    assert_eq!(describe(broker, TOPIC, "t"), before);
    assert_eq!(alter(broker, TOPIC, "missing", &[good]), Some(UnknownTopicOrPartition));
}

#[test]
fn the_older_request_replaces_all_of_a_resources_settings_at_every_version() {
    let server = Server::standalone(&["--topic", "t"]);
    let broker = &mut server.connect();
    let resources = [(TOPIC, "t", "retention.ms", "segment.ms"), (BROKER, "", "log.retention.ms", "log.roll.ms")];
    for version in versions(broker, ApiKey::AlterConfigs, 0..=2) {
        for (kind, name, earlier, later) in resources {
            let request = |value: Option<&str>| {
                let config = alter_configs_request::AlterableConfig::default().with_name(text(later));
                let resource = alter_configs_request::AlterConfigsResource::default().with_resource_type(kind);
                let resource =
                    resource.with_resource_name(text(name)).with_configs(vec![config.with_value(value.map(text))]);
                AlterConfigsRequest::default().with_resources(vec![resource])
            };
            assert_eq!(alter(broker, kind, name, &[(SET, earlier, Some("1d")), (DELETE, later, None)]), None);
            let before = describe(broker, kind, name);
            assert_eq!(error(broker.call(&request(None), version).responses[0].error_code), Some(InvalidRequest));
            assert_eq!(broker.call(&request(Some("1h")).with_validate_only(true), version).responses[0].error_code, 0);
            assert_eq!(describe(broker, kind, name), before);

            assert_eq!(broker.call(&request(Some("1h")), version).responses[0].error_code, 0);
            let (after, source) = (describe(broker, kind, name), setting(&before, earlier).1);
            let own = after.configs.iter().filter(|config| config.config_source == source);
            assert_eq!(own.map(|it| (&*it.name, it.value.as_deref())).collect::<Vec<_>>(), [(later, Some("3600000"))]);
        }
    }
}

#[test]
fn the_internal_topics_stay_compacted_whatever_a_client_says() {
    let few = ["--set=offsets.topic.num.partitions=1", "--set=transaction.state.log.num.partitions=1"];
    let server = Server::standalone(&[few[0], few[1], "--topic", OFFSETS_TOPIC, "--topic=__transaction_state"]);
    let broker = &mut server.connect();
    for topic in [OFFSETS_TOPIC, "__transaction_state"] {
        for edit in [(DELETE, "cleanup.policy", None), (APPEND, "cleanup.policy", Some("delete"))] {
            assert_eq!(alter(broker, TOPIC, topic, &[edit]), Some(InvalidConfig));
        }
        assert_eq!(alter(broker, TOPIC, topic, &[(SET, "leader.replication.throttled.replicas", Some("*"))]), None);
        assert_eq!(setting(&describe(broker, TOPIC, topic), "cleanup.policy"), ("compact", FROM_TOPIC));
    }
}
