//! One process's way to all bookies: the connections, what is known of each bookie, and the budgets that its logs share.

mod dialer;
mod link;
mod merger;
mod placement;
mod pool;
mod read_ahead;
mod reader;
mod remote;
mod rounds;
mod survey;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_metadata::{ClusterId, SharedStore};
use daybook_transport::SharedTransport;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::dialer::Dialer;
use self::merger::Merger;
use self::rounds::Rounds;
use crate::protocol::Need;
pub use link::CallError;
pub(crate) use link::Session;
pub(crate) use pool::{Pool, Route, Sink, Spread};
pub(crate) use read_ahead::ReadAhead;
pub(crate) use reader::Source;
pub use reader::Unreadable;
pub use remote::{KnownBookie, Presence};
pub(crate) use remote::{Reliance, Remote};

#[derive(Clone, Debug)]
pub struct ClientConfig {
    /// Reads go to a bookie in this zone where they can.
    pub zone: Option<String>,
    /// A member that has not caught up, or has been away, for this long is rolled out.
    pub max_lag: Duration,
    /// So is a bookie that lacks this many committed bytes, over all logs.
    pub max_lag_bytes: usize,
    /// With this many bytes uncommitted over all logs, one that is already waiting takes no more.
    pub max_uncommitted_bytes: usize,
    pub read_ahead_bytes: usize,
    /// A ledger that has taken nothing for this long is closed. A log that is written more rarely than this costs a
    /// record in metadata for every write, so it is long.
    pub idle_close: Duration,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            zone: None,
            max_lag: Duration::from_secs(30),
            max_lag_bytes: 128 << 20,
            max_uncommitted_bytes: 256 << 20,
            read_ahead_bytes: 32 << 20,
            idle_close: Duration::from_hours(6),
        }
    }
}

/// Clones share everything, and the connections close with the last of them.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) config: ClientConfig,
    pub(crate) store: SharedStore,
    pub(crate) pool: Arc<Pool>,
    pub(crate) read_ahead: ReadAhead,
    pub(crate) rounds: Rounds,
    pub(crate) merger: Merger,
    pub(crate) uncommitted_bytes: AtomicUsize,
    random: Mutex<fastrand::Rng>,
    stopping: CancellationToken,
    _following: AbortOnDropHandle<()>,
}

impl Client {
    /// Returns once it has listed the bookies and tried each of them, so that a first ledger gets a full ensemble.
    pub async fn start(
        config: ClientConfig,
        store: SharedStore,
        transport: SharedTransport,
        cluster: ClusterId,
        random: fastrand::Rng,
    ) -> Self {
        crate::metrics::register();
        let (pool, stopping) = (Arc::new(Pool::default()), CancellationToken::new());
        let dialer = Dialer { pool: pool.clone(), transport, cluster, stopping: stopping.clone() };
        let following = dialer.start(store.clone()).await;
        Self(Arc::new(Shared {
            read_ahead: ReadAhead::new(config.read_ahead_bytes),
            config,
            rounds: Rounds::start(store.clone()),
            merger: Merger::start(store.clone()),
            store,
            pool,
            uncommitted_bytes: AtomicUsize::new(0),
            random: Mutex::new(random),
            stopping,
            _following: following,
        }))
    }

    /// From now on a connection that closes is neither reported nor made again. Dropping the client would not do, since
    /// aborted tasks keep their clones for a while, and a bookie in the same process may stop first.
    pub fn stop(&self) {
        self.0.stopping.cancel();
    }

    /// Those that are not retired, in order of id.
    pub fn bookies(&self) -> Vec<KnownBookie> {
        self.0.pool.all().iter().map(|remote| remote.known()).collect()
    }

    pub fn store(&self) -> &SharedStore {
        &self.0.store
    }

    pub fn writable_bookies(&self) -> usize {
        self.0.pool.writable(Need::Ordinary)
    }

    /// Whether too many committed bytes are kept for one bookie: by writers, or, since a roll ends a writer but not what
    /// it has sent, in the queue of the bookie's link.
    pub(crate) fn is_too_far_ahead_of(&self, bookie: &Remote) -> bool {
        let queued = bookie.writes.queued_bytes().saturating_sub(self.0.uncommitted_bytes.load(Relaxed));
        bookie.lag_bytes.load(Relaxed).max(queued) > self.0.config.max_lag_bytes
    }

    pub(crate) fn random(&self) -> fastrand::Rng {
        self.0.random.lock().unwrap().fork()
    }
}
