//! Peers that are alive, and do not behave as this release does.

use bytes::Bytes;
use daybook_transport::Transport;
use tokio::time::{sleep, timeout};

use crate::{LEASE, World};

#[tokio::test(start_paused = true)]
async fn a_caller_that_cannot_be_served_is_hung_up_on_and_a_watcher_is_not() {
    let world = World::new();
    let [_broker] = world.brokers().await;
    let mut watcher = world.network.connect("host-0:peer").await.unwrap();
    let mut caller = world.network.connect("host-0:peer").await.unwrap();
    caller.sender.send(Bytes::from("hello").into()).await.unwrap();
    assert!(caller.receiver.receive(100).await.unwrap().is_none());
    assert!(timeout(LEASE, watcher.receiver.receive(100)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_speaks_and_closes_is_neither_evicted_nor_hammered() {
    let world = World::new();
    let [controller] = world.brokers().await;
    // The broker is on another network, so that this test can answer in its place.
    let apart = World { store: world.store.clone(), ..World::new() };
    let _listening = apart.network.listen("host-0:peer").await.unwrap();
    let mut port = world.network.listen("b:peer").await.unwrap();
    let _broker = apart.join(None, "b").await;

    let mut connections = 0;
    let answer = async {
        while let Ok(mut connection) = port.accept().await {
            connection.sender.send(Bytes::from("hello").into()).await.unwrap();
            connections += 1;
            assert_eq!(controller.broker_ids(), [0, 1]);
        }
    };
    timeout(LEASE, answer).await.unwrap_err();
    assert!((10..30).contains(&connections), "{connections}");
}

#[tokio::test(start_paused = true)]
async fn brokers_on_two_networks_with_one_peer_address_do_not_keep_displacing_each_other() {
    let world = World::new();
    let apart = World { store: world.store.clone(), ..World::new() };
    let a = world.try_join(Some(0), "a", "localhost:peer", world.link()).await.unwrap();
    let b = apart.try_join(Some(1), "b", "localhost:peer", apart.link()).await.unwrap();
    sleep(LEASE).await;
    assert_eq!([a.broker_ids(), b.broker_ids()], [[0, 1]; 2]);
}
