//! Keeping one partition open for as long as it is ours.

use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{Ownership, PartitionId, Topic};
use daybook_ledger::Client;
use daybook_log::{Identity, OpenError, Partition, TailCache};
use daybook_settings::Problem;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Partitions, Served, Slot, config};
use crate::clock::now_ms;
use crate::settings::Live;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(50);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);
/// A ledger that is left open costs its next owner a recovery, and nothing else.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// What all keepers share.
pub(super) struct Means {
    pub(super) partitions: Partitions,
    pub(super) ledgers: Client,
    pub(super) cache: TailCache,
    pub(super) settings: Live,
    pub(super) opening: Semaphore,
    pub(super) stopping: CancellationToken,
}

pub(super) struct Keeper {
    pub(super) id: PartitionId,
    /// Told when the partition's owner, epoch, topic or settings may have changed.
    pub(super) news: Arc<Notify>,
    pub(super) means: Arc<Means>,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Log(#[from] OpenError),
    #[error("its topic has a setting from a later release, which must serve it: {0}")]
    Setting(#[from] Problem),
    #[error("its log has ended")]
    Ended,
}

impl Keeper {
    /// Returns the partition's id once it is no longer ours.
    pub(super) async fn run(self) -> PartitionId {
        while let Some(ownership) = self.ownership() {
            self.keep(&ownership).await;
        }
        self.set_slot(None);
        self.id
    }

    /// Serves the partition, through any failures, until this assignment of it is over.
    async fn keep(&self, assigned: &Ownership) {
        let mut delay = FIRST_RETRY_DELAY;
        let mut last_reported = String::new();
        self.set_slot(Some(Slot::Opening { since: Instant::now() }));
        loop {
            let Err(failure) = self.serve(assigned).await else { return };
            // Whoever displaces us is often heard from before the news of it, so a failure counts only if it lasts.
            tokio::select! {
                () = self.over(assigned) => return,
                () = sleep(delay) => {}
            }
            delay = if matches!(failure, Failure::Ended) { FIRST_RETRY_DELAY } else { MAX_RETRY_DELAY.min(delay * 2) };
            let reason = failure.to_string();
            self.means.partitions.note_failure(self.id, &reason);
            if reason != last_reported {
                let (topic, partition) = (&*assigned.topic.name, self.id.index);
                tracing::warn!(topic, partition, "cannot serve a partition, and will keep trying: {reason}");
                last_reported = reason;
            }
        }
    }

    /// Opens the partition and serves it. `Ok` means that the assignment is over.
    async fn serve(&self, assigned: &Ownership) -> Result<(), Failure> {
        let log = tokio::select! {
            () = self.over(assigned) => return Ok(()),
            opened = self.open(assigned) => Arc::new(opened?),
        };
        let outcome = self.follow_topic(assigned, &log).await;
        self.set_slot(Some(Slot::Opening { since: Instant::now() }));
        if timeout(CLOSE_TIMEOUT, log.close()).await.is_err() {
            let (topic, partition) = (&*assigned.topic.name, self.id.index);
            tracing::warn!(topic, partition, "cannot close a partition's ledger, which its next owner will recover");
        }
        outcome
    }

    async fn open(&self, assigned: &Ownership) -> Result<Partition, Failure> {
        let Means { ledgers, cache, settings, opening, .. } = &*self.means;
        let _turn = opening.acquire().await.expect("the semaphore is never closed");
        let topic = self.topic_while(assigned).ok_or(Failure::Ended)?;
        let config = config::resolve(&topic, &settings.current())?.config;
        let name = topic.log_name(self.id.index);
        let identity = Identity { log: self.id.log_id(), name, epoch: assigned.epoch };
        // Boxed, or every keeper would be the size of a recovery for as long as it lives.
        Ok(Box::pin(Partition::open(ledgers, cache, identity, config, now_ms())).await?)
    }

    /// Offers the open partition to requests, under its topic's latest settings.
    async fn follow_topic(&self, assigned: &Ownership, log: &Arc<Partition>) -> Result<(), Failure> {
        while let Some(topic) = self.topic_while(assigned) {
            let config::Resolved { config, rules, deletable } =
                config::resolve(&topic, &self.means.settings.current())?;
            log.configure(config);
            let served = Served {
                log: log.clone(),
                topic,
                index: self.id.index,
                rules,
                deletable,
                complaints: Default::default(),
                traffic: self.means.partitions.traffic(self.id.topic),
            };
            self.set_slot(Some(Slot::Open(Arc::new(served))));
            tokio::select! {
                () = self.changed() => {}
                () = log.ended() => return Err(Failure::Ended),
            }
        }
        Ok(())
    }

    async fn over(&self, assigned: &Ownership) {
        while self.topic_while(assigned).is_some() {
            self.changed().await;
        }
    }

    async fn changed(&self) {
        self.means.stopping.run_until_cancelled(self.news.notified()).await;
    }

    /// The topic as it is now, unless this assignment is over.
    fn topic_while(&self, assigned: &Ownership) -> Option<Arc<Topic>> {
        self.ownership().filter(|now| now.epoch == assigned.epoch).map(|now| now.topic)
    }

    fn ownership(&self) -> Option<Ownership> {
        self.means.partitions.cluster().view().owned(self.id).filter(|_| !self.means.stopping.is_cancelled())
    }

    fn set_slot(&self, slot: Option<Slot>) {
        self.means.partitions.set_slot(self.id, slot);
    }
}
