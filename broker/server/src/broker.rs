//! Starting a broker's parts in the order that they depend on each other, and stopping them in reverse.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{Caller, Cluster, JoinError, Membership, PeerPort};
use daybook_ledger::{Client, ClientConfig};
use daybook_metadata::SharedStore;
use daybook_service::metrics::{Published, publish};
use daybook_service::{Health, ListenError};
use daybook_transport::SharedTransport;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::api::admin::{Admin, Creator};
use crate::api::{self, Table};
use crate::group_admin::GroupAdmin;
use crate::groups::Groups;
use crate::lag::{self, Lags};
use crate::leaders::Leaders;
use crate::metrics;
use crate::partitions::Supervisor;
use crate::peers::Peers;
use crate::pipeline::{Listener, Pipeline};
use crate::security::{DoorError, Doors, Security};
use crate::settings::{self, BrokerSettings, Live};
use crate::throughput::Throughput;
use crate::transactions::{Transactions, Verifier};

/// How long a broker that has handed over goes on telling clients so. They follow that far sooner than a closed socket.
const REDIRECTING: Duration = Duration::from_millis(500);
/// Peers that have called and are not served yet, as while this broker starts.
const WAITING_CALLERS: usize = 64;
const LEADERS_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Join(#[from] JoinError),
    #[error(transparent)]
    Door(#[from] DoorError),
    #[error(transparent)]
    Metadata(#[from] daybook_metadata::Error),
}

/// A running broker. Dropping it is a crash.
pub struct Broker {
    admin: Admin,
    addresses: Vec<SocketAddr>,
    peer_address: Option<String>,
    /// All that serves requests. It goes on until the partitions have been handed over.
    tasks: Vec<AbortOnDropHandle<()>>,
    metrics: Published,
    supervisor: Supervisor,
    membership: Membership,
}

impl Broker {
    /// Returns once it serves. Ports are bound first, so that a broker which cannot have them disturbs no other.
    pub async fn start(
        mut settings: BrokerSettings,
        store: SharedStore,
        transport: SharedTransport,
        health: &Health,
        mut random: fastrand::Rng,
    ) -> Result<Self, StartError> {
        metrics::register(&settings.listeners);
        let doors = Doors::load(&settings.listeners, &settings.security)?;
        let (listeners, addresses) = listen_for_clients(&mut settings.listeners, &doors).await?;
        let settings = Arc::new(settings);
        let (callers, calling) = mpsc::channel(WAITING_CALLERS);
        let peer_port = match &settings.peer_listener {
            Some(wanted) => Some(listen_for_peers(wanted, &transport, callers).await?),
            None => None,
        };
        let peer_address = peer_port.as_ref().map(|port| port.listener.address());

        let (cluster, membership) =
            Cluster::join(settings.for_cluster(), store.clone(), peer_port, health, random.fork()).await?;
        let security = Security::start(cluster.clone(), settings.security.clone(), doors).await?;
        let (peers, arrivals) = Peers::new(cluster.clone(), transport.clone(), calling).await;
        let bookies =
            Client::start(ledger_config(&settings), store, transport, cluster.cluster_id(), random.fork()).await;
        let live = Live::new(cluster.clone(), settings.clone());
        let (supervisor, partitions) = Supervisor::start(cluster.clone(), bookies.clone(), live.clone());
        let (groups, group_host) = Groups::start(settings.clone(), &partitions, health);
        let (transactions, transaction_host) =
            Transactions::start(settings.transactions, &partitions, peers.clone(), health);

        let creator = Creator::new(cluster.clone(), live.clone());
        let verifier = Verifier::new(cluster.clone(), peers.clone());
        let routes = [
            api::admin::routes(&partitions, &creator, &bookies, &live),
            api::data::routes(&partitions, &groups, &verifier, &settings, random.fork()),
            api::groups::routes(&groups, &cluster, &creator, &verifier, &security, &settings),
            api::security::routes(&cluster),
            api::transactions::routes(&transactions, &cluster, &creator, settings.transactions),
        ];
        let routes: Vec<_> = routes.into_iter().flatten().collect();
        let throughput = Throughput::new(cluster.clone(), peers.clone());
        let sampler = health.spawn_vital("the sampler of throughput", throughput.clone().sample(partitions.clone()));
        let answering = arrivals.serve(&routes, [lag::route(&partitions), throughput.route()]);
        let answering = health.spawn_vital("the answers to peers", answering);
        let lags = Arc::new(Lags::new(cluster.clone(), peers.clone(), random.fork()));
        let metrics = publish(metrics::State::new(partitions, groups, lags.clone()));
        let pipeline = Pipeline::new(Table::new(routes), settings.network.clone(), security.clone());
        let serve = |listener: Listener| {
            health.spawn_vital(format!("the listener {}", listener.door.name), pipeline.clone().accept(listener))
        };
        let tasks =
            listeners.into_iter().map(serve).chain([answering, group_host, transaction_host, sampler]).collect();

        let leaders = Leaders::new(cluster.clone(), peers.clone(), live);
        let groups = Arc::new(GroupAdmin::new(cluster.clone(), peers, lags));
        let admin = Admin { cluster, creator, bookies, leaders, groups, settings, security, throughput };
        Ok(Self { admin, addresses, peer_address, tasks, metrics, supervisor, membership })
    }

    pub fn id(&self) -> i32 {
        self.admin.cluster.id().0
    }

    pub fn admin(&self) -> Admin {
        self.admin.clone()
    }

    /// Where its listeners are bound, in the order of its settings.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    pub fn peer_address(&self) -> Option<&str> {
        self.peer_address.as_deref()
    }

    /// What [`Self::ensure_topic`] would refuse in any cluster.
    pub fn check_topic(name: &str, partitions: Option<i32>) -> Result<(), String> {
        let within_limit = |()| partitions.map_or(Ok(()), |count| api::admin::check_partition_limit(count.into()));
        api::admin::check_name(name).and_then(within_limit).map_err(|refusal| refusal.message)
    }

    /// Waits, for a bounded time, until every partition has a leader.
    pub async fn await_leaders(&self) {
        let topics: Vec<_> = self.admin.cluster.view().topics().cloned().collect();
        let all_led = async {
            for topic in &topics {
                self.admin.cluster.await_leaders(topic).await;
            }
        };
        if tokio::time::timeout(LEADERS_TIMEOUT, all_led).await.is_err() {
            tracing::warn!(waited = ?LEADERS_TIMEOUT, "some partitions have no leader yet, so clients will retry");
        }
    }

    /// Creates the topic with this broker's defaults, unless it exists.
    pub async fn ensure_topic(&self, name: &str, partitions: Option<i32>) -> Result<(), String> {
        self.admin.creator.ensure(name, partitions).await.map(drop).map_err(|refusal| refusal.message)
    }

    /// Hands its partitions to other brokers, if there are any, and closes their ledgers. Every step is bounded.
    pub async fn stop(self) {
        let redirecting = if self.membership.hand_over().await { REDIRECTING } else { Duration::ZERO };
        tokio::join!(self.supervisor.stop(), tokio::time::sleep(redirecting));
        drop((self.tasks, self.metrics));
        self.membership.leave().await;
    }
}

/// Also puts the ports that were bound in place of port 0.
async fn listen_for_clients(
    wanted: &mut [settings::Listener],
    doors: &Doors,
) -> Result<(Vec<Listener>, Vec<SocketAddr>), ListenError> {
    const SETTING: &str = "--listen";
    let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
    for (wanted, door) in wanted.iter_mut().zip(&doors.listeners) {
        let socket = daybook_service::listen(&wanted.bind.to_string(), SETTING).await?;
        let address = socket.local_addr().map_err(cannot_listen(wanted, SETTING))?;
        (wanted.bind, wanted.advertised) =
            (wanted.bind.or_port(address.port()), wanted.advertised.or_port(address.port()));
        listeners.push(Listener { door: door.clone(), socket });
        addresses.push(address);
    }
    Ok((listeners, addresses))
}

async fn listen_for_peers(
    wanted: &settings::Listener,
    transport: &SharedTransport,
    callers: mpsc::Sender<Caller>,
) -> Result<PeerPort, ListenError> {
    let listener = transport.listen(&wanted.bind.to_string()).await.map_err(cannot_listen(wanted, "--peer-listen"))?;
    let port = listener.address().rsplit(':').next().and_then(|port| port.parse().ok());
    let advertised = wanted.advertised.clone().or_port(port.expect("an address ends with its port")).to_string();
    Ok(PeerPort { transport: transport.clone(), listener, advertised, callers })
}

fn cannot_listen(wanted: &settings::Listener, setting: &'static str) -> impl FnOnce(io::Error) -> ListenError {
    move |cause| ListenError { address: wanted.bind.to_string(), setting, cause }
}

fn ledger_config(settings: &BrokerSettings) -> ClientConfig {
    let admitted = settings.network.queued_max_request_bytes;
    ClientConfig {
        zone: settings.rack.clone(),
        max_lag: settings.log.replica_lag_max,
        // Admission holds producers back first. This bounds what is left behind by requests that have timed out.
        max_uncommitted_bytes: admitted
            .saturating_mul(2)
            .max(admitted.saturating_add(settings.network.max_request_bytes)),
        ..ClientConfig::default()
    }
}
