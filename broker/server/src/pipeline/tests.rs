//! The pipeline over real sockets, with handlers that do as the test says.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use daybook_cluster::{Cluster, Config, Membership};
use daybook_metadata::Embedded;
use daybook_service::Health;
use daybook_settings::Values;
use daybook_settings::broker::BROKER_TABLE;
use daybook_wire::messages::{
    ApiVersionsRequest, HeartbeatRequest, HeartbeatResponse, MetadataRequest, MetadataResponse, ProduceRequest,
    ProduceResponse, produce_request,
};
use daybook_wire::{ApiKey, Request, RequestHead, ResponseError};
use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{Listener, Pipeline};
use crate::api::{Context, Handled, Reply, Route, Table};
use crate::security::{Doors, Security};
use crate::settings::{BrokerSettings, Machine, NetworkSettings, Role};

/// Ample for anything that is going to happen.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a test watches for what must not happen. Too short a time could only hide a fault, never invent one.
const GLANCE: Duration = Duration::from_millis(150);

const ROOMY: NetworkSettings = NetworkSettings {
    threads: 1,
    queued_max_requests: 500,
    queued_max_request_bytes: 256 << 20,
    max_request_bytes: 100 << 20,
    send_buffer_bytes: None,
    receive_buffer_bytes: None,
    max_connections: 100,
    max_connections_per_ip: 100,
    max_connections_per_ip_overrides: BTreeMap::new(),
    max_idle: None,
};

/// A request that has reached its handler, and waits there. Dropping it makes the handler panic.
struct Held {
    correlation_id: i32,
    release: oneshot::Sender<()>,
}

impl Held {
    fn release(self) {
        self.release.send(()).unwrap();
    }
}

type Holds = mpsc::UnboundedSender<Held>;

fn hold(holds: &Holds, context: &Context) -> impl Future<Output = ()> + use<> {
    let (release, released) = oneshot::channel();
    holds.send(Held { correlation_id: context.correlation_id, release }).unwrap();
    released.map(|released| released.expect("the test asked for a panic"))
}

async fn produce(holds: Holds, context: Context, _: ProduceRequest) -> Handled {
    let reply = Reply::of(&ProduceResponse::default(), context.version, context.correlation_id);
    Handled::Waiting(hold(&holds, &context).map(|()| reply).boxed())
}

async fn heartbeat(holds: Holds, context: Context, _: HeartbeatRequest) -> HeartbeatResponse {
    hold(&holds, &context).await;
    HeartbeatResponse::default()
}

async fn metadata((): (), _: Context, _: MetadataRequest) -> MetadataResponse {
    MetadataResponse::default()
}

struct Server {
    address: SocketAddr,
    held: mpsc::UnboundedReceiver<Held>,
    _task: AbortOnDropHandle<std::convert::Infallible>,
    _membership: Membership,
}

impl Server {
    async fn start(settings: NetworkSettings) -> Self {
        let (holds, held) = mpsc::unbounded_channel();
        let table = Table::new(vec![
            Route::overlapping(3..=13, holds.clone(), produce).advertised_from(0),
            Route::new(0..=4, holds, heartbeat),
            Route::new(0..=13, (), metadata),
        ]);
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();

        let machine = Machine { cores: 1, memory_limit: None, host_name: "localhost".into() };
        let mut values = Values::resolve(&[&BROKER_TABLE], []).unwrap();
        let broker = BrokerSettings::new(&mut values, &Role::Standalone, &machine).unwrap();
        let config =
            Config { id: None, listeners: broker.advertised(), zone: None, lease: PATIENCE, warm_up: Duration::ZERO };
        let (store, random) = (Arc::new(Embedded::in_memory()), fastrand::Rng::with_seed(0));
        let (cluster, membership) = Cluster::join(config, store, None, &Health::default(), random).await.unwrap();
        let doors = Doors::load(&broker.listeners, &broker.security).unwrap();
        let listener = Listener { door: doors.listeners[0].clone(), socket };
        let security = Security::start(cluster, broker.security, doors).await.unwrap();

        let task = AbortOnDropHandle::new(tokio::spawn(Pipeline::new(table, settings, security).accept(listener)));
        Self { address, held, _task: task, _membership: membership }
    }

    async fn connect(&self) -> Client {
        Client(TcpStream::connect(self.address).await.unwrap())
    }

    async fn next_held(&mut self) -> Held {
        timeout(PATIENCE, self.held.recv()).await.expect("no request reached its handler").unwrap()
    }

    async fn assert_nothing_starts(&mut self) {
        assert!(timeout(GLANCE, self.held.recv()).await.is_err(), "a request reached its handler too soon");
    }
}

struct Client(TcpStream);

impl Client {
    async fn send(&mut self, frame: &[u8]) {
        self.0.write_all(frame).await.unwrap();
    }

    /// `None` if the connection is closed instead.
    async fn receive(&mut self) -> Option<Bytes> {
        let size = timeout(PATIENCE, self.0.read_i32()).await.expect("neither answered nor closed").ok()?;
        let mut frame = vec![0; size as usize];
        self.0.read_exact(&mut frame).await.unwrap();
        Some(frame.into())
    }

    async fn next_correlation_id(&mut self) -> Option<i32> {
        self.receive().await.map(|frame| i32::from_be_bytes(*frame.first_chunk().unwrap()))
    }

    async fn assert_silent(&mut self) {
        assert!(timeout(GLANCE, self.0.peek(&mut [0])).await.is_err(), "the server spoke too soon");
    }

    async fn assert_served(&mut self) {
        self.send(&frame(&MetadataRequest::default(), 1, 77)).await;
        assert_eq!(self.next_correlation_id().await, Some(77));
    }
}

fn frame(request: &impl Request, version: i16, correlation_id: i32) -> Bytes {
    request.encode(version, correlation_id, "test").unwrap().into_bytes()
}

fn produce_of(bytes: usize, correlation_id: i32) -> Bytes {
    let partition = produce_request::PartitionProduceData::default().with_records(Some(vec![0; bytes].into()));
    let topic = produce_request::TopicProduceData::default().with_partition_data(vec![partition]);
    frame(&ProduceRequest::default().with_topic_data(vec![topic]), 9, correlation_id)
}

fn heartbeat_of(correlation_id: i32) -> Bytes {
    frame(&HeartbeatRequest::default(), 4, correlation_id)
}

/// A frame with a header of version 1 and no client id.
fn raw(key: i16, version: i16, body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    frame.put_i32(10 + body.len() as i32);
    frame.put_i16(key);
    frame.put_i16(version);
    frame.put_i32(1);
    frame.put_i16(-1);
    frame.put_slice(body);
    frame
}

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

#[tokio::test]
async fn api_versions_lists_the_table_and_refuses_a_newer_version_in_the_oldest_format() {
    let server = Server::start(ROOMY).await;
    let mut client = server.connect().await;
    let mut ask = async |request: &[u8], version| {
        client.send(request).await;
        let (_, response) = ApiVersionsRequest::decode_response(client.receive().await.unwrap(), version).unwrap();
        let listed: Vec<_> =
            response.api_keys.iter().map(|api| (api.api_key, api.min_version, api.max_version)).collect();
        (ResponseError::try_from_code(response.error_code), listed)
    };
    let from_the_future = raw(ApiKey::ApiVersions as i16, 5, b"\0whatever version 5 holds");
    assert_eq!(ask(&from_the_future, 0).await, (Some(ResponseError::UnsupportedVersion), vec![(18, 0, 4)]));

    let named = ApiVersionsRequest::default().with_client_software_name("a-client".into());
    assert_eq!(ask(&frame(&named, 3, 1), 3).await, (Some(ResponseError::InvalidRequest), vec![]));
    let named = named.with_client_software_version("1.0".into());
    for version in 0..=4 {
        let table = vec![(0, 0, 13), (3, 0, 13), (12, 0, 4), (18, 0, 4)];
        assert_eq!(ask(&frame(&named, version, 1), version).await, (None, table));
    }
}
