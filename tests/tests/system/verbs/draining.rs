//! Moving copies about: a drain, a retirement, and a new replication factor.

use daybook_tests::{Cluster, Server};
use serde_json::json;

use super::{await_answer, id_of, run};
use crate::http::{ask, tell};

/// So that a quiet ledger is soon closed, when it should lie elsewhere.
const QUICK: &str = "--set=replica.lag.time.max.ms=1s";

fn await_ledgers(broker: &Server, bookie: &str, has_any: bool) {
    await_answer(broker, &format!("bookies/{bookie}"), |it| it["ledgers"].as_u64().is_some_and(|n| (n > 0) == has_any));
    await_answer(broker, "status", |status| status["copies"]["underReplicated"]["ledgers"] == 0);
}

#[test]
#[ignore = "needs etcd"]
fn a_drain_names_what_blocks_it_and_once_it_has_finished_the_bookie_is_retired_with_no_loss() {
    let mut cluster = Cluster::start(2, 1, &[QUICK]);
    cluster.client().create_topic("t", 1, 2, &[]);
    cluster.client().produce("t", 0, &["kept"]);
    cluster.brokers[0].terminate();
    cluster.brokers[0].restart();
    let id = id_of(&cluster.bookies[0]);
    let (drain, retire) = (format!("cluster drain {id}"), format!("cluster retire {id}"));

    let broker = &cluster.brokers[0];
    run(broker, &drain).assert(1, &["1 ledger of t:0: no other bookie can take a copy", "is blocked"]);
    run(broker, "status").assert(0, &["is draining, with 1 ledger left", "t:0"]);
    assert_eq!(ask(&cluster.bookies[0], "GET /status").of(200)["pool"]["audit"]["blockedBy"], json!(["NoTarget"]));
    assert_eq!(super::json(broker, &format!("{drain} --cancel"))["service"], "Active");

    cluster.add_bookie(&[]);
    let broker = &cluster.brokers[0];
    run(broker, &drain).assert(0, &["is drained", &retire]);
    cluster.bookies[0].kill();
    run(broker, &retire).assert(2, &["It holds nothing", "--yes"]);
    assert_eq!(ask(broker, &format!("GET /bookies/{id}")).of(200)["service"], "Drained");
    run(broker, &format!("{retire} --yes")).assert(0, &["is retired"]);
    run(broker, &format!("{drain} --cancel")).assert(1, &["is retired, which is final"]);
    run(broker, "cluster drain 00000000000000ab").assert(1, &["no such bookie"]);

    let status = await_answer(broker, "status", |status| status["bookies"]["writable"] == 2);
    assert!(status["bookies"]["registered"] == 2 && !status.to_string().contains(&id), "{status}");
    tell(broker, "PATCH /topics/t", json!({"replicationFactor": 3})).assert_refused(409, "NotEnoughBookies", "has 2");
    cluster.bookies[1].kill();
    assert_eq!(cluster.client().values("t", 0), ["kept"]);
}

#[test]
#[ignore = "needs etcd"]
fn a_raised_replication_factor_gives_old_records_a_second_copy_before_which_a_retirement_would_lose_them() {
    let offsets = ["--set=offsets.topic.replication.factor=1", "--set=offsets.topic.num.partitions=1"];
    let mut cluster = Cluster::start(1, 1, &[QUICK, offsets[0], offsets[1]]);
    cluster.client().create_topic("t", 1, 1, &[]);
    cluster.client().produce("t", 0, &["kept"]);
    let (first, second) = (id_of(&cluster.bookies[0]), id_of(cluster.add_bookie(&[])));
    let broker = &cluster.brokers[0];
    run(broker, &format!("cluster retire {first}")).assert(2, &["MAY BE LOST", "1 partition: t:0"]);
    ask(broker, &format!("POST /bookies/{first}/retire")).assert_refused(409, "WouldLoseRecords", "last copy");

    await_ledgers(broker, &second, false);
    assert_eq!(tell(broker, "PATCH /topics/t", json!({"replicationFactor": 2})).of(200)["replicationFactor"], 2);
    await_ledgers(broker, &second, true);
    await_answer(broker, &format!("bookies/{first}/retire"), |effect| effect["lastCopies"] == 0);

    cluster.client().coordinator("g");
    let internal = tell(broker, "PATCH /topics/__consumer_offsets", json!({"replicationFactor": 2})).of(200);
    assert_eq!(internal["replicationFactor"], 2);

    cluster.bookies[0].kill();
    ask(broker, &format!("POST /bookies/{first}/retire")).of(200);
    cluster.brokers[0].restart();
    cluster.add_bookie(&[]);
    assert_eq!(cluster.client().values("t", 0), ["kept"]);
}
