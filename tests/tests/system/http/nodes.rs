//! What servers say of themselves and of each other.

use daybook_tests::{Cluster, Server, wait_until};
use serde_json::{Value, json};

use super::ask;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn setting(server: &Server, name: &str) -> Option<Value> {
    let config = ask(server, "GET /config").of(200);
    let setting = config["settings"].as_array().unwrap().iter().find(|setting| setting["name"] == name)?;
    Some(json!([setting["value"], setting["source"]]))
}

#[test]
fn a_standalone_server_gives_its_status_and_the_settings_of_both_its_parts() {
    let server = Server::standalone(&["--topic=t:3", "--set=log.retention.ms=1d"]);
    let mut status = ask(&server, "GET /status").of(200);
    let disk = status["bookies"]["fullestDisk"].take();
    assert!(disk["path"].as_str().unwrap().contains("daybook-data"), "{disk}");
    assert!(disk["usedBytes"].as_u64().unwrap() <= disk["totalBytes"].as_u64().unwrap(), "{disk}");
    let bookies = json!({"registered": 1, "writable": 1, "fullestDisk": null, "troubled": 0, "troubledExamples": []});
    let partitions = json!({
        "total": 3, "offline": 0, "offlineExamples": [], "unavailable": 0, "unavailableExamples": [], "unwritable": 0,
        "unwritableExamples": [],
    });
    let expected = json!({
        "role": "Standalone", "version": VERSION, "clusterId": status["clusterId"].as_str().unwrap(), "id": 0,
        "metadataAvailable": true, "metadataFrozen": null, "controller": 0, "brokers": 1, "bookies": bookies,
        "copies": status["copies"], "topics": 1, "partitions": partitions,
    });
    assert_eq!(status, expected);
    assert_eq!(setting(&server, "log.retention.ms"), Some(json!(["86400000", "Flag"])));
    assert_eq!(setting(&server, "listeners"), Some(json!(["127.0.0.1:0", "Environment"])));
    assert_eq!(setting(&server, "flushInterval"), Some(json!(["60000", "Default"])));
    assert_eq!(setting(&server, "broker.rack"), Some(json!([null, "Default"])));
}

#[test]
#[ignore = "needs etcd"]
fn a_broker_lists_the_servers_and_follows_a_bookie_to_a_new_address() {
    let mut cluster = Cluster::start(0, 0, &[]);
    cluster.add_bookie(&["--zone=a"]);
    cluster.add_broker(&["--zone=b"]).client().create_topic("t", 2, 1, &[]);
    let (broker, bookie) = (&cluster.brokers[0], &mut cluster.bookies[0]);
    let listeners = json!([{"name": "PLAINTEXT", "address": broker.address()}]);
    let brokers =
        json!([{"id": 0, "zone": "b", "listeners": listeners, "warming": false, "leaving": false, "partitions": 2}]);
    assert_eq!(ask(broker, "GET /brokers").of(200), json!({"brokers": brokers}));

    let (id, cluster_id) = (bookie.announced("id").to_owned(), &ask(broker, "GET /status").of(200)["clusterId"]);
    let audit = json!({
        "service": "Active", "blockedBy": [], "underReplicated": 0, "badlyZoned": 0, "unreadable": 0, "away": [],
    });
    let pool = json!({"metadataFrozen": null, "audit": audit});
    wait_until("an audit", || ask(bookie, "GET /status").of(200)["pool"] == pool);
    let status = ask(bookie, "GET /status").of(200);
    let expected = json!({
        "role": "Bookie", "version": VERSION, "clusterId": cluster_id, "id": id, "writable": true,
        "disks": status["disks"].as_array().filter(|disks| !disks.is_empty()).unwrap(), "pool": pool,
    });
    assert_eq!(status, expected);
    assert!(setting(bookie, "flushInterval").is_some() && setting(bookie, "listeners").is_none());
    ask(bookie, "GET /topics").assert_refused(404, "UnknownRoute", "/api/v1/topics");

    let await_listing = |bookie: &Server, up: bool| {
        let expected = json!([id, "a", bookie.address(), up, up, "Active"]);
        wait_until("the bookie's listing", || {
            let listed = &ask(broker, "GET /bookies").of(200)["bookies"][0];
            json!(["id", "zone", "address", "connected", "writable", "service"].map(|field| &listed[field])) == expected
        });
        let counts = &ask(broker, "GET /status").of(200)["bookies"];
        assert_eq!(json!([counts["registered"], counts["writable"]]), json!([1, u8::from(up)]));
    };
    await_listing(bookie, true);
    bookie.kill();
    await_listing(bookie, false);
    bookie.restart_on_a_new_port();
    await_listing(bookie, true);
}

#[test]
#[ignore = "needs etcd"]
fn partitions_with_no_leader_are_counted_and_the_first_are_named() {
    let mut cluster = Cluster::start(1, 2, &["--set=broker.session.timeout.ms=10m"]);
    let controller = ask(&cluster.brokers[0], "GET /status").of(200)["controller"].as_i64().unwrap() as i32;
    cluster.broker_with_id(controller).pause();
    let other = cluster.broker_with_id(1 - controller);
    super::tell(other, "POST /topics", json!({"name": "t", "partitions": 12, "replicationFactor": 1})).of(201);
    let examples: Vec<_> = (0..10).map(|partition| json!({"topic": "t", "partition": partition})).collect();
    let counts = &ask(other, "GET /status").of(200)["partitions"];
    let found = ["total", "offline", "offlineExamples", "unavailable"].map(|field| &counts[field]);
    assert_eq!(json!(found), json!([12, 12, examples, 0]));
}

#[test]
#[ignore = "needs etcd"]
fn status_names_the_partitions_that_too_few_bookies_take_writes_for() {
    let mut cluster = Cluster::start(3, 1, &[]);
    let client = cluster.client();
    client.create_topic("strict", 1, 3, &[("min.insync.replicas", "3")]);
    client.create_topic("usual", 1, 3, &[]);
    client.create_topic("single", 1, 1, &[]);
    for (writable, topics) in [(2, &["strict"][..]), (1, &["strict", "usual"])] {
        cluster.bookies[writable].kill();
        let examples: Vec<_> = topics.iter().map(|topic| json!({"topic": topic, "partition": 0})).collect();
        wait_until("the status to follow", || {
            let status = ask(&cluster.brokers[0], "GET /status").of(200);
            status["bookies"]["writable"] == writable && status["partitions"]["unwritableExamples"] == json!(examples)
        });
    }
}
