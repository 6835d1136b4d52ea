//! The broker's one cleaner, which compacts a partition at a time, so that one key map and one throttle bound it all.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::PartitionId;
use daybook_log::{Allowance, CleanError};
use tokio::time::{Instant, sleep, timeout};

use super::keeper::Means;
use super::{Served, Slot};
use crate::clock::now_ms;
use crate::metrics;
use crate::settings::CleanerSettings;

/// Whatever `log.cleaner.backoff.ms` says, so that a cleaner with nothing to do does not spin.
const MIN_BACKOFF: Duration = Duration::from_millis(10);
/// A partition that keeps failing is left alone for twice as long each time, up to this.
const MAX_REST: Duration = Duration::from_mins(10);
const SETTINGS_CHECK_INTERVAL: Duration = Duration::from_secs(1);

struct Failure {
    reason: String,
    rest: Duration,
    at: Instant,
}

/// Each pass takes the partitions in the order of their need, and each once, so that a busy one starves no other.
pub(super) async fn run(means: Arc<Means>) {
    let means = &*means;
    let mut failures = HashMap::<PartitionId, Failure>::new();
    loop {
        let needy = survey(means).await;
        let mut failing: HashMap<_, _> = needy.iter().filter_map(|id| failures.remove_entry(id)).collect();
        let mut progressed = false;
        for (done, &id) in needy.iter().enumerate() {
            metrics::COMPACTION_WAITING.set((needy.len() - done) as i64);
            let Some(Slot::Open(served)) = means.partitions.slot(id) else { continue };
            if failing.get(&id).is_some_and(|failure| failure.at.elapsed() < failure.rest) {
                continue;
            }
            let earlier = failing.remove(&id);
            match clean(means, &served).await {
                Ok(swaps) => progressed |= swaps > 0,
                Err(CleanError::Interrupted) => {}
                Err(error) => drop(failing.insert(id, Failure::new(means, &served, &error, earlier))),
            }
        }
        metrics::COMPACTION_WAITING.set(0);
        metrics::COMPACTION_FAILING.set(failing.len() as i64);
        failures = failing;
        if !progressed {
            let settings = means.settings.current().cleaner;
            let _ = timeout(backoff(settings), changed(means, settings)).await;
        }
    }
}

fn backoff(settings: CleanerSettings) -> Duration {
    settings.backoff.max(MIN_BACKOFF)
}

/// A rest or a throttled round may last for days, and a live setting must not wait for that.
async fn changed(means: &Means, settings: CleanerSettings) {
    while means.settings.current().cleaner == settings {
        sleep(SETTINGS_CHECK_INTERVAL).await;
    }
}

/// The partitions that need the cleaner, the most needy first.
async fn survey(means: &Means) -> Vec<PartitionId> {
    let mut needy = Vec::new();
    for served in means.partitions.open() {
        needy.extend(served.log.need(now_ms()).zip(served.topic.partition(served.index)));
        tokio::task::consume_budget().await;
    }
    needy.sort_by_key(|&(need, _)| Reverse(need));
    needy.into_iter().map(|(_, id)| id).collect()
}

async fn clean(means: &Means, served: &Served) -> Result<usize, CleanError> {
    let settings = means.settings.current().cleaner;
    let allowance =
        Allowance { key_map_bytes: settings.dedupe_buffer_bytes, bytes_per_second: settings.max_bytes_per_second };
    let began = Instant::now();
    let outcome = tokio::select! {
        () = served.log.ended() => Err(CleanError::Interrupted),
        () = changed(means, settings) => Err(CleanError::Interrupted),
        outcome = served.log.clean(allowance, now_ms()) => outcome,
    };
    let label = match outcome {
        Ok(_) => "done",
        Err(CleanError::Interrupted) => "interrupted",
        Err(_) => "failed",
    };
    metrics::COMPACTION_ROUNDS.with_label_values(&[label]).inc();
    metrics::COMPACTION_SECONDS.inc_by(began.elapsed().as_secs_f64());
    outcome
}

impl Failure {
    fn new(means: &Means, served: &Served, error: &CleanError, earlier: Option<Self>) -> Self {
        let reason = error.to_string();
        if earlier.as_ref().is_none_or(|earlier| earlier.reason != reason) {
            let (topic, partition) = (&*served.topic.name, served.index);
            tracing::warn!(topic, partition, "cannot compact a partition, and will keep trying: {reason}");
        }
        let rest = earlier.map_or(backoff(means.settings.current().cleaner), |earlier| earlier.rest.saturating_mul(2));
        Self { reason, rest: rest.min(MAX_REST), at: Instant::now() }
    }
}
