//! Members of a real etcd that die, fall silent or lose their leader.

use std::time::Duration;

use daybook_etcd::Etcd;
use daybook_metadata::{Error, Outcome, Revision, Store, list};
use daybook_test_etcd::EtcdCluster;
use tokio::time::{sleep, timeout};

use crate::{PATIENCE, PREFIX, apply, next, put, put_leased, unguarded, value};

/// A store that starts on the member `first`.
async fn connect(etcd: &EtcdCluster, first: usize) -> Etcd {
    let mut urls = etcd.urls();
    urls.rotate_left(first);
    Etcd::connect(&urls, PREFIX).await.unwrap()
}

async fn eventually<T>(call: impl AsyncFn() -> Result<T, Error>) -> T {
    let retrying = async {
        loop {
            match call().await {
                Ok(answer) => return answer,
                Err(error) => assert!(error.is_transient(), "{error}"),
            }
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(PATIENCE, retrying).await.expect("etcd never answered")
}

/// Writes both keys of `round` exactly once, however many attempts that takes.
async fn write_round(store: &Etcd, round: usize) {
    let (a, b) = (format!("{round}/a"), format!("{round}/b"));
    let txn = unguarded([put(&a, "x"), put(&b, "x")]).if_absent(&a);
    let _ = eventually(|| store.transact(&txn)).await;
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn calls_leases_and_watches_go_on_as_each_member_dies_in_turn() {
    let mut etcd = EtcdCluster::start(3);
    let store = connect(&etcd, 0).await;
    let lease = store.grant(Duration::from_secs(60)).await.unwrap();
    let mut watch = store.watch("", apply(&store, [put_leased("leased", lease)]).await);
    let mut last = Revision::ABSENT;
    for member in 0..3 {
        etcd.kill(member);
        let rounds = member * 5..member * 5 + 5;
        for round in rounds.clone() {
            write_round(&store, round).await;
        }
        eventually(|| store.renew(lease)).await;
        for round in rounds {
            let (revision, changes) = next(&mut watch).await.unwrap();
            assert_eq!(changes, [format!("{round}/a=x"), format!("{round}/b=x")]);
            assert!(revision > last);
            last = revision;
        }
        etcd.restart(member);
    }
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_read_leaves_a_silent_member_and_so_does_a_watch_with_no_other_traffic() {
    let etcd = EtcdCluster::start(3);
    let leader = etcd.leader();
    let follower = (leader + 1) % 3;
    let (writer, reader, watcher) =
        (connect(&etcd, leader).await, connect(&etcd, follower).await, connect(&etcd, follower).await);
    let mut watch = watcher.watch("", Revision(1));
    apply(&writer, [put("a", "1")]).await;
    assert_eq!(next(&mut watch).await.unwrap().1, ["a=1"]);

    etcd.pause(follower);
    apply(&writer, [put("a", "2")]).await;
    assert_eq!(value(&reader, "a").await.unwrap(), "2");
    assert_eq!(next(&mut watch).await.unwrap().1, ["a=2"]);
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_transaction_that_gets_no_answer_is_unknown_and_is_not_sent_elsewhere() {
    let etcd = EtcdCluster::start(3);
    let follower = (etcd.leader() + 1) % 3;
    let store = connect(&etcd, follower).await;
    etcd.pause(follower);
    let txn = unguarded([put("a", "1")]).if_absent("a");
    assert!(matches!(store.transact(&txn).await, Err(Error::OutcomeUnknown(_))));

    // The store has moved on, and the paused member still holds the only copy.
    assert_eq!(value(&store, "a").await, None);
    assert_eq!(store.transact(&txn).await, Ok(Outcome::Applied(Revision(2))));
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_member_without_a_leader_takes_no_transaction_and_its_watches_resume_later() {
    let mut etcd = EtcdCluster::start(3);
    let store = connect(&etcd, 0).await;
    let mut watch = store.watch("", Revision(1));
    apply(&store, [put("a", "1")]).await;
    assert_eq!(next(&mut watch).await.unwrap().1, ["a=1"]);

    etcd.kill(1);
    etcd.kill(2);
    // It still believes that it has a leader, and its own copy would let the guard pass.
    assert!(store.transact(&unguarded([]).if_absent("b")).await.is_err());
    let leaderless = async {
        while !matches!(store.get("a").await, Err(Error::Unavailable(reason)) if reason.contains("no leader")) {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(PATIENCE, leaderless).await.unwrap();
    assert!(matches!(store.transact(&unguarded([put("lost", "1")])).await, Err(Error::Unavailable(_))));

    etcd.restart(1);
    etcd.restart(2);
    write_round(&store, 0).await;
    assert_eq!(next(&mut watch).await.unwrap().1, ["0/a=x", "0/b=x"]);
    assert_eq!(eventually(|| list(&store, "lost", None)).await.items, []);
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_watch_that_resumes_behind_a_compaction_says_so() {
    let mut etcd = EtcdCluster::start(1);
    let store = connect(&etcd, 0).await;
    let mut watch = store.watch("", Revision(1));
    apply(&store, [put("a", "1")]).await;
    assert_eq!(next(&mut watch).await.unwrap().1, ["a=1"]);

    etcd.restart(0);
    write_round(&store, 0).await;
    assert_eq!(store.compact(apply(&store, [put("a", "2")]).await).await, Ok(true));
    assert_eq!(next(&mut watch).await, Err(Error::Compacted));
}
