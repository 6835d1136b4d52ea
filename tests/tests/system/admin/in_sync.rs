//! What Metadata says of copies that are missing.

use daybook_tests::{Cluster, eventually, wait_until};

use crate::http::ask;

#[test]
#[ignore = "needs etcd"]
fn a_leader_counts_the_members_of_its_ledger_although_enough_other_bookies_are_up() {
    let mut cluster = Cluster::start(4, 2, &["--set=replica.lag.time.max.ms=10m"]);
    cluster.client().create_topic("t", 1, 3, &[]);
    cluster.client().produce("t", 0, &["a"]);
    let (leader, _) = cluster.client().leader("t", 0);
    let client = cluster.broker_with_id(leader).client();
    let in_sync = || client.metadata(&["t"]).topics[0].partitions[0].isr_nodes.len();
    assert_eq!(in_sync(), 2);

    let member = eventually("an audit of the ledger", || {
        let ledgers = |id| ask(&cluster.brokers[0], &format!("GET /bookies/{id}")).of(200)["ledgers"].take();
        cluster.bookies.iter().position(|bookie| ledgers(bookie.announced("id")) == 1).ok_or("there is none")
    });
    cluster.bookies[member].kill();
    wait_until("a shorter list", || in_sync() == 1);
    cluster.bookies[member].restart();
    wait_until("the whole list", || in_sync() == 2);
}
