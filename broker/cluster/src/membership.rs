//! A broker's life in the cluster: it joins, keeps its lease, comes back after losing it, hands over, and leaves.

use std::convert::Infallible;
use std::future::pending;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_metadata::{ClusterId, Error, Guard, LeaseId, SharedStore, Txn};
use daybook_service::Health;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::Cluster;
use crate::ids::PartitionId;
use crate::mirror::Mirror;
use crate::peers::{self, PeerPort};
use crate::records::{Broker, Mark};
use crate::registration::{Config, JoinError, Occasion, Registrar, Session};
use crate::view::View;
use crate::{controller, keys, unavailable};

/// On top of the lease that a broker may have to wait out.
const JOIN_TIMEOUT: Duration = Duration::from_secs(30);
/// Well inside the 30 s that Kubernetes allows between SIGTERM and SIGKILL.
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(10);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
const RENEWALS_PER_LEASE: u32 = 4;
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// The delay before registering again doubles, so that a broker that its peers cannot reach disturbs them ever less.
const FIRST_REJOIN_DELAY: Duration = Duration::from_millis(250);
const MAX_REJOIN_DELAY: Duration = Duration::from_secs(30);
/// A registration that has lasted this long resets that delay.
const SETTLED_AFTER: Duration = Duration::from_secs(60);

/// Owns the tasks that keep a broker in the cluster. Dropping it looks to the others like a crash.
pub struct Membership {
    member: Arc<Member>,
    registration: AbortOnDropHandle<()>,
    _mirror: AbortOnDropHandle<()>,
    _peer_port: Option<AbortOnDropHandle<()>>,
}

struct Member {
    cluster: Cluster,
    registrar: Registrar,
    lease: Mutex<LeaseId>,
    leaving: CancellationToken,
}

impl Cluster {
    /// Registers this broker, and returns once its view is complete. Without `peers`, only leases reveal a death.
    pub async fn join(
        config: Config,
        store: SharedStore,
        peers: Option<PeerPort>,
        health: &Health,
        mut random: fastrand::Rng,
    ) -> Result<(Cluster, Membership), JoinError> {
        let (peer, accept) =
            peers.map(|port| ((port.advertised, port.transport), peers::accept(port.listener, port.callers))).unzip();
        let _peer_port = accept.map(|accept| health.spawn_vital("the peer port", accept));
        let mirror = Arc::new(Mirror::default());
        let _mirror = health.spawn_vital("the view of the cluster", {
            let (mirror, store) = (mirror.clone(), store.clone());
            async move { mirror.run(&store).await }
        });

        let mut registrar = Registrar { config, store: store.clone(), peer };
        let limit = JOIN_TIMEOUT + registrar.lease();
        let joining = async {
            let cluster_id = cluster_id(&store, &mut random).await?;
            // Listing may take longer than a lease, which nothing renews yet, so it comes first.
            mirror.until(|view| view.catalog.revision.0 > 0 && view.chains.revision.0 > 0).await;
            let session = registrar.register(Occasion::Start, &registrar.config.listeners).await?;
            mirror.until(|view| view.catalog.revision >= session.created).await;
            Ok::<_, JoinError>((cluster_id, session))
        };
        let (cluster_id, session) = timeout(limit, joining).await.map_err(|_| JoinError::TimedOut(limit))??;

        registrar.config.id = Some(session.broker.id);
        mirror.set_incarnation(session.owner());
        let cluster = Cluster::new(cluster_id, session.broker.clone(), store, mirror);
        let (lease, leaving) = (Mutex::new(session.lease), CancellationToken::new());
        let member = Arc::new(Member { cluster: cluster.clone(), registrar, lease, leaving });
        let registration = health.spawn_vital("the broker's registration", member.clone().stay_registered(session));
        Ok((cluster, Membership { member, registration, _mirror, _peer_port }))
    }
}

async fn cluster_id(store: &SharedStore, random: &mut fastrand::Rng) -> Result<ClusterId, Error> {
    loop {
        match ClusterId::read_or_found(&**store, random).await {
            Err(error) if error.is_transient() => sleep(RETRY_DELAY).await,
            result => return result,
        }
    }
}

impl Membership {
    /// Asks the other brokers to take this one's partitions and the controller's role, and waits a bounded time until
    /// they have. Returns false, without waiting, if there is no broker to take them.
    pub async fn hand_over(&self) -> bool {
        let cluster = &self.member.cluster;
        self.member.leaving.cancel();
        let has_heir = |view: &View| view.staying().any(|other| other.node != cluster.id().0);
        // Partitions move in order, so the view is searched again only when the last one has gone.
        let mut last_owned = None;
        let mut has_work = |view: &View| {
            let owned = |&partition: &PartitionId| view.owned(partition).is_some();
            last_owned = last_owned.filter(owned).or_else(|| view.partitions().filter(owned).last());
            last_owned.is_some() || view.controller() == Some(cluster.id())
        };
        // Until the others know that it is leaving, they may give it more.
        let takes_work = |view: &View| view.staying().any(|broker| Some(broker) == view.me);
        let done = cluster.mirror().until(|view| !has_heir(view) || !(takes_work(view) || has_work(view)));
        if timeout(HAND_OVER_TIMEOUT, done).await.is_err() {
            tracing::warn!(limit = ?HAND_OVER_TIMEOUT, "stopping although no other broker has taken over");
        }
        has_heir(&cluster.view())
    }

    /// Ends the registration now, so that nobody waits for its lease.
    pub async fn leave(self) {
        drop(self.registration);
        let lease = *self.member.lease.lock().unwrap();
        if !matches!(timeout(LEAVE_TIMEOUT, self.member.cluster.store().revoke(lease)).await, Ok(Ok(()))) {
            tracing::warn!("cannot reach the metadata store, so this broker stays registered until its lease ends");
        }
    }
}

impl Member {
    /// Returns only if the broker cannot go on.
    async fn stay_registered(self: Arc<Self>, mut session: Session) -> JoinError {
        let mut delay = FIRST_REJOIN_DELAY;
        loop {
            let registered = Instant::now();
            self.serve(&session).await;
            if registered.elapsed() >= SETTLED_AFTER {
                delay = FIRST_REJOIN_DELAY;
            }
            tracing::warn!(?delay, "this broker has lost its lease or has been evicted, and will register again");
            // An evicted broker still has its lease. If this fails, the lease runs out by itself.
            let _ = self.cluster.store().revoke(session.lease).await;
            sleep(delay).await;
            delay = MAX_REJOIN_DELAY.min(delay * 2);
            if self.leaving.is_cancelled() {
                return pending().await;
            }

            let (occasion, me) = (Occasion::Rejoin(self.cluster.cluster_id()), self.cluster.me());
            session = match self.registrar.register(occasion, &me.listeners).await {
                Ok(session) => session,
                Err(error) => return error,
            };
            *self.lease.lock().unwrap() = session.lease;
            self.cluster.mirror().set_incarnation(session.owner());
        }
    }

    /// Does all that only a registered broker may do, and returns when the registration is gone.
    async fn serve(&self, session: &Session) {
        let (cluster, me) = (&self.cluster, session.owner());
        let gone = |view: &View| view.catalog.revision >= session.created && view.registration(me).is_none();
        let watch_peers = async {
            match &self.registrar.peer {
                Some((_, transport)) => peers::watch(cluster, transport, me).await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.renew_until_expired(session.lease) => {}
            () = cluster.mirror().until(gone) => {}
            never = self.announce_changes(session) => match never {},
            never = watch_peers => match never {},
            never = unavailable::publish(cluster, session) => match never {},
            never = controller::run(cluster, session) => match never {},
        }
    }

    async fn renew_until_expired(&self, lease: LeaseId) {
        let interval = self.registrar.lease() / RENEWALS_PER_LEASE;
        let mut delay = interval;
        loop {
            sleep(delay).await;
            delay = match self.cluster.store().renew(lease).await {
                Ok(()) => {
                    self.cluster.marks().note_store_answered();
                    interval
                }
                Err(Error::LeaseExpired) => return,
                Err(error) => {
                    tracing::debug!(%error, "cannot renew this broker's lease yet");
                    RETRY_DELAY
                }
            };
        }
    }

    /// A new address takes time to reach DNS caches, proxies and load balancers, and a client that is sent to the old one
    /// waits for its whole timeout. But a broker that is hard to find is better than none.
    async fn warm_up(&self) {
        let is_needed = self.cluster.mirror().until(|view| view.takers().next().is_none());
        timeout(self.registrar.config.warm_up, is_needed).await.ok();
    }

    /// Keeps the registration up to date with this broker's addresses, and with whether it is warming or leaving.
    async fn announce_changes(&self, session: &Session) -> Infallible {
        let (key, mut me) = (keys::broker(session.broker.id), self.cluster.watch_me());
        // What is stored is not known after a write that may not have landed.
        let mut stored = Some(session.broker.clone());
        let (mut warming, mut warm_up) = (session.broker.warming, pin!(self.warm_up()));
        loop {
            let leaving = self.leaving.is_cancelled();
            let wanted = Broker { warming, leaving, ..Broker::clone(&me.borrow_and_update()) };
            if stored.as_ref() == Some(&wanted) {
                tokio::select! {
                    biased;
                    () = self.leaving.cancelled(), if !leaving => {}
                    () = &mut warm_up, if warming => warming = false,
                    changed = me.changed() => changed.expect("the cluster holds the sender"),
                }
                continue;
            }
            // A refusal means that the registration is gone, which ends this task.
            let txn = Txn::new()
                .guard(Guard::Created(key.clone(), session.created))
                .put_leased(&key, &wanted, session.lease)
                .put(keys::CATALOG_MARK, &Mark {});
            stored = self.cluster.store().transact(&txn).await.is_ok().then_some(wanted);
            if stored.is_none() {
                sleep(RETRY_DELAY).await;
            }
        }
    }
}
