//! Ids, registrations and leases.

use std::time::Duration;

use daybook_cluster::{BrokerId, JoinError};
use daybook_ledger::Epoch;
use daybook_metadata::{ClusterId, Revision, Store, Txn};
use daybook_transport::Transport;
use tokio::time::{Instant, sleep};

use crate::{AT_ONCE, LEASE, World, within};

#[tokio::test(start_paused = true)]
async fn a_broker_takes_the_id_it_is_given_else_its_addresss_last_else_the_lowest_free() {
    let world = World::new();
    let (given, a, b) = (world.join(Some(1), "given").await, world.join(None, "a").await, world.join(None, "b").await);
    assert_eq!([&given, &a, &b].map(|node| node.cluster.id().0), [1, 0, 2]);
    assert_eq!(given.cluster.cluster_id(), b.cluster.cluster_id());

    a.membership.leave().await;
    b.membership.leave().await;
    let (b, c, a) = (world.join(None, "b").await, world.join(None, "c").await, world.join(None, "a").await);
    assert_eq!([&b, &c, &a].map(|node| node.cluster.id().0), [2, 0, 3]);
}

#[tokio::test(start_paused = true)]
async fn brokers_that_start_together_get_different_ids_and_one_controller() {
    let world = World::new();
    let nodes = futures_util::future::join_all(["a", "b", "c", "d"].map(|host| world.join(None, host))).await;
    within(AT_ONCE, || nodes.iter().all(|node| node.broker_ids() == [0, 1, 2, 3] && node.controller().is_some())).await;
    assert!(nodes.iter().all(|node| node.controller() == nodes[0].controller()));
}

#[tokio::test(start_paused = true)]
async fn a_restarted_broker_replaces_its_registration_at_once_and_gets_new_epochs() {
    let world = World::new();
    let mut node = world.join(None, "a").await;
    let topic = node.create("t", 2).await;
    for (epoch, peer) in [(1, "a:peer"), (2, "a:another-port")] {
        drop(node);
        let restarted = Instant::now();
        node = world.try_join(None, "a", peer, world.link()).await.unwrap();
        within(AT_ONCE, || node.owns(&topic) == 2).await;
        assert!(restarted.elapsed() < AT_ONCE);
        assert_eq!((node.cluster.id(), node.epochs(&topic)), (BrokerId(0), vec![Epoch(epoch); 2]));
    }
}

#[tokio::test(start_paused = true)]
async fn brokers_that_restart_on_each_others_addresses_wait_for_no_lease() {
    let world = World::new();
    let [a, b] = world.brokers().await;
    let topic = a.create("t", 4).await;
    drop((a, b));
    let restarted = Instant::now();
    let (a, b) = tokio::join!(world.join(Some(0), "host-1"), world.join(Some(1), "host-0"));
    within(AT_ONCE, || a.owns(&topic) == 2 && b.owns(&topic) == 2).await;
    assert!(restarted.elapsed() < AT_ONCE * 2);
    assert!(a.epochs(&topic).iter().all(|&epoch| epoch > Epoch(0)));
}

#[tokio::test(start_paused = true)]
async fn a_second_live_broker_with_one_id_is_refused_and_the_first_is_undisturbed() {
    let world = World::new();
    let first = world.join(Some(7), "a").await;
    let topic = first.create("t", 1).await;
    let error = world.try_join(Some(7), "b", "b:peer", world.link()).await.err().unwrap();
    assert_eq!(error, JoinError::IdInUse { id: BrokerId(7), address: "a:9092".into() });
    assert_eq!((first.owns(&topic), first.epochs(&topic)), (1, vec![Epoch(0)]));
}

#[tokio::test(start_paused = true)]
async fn the_id_of_a_silent_broker_is_free_when_its_lease_ends() {
    let world = World::new();
    let silent = world.join(Some(7), "a").await;
    silent.link.with(|faults| faults.cut = true);
    let started = Instant::now();
    let _successor = world.join(Some(7), "b").await;
    assert!(started.elapsed() > LEASE / 2);

    silent.link.with(|faults| faults.cut = false);
    assert!(silent.health.died().await.reason.contains("broker 7 is already running"));
}

#[tokio::test(start_paused = true)]
async fn a_registration_whose_answer_is_lost_does_not_stand_in_its_own_way() {
    let world = World::new();
    let _first = world.join(None, "a").await;
    let link = world.link();
    link.with(|faults| faults.lost_answers = 1);
    let started = Instant::now();
    let second = world.try_join(None, "b", "b:peer", link).await.unwrap();
    assert_eq!((second.cluster.id(), second.broker_ids()), (BrokerId(1), vec![0, 1]));
    assert!(started.elapsed() < AT_ONCE);
}

#[tokio::test(start_paused = true)]
async fn joining_gives_up_on_a_store_that_never_answers() {
    let world = World::new();
    let link = world.link();
    link.with(|faults| faults.cut = true);
    assert!(matches!(world.try_join(None, "a", "a:peer", link).await, Err(JoinError::TimedOut(_))));
}

#[tokio::test(start_paused = true)]
async fn brokers_serve_through_an_outage_longer_than_every_lease_and_then_rejoin() {
    let world = World::new();
    let nodes: [_; 3] = world.brokers().await;
    let topic = nodes[0].create("t", 6).await;
    within(AT_ONCE, || nodes.iter().all(|node| node.owns(&topic) == 2)).await;

    nodes.iter().for_each(|node| node.link.with(|faults| faults.cut = true));
    sleep(LEASE * 3).await;
    assert_eq!(world.keys("kafka/brokers/").await, [""; 0]);
    assert!(nodes.iter().all(|node| node.owns(&topic) == 2));

    nodes.iter().for_each(|node| node.link.with(|faults| faults.cut = false));
    let renewed = |node: &crate::Node| node.owns(&topic) == 2 && !node.epochs(&topic).contains(&Epoch(0));
    within(Duration::from_secs(1), || nodes.iter().all(renewed)).await;
    assert!(nodes.iter().all(|node| node.health.death().is_none()));
}

#[tokio::test(start_paused = true)]
async fn a_broker_that_keeps_being_evicted_waits_longer_each_time() {
    let world = World::new();
    let [controller] = world.brokers().await;
    // It listens on another network, so the controller is always refused.
    let apart = World { store: world.store.clone(), ..World::new() };
    let _listening = apart.network.listen("host-0:peer").await.unwrap();
    let unreachable = apart.join(None, "b").await;

    let mut watch = world.store.watch("kafka/last-addresses/1", Revision(1));
    let mut registered = Vec::new();
    for _ in 0..6 {
        watch.next().await.unwrap();
        registered.push(Instant::now());
    }
    let gaps: Vec<_> = registered.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps.windows(2).all(|pair| pair[1] > pair[0] * 3 / 2), "{gaps:?}");
    assert_eq!((controller.controller(), unreachable.health.death()), (Some(0), None));
}

#[tokio::test(start_paused = true)]
async fn a_broker_whose_store_was_emptied_or_holds_another_cluster_ends_and_does_not_register() {
    for founded_anew in [false, true] {
        let world = World::new();
        let [node] = world.brokers().await;
        node.link.with(|faults| faults.cut = true);
        sleep(LEASE * 2).await;
        let everything = world.keys("").await.into_iter().fold(Txn::new(), Txn::delete);
        let _ = world.store.transact(&everything).await.unwrap();
        if founded_anew {
            ClusterId::read_or_found(&*world.store, &mut fastrand::Rng::with_seed(2)).await.unwrap();
        }

        node.link.with(|faults| faults.cut = false);
        within(LEASE, || node.health.death().is_some()).await;
        assert!(node.health.death().unwrap().reason.contains("no longer holds the cluster"));
        assert_eq!(world.keys("kafka/").await, [""; 0]);
    }
}
