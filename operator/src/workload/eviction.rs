//! The writes that take a pod through its group's budget.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, EvictParams, Preconditions};
use serde_json::json;
use tokio::time::timeout;

use super::budget::CAUGHT_UP_LABEL;
use crate::control::{Context, Error, Object, unless_gone};
use crate::metrics::count_write;

/// A budget refuses with 429, which the client takes for overload, and would try again for minutes.
const EVICTION_LIMIT: Duration = Duration::from_secs(5);

/// Only if the pod is still as it was seen, so that the label never lands on its successor.
pub(super) async fn mark_caught_up(context: &Context, pod: &Pod) -> Result<(), Error> {
    let metadata = json!({"resourceVersion": pod.resource_version(), "labels": {CAUGHT_UP_LABEL: "true"}});
    unless_gone(context.pods.merge(pod, json!({"metadata": metadata})).await)?;
    Ok(())
}

/// It is no failure if a node drain got to the budget, or to the pod, first.
pub(super) async fn restart(
    context: &Context,
    resource: &impl Object,
    pod: &Pod,
    warning: Option<&str>,
) -> Result<(), Error> {
    let (name, pods) = (pod.name_any(), context.pods.api(&pod.namespace().expect("a pod is namespaced")));
    let only_it = DeleteParams::default().preconditions(Preconditions { uid: pod.uid(), resource_version: None });
    let params = EvictParams { delete_options: Some(only_it), ..EvictParams::default() };
    count_write::<Pod>("evict");
    match timeout(EVICTION_LIMIT, pods.evict(&name, &params)).await {
        Err(_) => tracing::info!(pod = name, "an eviction was not granted in time"),
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409 | 429) => {}
        Ok(Err(error)) => return Err(error.into()),
        Ok(Ok(_)) => {
            context.announce(resource, "Restarting", format!("Restarting pod {name}, to bring it up to date.")).await;
            if let Some(warning) = warning {
                context.warn(resource, "BelowMinimumCopies", warning).await;
            }
        }
    }
    Ok(())
}
