//! A partition that has lost too many of its bookies, from the loss to the command that ends it.

use daybook_tests::Cluster;
use serde_json::json;

use super::{await_answer, id_of, run};
use crate::http::{ask, tell};

const ROUTE: &str = "/topics/t/partitions/0/force-close";

#[test]
#[ignore = "needs etcd"]
fn a_partition_with_too_few_members_stays_unavailable_says_why_and_is_closed_only_by_naming_the_loss() {
    let mut cluster = Cluster::start(3, 3, &[]);
    cluster.client().create_topic("t", 1, 3, &[]);
    cluster.client().produce("t", 0, &["a", "b"]);
    let lost = [id_of(&cluster.bookies[0]), id_of(&cluster.bookies[1])];

    // With the survivor in every quorum for a while, it is sure to have the first records. It never gets the last.
    cluster.bookies[0].pause();
    cluster.client().produce("t", 0, &["c"]);
    cluster.bookies[0].resume();
    cluster.bookies[2].kill();
    assert_eq!(cluster.client().produce("t", 0, &["lost"]), 3);
    let (leader, _) = cluster.client().leader("t", 0);
    // Paused first, so that neither it nor a successor can close the ledger meanwhile.
    cluster.broker_with_id(leader).pause();
    cluster.bookies[..2].iter_mut().for_each(|bookie| bookie.kill());
    cluster.broker_with_id(leader).kill();
    cluster.bookies[2].restart();
    cluster.add_bookie(&[]);
    cluster.brokers.retain(|broker| broker.broker_id() != leader);

    for broker in &cluster.brokers {
        await_answer(broker, "status", |status| status["partitions"]["unavailable"] == 1);
    }
    let broker = &cluster.brokers[0];
    run(broker, "status").assert(0, &["1 partition cannot be opened", "t:0: ledger", &lost[0], "cluster force-close"]);

    run(broker, "cluster force-close t:0").assert(2, &["MAY BE LOST", "from offset 3 on", &lost[0], &lost[1], "--yes"]);
    ask(broker, &format!("POST {ROUTE}")).assert_refused(409, "WouldLoseRecords", "from offset 3 on");
    tell(broker, &format!("POST {ROUTE}"), json!({"acceptLossFrom": 4})).assert_refused(409, "WouldLoseRecords", "3");
    assert_eq!(ask(broker, &format!("GET {ROUTE}")).of(200)["losses"][0]["from"], 3);

    let epoch = || cluster.client().metadata(&["t"]).topics[0].partitions[0].leader_epoch;
    let before = epoch();
    run(broker, "cluster force-close t:0 --yes").assert(0, &["t:0 was closed by force"]);
    assert_eq!(cluster.client().produce("t", 0, &["d"]), 3);
    assert_eq!(cluster.client().values("t", 0), ["a", "b", "c", "d"]);
    assert!(epoch() > before, "an offset was used twice under one epoch");
    for broker in &cluster.brokers {
        await_answer(broker, "status", |status| status["partitions"]["unavailable"] == 0);
    }
}
