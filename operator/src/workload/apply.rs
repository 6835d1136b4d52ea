//! Making the changes of a plan.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use serde_json::{Value, json};

use super::member::State;
use super::secrets::VERSIONS_ANNOTATION;
use super::{Change, eviction};
use crate::control::{Context, Error, Failures, Object, unless_gone};

struct Applier<'a, K> {
    context: &'a Context,
    resource: &'a K,
    /// A StatefulSet that had drifted named a revision which is no longer the wanted one.
    revisions_stand: bool,
    /// A budget that could not be closed would let a node drain take a second pod.
    budgets_stand: bool,
}

/// Makes each change in turn, whether or not an earlier one failed.
pub(crate) async fn apply(context: &Context, resource: &impl Object, changes: &[Change]) -> Failures {
    let mut applier = Applier { context, resource, revisions_stand: true, budgets_stand: true };
    let mut failures = Failures::default();
    for change in changes {
        if applier.is_still_safe(change) {
            let made = applier.make(change).await;
            failures.note(change.to_string(), made);
        }
    }
    failures
}

impl<K: Object> Applier<'_, K> {
    /// Whether a pod may be taken as planned, after what became of the changes before. An eviction asks its budget.
    fn is_still_safe(&self, change: &Change) -> bool {
        let may_delete = |pod: &Pod| self.budgets_stand || State::of(pod) != State::Ready;
        match change {
            Change::StopPod(pod) => may_delete(pod),
            Change::ReplacePod(pod) => may_delete(pod) && self.revisions_stand,
            Change::EvictPod(..) => self.revisions_stand,
            _ => true,
        }
    }

    async fn make(&mut self, change: &Change) -> Result<(), Error> {
        let Self { context, resource, .. } = *self;
        match change {
            Change::ApplyService(service) => drop(context.services.apply(service).await?),
            Change::DeleteService(service) => context.services.delete(service).await?,
            Change::ApplyConfigMap(map) => drop(context.config_maps.apply(map).await?),
            Change::PutConfigMap { map, seen } => context.config_maps.put(map, seen.as_deref()).await?,
            Change::PutSecret { secret, seen, note } => {
                context.secrets.put(secret, seen.as_deref()).await?;
                if let Some(note) = note {
                    context.announce(resource, "CaChange", note.clone()).await;
                }
            }
            Change::RefreshPod(pod, versions) => {
                let patch = json!({"metadata": {"annotations": {VERSIONS_ANNOTATION: versions}}});
                unless_gone(context.pods.merge(pod, patch).await)?;
            }
            Change::ApplySet(set, seen) => {
                let applied = context.stateful_sets.apply(set).await;
                self.revisions_stand &= applied.as_ref().is_ok_and(|set| set.metadata.generation == *seen);
                applied?;
            }
            Change::ReleaseSet(set) => {
                let orphaning = DeleteParams::orphan().preconditions(unchanged(&**set));
                context.stateful_sets.delete_with(set, &orphaning).await?;
            }
            Change::DeleteSet(set) => context.stateful_sets.delete(set).await?,
            Change::ApplyCronJob(cron_job) => drop(context.cron_jobs.apply(cron_job).await?),
            Change::DeleteCronJob(cron_job) => context.cron_jobs.delete(cron_job).await?,
            Change::CreateJob(job) => context.jobs.put(job, None).await?,
            Change::DeleteJob(job) => context.jobs.delete(job).await?,
            Change::GrowClaim(claim, size) => {
                let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
                context.claims.merge(claim, patch).await.map_err(cannot_grow)?;
            }
            Change::AnnotateClaim(claim, annotations) => {
                let annotations = Value::from_iter(annotations.iter().cloned());
                let metadata = json!({"resourceVersion": claim.resource_version(), "annotations": annotations});
                unless_gone(context.claims.merge(claim, json!({"metadata": metadata})).await)?;
            }
            Change::DeleteClaim(claim) => self.delete_claim(claim).await?,
            Change::StopPod(pod) => context.pods.delete(pod).await?,
            Change::ForcePod(pod) => {
                let only_it = Preconditions { uid: pod.uid(), resource_version: None };
                let at_once = DeleteParams::default().grace_period(0).preconditions(only_it);
                unless_gone(context.pods.delete_with(pod, &at_once).await)?;
            }
            Change::ReplacePod(pod) => {
                context.pods.delete(pod).await?;
                let note = format!("Restarting pod {}, to bring it up to date.", pod.name_any());
                context.announce(resource, "Restarting", note).await;
            }
            Change::EvictPod(pod, warning) => eviction::restart(context, resource, pod, warning.as_deref()).await?,
            Change::ApplyBudget(budget) => {
                context.budgets.apply(budget).await.inspect_err(|_| self.budgets_stand = false)?;
            }
            Change::MarkCaughtUp(pod) => eviction::mark_caught_up(context, pod).await?,
        }
        Ok(())
    }

    async fn delete_claim(&self, claim: &PersistentVolumeClaim) -> Result<(), Error> {
        let as_seen = DeleteParams::default().preconditions(unchanged(claim));
        if unless_gone(self.context.claims.delete_with(claim, &as_seen).await)?.is_some() {
            self.context.announce(self.resource, "Deleted", format!("Deleted claim {}.", claim.name_any())).await;
        }
        Ok(())
    }
}

/// Admission refuses a class that cannot expand, and a size beyond a quota. Neither answer says what to do.
fn cannot_grow(mut error: kube::Error) -> kube::Error {
    if let kube::Error::Api(status) = &mut error
        && status.code == 403
    {
        status.message += ". Allow that in its StorageClass or quota, or else set daybook.dev/replace for each pod in \
                           turn, which gives it new volumes of that size";
    }
    error
}

fn unchanged(seen: &impl ResourceExt) -> Preconditions {
    Preconditions { uid: seen.uid(), resource_version: seen.resource_version() }
}
