//! A transaction coordinator as the host sees it: the state machine, and the delivery of its markers.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use daybook_cluster::TRANSACTIONS_TOPIC;
use daybook_coordinator::transactions::{Config, Coordinator, Loader, Markers, Partitions, TransactionalId};
use daybook_coordinator::{Held, Now, Write};
use daybook_wire::{Batch, Outcome, ResponseError};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::{Notify, watch};

use super::markers::Courier;
use crate::host::{Hosted, ReplayError, Seat, Shard, each_record};
use crate::metrics;
use crate::settings::TransactionSettings;

/// How long an answer waits for the log. It is less than a call to a peer may take, so the caller hears the reason.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Parts {
    pub(super) settings: TransactionSettings,
    pub(super) courier: Courier,
}

pub(super) struct State {
    pub(super) coordinator: Coordinator,
    epoch: i32,
    /// Outcomes whose delivery has yet to begin.
    decided: Vec<Held<Markers>>,
    newly_decided: Arc<Notify>,
    /// An entry for each id with markers under way. Dropping it wakes the requests that wait for them.
    under_way: HashMap<TransactionalId, watch::Sender<()>>,
    /// This coordinator's share of the gauge.
    counted_open: i64,
}

impl State {
    /// Ready once the markers that are now under way are written, or this coordinator is gone.
    pub(super) fn markers_written(&self, id: &TransactionalId) -> impl Future<Output = ()> + use<> {
        let watching = self.under_way.get(id).map(watch::Sender::subscribe);
        async move {
            if let Some(mut watching) = watching {
                _ = watching.changed().await;
            }
        }
    }

    fn note_written(&mut self, now: Now, id: &TransactionalId, partitions: &Partitions) {
        if self.coordinator.markers_written(now, id, partitions) {
            self.under_way.remove(id);
        }
    }
}

impl Hosted for State {
    const TOPIC: &str = TRANSACTIONS_TOPIC;
    const NAME: &str = "transactions";
    type Parts = Parts;
    type Loader = Loader;

    fn replay(loader: &mut Loader, batch: &Batch) -> Result<(), ReplayError> {
        each_record(batch, |key, value| loader.replay(key, value))
    }

    fn loaded(parts: &Parts, loader: Loader, seat: Seat, now: Now) -> Self {
        let mut state = Self {
            coordinator: loader.finish(Config { id_expiration: parts.settings.id_expiration }, now),
            epoch: seat.epoch,
            decided: Vec::new(),
            newly_decided: Arc::default(),
            under_way: HashMap::new(),
            counted_open: 0,
        };
        state.changed();
        state
    }

    fn patience(_: &Parts) -> Duration {
        PATIENCE
    }

    fn poll_write(&mut self) -> Option<Write> {
        self.coordinator.poll_write()
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.coordinator.poll_timeout()
    }

    fn handle_timeout(&mut self, now: Now) {
        metrics::TRANSACTIONS_TIMED_OUT.inc_by(self.coordinator.handle_timeout(now));
    }

    fn changed(&mut self) {
        while let Some((id, markers)) = self.coordinator.poll_markers() {
            self.under_way.insert(id, watch::Sender::default());
            self.decided.push(markers);
            self.newly_decided.notify_one();
        }
        let open = self.coordinator.open() as i64;
        metrics::TRANSACTIONS_OPEN.add(open - std::mem::replace(&mut self.counted_open, open));
    }

    async fn accompany(parts: &Parts, shard: &Arc<Shard<Self>>) -> Infallible {
        let Ok((epoch, newly_decided)) = shard.read(|state| (state.epoch, state.newly_decided.clone())) else {
            return std::future::pending().await;
        };
        let mut deliveries = FuturesUnordered::new();
        loop {
            tokio::select! {
                // A delivery fails only when the coordinator is gone, and then the next one takes it up.
                Some(_) = deliveries.next() => {}
                () = newly_decided.notified() => {
                    let decided = shard.change(|state, _| std::mem::take(&mut state.decided)).unwrap_or_default();
                    deliveries.extend(decided.into_iter().map(|held| deliver(&parts.courier, shard, epoch, held)));
                }
            }
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        metrics::TRANSACTIONS_OPEN.sub(self.counted_open);
    }
}

async fn deliver(
    courier: &Courier,
    shard: &Shard<State>,
    epoch: i32,
    held: Held<Markers>,
) -> Result<(), ResponseError> {
    let markers = shard.durable(held).await?;
    let report = |written: &Partitions| shard.change(|state, now| state.note_written(now, &markers.id, written));
    courier.deliver(&markers, epoch, report).await?;
    match markers.outcome {
        Outcome::Commit => metrics::TRANSACTIONS_COMMITTED.inc(),
        Outcome::Abort => metrics::TRANSACTIONS_ABORTED.inc(),
    }
    Ok(())
}
