//! Choosing a broker's id, and putting its registration in the store.

use std::time::Duration;

use daybook_ledger::chain::Owner;
use daybook_metadata::{
    ClusterId, Error, LeaseId, Outcome, Revision, SharedStore, Stored, Txn, Value, lease_seconds, list,
};
use daybook_transport::SharedTransport;
use tokio::time::{Instant, sleep};

use crate::ids::BrokerId;
use crate::keys;
use crate::peers::{Probe, probe};
use crate::records::{Advertised, Broker, LastAddress, Mark};

const RETRY_DELAY: Duration = Duration::from_millis(100);
/// A lease can outlast its time: etcd looks for expired ones twice a second, and extends them all after an election.
const LEASE_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Config {
    /// Without one, the broker takes the id last used at its first listener's address, or else the lowest free one.
    pub id: Option<BrokerId>,
    pub listeners: Vec<Advertised>,
    pub zone: Option<String>,
    /// How long the broker may be silent before its work is given to others.
    pub lease: Duration,
    /// How long after its start it leaves the partitions to the other brokers, if there are any.
    pub warm_up: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JoinError {
    #[error("broker {id} is already running, at {address:?}: stop that one, or give this one another --id")]
    IdInUse { id: BrokerId, address: String },
    #[error("cannot join the cluster, since the metadata store gave no answer in {0:?}: check that etcd is healthy")]
    TimedOut(Duration),
    #[error(
        "the metadata store no longer holds the cluster {0}, which this broker joined: if that is meant, start the \
         broker again, and if not, restore etcd"
    )]
    Replaced(ClusterId),
    #[error(transparent)]
    Store(#[from] Error),
}

/// One incarnation of a broker.
#[derive(Clone)]
pub(crate) struct Session {
    pub broker: Broker,
    pub lease: LeaseId,
    pub created: Revision,
}

impl Session {
    pub(crate) fn owner(&self) -> Owner {
        Owner { node: self.broker.id.0, incarnation: self.created.0 }
    }
}

pub(crate) struct Registrar {
    pub config: Config,
    pub store: SharedStore,
    /// This broker's peer address, and the way to those of others.
    pub peer: Option<(String, SharedTransport)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    Start,
    /// Of the cluster that it first joined.
    Rejoin(ClusterId),
}

enum Attempt {
    Registered(Session),
    /// The id belongs to a registration that may be alive.
    Taken(Stored<Broker>),
    /// The store has been emptied, or now holds another cluster than this one.
    Replaced(ClusterId),
    Again,
}

impl Registrar {
    pub(crate) fn lease(&self) -> Duration {
        Duration::from_secs(lease_seconds(self.config.lease))
    }

    /// Waits through outages of the store. A rival for the id is taken to be alive once it has outlived a lease.
    pub(crate) async fn register(&self, occasion: Occasion, listeners: &[Advertised]) -> Result<Session, JoinError> {
        let mut rival_since = None;
        loop {
            match self.attempt(occasion, listeners).await {
                Ok(Attempt::Registered(session)) => return Ok(session),
                Ok(Attempt::Taken(Stored { value: rival, .. })) => {
                    let since = rival_since.get_or_insert_with(|| {
                        tracing::info!(id = %rival.id, "this broker's id is registered: waiting for its lease to end");
                        Instant::now()
                    });
                    if since.elapsed() > self.lease() + LEASE_GRACE {
                        return Err(JoinError::IdInUse { id: rival.id, address: rival.address() });
                    }
                }
                Ok(Attempt::Replaced(cluster)) => return Err(JoinError::Replaced(cluster)),
                Ok(Attempt::Again) => continue,
                Err(error) if error.is_transient() || error == Error::LeaseExpired => {
                    tracing::debug!(%error, "cannot register yet");
                    // No lease runs out while the store is away.
                    rival_since = None;
                }
                Err(error) => return Err(error.into()),
            }
            sleep(RETRY_DELAY).await;
        }
    }

    async fn attempt(&self, occasion: Occasion, listeners: &[Advertised]) -> Result<Attempt, Error> {
        // Its view, its ledgers and its bookies would all be those of a cluster that is gone.
        if let Occasion::Rejoin(cluster) = occasion
            && ClusterId::read(&*self.store).await? != Some(cluster)
        {
            return Ok(Attempt::Replaced(cluster));
        }
        let registered = self.read_all::<Broker>(keys::BROKERS).await?;
        let as_started = self.describe(occasion, &registered).await?;
        // A restart forgets any other addresses, so it is by this one that the broker is recognized.
        let last_address = LastAddress { id: as_started.id, address: as_started.address() };
        let broker = Broker { listeners: listeners.to_vec(), ..as_started };
        for other in &registered {
            if self.is_dead(&other.value, broker.id, occasion).await {
                // Deleted, not overwritten, so that the next registration is created at a revision of its own.
                let key = keys::broker(other.value.id);
                let _ = self.store.transact(&Txn::new().if_unchanged(&key, other.modified).delete(&key)).await?;
                return Ok(Attempt::Again);
            }
        }
        if let Some(rival) = registered.into_iter().find(|other| other.value.id == broker.id) {
            return Ok(Attempt::Taken(rival));
        }

        let lease = self.store.grant(self.lease()).await?;
        let txn = Txn::new()
            .if_absent(keys::broker(broker.id))
            .put_leased(keys::broker(broker.id), &broker, lease)
            .put(keys::last_address(broker.id), &last_address)
            .put(keys::CATALOG_MARK, &Mark {});
        let outcome = self.store.transact(&txn).await;
        if let Ok(Outcome::Applied(created)) = outcome {
            tracing::info!(id = %broker.id, incarnation = %created, "registered");
            return Ok(Attempt::Registered(Session { broker, lease, created }));
        }
        // With its lease gone, a transaction whose outcome is unknown is either undone or can no longer land.
        self.store.revoke(lease).await?;
        outcome.map(|_| Attempt::Again)
    }

    async fn describe(&self, occasion: Occasion, registered: &[Stored<Broker>]) -> Result<Broker, Error> {
        let Config { id, listeners, zone, warm_up, .. } = self.config.clone();
        let warming = occasion == Occasion::Start && !warm_up.is_zero();
        let peer = self.peer.as_ref().map(|(address, _)| address.clone());
        let mut broker = Broker {
            id: id.unwrap_or_else(|| lowest_free(registered)),
            listeners,
            zone,
            peer,
            warming,
            leaving: false,
        };
        if id.is_none() {
            let (address, used) = (broker.address(), self.read_all::<LastAddress>(keys::LAST_ADDRESSES).await?);
            let used_here = used.into_iter().filter(|used| used.value.address == address);
            broker.id = used_here.max_by_key(|used| used.modified).map_or(broker.id, |used| used.value.id);
        }
        Ok(broker)
    }

    /// Whether `other` is certainly gone: this process holds its peer address, or it has our id and refuses us.
    async fn is_dead(&self, other: &Broker, id: BrokerId, occasion: Occasion) -> bool {
        let (Some((mine, transport)), Some(theirs)) = (&self.peer, &other.peer) else { return false };
        if other.id != id {
            // One that has registered while we held the address is on another network, where it means something else.
            return mine == theirs && occasion == Occasion::Start;
        }
        mine == theirs || matches!(probe(&**transport, theirs).await, Probe::Refused)
    }

    async fn read_all<T: Value>(&self, prefix: &str) -> Result<Vec<Stored<T>>, Error> {
        Ok(list(&*self.store, prefix, None).await?.items.iter().map(T::decode).collect::<Result<_, _>>()?)
    }
}

fn lowest_free(registered: &[Stored<Broker>]) -> BrokerId {
    let mut taken: Vec<_> = registered.iter().map(|broker| broker.value.id.0).collect();
    taken.sort_unstable();
    BrokerId(taken.into_iter().fold(0, |free, id| if id == free { free + 1 } else { free }))
}
