//! Brokers' settings that change while they run.

use daybook_tests::{Cluster, Server, batch_of, wait_until};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::FindCoordinatorRequest;

use super::configs::{APPEND, BROKER, DELETE, SET, TOPIC, alter, alter_request, describe, describe_request, setting};
use super::{LONG_LEASE, metadata_request, text};

const FROM_THIS_BROKER: i8 = 2;
const FROM_CLUSTER: i8 = 3;
const ADVERTISED: &str = "advertised.listeners";

/// `scope` is the broker's id, or empty for the cluster.
#[track_caller]
pub(crate) fn set_live(server: &Server, scope: &str, name: &str, value: &str) {
    assert_eq!(alter(&mut server.connect(), BROKER, scope, &[(SET, name, Some(value))]), None);
}

/// The source and the value of each synonym of a topic's setting. The first is in force.
#[track_caller]
pub(crate) fn chain(server: &Server, topic: &str, name: &str) -> Vec<String> {
    let request = describe_request(TOPIC, topic, Some(&[name])).with_include_synonyms(true);
    let config = server.connect().call(&request, 4).results.remove(0).configs.remove(0);
    assert_eq!((config.config_source, &config.value), (config.synonyms[0].source, &config.synonyms[0].value));
    config.synonyms.iter().map(|it| format!("{} {}", it.source, it.value.as_deref().unwrap())).collect()
}

/// Where a client that asks `server` is told to find broker `id`.
fn address_of(server: &Server, id: i32) -> String {
    let brokers = server.connect().call(&metadata_request(&[]), 13).brokers;
    let broker = brokers.iter().find(|broker| broker.node_id.0 == id).unwrap();
    format!("{}:{}", broker.host, broker.port)
}

#[test]
fn a_topics_default_changes_at_once_outlasts_a_restart_and_can_be_taken_back() {
    const KEY: &str = "message.max.bytes";
    let mut server = Server::standalone(&["--topic=t", "--set=message.max.bytes=9000"]);
    let (id, client, large) = (server.broker_id().to_string(), server.client(), batch_of(&["x".repeat(2000)]));
    let is_refused = || client.produce_batch("t", 0, &large) == Err(MessageTooLarge);

    let request = alter_request(BROKER, "", &[(SET, KEY, Some("1000"))]).with_validate_only(true);
    assert_eq!(server.connect().call(&request, 1).responses[0].error_code, 0);
    assert_eq!(chain(&server, "t", "max.message.bytes"), ["4 9000", "5 1048588"]);
    set_live(&server, "", KEY, "1000");
    wait_until("the cluster's limit", is_refused);
    set_live(&server, &id, KEY, "5000");
    wait_until("the broker's own limit", || !is_refused());

    server.restart();
    let broker = &mut server.connect();
    assert_eq!(chain(&server, "t", "max.message.bytes"), ["2 5000", "3 1000", "4 9000", "5 1048588"]);
    assert_eq!(setting(&describe(broker, BROKER, &id), KEY), ("5000", FROM_THIS_BROKER));
    let shared = describe(broker, BROKER, "");
    assert_eq!((setting(&shared, KEY), shared.configs.len()), (("1000", FROM_CLUSTER), 1));

    assert_eq!(alter(broker, BROKER, &id, &[(DELETE, KEY, None)]), None);
    wait_until("the cluster's limit again", is_refused);
    assert_eq!(alter(broker, BROKER, "", &[(DELETE, KEY, None)]), None);
    wait_until("the limit from the start", || !is_refused());
}

#[test]
fn what_cannot_change_while_a_broker_runs_is_refused_with_all_that_came_with_it() {
    let server = Server::standalone(&[]);
    let (broker, id) = (&mut server.connect(), server.broker_id().to_string());
    let before = describe(broker, BROKER, &id);
    let good = (SET, "log.cleaner.min.compaction.lag.ms", Some("1000"));
    for (scope, bad, expected) in [
        (&*id, (SET, "num.partitions", Some("2")), InvalidRequest),
        (&id, (SET, "log.retention.hours", Some("2")), InvalidRequest),
        (&id, (SET, "unheard.of", Some("2")), InvalidRequest),
        (&id, (SET, "log.retention.ms", Some("soon")), InvalidRequest),
        (&id, (SET, "log.cleaner.max.compaction.lag.ms", Some("999")), InvalidRequest),
        (&id, (APPEND, "log.retention.ms", Some("2")), InvalidConfig),
        (&id, (SET, ADVERTISED, Some("OTHER://box:1")), InvalidRequest),
        (&id, (SET, ADVERTISED, Some("PLAINTEXT://0.0.0.0:1")), InvalidRequest),
        ("", (SET, ADVERTISED, Some("PLAINTEXT://box:1")), InvalidRequest),
    ] {
        assert_eq!(alter(broker, BROKER, scope, &[good, bad]), Some(expected), "{bad:?}");
    }
    assert_eq!(alter(broker, BROKER, &id, &[(DELETE, "num.partitions", None), (DELETE, "unheard.of", None)]), None);
    assert_eq!(describe(broker, BROKER, &id), before);
}

#[test]
fn a_brokers_own_value_does_not_hide_what_is_wrong_with_one_for_all() {
    const KEY: &str = "compression.gzip.level";
    let server = Server::standalone(&[]);
    set_live(&server, &server.broker_id().to_string(), KEY, "5");
    assert_eq!(alter(&mut server.connect(), BROKER, "", &[(SET, KEY, Some("0"))]), Some(InvalidRequest));
}

#[test]
fn an_advertised_address_lasts_until_it_is_deleted_or_the_broker_restarts() {
    let mut server = Server::standalone(&["--set=offsets.topic.num.partitions=1"]);
    let (id, at_start) = (server.broker_id(), server.address().to_string());
    let (broker, scope) = (&mut server.connect(), &id.to_string());
    let request = alter_request(BROKER, scope, &[(SET, ADVERTISED, Some("box:1"))]).with_validate_only(true);
    assert_eq!(broker.call(&request, 1).responses[0].error_code, 0);
    assert_eq!(address_of(&server, id), at_start);

    set_live(&server, scope, ADVERTISED, "PLAINTEXT://localhost:32768");
    set_live(&server, scope, "log.retention.ms", "1h");
    assert_eq!(address_of(&server, id), "localhost:32768");
    assert_eq!(
        setting(&describe(broker, BROKER, scope), ADVERTISED),
        ("PLAINTEXT://localhost:32768", FROM_THIS_BROKER)
    );
    let find = FindCoordinatorRequest::default().with_key(text("g"));
    wait_until("the coordinator's new address", || broker.call(&find, 3).port == 32768);
    assert_eq!(alter(broker, BROKER, scope, &[(DELETE, ADVERTISED, None)]), None);
    assert_eq!(address_of(&server, id), at_start);

    set_live(&server, scope, ADVERTISED, "PLAINTEXT://localhost:32768");
    server.restart();
    assert_eq!((server.broker_id(), address_of(&server, id)), (id, at_start));
    assert_eq!(setting(&describe(&mut server.connect(), BROKER, scope), "log.retention.ms").0, "3600000");
}

#[test]
#[ignore = "needs etcd"]
fn the_clusters_settings_reach_every_broker_and_a_brokers_own_only_that_one() {
    let mut cluster = Cluster::start(1, 2, &[LONG_LEASE]);
    let (client, large) = (cluster.client(), batch_of(&["x".repeat(2000)]));
    client.create_topic("t", 2, 1, &[]);
    let ([first, second], id) = (&cluster.brokers[..].as_array().unwrap(), cluster.brokers[0].broker_id());
    set_live(first, "", "message.max.bytes", "1000");
    set_live(first, &id.to_string(), "message.max.bytes", "5000");
    assert_eq!(chain(second, "t", "max.message.bytes"), ["3 1000", "5 1048588"]);
    for partition in 0..2 {
        let expected = if client.leader("t", partition).0 == id { Ok(()) } else { Err(MessageTooLarge) };
        wait_until("its leader's limit", || client.produce_batch("t", partition, &large).map(drop) == expected);
    }

    set_live(first, &id.to_string(), ADVERTISED, "localhost:32768");
    wait_until("the other broker to know", || address_of(second, id) == "localhost:32768");
    cluster.brokers[0].restart();
    assert_eq!(cluster.brokers[0].broker_id(), id);
    assert_eq!(address_of(&cluster.brokers[1], id), cluster.brokers[0].address().to_string());
    assert_eq!(chain(&cluster.brokers[0], "t", "max.message.bytes"), ["2 5000", "3 1000", "5 1048588"]);
}
