//! What a client asks first: versions, brokers and coordinators.

use serde_json::json;

use super::batch;
use super::topic::TIMEOUT_MS;
use crate::episode::{Episode, Step};

pub(super) fn play(e: &Episode) -> Step {
    for _ in 0..25 {
        e.pick(&[api_versions, describe_cluster, find_coordinator, internal_topics, unserved_version])(e)?;
    }
    Ok(())
}

fn api_versions(e: &Episode) -> Step {
    let name = || e.usually("some-client.2", &["", "-a", "a b", "a_b", "é"]);
    e.ask("ApiVersions", json!({"ClientSoftwareName": name(), "ClientSoftwareVersion": name()})).map(drop)
}

fn describe_cluster(e: &Episode) -> Step {
    let request = json!({
        "IncludeClusterAuthorizedOperations": e.flip(), "EndpointType": e.usually(1, &[0, 2, 3]),
        "IncludeFencedBrokers": e.flip(),
    });
    e.ask("DescribeCluster", request).map(drop)
}

fn find_coordinator(e: &Episode) -> Step {
    let key = || e.usually(e.name(e.pick(&["a", "b", "é"])), &[String::new()]);
    let keys = e.usually(e.several(3, key), &[Vec::new()]);
    let request = json!({"KeyType": e.usually(e.within(0..=1), &[-1, 3]), "Key": key(), "CoordinatorKeys": keys});
    e.ask("FindCoordinator", request).map(drop)
}

fn internal_topics(e: &Episode) -> Step {
    let name = e.pick(&["__consumer_offsets", "__transaction_state"]);
    let partitions = json!([{"Index": 0, "Records": batch::plain(e)}]);
    let produce = json!({"Acks": 1, "TopicData": [{"Name": name, "PartitionData": partitions}]});
    let grow = json!({
        "Topics": [{"Name": name, "Count": 9, "Assignments": null}], "ValidateOnly": true, "TimeoutMs": TIMEOUT_MS,
    });
    match e.within(0..=2) {
        0 => e.ask("Metadata", json!({"Topics": [{"Name": name}]})),
        1 => e.ask("CreatePartitions", grow),
        _ => e.ask_at("Produce", e.version_in(3..=12), produce),
    }
    .map(drop)
}

fn unserved_version(e: &Episode) -> Step {
    let brokers = e.brokers();
    let api = e.pick(&brokers.protocol.apis().collect::<Vec<_>>());
    let (name, version) = match e.within(0..=3) {
        0 => ("Produce", e.version_in(0..=2)),
        1 => (api.name.as_str(), brokers.served(api).start() - 1),
        _ => (api.name.as_str(), brokers.served(api).end() + 1),
    };
    e.ask_at(name, version, json!({})).map(drop)
}
