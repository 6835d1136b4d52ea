//! Partitions that a person has assigned, and addresses that change while a broker runs.

use daybook_cluster::{Advertised, BrokerId, Topic, TopicError};
use tokio::time::sleep;

use crate::{AT_ONCE, LEASE, Node, World, within};

async fn assign(node: &Node, indexes: std::ops::Range<i32>, brokers: &[i32]) {
    let change = |topic: &mut Topic| {
        topic.assignment.extend(indexes.clone().map(|index| (index, brokers.iter().copied().map(BrokerId).collect())));
        Ok::<_, TopicError>(())
    };
    node.cluster.change_topic("t", change).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn assigned_partitions_stay_put_while_the_others_are_spread_and_fall_back_on_any_broker() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    let topic = a.create("t", 12).await;
    assign(&a, 0..6, &[1]).await;
    within(AT_ONCE, || [a.owns(&topic), b.owns(&topic)] == [3, 9]).await;
    let c = world.join(None, "c").await;
    sleep(LEASE * 3).await;
    assert_eq!([&a, &b, &c].map(|node| node.owns(&topic)), [2, 8, 2]);

    drop(b);
    within(AT_ONCE, || [a.owns(&topic), c.owns(&topic)] == [6, 6]).await;
    let b = world.join(Some(1), "elsewhere").await;
    within(AT_ONCE, || b.owns(&topic) == 8).await;
}

#[tokio::test(start_paused = true)]
async fn a_reassignment_is_in_progress_until_a_controller_has_made_it() {
    let world = World::new();
    let [controller, b, c] = world.brokers().await;
    let partition = b.create("t", 1).await.partition(0).unwrap();
    assign(&b, 0..1, &[1]).await;
    within(AT_ONCE, || b.cluster.view().owned(partition).is_some()).await;

    controller.link.with(|faults| faults.cut = true);
    assign(&b, 0..1, &[2]).await;
    assert_eq!(b.cluster.view().reassignment(partition), Some((BrokerId(1), BrokerId(2))));
    within(LEASE * 2, || c.cluster.view().owned(partition).is_some()).await;
    assert_eq!(c.cluster.view().reassignment(partition), None);
}

#[tokio::test(start_paused = true)]
async fn a_new_address_outlasts_a_lost_lease_and_the_broker_is_still_known_by_its_first() {
    let world = World::new();
    let [a, b, c] = world.brokers().await;
    let mapped = vec![Advertised { host: "mapped".into(), ..c.cluster.me().listeners[0].clone() }];
    let is_shown = || a.cluster.view().broker(BrokerId(2)).is_some_and(|broker| broker.listeners == mapped);
    c.cluster.advertise(mapped.clone()).await;
    within(AT_ONCE, is_shown).await;

    c.link.with(|faults| faults.cut = true);
    within(LEASE * 2, || a.broker_ids() == [0, 1]).await;
    c.link.with(|faults| faults.cut = false);
    within(LEASE * 2, is_shown).await;

    drop((b, c));
    within(LEASE * 2, || a.broker_ids() == [0]).await;
    assert_eq!(world.join(None, "host-2").await.cluster.id(), BrokerId(2));
}
