//! The order in which requests start and are answered.

use tokio::io::AsyncWriteExt;

use super::{ROOMY, Server, heartbeat_of, produce_of};

#[tokio::test]
async fn produces_start_in_order_overlap_and_are_answered_in_order() {
    let mut server = Server::start(ROOMY).await;
    let mut client = server.connect().await;
    client.send(&[produce_of(10, 1), produce_of(300_000, 2), produce_of(10, 3)].concat()).await;
    let [first, second, third] = [server.next_held().await, server.next_held().await, server.next_held().await];
    assert_eq!([first.correlation_id, second.correlation_id, third.correlation_id], [1, 2, 3]);

    third.release();
    second.release();
    client.assert_silent().await;
    first.release();
    for expected in 1..=3 {
        assert_eq!(client.next_correlation_id().await, Some(expected));
    }
}

#[tokio::test]
async fn any_other_request_has_its_connection_to_itself() {
    let mut server = Server::start(ROOMY).await;
    let mut client = server.connect().await;
    client.send(&[produce_of(10, 1), heartbeat_of(2), produce_of(10, 3)].concat()).await;
    for expected in 1..=3 {
        let held = server.next_held().await;
        server.assert_nothing_starts().await;
        held.release();
        assert_eq!(client.next_correlation_id().await, Some(expected));
    }
}

#[tokio::test]
async fn a_client_that_has_finished_sending_still_gets_its_responses() {
    let mut server = Server::start(ROOMY).await;
    let mut client = server.connect().await;
    client.send(&produce_of(10, 1)).await;
    client.0.shutdown().await.unwrap();
    let held = server.next_held().await;
    client.assert_silent().await;
    held.release();
    assert_eq!(client.next_correlation_id().await, Some(1));
    assert_eq!(client.receive().await, None);
}
