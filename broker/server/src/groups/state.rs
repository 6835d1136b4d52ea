//! A group coordinator as its host sees it: how it is loaded, and where its effects go.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use daybook_cluster::{Cluster, OFFSETS_TOPIC};
use daybook_coordinator::{
    Config, ConsumerConfig, Coordinator, Held, JoinResult, Loader, Now, Producer, ProducerId, Reply, SyncResult,
    Ticket, Write,
};
use daybook_wire::Batch;
use tokio::sync::oneshot;

use super::Shard;
use super::sweep::keep_sweeping;
use crate::host::{Hosted, ReplayError, Seat, each_record};
use crate::settings::BrokerSettings;

/// The largest commit, or record of a group's subscriptions and assignments.
const MAX_WRITE_BYTES: usize = 8 << 20;

pub(crate) struct Parts {
    pub(super) settings: Arc<BrokerSettings>,
    pub(super) cluster: Cluster,
}

pub(crate) struct State {
    pub(super) coordinator: Coordinator,
    pub(super) joins: HashMap<Ticket, oneshot::Sender<Held<JoinResult>>>,
    pub(super) syncs: HashMap<Ticket, oneshot::Sender<Held<SyncResult>>>,
}

impl Hosted for State {
    const TOPIC: &str = OFFSETS_TOPIC;
    const NAME: &str = "groups";
    type Parts = Parts;
    type Loader = Loader;

    fn replay(loader: &mut Loader, batch: &Batch) -> Result<(), ReplayError> {
        if batch.is_control() {
            // Compaction empties a marker only when nothing of its transaction is left to settle.
            if let Some(marker) = batch.marker()? {
                loader.replay_marker(&marker, batch.max_timestamp());
            }
            Ok(())
        } else if batch.is_transactional() {
            let producer = Producer { id: ProducerId(batch.producer_id()), epoch: batch.producer_epoch() };
            each_record(batch, |key, value| loader.replay_pending(producer, key, value))
        } else {
            each_record(batch, |key, value| loader.replay(key, value))
        }
    }

    fn loaded(parts: &Parts, loader: Loader, seat: Seat, now: Now) -> Self {
        let settings = &parts.settings.groups;
        let config = Config {
            session_timeouts: settings.min_session_timeout..=settings.max_session_timeout,
            initial_rebalance_delay: settings.initial_rebalance_delay,
            max_group_size: settings.max_size,
            max_offset_metadata: settings.offset_metadata_max_bytes,
            max_write_bytes: MAX_WRITE_BYTES,
            consumers: ConsumerConfig {
                session_timeout: settings.consumer_session_timeout,
                heartbeat_interval: settings.consumer_heartbeat_interval,
                max_size: settings.consumer_max_size,
                assignors: settings.consumer_assignors.clone(),
            },
        };
        Self { coordinator: loader.finish(config, seat.random, now), joins: HashMap::new(), syncs: HashMap::new() }
    }

    fn patience(parts: &Parts) -> Duration {
        parts.settings.groups.offsets_commit_timeout
    }

    fn poll_write(&mut self) -> Option<Write> {
        self.coordinator.poll_write()
    }

    fn poll_timeout(&self) -> Option<Instant> {
        self.coordinator.poll_timeout()
    }

    fn handle_timeout(&mut self, now: Now) {
        self.coordinator.handle_timeout(now);
    }

    fn changed(&mut self) {
        while let Some(reply) = self.coordinator.poll_reply() {
            match reply {
                Reply::Join(ticket, held) => _ = self.joins.remove(&ticket).expect("one reply a ticket").send(held),
                Reply::Sync(ticket, held) => _ = self.syncs.remove(&ticket).expect("one reply a ticket").send(held),
            }
        }
    }

    async fn accompany(parts: &Parts, shard: &Arc<Shard>) -> Infallible {
        keep_sweeping(parts, shard).await
    }
}
