//! Letting writers move to other bookies before this one stops.
//!
//! The bookie says in its answers to pings that it is leaving, and each client that has written to it says farewell once
//! its writers have moved, or have nowhere to go. Nothing rests on this but speed: what is left over meets a crash.

use std::time::Duration;

use daybook_ledger::era;
use daybook_metadata::Store;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Writers need about two seconds. A process has 25 to stop in.
const LIMIT: Duration = Duration::from_secs(10);
/// No writer can move without the metadata store. This outlasts an election in etcd.
const STORE_PATIENCE: Duration = Duration::from_secs(2);
const STORE_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub(crate) struct Departure(TaskTracker);

/// Whether a departure waits for one connection.
#[derive(Default)]
pub(crate) enum Guest {
    #[default]
    Reading,
    Writing {
        _awaited: TaskTrackerToken,
    },
    /// It may go on writing, if it cannot do without this bookie.
    Parted,
}

impl Departure {
    pub(crate) fn is_announced(&self) -> bool {
        self.0.is_closed()
    }

    pub(crate) async fn announce_and_wait(&self, store: &dyn Store) {
        self.0.close();
        let cause = tokio::select! {
            biased;
            () = self.0.wait() => return tracing::info!("no writer is left that could move to another bookie"),
            () = until_away(store) => "the metadata store is away",
            () = sleep(LIMIT) => "they have taken too long",
        };
        tracing::warn!(brokers = self.0.len(), "stopping before all writers have moved, since {cause}");
    }
}

impl Guest {
    pub(crate) fn writes(&mut self, departure: &Departure) {
        if matches!(self, Self::Reading) {
            *self = Self::Writing { _awaited: departure.0.token() };
        }
    }
}

async fn until_away(store: &dyn Store) {
    let answers = async || {
        while era::read(store).await.is_err() {
            sleep(STORE_INTERVAL).await;
        }
    };
    while timeout(STORE_PATIENCE, answers()).await.is_ok() {
        sleep(STORE_INTERVAL).await;
    }
}
