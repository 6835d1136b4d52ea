//! The peer port, by which brokers notice each other's deaths without waiting for a lease.
//!
//! The controller keeps a connection to every broker, and every broker keeps one to the controller. Nothing is sent on
//! these. When a process dies its connections close, and the next attempt is refused. Only a refusal is evidence:
//! silence proves nothing, and a close only leads to another attempt.
//!
//! A connection on which a frame arrives is not one of these. It comes from a [`Caller`], and is passed on.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io::ErrorKind;
use std::time::Duration;

use bytes::{Buf, Bytes};
use daybook_ledger::chain::Owner;
use daybook_metadata::{Outcome, Txn};
use daybook_transport::{Connection, Listener, SharedTransport, Transport};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::Cluster;
use crate::ids::BrokerId;
use crate::keys;
use crate::records::{Mark, incarnation};
use crate::view::View;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RECONNECT_DELAY: Duration = Duration::from_millis(20);
/// After a failure that may well last, such as a name that does not resolve.
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// Both ends give a connection up after this long, since one to a vanished host never closes.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);
const MAX_CONNECTIONS: usize = 1024;
const MAX_FRAME_BYTES: usize = 4096;

pub struct PeerPort {
    pub transport: SharedTransport,
    pub listener: Box<dyn Listener>,
    /// Where other brokers reach `listener`.
    pub advertised: String,
    /// Callers for whom this has no room are hung up on.
    pub callers: mpsc::Sender<Caller>,
}

/// A peer that has requests to make.
pub struct Caller {
    pub connection: Connection,
    /// Its first frame.
    pub greeting: Bytes,
}

impl Cluster {
    /// Where a registered broker's peer port is.
    pub fn peer_address(&self, broker: BrokerId) -> Option<String> {
        self.view().broker(broker)?.peer.clone()
    }

    /// Waits until `broker` is not registered at `address`.
    pub async fn peer_left(&self, broker: BrokerId, address: &str) {
        self.mirror()
            .until(|view| view.broker(broker).and_then(|broker| broker.peer.as_deref()) != Some(address))
            .await;
    }
}

pub(crate) enum Probe {
    Connected(Connection),
    Refused,
    Silent,
}

pub(crate) async fn probe(transport: &dyn Transport, address: &str) -> Probe {
    match timeout(CONNECT_TIMEOUT, transport.connect(address)).await {
        Ok(Ok(connection)) => Probe::Connected(connection),
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => Probe::Refused,
        Ok(Err(_)) | Err(_) => Probe::Silent,
    }
}

/// Returns when the other end closes or sends a frame over the limit, or the connection is old.
async fn hold(mut connection: Connection) {
    let pass_over = async { while let Ok(Some(_)) = connection.receiver.receive(MAX_FRAME_BYTES).await {} };
    let _ = timeout(CONNECTION_LIFE, pass_over).await;
}

/// Holds a watcher's connection as [`hold`] does, and passes a caller's on.
async fn receive(mut connection: Connection, callers: &mpsc::Sender<Caller>) {
    if let Ok(Ok(Some(mut frame))) = timeout(CONNECTION_LIFE, connection.receiver.receive(MAX_FRAME_BYTES)).await {
        let _ = callers.try_send(Caller { connection, greeting: frame.copy_to_bytes(frame.remaining()) });
    }
}

pub(crate) async fn accept(mut listener: Box<dyn Listener>, callers: mpsc::Sender<Caller>) -> Infallible {
    let mut held = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            Some(()) = held.next() => {}
            accepted = listener.accept(), if held.len() < MAX_CONNECTIONS => match accepted {
                Ok(connection) => held.push(receive(connection, &callers)),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection on the peer port");
                    sleep(RETRY_DELAY).await;
                }
            },
        }
    }
}

/// Evicts the peers that `me` finds dead. It runs only while `me` is registered.
pub(crate) async fn watch(cluster: &Cluster, transport: &SharedTransport, me: Owner) -> Infallible {
    let mut watchers = BTreeMap::new();
    loop {
        let changed = |view: &View| Some(watched_by(view, me)).filter(|peers| !peers.iter().eq(watchers.keys()));
        let peers = cluster.mirror().find(changed).await;
        watchers.retain(|peer, _| peers.contains(peer));
        for peer in peers {
            watchers.entry(peer).or_insert_with_key(|(peer, address)| {
                let watcher = watch_one(cluster.clone(), transport.clone(), me, *peer, address.clone());
                AbortOnDropHandle::new(tokio::spawn(watcher))
            });
        }
    }
}

fn watched_by(view: &View, me: Owner) -> BTreeSet<(Owner, String)> {
    let Some(controller) = view.catalog.office.as_ref().map(|office| office.value.holder) else {
        return BTreeSet::new();
    };
    let peers = view.catalog.brokers.values().map(|broker| (incarnation(broker), &broker.value.peer));
    let watched = peers.filter(|&(peer, _)| peer != me && (me == controller || peer == controller));
    watched.filter_map(|(peer, address)| Some((peer, address.clone()?))).collect()
}

async fn watch_one(cluster: Cluster, transport: SharedTransport, me: Owner, peer: Owner, address: String) {
    let mut reconnect_delay = RECONNECT_DELAY;
    loop {
        let delay = match probe(&*transport, &address).await {
            Probe::Connected(connection) => {
                let connected = Instant::now();
                hold(connection).await;
                // A peer that keeps closing at once is alive, and is asked less and less often.
                let lasted = connected.elapsed() >= RETRY_DELAY;
                reconnect_delay = if lasted { RECONNECT_DELAY } else { RETRY_DELAY.min(reconnect_delay * 2) };
                reconnect_delay
            }
            Probe::Silent => RETRY_DELAY,
            Probe::Refused => {
                let Some(txn) = eviction(&cluster.view(), me, peer) else { return };
                match cluster.store().transact(&txn).await {
                    Ok(Outcome::Applied(_)) => {
                        return tracing::warn!(
                            broker = peer.node,
                            address,
                            "evicted a broker whose peer port is closed. If it is running, give it a --peer-listen \
                             that other brokers can reach"
                        );
                    }
                    Ok(Outcome::Refused) => RECONNECT_DELAY,
                    Err(error) => {
                        tracing::debug!(broker = peer.node, %error, "cannot evict a broker yet");
                        RETRY_DELAY
                    }
                }
            }
        };
        sleep(delay).await;
    }
}

/// The guard on `me` keeps two brokers that cannot reach each other from evicting each other.
fn eviction(view: &View, me: Owner, peer: Owner) -> Option<Txn> {
    let (mine, theirs) = (view.registration(me)?, view.registration(peer)?);
    let txn = Txn::new()
        .if_unchanged(keys::CONTROLLER, view.term())
        .if_unchanged(keys::broker(mine.value.id), mine.modified)
        .if_unchanged(keys::broker(theirs.value.id), theirs.modified);
    Some(txn.delete(keys::broker(theirs.value.id)).put(keys::CATALOG_MARK, &Mark {}))
}
