//! Follows the registry, and keeps the pool connected to every bookie in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use daybook_metadata::{Change, ClusterId, Follower, Item, SharedStore, Update, Value};
use daybook_transport::{Connection, SharedTransport};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Pool, Remote};
use crate::protocol::{self, Call, HandshakeError};
use crate::registry::{self, Registration, Service};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_millis(500);
/// How long a start waits to hear from bookies that neither answer nor refuse.
const FIRST_CONTACT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Dialer {
    pub(super) pool: Arc<Pool>,
    pub(super) transport: SharedTransport,
    pub(super) cluster: ClusterId,
    pub(super) stopping: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Reads,
    /// This one also speaks for the bookie's health.
    Writes,
}

/// The tasks that keep each bookie's links, by its key.
type Keepers = BTreeMap<String, [AbortOnDropHandle<()>; 2]>;

impl Dialer {
    /// Returns once it has listed the bookies and tried each of them.
    pub(super) async fn start(self, store: SharedStore) -> AbortOnDropHandle<()> {
        let (mut follower, mut keepers) = (Follower::new(store, registry::PREFIX), Keepers::new());
        self.follow_a_step(&mut follower, &mut keepers).await;
        let all_tried = async {
            while !self.pool.all().iter().all(|remote| remote.was_tried()) {
                self.pool.changed.notified().await;
            }
        };
        let _ = timeout(FIRST_CONTACT, all_tried).await;
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                self.follow_a_step(&mut follower, &mut keepers).await;
            }
        }))
    }

    /// Takes in one revision, or one whole listing.
    async fn follow_a_step(&self, follower: &mut Follower, keepers: &mut Keepers) {
        let mut listed = BTreeSet::new();
        loop {
            match follower.next().await {
                Update::Listed { items, first, last, .. } => {
                    if first {
                        listed.clear();
                    }
                    listed.extend(items.iter().map(|item| item.key.clone()));
                    items.iter().for_each(|item| self.register(item, keepers));
                    if last {
                        keepers.retain(|key, _| listed.contains(key));
                        break;
                    }
                }
                Update::Changed(changes) => {
                    changes.changes.iter().for_each(|change| match change {
                        Change::Put(item) => self.register(item, keepers),
                        Change::Delete { key } => drop(keepers.remove(key)),
                    });
                    break;
                }
            }
        }
        self.pool.retain(|id| keepers.contains_key(&registry::key(id)));
    }

    fn register(&self, item: &Item, keepers: &mut Keepers) {
        let registration = match Registration::decode(item) {
            Ok(stored) => stored.value,
            Err(error) => return tracing::error!("passing over a bookie: {error}"),
        };
        if registration.service == Service::Retired {
            keepers.remove(&item.key);
        } else if let Some(remote) = self.pool.get(registration.id).filter(|_| keepers.contains_key(&item.key)) {
            remote.set_registration(registration);
        } else {
            let remote = Arc::new(Remote::new(registration));
            self.pool.insert(remote.clone());
            let keep = |lane| AbortOnDropHandle::new(tokio::spawn(self.clone().keep(remote.clone(), lane)));
            keepers.insert(item.key.clone(), [Lane::Reads, Lane::Writes].map(keep));
        }
    }

    async fn keep(self, remote: Arc<Remote>, lane: Lane) {
        let (mut retry, mut reported) = (FIRST_RETRY, String::new());
        loop {
            let problem = match self.connect(&remote).await {
                Ok(connection) => {
                    (retry, reported) = (FIRST_RETRY, String::new());
                    self.serve(&remote, lane, connection).await.to_string()
                }
                Err(error) => error.to_string(),
            };
            if self.stopping.is_cancelled() {
                return;
            }
            if lane == Lane::Writes {
                if problem != reported {
                    tracing::warn!(bookie = %remote.id, "no connection to a bookie: {problem}");
                    reported = problem;
                }
                self.pool.set_health(&remote, None);
            }
            sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    async fn serve(&self, remote: &Remote, lane: Lane, connection: Connection) -> std::io::Error {
        match lane {
            Lane::Reads => remote.reads.serve(connection, || Call::Ping, drop).await,
            Lane::Writes => {
                tracing::info!(bookie = %remote.id, address = ?connection.peer, "connected to a bookie");
                // The news comes in answer to one ping, so a ledger that was then being opened is counted by the next.
                let ping = || if remote.is_free_to_leave() { Call::Farewell } else { Call::Ping };
                let error = remote.writes.serve(connection, ping, |heard| self.pool.hear(remote, heard)).await;
                self.pool.disconnected.notify_waiters();
                error
            }
        }
    }

    async fn connect(&self, remote: &Remote) -> Result<Connection, HandshakeError> {
        let address = remote.known().registration.address;
        let connecting = async {
            let mut connection = self.transport.connect(&address).await?;
            protocol::greet(&mut connection, protocol::VERSIONS, self.cluster, remote.id).await?;
            Ok(connection)
        };
        timeout(CONNECT_TIMEOUT, connecting).await.map_err(std::io::Error::from)?
    }
}
