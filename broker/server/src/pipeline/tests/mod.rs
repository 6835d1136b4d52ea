//! The pipeline over real sockets, with handlers that do as the test says.

mod admission;
mod connections;
mod order;
mod versions;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use daybook_cluster::{Cluster, Config, Membership};
use daybook_metadata::Embedded;
use daybook_service::Health;
use daybook_settings::Values;
use daybook_settings::broker::BROKER_TABLE;
use daybook_wire::Request;
use daybook_wire::messages::{
    HeartbeatRequest, HeartbeatResponse, MetadataRequest, MetadataResponse, ProduceRequest, ProduceResponse,
    produce_request,
};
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
        let config = Config { lease: PATIENCE, warm_up: Duration::ZERO, ..broker.for_cluster() };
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
