//! What keeps a connection waiting, and what closes it.

use std::net::Ipv4Addr;
use std::time::Duration;

use daybook_wire::ApiKey;
use daybook_wire::messages::MetadataRequest;
use tokio::io::AsyncWriteExt;

use super::{ROOMY, Server, frame, heartbeat_of, produce_of, raw};
use crate::settings::NetworkSettings;

#[tokio::test]
async fn a_bad_frame_closes_its_connection_after_the_earlier_responses() {
    let server = Server::start(NetworkSettings { max_request_bytes: 1 << 20, ..ROOMY }).await;
    let mut bystander = server.connect().await;
    let bad_frames = [
        ("oversized", (1_i32 << 20 | 1).to_be_bytes().to_vec()),
        ("negative", (-1_i32).to_be_bytes().to_vec()),
        ("empty", vec![0; 4]),
        ("an unknown API", raw(9999, 0, &[])),
        ("an API that is not served", raw(ApiKey::DeleteRecords as i16, 0, &[])),
        ("a version that is only advertised", raw(ApiKey::Produce as i16, 2, &[])),
        ("a version from the future", raw(ApiKey::Metadata as i16, 99, &[0])),
        ("a count that lies", raw(ApiKey::Metadata as i16, 1, &i32::MAX.to_be_bytes())),
    ];
    for (what, bad) in bad_frames {
        let mut client = server.connect().await;
        client.send(&[&frame(&MetadataRequest::default(), 1, 5)[..], &bad].concat()).await;
        assert_eq!(client.next_correlation_id().await, Some(5), "{what}");
        assert_eq!(client.receive().await, None, "{what}");
        bystander.assert_served().await;
    }
}

#[tokio::test]
async fn a_handler_that_panics_harms_only_its_own_connection() {
    let mut server =
        Server::start(NetworkSettings { queued_max_requests: 1, queued_max_request_bytes: 1, ..ROOMY }).await;
    let mut bystander = server.connect().await;
    for request in [heartbeat_of(1), produce_of(10, 1), produce_of(10, 1)] {
        let mut client = server.connect().await;
        client.send(&request).await;
        drop(server.next_held().await);
        assert_eq!(client.receive().await, None);
        bystander.assert_served().await;
    }
}

#[tokio::test]
async fn silence_closes_a_connection_unless_it_waits_for_the_broker() {
    let mut server = Server::start(NetworkSettings { max_idle: Some(Duration::from_secs(1)), ..ROOMY }).await;
    let mut waiting = Vec::new();
    for request in [heartbeat_of(1), produce_of(10, 1)] {
        let mut client = server.connect().await;
        client.send(&request).await;
        waiting.push((client, server.next_held().await));
    }
    let (mut silent, mut stalled) = (server.connect().await, server.connect().await);
    stalled.send(&heartbeat_of(1)[..9]).await;
    assert_eq!(silent.receive().await, None);
    assert_eq!(stalled.receive().await, None);
    for (mut client, held) in waiting {
        held.release();
        assert_eq!(client.next_correlation_id().await, Some(1));
    }
}

#[tokio::test]
async fn a_connection_past_the_brokers_limit_waits_for_a_place() {
    let server = Server::start(NetworkSettings { max_connections: 1, ..ROOMY }).await;
    let mut first = server.connect().await;
    first.assert_served().await;
    let mut second = server.connect().await;
    second.send(&frame(&MetadataRequest::default(), 1, 2)).await;
    second.assert_silent().await;
    drop(first);
    assert_eq!(second.next_correlation_id().await, Some(2));
}

#[tokio::test]
async fn a_connection_past_its_addresses_limit_is_turned_away() {
    let server = Server::start(NetworkSettings { max_connections_per_ip: 1, ..ROOMY }).await;
    let mut first = server.connect().await;
    first.assert_served().await;
    assert_eq!(server.connect().await.receive().await, None);

    first.0.shutdown().await.unwrap();
    assert_eq!(first.receive().await, None);
    server.connect().await.assert_served().await;
}

#[tokio::test]
async fn an_address_may_have_a_limit_of_its_own() {
    let max_connections_per_ip_overrides = [(Ipv4Addr::LOCALHOST.into(), 1)].into();
    let server =
        Server::start(NetworkSettings { max_connections_per_ip: 0, max_connections_per_ip_overrides, ..ROOMY }).await;
    let mut first = server.connect().await;
    first.assert_served().await;
    assert_eq!(server.connect().await.receive().await, None);
}
