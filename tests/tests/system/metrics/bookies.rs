//! A bookie's disks, a drain, and frozen metadata.

use daybook_etcd::Etcd;
use daybook_ledger::era::{self, Witness};
use daybook_metadata::{Outcome, Store};
use daybook_tests::{Cluster, Process, daybook};

use super::await_sums;

#[test]
#[ignore = "needs etcd"]
fn a_bookie_shows_its_thresholds_what_blocks_a_drain_and_frozen_metadata() {
    let mut cluster = Cluster::start(1, 1, &[]);
    cluster.client().create_topic("t", 1, 1, &[]);
    cluster.client().produce("t", 0, &["kept"]);
    // Which closes the ledger.
    cluster.brokers[0].terminate();
    cluster.brokers[0].restart();

    let (draining, frozen) = ("daybook_bookie_draining_bookies", "daybook_metadata_frozen");
    let before = [("daybook_bookie_auditor", Some(1.0)), (draining, Some(0.0)), (frozen, Some(0.0))];
    let scrape = await_sums(&cluster.bookies, &before);
    let disk = |name| scrape.0.iter().find(|it| it.0.starts_with(&format!("daybook_bookie_disk_{name}"))).unwrap().1[0];
    let percent = |name| (100.0 * disk(name) / disk("total_bytes")).round();
    assert_eq!([percent("warning_bytes"), percent("full_bytes")], [90.0, 95.0]);

    let server = format!("--server=http://{}", cluster.brokers[0].announced("http"));
    Process::spawn(daybook().args(["cluster", "drain", cluster.bookies[0].announced("id"), &server])).wait();
    let blocked = r#"daybook_bookie_drain_blocked_ledgers{reason="no_target"}"#;
    let left = "daybook_bookie_draining_ledgers";
    await_sums(&cluster.bookies, &[(draining, Some(1.0)), (left, Some(1.0)), (blocked, Some(1.0))]);
    cluster.add_bookie(&[]);
    await_sums(&cluster.bookies, &[(draining, Some(0.0)), (left, Some(0.0)), (blocked, Some(0.0))]);

    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let store = Etcd::connect(&cluster.etcd.urls(), "/daybook").await.unwrap();
        let freeze = era::read(&store).await.unwrap().freeze(Witness::Restore);
        assert_ne!(store.transact(&freeze).await.unwrap(), Outcome::Refused);
    });
    await_sums(&cluster.bookies, &[(frozen, Some(2.0))]);
    await_sums(&cluster.brokers, &[(frozen, Some(1.0))]);
}
