//! What a bookie says of its pool and does to it, and how it stops.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use daybook_tests::{Cluster, Server, batch_of, eventually, produce_request};
use serde_json::{Value, json};

use super::{ask, id_of, tell};

/// What `asked` says of the stop of the bookie with this id.
fn stop_of(asked: &Server, id: &str) -> Value {
    let stops = ask(asked, "GET /stops").of(200);
    stops["bookies"].as_array().unwrap().iter().find(|stop| stop["id"] == id).unwrap().clone()
}

#[track_caller]
fn await_answer(ask: impl Fn() -> Value, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually("an answer", || Some(ask()).filter(&wanted).ok_or_else(|| ask().to_string()))
}

/// Ends the load also when the test fails.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
#[ignore = "needs etcd"]
fn bookies_that_restart_as_soon_as_they_may_are_left_by_their_writer_first_and_fail_no_write() {
    let mut cluster = Cluster::start(3, 1, &[]);
    let (client, done) = (cluster.client(), AtomicBool::new(false));
    client.create_topic("t", 1, 3, &[("min.insync.replicas", "2")]);
    let written = thread::scope(|scope| {
        let _done = Done(&done);
        client.produce("t", 0, &["0"]);
        let load = scope.spawn(|| {
            let numbers = (1..).take_while(|_| !done.load(Relaxed));
            // With no retries, so that a failure shows.
            let mut leader = client.leader("t", 0).1;
            let write = |number: &i64| {
                let response = leader.call(&produce_request("t", 0, &batch_of(&[number.to_string()])), 9);
                let result = &response.responses[0].partition_responses[0];
                assert_eq!((result.error_code, result.base_offset), (0, *number));
            };
            1 + numbers.inspect(write).count()
        });
        for (stopping, next) in [(0, 1), (1, 2)] {
            assert!(cluster.bookies[stopping].terminate().success());
            assert!(cluster.bookies[stopping].log().contains("no writer is left"));
            let (asked, address) = (&cluster.bookies[next], cluster.bookies[stopping].announced("listen"));
            let why = || {
                let stop = stop_of(asked, &id_of(asked));
                assert_eq!(stop["mayStop"], false);
                json!(["reason", "examples", "bookies"].map(|field| &stop["blockedBy"][0][field]))
            };
            // Until it has connected to the third bookie, it names that one too.
            await_answer(why, |why| *why == json!(["BookieAway", [{"topic": "t", "partition": 0}], [address]]));

            cluster.bookies[stopping].restart();
            let asked = &cluster.bookies[next];
            await_answer(|| stop_of(asked, &id_of(asked)), |stop| stop["mayStop"] == true);
        }
        done.store(true, Relaxed);
        load.join().unwrap()
    });
    let rolls = |reason| cluster.brokers[0].metric(&format!("daybook_ledger_rolls_total{{reason=\"{reason}\"}}"));
    assert_eq!(rolls("member_leaving"), 2.0);

    // The one that is left missed a ledger, and has been given it since. A new broker has nothing cached.
    cluster.brokers[0].terminate();
    let asked = &cluster.bookies[0];
    await_answer(|| stop_of(asked, &id_of(asked)), |stop| stop["mayStop"] == true);
    cluster.bookies[0].kill();
    cluster.bookies[2].kill();
    cluster.brokers[0].restart();
    assert_eq!(cluster.client().values("t", 0).len(), written);
}

#[test]
#[ignore = "needs etcd"]
fn with_no_broker_a_bookie_names_partitions_and_drains_and_retires_another() {
    let mut cluster = Cluster::start(1, 1, &[]);
    let client = cluster.client();
    for (topic, bytes) in [("a-small", 1000), ("b-large", 100_000)] {
        client.create_topic(topic, 2, 1, &[]);
        client.produce(topic, 1, &["x".repeat(bytes)]);
    }
    let largest = |bookie: &Server| {
        let thousands = |topic: &Value| json!([topic["topic"], topic["bytes"].as_u64().unwrap() / 1000]);
        ask(bookie, "GET /usage").of(200)["largestTopics"].as_array().unwrap().iter().map(thousands).collect::<Value>()
    };
    let expected = json!([["b-large", 100], ["a-small", 1]]);
    // Open ledgers count only once the bookie has connected to their members.
    await_answer(|| largest(&cluster.bookies[0]), |found| *found == expected);
    // That closes the ledgers.
    cluster.brokers[0].terminate();
    assert_eq!(largest(&cluster.bookies[0]), expected);

    let (first, id) = (&cluster.bookies[0], id_of(&cluster.bookies[0]));
    let both = json!([{"topic": "a-small", "partition": 1}, {"topic": "b-large", "partition": 1}]);
    let warning = json!({"reason": "NoSpareCopy", "ledgers": 2, "partitions": 2, "examples": both, "bookies": []});
    let address = first.announced("listen");
    let stop = json!({"id": id, "address": address, "mayStop": true, "blockedBy": [], "warnings": [warning]});
    assert_eq!(stop_of(first, &id), stop);

    let [show, drain, retire] =
        [("GET", ""), ("POST", "/drain"), ("POST", "/retire")].map(|(verb, it)| format!("{verb} /bookies/{id}{it}"));
    ask(first, &retire).assert_refused(409, "WouldLoseRecords", "in 2 of the partitions");
    assert_eq!(ask(first, &format!("GET /bookies/{id}/retire")).of(200)["lastCopyExamples"], both);
    ask(first, "POST /bookies/00000000000000ab/drain").assert_refused(404, "UnknownBookie", "no such bookie");
    assert_eq!(ask(first, &drain).of(200)["service"], "Draining");
    let blocked = json!([{"reason": "NoTarget", "ledgers": 2, "partitions": 2, "examples": both}]);
    let listed =
        await_answer(|| ask(first, "GET /bookies").of(200)["bookies"][0].take(), |it| it["blockedBy"] == blocked);
    let fields = json!(["id", "address", "reach", "ledgers"].map(|field| &listed[field]));
    assert_eq!(fields, json!([id, address, "Connected", 2]));
    assert_eq!(tell(first, &drain, json!({"cancel": true})).of(200)["service"], "Active");

    cluster.add_bookie(&[]);
    let second = &cluster.bookies[1];
    ask(second, &drain).of(200);
    await_answer(|| ask(second, &show).of(200), |it| it["service"] == "Drained");
    let retired = ask(second, &retire).of(200);
    assert_eq!(json!([retired["bookie"]["service"], retired["ledgers"]]), json!(["Retired", 0]));

    cluster.etcd.kill(0);
    ask(&cluster.bookies[1], "GET /stops").assert_refused(503, "Unavailable", "");
}
