//! Carrying out a plan: the finalizer before a topic that it is to guard, and its removal only after the deletion.

use std::borrow::Cow;
use std::time::Duration;

use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::Reconciler;
use super::catalog::shows_an_old_listing;
use super::plan::{FINALIZER, Plan, Step, has_finalizer, was_well};
use crate::control::{Error, Failures};
use crate::metrics;
use crate::resources::Topic;

/// Nothing tells us of a change that a Kafka client makes.
const DRIFT_INTERVAL: Duration = Duration::from_secs(30);
/// For a topic that waits for its cluster.
const WAITING_INTERVAL: Duration = Duration::from_secs(5);
/// After a plan that was made from an old view.
const REPLAN_DELAY: Duration = Duration::from_millis(250);

impl Reconciler {
    /// Says how soon the resource is to be looked at again.
    pub(super) async fn apply(&self, resource: &Topic, mut plan: Plan) -> Result<Duration, Error> {
        let (mut resource, mut failures) = (Cow::Borrowed(resource), Failures::default());
        let finalized = failures.note("change its finalizer", self.set_finalizer(&mut resource, plan.finalizer).await);
        if let (Some(()), Some(step)) = (finalized, &plan.step) {
            // The cache may still show a resource that has let go, and whose topic a rival has since created anew.
            if *step == Step::Delete && !self.is_current(&resource).await? {
                return Ok(REPLAN_DELAY);
            }
            let outcome = self.catalogs.take(step, &resource).await;
            match &outcome {
                Ok(_) => self.announce(&resource, step).await,
                Err(error) if shows_an_old_listing(error) => return Ok(REPLAN_DELAY),
                Err(_) => {}
            }
            plan = plan.after(&resource, &outcome);
            failures.note("change its finalizer", self.set_finalizer(&mut resource, plan.finalizer).await);
        }
        let interval = if plan.verdict.reconciling.is_some() { WAITING_INTERVAL } else { DRIFT_INTERVAL };
        let is_released = resource.metadata.deletion_timestamp.is_some() && !has_finalizer(&resource);
        if !plan.is_silent && !is_released {
            self.context.report(&*resource, plan.facts, plan.verdict.with(&failures)).await?;
        }
        failures.into_result().map(|()| interval)
    }

    async fn set_finalizer(&self, resource: &mut Cow<'_, Topic>, wanted: bool) -> Result<(), Error> {
        if has_finalizer(resource) == wanted {
            return Ok(());
        }
        let others = resource.finalizers().iter().map(String::as_str).filter(|&finalizer| finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
        // The list is replaced whole, so the version guards those of others.
        let patch = json!({"metadata": {"resourceVersion": resource.resource_version(), "finalizers": finalizers}});
        let api = self.context.topics.api(&resource.namespace().unwrap_or_default());
        metrics::count_write::<Topic>("finalizer");
        match api.patch(&resource.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await {
            Ok(patched) => *resource = Cow::Owned(patched),
            Err(kube::Error::Api(status)) if status.is_not_found() && !wanted => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn is_current(&self, resource: &Topic) -> Result<bool, Error> {
        let live =
            self.context.topics.api(&resource.namespace().unwrap_or_default()).get_opt(&resource.name_any()).await?;
        Ok(live.is_some_and(|live| live.resource_version() == resource.resource_version()))
    }

    /// What the spec has just asked for shows in the status. Only undoing somebody's work deserves an event.
    async fn announce(&self, resource: &Topic, step: &Step) {
        let (namespace, name) = (resource.namespace(), resource.name_any());
        let note = match step {
            Step::Create(_) if was_well(resource) => "The topic was missing, and was created again, empty.".into(),
            Step::Change(change) if was_well(resource) => {
                let changed = change.partitions.map(|_| "partitions").into_iter();
                let changed = changed.chain(change.replication_factor.map(|_| "replicationFactor"));
                let changed: Vec<_> = changed.chain(change.config.keys().map(String::as_str)).collect();
                format!("The topic differed from its spec in {}, and now does not.", changed.join(", "))
            }
            _ => return tracing::info!(kind = "Topic", namespace, name, ?step, "applied"),
        };
        self.context.announce(resource, "DriftReverted", note).await;
    }
}
