//! Creating, changing and deleting topics, and taking producer ids, from several brokers.

use std::collections::BTreeSet;
use std::time::Duration;

use daybook_cluster::{Topic, TopicError};
use daybook_metadata::{Error, Outcome};
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::{AT_ONCE, LEASE, World, new_topic, within};

#[tokio::test(start_paused = true)]
async fn of_racing_creations_one_wins_and_of_racing_changes_none_is_lost() {
    let world = World::new();
    let nodes: [_; 3] = world.brokers().await;
    let created = join_all(nodes.iter().map(|node| node.cluster.create_topic(new_topic("t", 1)))).await;
    assert_eq!(created.iter().filter(|&result| *result == Err(TopicError::Exists)).count(), 2);

    let changes = nodes.iter().map(|node| {
        node.cluster.change_topic("t", |topic: &mut Topic| {
            topic.partitions += 1;
            topic.config.insert(node.cluster.id().to_string(), "set".into());
            Ok::<_, TopicError>(())
        })
    });
    assert!(join_all(changes).await.iter().all(Result::is_ok));
    nodes[0].cluster.catch_up().await.unwrap();
    let topic = nodes[0].cluster.view().topic("t").unwrap().clone();
    assert_eq!((topic.partitions, topic.config.len()), (4, 3));
    within(AT_ONCE, || nodes.iter().map(|node| node.owns(&topic)).sum::<usize>() == 4).await;
}

#[tokio::test(start_paused = true)]
async fn a_creation_whose_answer_is_lost_is_unknown_and_not_a_failure() {
    let world = World::new();
    let [_controller, b] = world.brokers().await;
    b.link.with(|faults| faults.lost_answers = 1);
    let result = b.cluster.create_topic(new_topic("t", 1)).await;
    assert!(matches!(result, Err(TopicError::Store(Error::OutcomeUnknown(_)))));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_name_is_free_at_once_and_a_successor_finishes_the_sweep() {
    let world = World::new();
    let [controller, b] = world.brokers().await;
    let old = b.create("t", 1000).await;
    b.cluster.delete_topic("t", old.id).await.unwrap();
    assert_eq!((b.owns(&old), b.cluster.view().topic_by_id(old.id)), (0, None));
    let new = b.cluster.create_topic(new_topic("t", 2)).await.unwrap();
    assert_eq!(b.cluster.delete_topic("t", old.id).await, Err(TopicError::Unknown));

    sleep(Duration::from_millis(20)).await;
    drop(controller);
    let left = world.keys(&format!("chains/{}", old.id)).await.len();
    assert!((1..1000).contains(&left), "the sweep was not under way: {left} chains were left");
    sleep(LEASE / 2).await;
    let chains: Vec<_> = new.partition_ids().map(|partition| format!("chains/{}", partition.log_id())).collect();
    assert_eq!((world.keys("chains/").await, b.owns(&new)), (chains, 2));
    assert_eq!(world.keys("kafka/deleted-topics/").await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_reaches_every_broker_within_a_second_though_none_asks() {
    let world = World::new();
    let nodes: [_; 3] = world.brokers().await;
    let topic = nodes[0].create("t", 1000).await;
    within(LEASE, || nodes.iter().all(|node| node.owns(&topic) > 0)).await;
    nodes[1].cluster.delete_topic("t", topic.id).await.unwrap();
    let has_heard = |node: &crate::Node| node.cluster.view().topic("t").is_none() && node.owns(&topic) == 0;
    within(Duration::from_secs(1), || nodes.iter().all(has_heard)).await;
}

#[tokio::test(start_paused = true)]
async fn the_spread_is_made_even_again_after_a_deletion() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    let mut topics = Vec::new();
    for name in ["t0", "t1", "t2", "t3"] {
        topics.push(a.create(name, 1).await);
    }
    for topic in topics.extract_if(.., |topic| a.owns(topic) == 1).collect::<Vec<_>>() {
        b.cluster.delete_topic(&topic.name, topic.id).await.unwrap();
    }
    assert_eq!(topics.len(), 2);
    within(AT_ONCE, || topics.iter().map(|topic| a.owns(topic)).sum::<usize>() == 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_late_assignment_leaves_no_chain_behind_a_swept_topic() {
    let world = World::new();
    let [controller, b] = world.brokers().await;
    controller.link.with(|faults| faults.holds = true);
    let topic = b.cluster.create_topic(new_topic("t", 2)).await.unwrap();
    within(AT_ONCE, || controller.link.with(|faults| !faults.held.is_empty())).await;
    controller.link.with(|faults| faults.holds = false);
    b.cluster.delete_topic("t", topic.id).await.unwrap();
    sleep(LEASE).await;

    assert_eq!(controller.link.release().await, [Outcome::Refused]);
    assert_eq!([world.keys("chains/").await, world.keys("kafka/deleted-topics/").await].concat(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn no_producer_id_is_given_twice_across_brokers_restarts_and_lost_answers() {
    let world = World::new();
    let mut given = BTreeSet::new();
    for _ in 0..2 {
        let nodes = [world.join(None, "a").await, world.join(None, "b").await];
        sleep(AT_ONCE).await;
        nodes[0].link.with(|faults| faults.lost_answers = 1);
        let ids = join_all((0..5000).map(|n| nodes[n % 2].cluster.new_producer_id())).await;
        assert_eq!(ids.iter().filter(|id| id.is_err()).count(), 1);
        assert!(ids.into_iter().flatten().all(|id| id >= 0 && given.insert(id)));
    }
}
