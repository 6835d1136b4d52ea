//! What a broker's view shows, and when its subscribers hear of it.

use std::collections::BTreeSet;
use std::time::Duration;

use daybook_cluster::{Topic, TopicError};
use daybook_ledger::chain;
use daybook_metadata::{Outcome, Store, Txn, Write, list};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::{AT_ONCE, LEASE, World, new_topic, within};

#[tokio::test(start_paused = true)]
async fn catching_up_waits_for_a_lagging_watch_and_then_shows_topics_and_leaders() {
    let world = World::new();
    let [a, lagging] = world.brokers().await;
    lagging.link.with(|faults| faults.deaf = true);
    let topic = a.create("t", 2).await;
    let mut catching_up = Box::pin(lagging.cluster.catch_up());
    assert!(timeout(AT_ONCE, &mut catching_up).await.is_err());

    lagging.link.with(|faults| faults.deaf = false);
    catching_up.await.unwrap();
    let view = lagging.cluster.view();
    assert_eq!(view.topic("t"), Some(&topic));
    assert!(topic.partition_ids().all(|partition| view.leader(partition).is_some()));
}

#[tokio::test(start_paused = true)]
async fn callers_share_a_read_but_never_one_that_began_before_they_called() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    let reads = b.link.with(|faults| faults.reads);
    assert!(join_all((0..100).map(|_| b.cluster.catch_up())).await.iter().all(Result::is_ok));
    assert_eq!(b.link.with(|faults| faults.reads) - reads, 2);

    // The first read has seen the store, and its answer is still on its way, when the topic is created.
    b.link.with(|faults| faults.deaf = true);
    let mut early = Box::pin(b.cluster.catch_up());
    assert!(timeout(Duration::from_millis(1), &mut early).await.is_err());
    a.create("t", 1).await;
    let (late, early) = tokio::join!(biased; b.cluster.catch_up(), early);
    assert!(early.is_ok() && late.is_err());
}

#[tokio::test(start_paused = true)]
async fn refreshing_waits_for_an_absent_store_only_once() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    b.link.with(|faults| faults.deaf = true);
    a.create("t", 1).await;
    assert!(!b.cluster.refresh().await);
    let again = Instant::now();
    assert!(!b.cluster.refresh().await);
    assert_eq!(again.elapsed(), Duration::ZERO);

    b.link.with(|faults| faults.deaf = false);
    sleep(LEASE / 2).await;
    assert!(b.cluster.refresh().await);
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_hears_of_the_partitions_that_changed_and_of_no_others() {
    let world = World::new();
    let [node] = world.brokers().await;
    let large = node.create("large", 10_000).await;
    let mut changes = node.cluster.subscribe();
    assert_eq!(changes.next().await.len(), 10_000);

    let small = node.create("small", 2).await;
    let both: BTreeSet<_> = small.partition_ids().collect();
    assert_eq!(changes.next().await, both);
    let configure = |topic: &mut Topic| {
        topic.config.insert("retention.ms".into(), "1".into());
        Ok::<_, TopicError>(())
    };
    node.cluster.change_topic("small", configure).await.unwrap();
    assert_eq!(changes.next().await, both);

    // An owner that rolls a ledger writes its chain, but changes neither owner nor epoch.
    let key = chain::key(&large.partition(0).unwrap().log_id());
    let value = world.store.get(&key).await.unwrap().unwrap().value;
    let roll = Txn { guards: Vec::new(), writes: vec![Write::Put { key, value, lease: None }] };
    assert_ne!(world.store.transact(&roll).await, Ok(Outcome::Refused));
    sleep(AT_ONCE).await;
    assert_eq!(changes.next().now_or_never(), None);

    node.cluster.delete_topic("small", small.id).await.unwrap();
    assert_eq!(changes.next().await, both);
}

#[tokio::test(start_paused = true)]
async fn a_view_that_falls_behind_a_compaction_lists_again_and_reports_what_went() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    let deleted = b.create("deleted", 2).await;
    let mut changes = b.cluster.subscribe();
    changes.next().await;

    b.link.with(|faults| faults.deaf = true);
    let created = a.create("created", 2).await;
    a.cluster.delete_topic("deleted", deleted.id).await.unwrap();
    sleep(AT_ONCE).await;
    world.store.compact(list(&*world.store, "", None).await.unwrap().revision);
    b.link.with(|faults| faults.deaf = false);

    b.cluster.catch_up().await.unwrap();
    within(AT_ONCE, || b.owns(&created) == 1).await;
    assert_eq!(b.cluster.view().topics().collect::<Vec<_>>(), [&created]);
    assert_eq!(changes.next().await, deleted.partition_ids().chain(created.partition_ids()).collect());
}

#[tokio::test(start_paused = true)]
async fn a_name_collides_only_while_its_lookalike_exists() {
    let world = World::new();
    let [node] = world.brokers().await;
    let topic = node.cluster.create_topic(new_topic("a.b_c", 1)).await.unwrap();
    let collision = |name| node.cluster.view().topic_colliding_with(name).map(str::to_owned);
    assert_eq!(["a_b.c", "a.b_c", "a-b_c"].map(collision), [Some("a.b_c".into()), None, None]);
    node.cluster.delete_topic("a.b_c", topic.id).await.unwrap();
    assert_eq!(collision("a_b.c"), None);
}

#[tokio::test(start_paused = true)]
async fn a_record_in_a_newer_format_stops_the_broker_but_an_unknown_key_does_not() {
    let world = World::new();
    let [node] = world.brokers().await;
    for key in ["kafka/of-a-later-release", "chains/not-a-partition", "kafka/topics/t"] {
        assert_eq!(node.health.death(), None);
        let write = Write::Put { key: key.into(), value: r#"{"format":2}"#.into(), lease: None };
        assert_ne!(world.store.transact(&Txn { guards: Vec::new(), writes: vec![write] }).await, Ok(Outcome::Refused));
        sleep(AT_ONCE).await;
    }
    assert!(node.health.death().unwrap().reason.contains(r#"topic record at "kafka/topics/t" has format 2"#));
}
