//! Elections, failover and hand-over.

use std::time::Duration;

use daybook_ledger::Epoch;
use daybook_metadata::Outcome;
use tokio::time::{Instant, sleep};

use crate::{AT_ONCE, LEASE, World, new_topic, within};

#[tokio::test(start_paused = true)]
async fn a_new_broker_gets_its_share_and_only_what_moves_gets_a_new_epoch() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    let topic = b.create("t", 300).await;
    let c = world.join(None, "c").await;
    within(AT_ONCE, || [&a, &b, &c].iter().all(|node| node.owns(&topic) == 100)).await;
    sleep(LEASE * 3).await;
    assert_eq!(a.epochs(&topic).iter().map(|epoch| epoch.0).sum::<u32>(), 100);
}

#[tokio::test(start_paused = true)]
async fn topics_that_come_one_at_a_time_move_no_others_and_those_that_go_leave_the_rest_even() {
    let world = World::new();
    let nodes: [_; 3] = world.brokers().await;
    let mut topics = Vec::new();
    for (name, partitions) in [1, 1, 4, 2, 1, 5, 1, 3].repeat(3).into_iter().enumerate() {
        topics.push(nodes[0].create(&name.to_string(), partitions).await);
    }
    sleep(AT_ONCE).await;
    assert!(topics.iter().flat_map(|topic| nodes[0].epochs(topic)).all(|epoch| epoch == Epoch(0)));

    let mut random = fastrand::Rng::with_seed(1);
    while !topics.is_empty() {
        let loads = nodes.each_ref().map(|node| topics.iter().map(|topic| node.owns(topic)).sum::<usize>());
        assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1, "{loads:?}");
        let topic = topics.swap_remove(random.usize(..topics.len()));
        nodes[0].cluster.delete_topic(&topic.name, topic.id).await.unwrap();
        sleep(AT_ONCE).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_broker_is_replaced_at_once_and_so_is_a_dead_controller() {
    let world = World::new();
    let [controller, b, c, d] = world.brokers().await;
    let topic = b.create("t", 12).await;
    // Long enough for the connections to have been renewed.
    sleep(Duration::from_secs(200)).await;
    assert_eq!(b.epochs(&topic), [Epoch(0); 12]);

    drop(d);
    within(AT_ONCE, || [&controller, &b, &c].iter().all(|node| node.owns(&topic) == 4)).await;
    drop((controller, c));
    within(AT_ONCE, || b.owns(&topic) == 12).await;
    assert_eq!((b.controller(), b.broker_ids()), (Some(1), vec![1]));
}

#[tokio::test(start_paused = true)]
async fn a_silent_controller_is_replaced_only_when_its_lease_ends_and_comes_back_as_a_broker() {
    let world = World::new();
    let [silent, b] = world.brokers().await;
    let topic = b.create("t", 4).await;
    silent.link.with(|faults| faults.cut = true);
    sleep(LEASE / 2).await;
    assert_eq!((b.controller(), b.owns(&topic)), (Some(0), 2));
    within(LEASE, || b.controller() == Some(1) && b.owns(&topic) == 4).await;

    silent.link.with(|faults| faults.cut = false);
    within(LEASE, || b.owns(&topic) == 2).await;
    within(AT_ONCE, || silent.owns(&topic) == 2 && silent.controller() == Some(1)).await;
}

#[tokio::test(start_paused = true)]
async fn no_write_of_a_replaced_controller_lands() {
    let world = World::new();
    let [old, b] = world.brokers().await;
    let deleted = b.create("deleted", 1).await;
    old.link.with(|faults| faults.holds = true);
    let waiting = b.cluster.create_topic(new_topic("waiting", 2)).await.unwrap();
    b.cluster.delete_topic("deleted", deleted.id).await.unwrap();
    within(AT_ONCE, || old.link.with(|faults| faults.held.len() >= 2)).await;

    // The successor wins the office and does nothing more, so the term is all that has changed.
    old.link.with(|faults| faults.cut = true);
    b.link.with(|faults| faults.holds = true);
    within(LEASE * 2, || b.link.with(|faults| !faults.held.is_empty())).await;
    assert!(matches!(b.link.release().await[0], Outcome::Applied(_)));
    assert!(old.link.release().await.iter().all(|&outcome| outcome == Outcome::Refused));

    b.link.with(|faults| faults.holds = false);
    within(LEASE, || b.owns(&waiting) == 2).await;
}

#[tokio::test(start_paused = true)]
async fn assignments_whose_answers_are_lost_are_made_once() {
    let world = World::new();
    let [controller, b] = world.brokers().await;
    controller.link.with(|faults| faults.lost_answers = 3);
    let topic = b.create("t", 500).await;
    sleep(LEASE).await;
    assert_eq!(b.epochs(&topic), [Epoch(0); 500]);
}

#[tokio::test(start_paused = true)]
async fn a_leaving_broker_waits_until_its_partitions_and_its_office_have_moved() {
    let world = World::new();
    let [controller, b, last] = world.brokers().await;
    let topic = b.create("t", 300).await;
    for leaving in [b, controller] {
        let started = Instant::now();
        assert!(leaving.membership.hand_over().await);
        assert!(started.elapsed() < AT_ONCE);
        assert_eq!(leaving.owns(&topic), 0);
        assert_ne!(leaving.controller(), Some(leaving.cluster.id().0));
        leaving.membership.leave().await;
    }
    within(AT_ONCE, || last.owns(&topic) == 300 && last.broker_ids() == [2]).await;

    let started = Instant::now();
    assert!(!last.membership.hand_over().await);
    assert_eq!(started.elapsed(), Duration::ZERO);
    last.membership.leave().await;
    assert_eq!([world.keys("kafka/brokers/").await, world.keys("kafka/controller").await].concat(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn brokers_that_all_leave_together_do_not_wait_for_each_other() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    a.create("t", 4).await;
    let started = Instant::now();
    assert_eq!(tokio::join!(a.membership.hand_over(), b.membership.hand_over()), (false, false));
    assert!(started.elapsed() < AT_ONCE);
}

#[tokio::test(start_paused = true)]
async fn stopping_is_bounded_when_the_store_is_away() {
    let world = World::new();
    let [a, _b] = world.brokers().await;
    a.create("t", 4).await;
    a.link.with(|faults| faults.cut = true);
    let started = Instant::now();
    a.membership.hand_over().await;
    a.membership.leave().await;
    assert!(started.elapsed() < Duration::from_secs(15));
}
