//! Changing the members of a cluster, and getting space back.

use std::time::Duration;

use daybook_etcd::{Etcd, Maintenance, MaintenanceError, Member};
use daybook_metadata::Store;
use daybook_test_etcd::EtcdCluster;

use crate::{PATIENCE, PREFIX, apply, put, unguarded, value};

fn member(cluster: &EtcdCluster, index: usize) -> Maintenance {
    Maintenance::new(&cluster.urls()[index], None).unwrap()
}

async fn eventually<T>(what: &str, attempt: impl AsyncFn() -> Option<T>) -> T {
    let trying = async {
        loop {
            match attempt().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, trying).await.unwrap_or_else(|_| panic!("waited in vain until {what}"))
}

async fn once_allowed(change: impl AsyncFn() -> Result<(), MaintenanceError>) {
    let attempt = async || Some(change().await).filter(|outcome| !matches!(outcome, Err(MaintenanceError::TooSoon(_))));
    eventually("etcd allows the change", attempt).await.unwrap();
}

async fn listed(by: &Maintenance, peer_url: &str) -> Option<Member> {
    by.members().await.unwrap().into_iter().find(|member| member.peer_url == peer_url)
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_learner_is_passed_over_until_it_is_promoted_and_can_then_take_over() {
    let mut cluster = EtcdCluster::start(1);
    let index = cluster.reserve();
    let (first, second, peer_url) = (member(&cluster, 0), member(&cluster, index), cluster.peer_url(index));
    first.add_learner(&peer_url).await.unwrap();
    let learner = listed(&first, &peer_url).await.unwrap();
    assert!(learner.is_learner && !learner.has_started);
    assert!(matches!(first.promote(learner.id).await, Err(MaintenanceError::TooSoon(_))));
    assert!(second.status().await.is_err());

    cluster.restart_with(index, &["--initial-cluster-state=existing".into()]);
    eventually("it has started", async || listed(&first, &peer_url).await.filter(|it| it.has_started)).await;
    let status = eventually("it answers", async || second.status().await.ok()).await;
    assert_eq!((status.id, status.is_leader, status.is_current), (learner.id, false, false));

    // The store has the learner as its next endpoint, and a write that it turns away is in no doubt.
    let store = Etcd::connect(&cluster.urls(), PREFIX).await.unwrap();
    apply(&store, [put("key", "kept")]).await;
    cluster.kill(0);
    store.get("key").await.unwrap_err();
    let outcome = store.transact(&unguarded([put("key", "lost")])).await;
    assert!(matches!(outcome, Err(daybook_metadata::Error::Unavailable(_))), "{outcome:?}");
    cluster.restart(0);
    let old = eventually("the first leads again", async || first.status().await.ok().filter(|it| it.is_current)).await;
    assert!(old.is_leader);

    once_allowed(async || first.promote(learner.id).await).await;
    eventually("it is current", async || second.status().await.ok().filter(|it| it.is_current)).await;
    first.move_leader(learner.id).await.unwrap();
    eventually("it leads", async || second.status().await.ok().filter(|it| it.is_leader)).await;
    once_allowed(async || second.remove(old.id).await).await;
    assert_eq!(second.members().await.unwrap(), [Member { is_learner: false, has_started: true, ..learner }]);
    cluster.await_exit(0);
    assert_eq!(value(&store, "key").await.unwrap(), "kept");
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_full_database_takes_writes_again_once_it_is_compacted_and_defragmented_and_its_alarm_cleared() {
    const QUOTA: u64 = 4 << 20;
    let cluster = EtcdCluster::start_with_flags(3, &[format!("--quota-backend-bytes={QUOTA}")]);
    let (leader, store) = (member(&cluster, cluster.leader()), Etcd::connect(&cluster.urls(), PREFIX).await.unwrap());
    assert_eq!(leader.space_alarms().await.unwrap(), []);
    let large = unguarded([put("key", &"x".repeat(100_000))]);
    let is_full = async || store.transact(&large).await.is_err() && !leader.space_alarms().await.unwrap().is_empty();
    eventually("it is full", async || is_full().await.then_some(())).await;
    let full = leader.status().await.unwrap();
    assert!(full.is_current && full.bytes_in_use > QUOTA / 2, "{full:?}");

    // The second time there is nothing left to do.
    leader.compact(full.revision).await.unwrap();
    leader.compact(full.revision).await.unwrap();
    for each in (0..3).map(|index| member(&cluster, index)) {
        // The operator goes by this figure, so it has to fall though nothing more can be written.
        let compacted = async || each.status().await.ok().filter(|it| it.bytes_in_use < QUOTA / 4);
        assert!(eventually("the history is free space", compacted).await.bytes > QUOTA / 2);
        each.defragment().await.unwrap();
        assert!(each.status().await.unwrap().bytes < QUOTA / 4);
    }
    assert!(store.transact(&large).await.is_err());
    for alarm in leader.space_alarms().await.unwrap() {
        leader.clear_space_alarm(alarm).await.unwrap();
    }
    assert_eq!(leader.space_alarms().await.unwrap(), []);
    apply(&store, [put("key", "small")]).await;
}
