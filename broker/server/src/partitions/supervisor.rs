//! Following the cluster's assignments, with a keeper for each partition that is ours, and running retention and the cleaner.

use std::collections::HashMap;
use std::sync::Arc;

use daybook_cluster::{Cluster, PartitionId};
use daybook_ledger::Client;
use daybook_log::TailCache;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::keeper::{Keeper, Means};
use super::{Partitions, cleaner};
use crate::clock::now_ms;
use crate::settings::Live;

/// How many partitions may be recovering at once.
const MAX_OPENING: usize = 128;

/// Owns the tasks that keep partitions open. Dropping it abandons their ledgers, as a crash would.
pub(crate) struct Supervisor {
    stopping: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Supervisor {
    pub(crate) fn start(cluster: Cluster, ledgers: Client, settings: Live) -> (Self, Partitions) {
        let (partitions, stopping) = (Partitions::new(cluster), CancellationToken::new());
        let means = Means {
            partitions: partitions.clone(),
            ledgers,
            cache: TailCache::new(settings.current().log.tail_cache_bytes),
            settings,
            opening: Semaphore::new(MAX_OPENING),
            stopping: stopping.clone(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let means = Arc::new(means);
            let _cleaner = AbortOnDropHandle::new(tokio::spawn(cleaner::run(means.clone())));
            tokio::select! {
                () = follow_assignments(&means) => {}
                () = apply_retention(&means) => {}
            }
            means.ledgers.stop();
        }));
        (Self { stopping, task }, partitions)
    }

    /// Closes every partition, in bounded time.
    pub(crate) async fn stop(self) {
        self.stopping.cancel();
        self.task.await.expect("the supervisor does not panic");
    }
}

/// Returns when the broker is stopping and every keeper has ended.
async fn follow_assignments(means: &Arc<Means>) {
    let mut changes = means.partitions.cluster().subscribe();
    let mut keepers = JoinSet::new();
    let mut news: HashMap<PartitionId, Arc<Notify>> = HashMap::new();
    loop {
        let touched = tokio::select! {
            () = means.stopping.cancelled() => break,
            touched = changes.next() => touched,
            // It may have been given back just as its keeper was ending.
            Some(ended) = keepers.join_next() => {
                let id = ended.expect("a keeper does not panic");
                news.remove(&id);
                [id].into()
            }
        };
        for id in touched {
            if let Some(news) = news.get(&id) {
                news.notify_one();
            } else if means.partitions.cluster().view().owned(id).is_some() {
                let news = news.entry(id).or_default().clone();
                keepers.spawn(Keeper { id, news, means: means.clone() }.run());
            }
        }
    }
    keepers.join_all().await;
}

async fn apply_retention(means: &Means) {
    loop {
        sleep(means.settings.current().log.retention_check_interval).await;
        means.partitions.sweep_traffic();
        for served in means.partitions.open() {
            served.log.expire(now_ms());
            tokio::task::consume_budget().await;
        }
    }
}
