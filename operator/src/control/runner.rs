//! The loop around a reconciler: its time limit, its metrics, and when it tries again after a failure.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use kube::ResourceExt;
use kube::runtime::Controller;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::ObjectRef;
use tokio::time::timeout;

use super::Error;
use super::cache::Object;
use crate::metrics;

/// A call that hangs would otherwise keep its resource, and one of few slots, for ever.
const RECONCILE_LIMIT: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Reconciles up to `concurrency` resources at a time, and each one by itself. It never returns.
pub(crate) async fn run<K, F>(controller: Controller<K>, concurrency: u16, reconcile: impl Fn(Arc<K>) -> F)
where
    K: Object,
    F: Future<Output = Result<Action, Error>> + Send + 'static,
{
    run_as(&K::kind(&()), controller, concurrency, reconcile).await
}

/// For a second loop over one kind, which needs another name in logs and metrics.
pub(crate) async fn run_as<K, F>(
    kind: &str,
    controller: Controller<K>,
    concurrency: u16,
    reconcile: impl Fn(Arc<K>) -> F,
) where
    K: Object,
    F: Future<Output = Result<Action, Error>> + Send + 'static,
{
    let failures_in_a_row = Mutex::new(HashMap::new());
    let retry = |resource: Arc<K>, error: &Error, _| {
        if !error.is_stale_view() {
            let (namespace, name) = (resource.namespace(), resource.name_any());
            tracing::warn!(%kind, namespace, name, error = ?error.to_string(), "will try again");
        }
        let mut failures = failures_in_a_row.lock().unwrap();
        let failures: &mut u32 = failures.entry(ObjectRef::from_obj(&*resource).erase()).or_default();
        *failures = failures.saturating_add(1);
        Action::requeue(delay_after(*failures))
    };
    let controller = controller.with_config(controller::Config::default().concurrency(concurrency));
    let mut outcomes =
        pin!(controller.run(|resource, _| measured(kind.into(), reconcile(resource)), retry, Arc::new(())));
    while let Some(outcome) = outcomes.next().await {
        let settled = match outcome {
            Ok((resource, _)) => resource.erase(),
            Err(controller::Error::ObjectNotFound(resource)) => *resource,
            Err(_) => continue,
        };
        failures_in_a_row.lock().unwrap().remove(&settled);
    }
}

async fn measured(kind: String, reconcile: impl Future<Output = Result<Action, Error>>) -> Result<Action, Error> {
    let _timer = metrics::RECONCILE_SECONDS.with_label_values(&[&kind]).start_timer();
    let outcome = timeout(RECONCILE_LIMIT, reconcile).await;
    let outcome = outcome.unwrap_or_else(|_| Err(Error::other(format_args!("not done after {RECONCILE_LIMIT:?}"))));
    let result = match &outcome {
        Ok(_) => "ok",
        Err(error) if error.is_stale_view() => "stale",
        Err(_) => "error",
    };
    metrics::RECONCILES.with_label_values(&[&*kind, result]).inc();
    outcome
}

fn delay_after(failures: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures - 1)).min(LONGEST_RETRY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_slow_down_to_a_bound() {
        assert_eq!([1, 2, 3].map(delay_after), [FIRST_RETRY, FIRST_RETRY * 2, FIRST_RETRY * 4]);
        assert_eq!([7, 40, u32::MAX].map(delay_after), [LONGEST_RETRY; 3]);
    }
}
