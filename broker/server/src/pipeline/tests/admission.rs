//! The memory and the places that requests share.

use bytes::Bytes;
use daybook_wire::RequestHead;
use daybook_wire::messages::HeartbeatRequest;

use super::{ROOMY, Server, frame, heartbeat_of, produce_of};
use crate::settings::NetworkSettings;

#[tokio::test]
async fn a_small_parked_request_holds_neither_a_place_nor_memory() {
    let mut server =
        Server::start(NetworkSettings { queued_max_requests: 1, queued_max_request_bytes: 1, ..ROOMY }).await;
    let mut parked = Vec::new();
    for _ in 0..3 {
        let mut client = server.connect().await;
        client.send(&heartbeat_of(1)).await;
        parked.push((client, server.next_held().await));
    }
    server.connect().await.assert_served().await;
}

#[tokio::test]
async fn a_large_parked_request_stays_charged() {
    let mut server =
        Server::start(NetworkSettings { queued_max_requests: 1, queued_max_request_bytes: 1, ..ROOMY }).await;
    let large = frame(&HeartbeatRequest::default().with_member_id("m".repeat(70_000).into()), 4, 1);
    let (mut first, mut second) = (server.connect().await, server.connect().await);
    first.send(&large).await;
    let parked = server.next_held().await;
    second.send(&large).await;
    server.assert_nothing_starts().await;
    server.connect().await.assert_served().await;

    parked.release();
    server.next_held().await.release();
}

#[test]
fn a_requests_head_does_not_keep_its_frame_alive() {
    let frame = Bytes::from(heartbeat_of(1)[4..].to_vec());
    let head = RequestHead::decode(&mut frame.clone()).unwrap();
    assert!(frame.is_unique());
    assert_eq!(&*head.client_id, "test");
}

#[tokio::test]
async fn produces_wait_for_memory_while_small_requests_get_through() {
    let mut server = Server::start(NetworkSettings { queued_max_request_bytes: 2500, ..ROOMY }).await;
    let mut client = server.connect().await;
    client.send(&(1..=4).flat_map(|id| produce_of(1000, id)).collect::<Vec<_>>()).await;
    // Two fit, and one overdraws.
    let [first, _second, _third] = [server.next_held().await, server.next_held().await, server.next_held().await];
    server.assert_nothing_starts().await;
    server.connect().await.assert_served().await;

    first.release();
    assert_eq!(server.next_held().await.correlation_id, 4);
}

#[tokio::test]
async fn requests_larger_than_all_the_memory_take_turns() {
    let mut server = Server::start(NetworkSettings { queued_max_request_bytes: 600_000, ..ROOMY }).await;
    let mut senders = Vec::new();
    for id in 0..4 {
        let mut client = server.connect().await;
        senders.push(tokio::spawn(async move {
            client.send(&produce_of(3 << 20, id)).await;
            assert_eq!(client.next_correlation_id().await, Some(id));
        }));
    }
    for _ in &senders {
        server.next_held().await.release();
    }
    for sender in senders {
        sender.await.unwrap();
    }
}

#[tokio::test]
async fn clients_that_claim_large_frames_and_stall_leave_the_memory_to_others() {
    let mut server = Server::start(NetworkSettings { queued_max_request_bytes: 8 << 20, ..ROOMY }).await;
    let mut stalled = Vec::new();
    for _ in 0..8 {
        let mut client = server.connect().await;
        client.send(&[&(100_i32 << 20).to_be_bytes()[..], &[0; 200_000]].concat()).await;
        stalled.push(client);
    }
    server.assert_nothing_starts().await;
    let mut client = server.connect().await;
    client.send(&[produce_of(1 << 20, 1), produce_of(1 << 20, 2)].concat()).await;
    let _both_at_once = [server.next_held().await, server.next_held().await];
}
