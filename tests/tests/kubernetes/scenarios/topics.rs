//! Topic resources, checked against what the brokers tell a Kafka client.

use daybook_tests::Connection;
use daybook_wire::ResponseError;
use daybook_wire::messages::describe_configs_request::DescribeConfigsResource;
use daybook_wire::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use daybook_wire::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};
use serde_json::json;

use crate::harness::command::Run;
use crate::harness::helm_route::{LARGE_NUMBER, SHOP, STRANGER};
use crate::harness::install::Install;
use crate::harness::wait::await_eq;

/// Kafka's number for a topic, among the things that have settings.
const TOPIC: i8 = 2;
pub(super) const DAY_MS: &str = "86400000";
const WEEK_MS: &str = "604800000";

/// None if there is no such topic.
fn partitions(install: &Install, topic: &str) -> Option<usize> {
    let found = install.admin().metadata(&[topic]).topics.remove(0);
    (found.error_code != ResponseError::UnknownTopicOrPartition.code()).then_some(found.partitions.len())
}

pub(super) fn setting(install: &Install, topic: &str, key: &str) -> String {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC)
        .with_resource_name(topic.to_owned().into())
        .with_configuration_keys(Some(vec![key.to_owned().into()]));
    let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
    let result = Connection::open(&*install.outside_addresses()).unwrap().call(&request, 4).results.remove(0);
    assert_eq!(result.error_code, 0, "{:?}", result.error_message);
    result.configs[0].value.as_deref().unwrap().to_owned()
}

/// Behind the operator's back.
fn set(install: &Install, topic: &str, key: &str, value: &str) {
    let edit = AlterableConfig::default().with_name(key.to_owned().into()).with_value(Some(value.to_owned().into()));
    let resource = AlterConfigsResource::default()
        .with_resource_type(TOPIC)
        .with_resource_name(topic.to_owned().into())
        .with_configs(vec![edit]);
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
    let result = Connection::open(&*install.outside_addresses()).unwrap().call(&request, 1).responses.remove(0);
    assert_eq!(result.error_code, 0, "{:?}", result.error_message);
}

pub(crate) fn a_topic_is_created_grown_and_changed(install: &Install) {
    let name = "Orders_v1";
    install.create_topic("orders", json!({"name": name, "partitions": 2, "config": {"retention.ms": "1d"}}));
    assert_eq!(partitions(install, name), Some(2));
    assert_eq!(setting(install, name, "retention.ms"), DAY_MS);

    install.create_topic("orders", json!({"name": name, "partitions": 3, "config": {"segment.ms": "1d"}}));
    await_eq("a third partition", Some(3), || partitions(install, name));
    await_eq("the new setting", DAY_MS, || setting(install, name, "segment.ms"));
    await_eq("the default of the setting taken out", WEEK_MS, || setting(install, name, "retention.ms"));
}

pub(crate) fn an_existing_topic_is_adopted_and_never_shrunk(install: &Install) {
    install.admin().create_topic("legacy", 3, 1, &[("segment.ms", DAY_MS)]);
    install.outside().produce("legacy", &["old"]);
    install.home.apply(&[install.topic("legacy", json!({"partitions": 2}))]);
    let message = install.home.await_stalled("dtopic/legacy", "CannotShrink");
    assert!(message.contains('3'), "{message}");

    install.create_topic("legacy", json!({"partitions": 3, "config": {"retention.ms": "1d"}}));
    await_eq("the resource's setting", DAY_MS, || setting(install, "legacy", "retention.ms"));
    assert_eq!(setting(install, "legacy", "segment.ms"), DAY_MS);
    assert_eq!(install.outside().consume("legacy"), ["old"]);
}

pub(crate) fn drift_is_reverted_only_in_the_keys_of_the_resource(install: &Install) {
    install.create_topic("drifting", json!({"config": {"retention.ms": "1d"}}));
    set(install, "drifting", "segment.ms", DAY_MS);
    set(install, "drifting", "retention.ms", WEEK_MS);
    // One broker may not have heard of the drift yet, but the operator's event says that it has been seen.
    await_eq("the drift to be reverted", true, || {
        install.home.kubectl("events --for=topics.daybook.dev/drifting").run().contains("retention.ms")
    });
    await_eq("the resource's setting", DAY_MS, || setting(install, "drifting", "retention.ms"));
    assert_eq!(setting(install, "drifting", "segment.ms"), DAY_MS);
}

pub(crate) fn the_first_claim_on_a_topic_wins(install: &Install) {
    let home = install.home;
    install.create_topic("owner", json!({"name": "contested"}));
    install.outside().produce("contested", &["kept"]);
    let rival = json!({"name": "contested", "partitions": 5, "deletionPolicy": "Delete"});
    home.apply(&[install.topic("a-rival", rival)]);
    let message = home.await_stalled("dtopic/a-rival", "Conflict");
    assert!(message.contains("owner"), "{message}");

    home.delete("dtopic/a-rival");
    home.await_settled("dtopic/owner");
    assert_eq!(partitions(install, "contested"), Some(1));
    assert_eq!(install.outside().consume("contested"), ["kept"]);
}

pub(crate) fn another_namespace_owns_only_what_it_is_allowed(install: &Install) {
    install.admin().create_topic("payroll", 1, 1, &[]);
    SHOP.apply(&[
        install.topic("carts", json!({"name": "shop.carts"})),
        install.topic("payroll", json!({"partitions": 2, "deletionPolicy": "Delete"})),
    ]);
    STRANGER.apply(&[install.topic("tills", json!({"name": "shop.tills"}))]);
    SHOP.await_settled("dtopic/carts");
    for (namespace, object, hint) in
        [(SHOP, "dtopic/payroll", "shop."), (STRANGER, "dtopic/tills", "allowedNamespaces")]
    {
        let message = namespace.await_stalled(object, "NotAllowed");
        assert!(message.contains(hint), "{message}");
    }

    SHOP.delete("dtopic/payroll");
    assert_eq!(partitions(install, "shop.carts"), Some(1));
    assert_eq!(partitions(install, "payroll"), Some(1));
    assert_eq!(partitions(install, "shop.tills"), None);
}

pub(crate) fn a_topic_goes_with_its_resource_only_if_that_asks_for_it(install: &Install) {
    let home = install.home;
    install.create_topic("retained", json!({}));
    install.create_topic("doomed", json!({"deletionPolicy": "Delete"}));
    install.create_topic("reprieved", json!({"deletionPolicy": "Delete"}));
    install.create_topic("reprieved", json!({"deletionPolicy": "Retain"}));

    home.delete("dtopic/retained dtopic/reprieved dtopic/doomed");
    await_eq("the topic's end", None, || partitions(install, "doomed"));
    assert_eq!(partitions(install, "retained"), Some(1));
    assert_eq!(partitions(install, "reprieved"), Some(1));
}

pub(crate) fn a_paused_topic_is_left_alone(install: &Install) {
    let home = install.home;
    install.create_topic("paused", json!({"partitions": 1}));
    let edit = json!({"metadata": {"annotations": {"daybook.dev/paused": "true"}}, "spec": {"partitions": 2}});
    home.patch("dtopic/paused", edit);
    home.await_reason("dtopic/paused", "Paused");
    assert_eq!(partitions(install, "paused"), Some(1));

    home.kubectl("annotate dtopic/paused daybook.dev/paused-").run();
    await_eq("a second partition", Some(2), || partitions(install, "paused"));
}

pub(crate) fn a_large_number_passes_through_helm_whole(install: &Install) {
    let topic = install.home.await_settled("dtopic/charted");
    assert_eq!(topic["spec"]["config"]["retention.bytes"].as_u64(), Some(LARGE_NUMBER));
    assert_eq!(setting(install, "charted", "retention.bytes"), LARGE_NUMBER.to_string());
}
