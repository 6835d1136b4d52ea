//! MirrorMaker 2 from Apache Kafka into Daybook, with the settings in `examples/mirror-maker.properties`.

use std::fs;
use std::net::SocketAddr;
use std::ops::Range;

use daybook_tests::{Client, Connection, Kafka, Process, java, repository};
use daybook_wire::messages::describe_configs_request::DescribeConfigsResource;
use daybook_wire::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use daybook_wire::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};

use super::{at_length, await_exactly, cluster, write};
use crate::clients::program::Program;
use crate::groups::requests::{Group, outcome, text};

const TOPIC: &str = "orders";
const TOPIC_RESOURCE: i8 = 2;

fn orders(numbers: Range<i64>) -> Vec<String> {
    numbers.map(|n| format!("key-{n} order-{n}")).collect()
}

#[track_caller]
fn set(broker: SocketAddr, key: &str, value: &str) {
    let setting = AlterableConfig::default().with_name(text(key)).with_value(Some(text(value)));
    let topic = AlterConfigsResource::default().with_resource_type(TOPIC_RESOURCE).with_resource_name(text(TOPIC));
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![topic.with_configs(vec![setting])]);
    assert_eq!(outcome(Connection::open(broker).unwrap().call(&request, 1).responses[0].error_code), Ok(()));
}

#[track_caller]
fn await_setting(broker: SocketAddr, key: &str, value: &str) {
    let topic = DescribeConfigsResource::default().with_resource_type(TOPIC_RESOURCE).with_resource_name(text(TOPIC));
    let request = DescribeConfigsRequest::default().with_resources(vec![topic.with_configuration_keys(None)]);
    at_length(&format!("{key}={value} to arrive"), || {
        let settings = Connection::open(broker).unwrap().call(&request, 4).results.remove(0).configs;
        let found = settings.into_iter().find(|setting| setting.name.as_str() == key).and_then(|setting| setting.value);
        (found == Some(text(value))).then_some(()).ok_or(found)
    });
}

#[test]
#[ignore = "needs etcd, kcat, Kafka and MirrorMaker"]
fn records_settings_and_offsets_arrive_from_kafka() {
    let (kafka, cluster, folder) = (Kafka::start(&[]), cluster(), tempfile::tempdir().unwrap());
    let (source, target, broker) = (kafka.address().to_string(), cluster.bootstrap(), cluster.brokers[0].address());
    Client::new(vec![kafka.address()]).create_topic(TOPIC, 1, 1, &[("max.message.bytes", "2000000")]);
    // Orders 0 and 1 arrive in transactions, each after an attempt that was aborted.
    write(&source, "drafts", &orders(0..2));
    let mut copier = Program::Librdkafka.run(&["transact", &source, "drafts", TOPIC, "copier"]);
    for ending in ["abort", "commit", "abort", "commit"] {
        copier.ask(ending, "ended");
    }
    copier.stop();
    write(&source, TOPIC, &orders(2..100));

    let example = fs::read_to_string(repository().join("examples/mirror-maker.properties")).unwrap();
    let settings = folder.path().join("mirror-maker.properties");
    fs::write(&settings, example.replace("kafka:9092", &source).replace("daybook:9092", &target)).unwrap();
    let start = || Process::spawn(java("connect", "org.apache.kafka.connect.mirror.MirrorMaker").arg(&settings));
    let mut mirror = start();

    await_exactly(&target, TOPIC, &orders(0..100));
    await_setting(broker, "max.message.bytes", "2000000");
    set(kafka.address(), "retention.ms", "86400000");
    await_setting(broker, "retention.ms", "86400000");
    write(&source, TOPIC, &orders(100..150));
    mirror.kill();
    let _mirror = start();
    write(&source, TOPIC, &orders(150..200));
    await_exactly(&target, TOPIC, &orders(0..200));

    // The group has read everything. Aborted records and markers make its offset another one in each cluster.
    let end = |client: Client| {
        let batches = client.fetch(TOPIC, 0, 0).unwrap();
        [(0, batches.iter().rfind(|batch| !batch.is_control()).unwrap().next_offset())]
    };
    let group = Group::new(kafka.address(), "billing");
    let committed = group.connect().call(&group.commit(TOPIC, &end(Client::new(vec![kafka.address()]))), 8);
    assert_eq!(outcome(committed.topics[0].partitions[0].error_code), Ok(()));
    at_length("the group's offset to arrive", || {
        let offsets = Group::new(broker, "billing").offsets();
        (offsets == end(cluster.client())).then_some(()).ok_or(offsets)
    });
}
