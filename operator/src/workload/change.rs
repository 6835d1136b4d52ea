//! The writes that a plan can ask for, and the making of them.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::eviction;
use super::member::State;
use super::secrets::VERSIONS_ANNOTATION;
use crate::control::{Context, Error, Failures, Object};
use crate::metrics::count_write;

#[derive(Clone, PartialEq)]
pub(crate) enum Change {
    ApplyService(Arc<Service>),
    DeleteService(Arc<Service>),
    ApplyConfigMap(Arc<ConfigMap>),
    /// Only over the version that was seen.
    PutConfigMap {
        map: Arc<ConfigMap>,
        seen: Option<Arc<ConfigMap>>,
    },
    /// Only over the version that was seen. The note becomes an event.
    PutSecret {
        secret: Arc<Secret>,
        seen: Option<Arc<Secret>>,
        note: Option<String>,
    },
    /// Has the kubelet look at the pod's Secrets, which are of these versions.
    RefreshPod(Arc<Pod>, String),
    /// With the generation that the plan saw.
    ApplySet(Arc<StatefulSet>, Option<i64>),
    /// Deletes a StatefulSet but not its pods, which its successor adopts.
    ReleaseSet(Arc<StatefulSet>),
    DeleteSet(Arc<StatefulSet>),
    ApplyCronJob(Arc<CronJob>),
    DeleteCronJob(Arc<CronJob>),
    CreateJob(Arc<Job>),
    DeleteJob(Arc<Job>),
    GrowClaim(Arc<PersistentVolumeClaim>, Quantity),
    /// Only if it is still exactly as it was seen. `None` removes an annotation.
    AnnotateClaim(Arc<PersistentVolumeClaim>, Vec<(&'static str, Option<String>)>),
    /// Only if it is still exactly as it was seen.
    DeleteClaim(Arc<PersistentVolumeClaim>),
    /// Deletes a pod whose claims wait for it to let go.
    StopPod(Arc<Pod>),
    /// The same without waiting for its node, so only for a server that the cluster has already shut out.
    ForcePod(Arc<Pod>),
    /// It comes last in a plan, after the StatefulSet that makes the new pod.
    ReplacePod(Arc<Pod>),
    /// The same for a pod that serves, if its budget allows. The text becomes a warning.
    EvictPod(Arc<Pod>, Option<String>),
    ApplyBudget(Arc<PodDisruptionBudget>),
    /// From now on the pod counts towards its budget.
    MarkCaughtUp(Arc<Pod>),
}

/// Makes each change in turn, whether or not an earlier one failed.
pub(crate) async fn apply(context: &Context, resource: &impl Object, changes: &[Change]) -> Failures {
    let namespace = resource.namespace().expect("the resource is namespaced");
    let claims = context.claims.api(&namespace);
    let mut failures = Failures::default();
    // A StatefulSet that had drifted named a revision which is no longer the wanted one.
    let mut revisions_stand = true;
    // A budget that could not be closed would let a node drain take a second pod.
    let mut budgets_stand = true;
    for change in changes {
        let made = async {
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
                    count_write::<Pod>("patch");
                    let patch = Patch::Merge(json!({"metadata": {"annotations": {VERSIONS_ANNOTATION: versions}}}));
                    match context.pods.api(&namespace).patch(&pod.name_any(), &PatchParams::default(), &patch).await {
                        Err(kube::Error::Api(status)) if status.is_not_found() => {}
                        outcome => drop(outcome?),
                    }
                }
                Change::ApplySet(set, seen) => {
                    let applied = context.stateful_sets.apply(set).await;
                    revisions_stand &= applied.as_ref().is_ok_and(|set| set.metadata.generation == *seen);
                    applied?;
                }
                Change::ReleaseSet(set) => {
                    count_write::<StatefulSet>("delete");
                    let orphaning = DeleteParams::orphan().preconditions(unchanged(&**set));
                    context.stateful_sets.api(&namespace).delete(&set.name_any(), &orphaning).await?;
                }
                Change::DeleteSet(set) => context.stateful_sets.delete(set).await?,
                Change::ApplyCronJob(cron_job) => drop(context.cron_jobs.apply(cron_job).await?),
                Change::DeleteCronJob(cron_job) => context.cron_jobs.delete(cron_job).await?,
                Change::CreateJob(job) => context.jobs.put(job, None).await?,
                Change::DeleteJob(job) => context.jobs.delete(job).await?,
                Change::GrowClaim(claim, size) => {
                    count_write::<PersistentVolumeClaim>("patch");
                    let patch = Patch::Merge(json!({"spec": {"resources": {"requests": {"storage": size}}}}));
                    claims.patch(&claim.name_any(), &PatchParams::default(), &patch).await.map_err(cannot_grow)?;
                }
                Change::AnnotateClaim(claim, annotations) => {
                    count_write::<PersistentVolumeClaim>("patch");
                    let annotations = Value::from_iter(annotations.iter().cloned());
                    let metadata = json!({"resourceVersion": claim.resource_version(), "annotations": annotations});
                    let patch = Patch::Merge(json!({"metadata": metadata}));
                    match claims.patch(&claim.name_any(), &PatchParams::default(), &patch).await {
                        Err(kube::Error::Api(status)) if status.is_not_found() => {}
                        outcome => drop(outcome?),
                    }
                }
                Change::StopPod(pod) | Change::ReplacePod(pod) if !budgets_stand && State::of(pod) == State::Ready => {}
                Change::StopPod(pod) => context.pods.delete(pod).await?,
                Change::ForcePod(pod) => {
                    count_write::<Pod>("delete");
                    let only_it = Preconditions { uid: pod.uid(), resource_version: None };
                    let at_once = DeleteParams::default().grace_period(0).preconditions(only_it);
                    match context.pods.api(&namespace).delete(&pod.name_any(), &at_once).await {
                        Err(kube::Error::Api(status)) if status.is_not_found() => {}
                        outcome => drop(outcome?),
                    }
                }
                Change::DeleteClaim(claim) => {
                    count_write::<PersistentVolumeClaim>("delete");
                    let as_seen = DeleteParams::default().preconditions(unchanged(&**claim));
                    match claims.delete(&claim.name_any(), &as_seen).await {
                        Err(kube::Error::Api(status)) if status.is_not_found() => {}
                        outcome => {
                            outcome?;
                            context.announce(resource, "Deleted", format!("Deleted claim {}.", claim.name_any())).await;
                        }
                    }
                }
                Change::ReplacePod(pod) if revisions_stand => {
                    context.pods.delete(pod).await?;
                    let note = format!("Restarting pod {}, to bring it up to date.", pod.name_any());
                    context.announce(resource, "Restarting", note).await;
                }
                Change::EvictPod(pod, warning) if revisions_stand => {
                    eviction::restart(context, resource, pod, warning.as_deref()).await?;
                }
                Change::ReplacePod(_) | Change::EvictPod(..) => {}
                Change::ApplyBudget(budget) => {
                    context.budgets.apply(budget).await.inspect_err(|_| budgets_stand = false)?;
                }
                Change::MarkCaughtUp(pod) => eviction::mark_caught_up(context, pod).await?,
            }
            Ok::<_, Error>(())
        };
        let made = made.await;
        failures.note(change.to_string(), made);
    }
    failures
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

/// Without the content, which may be a key.
impl std::fmt::Debug for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ApplyService(service) => write!(f, "apply Service {}", service.name_any()),
            Self::DeleteService(service) => write!(f, "delete Service {}", service.name_any()),
            Self::ApplyConfigMap(map) => write!(f, "apply ConfigMap {}", map.name_any()),
            Self::PutConfigMap { map, .. } => write!(f, "write ConfigMap {}", map.name_any()),
            Self::PutSecret { secret, .. } => write!(f, "write Secret {}", secret.name_any()),
            Self::RefreshPod(pod, _) => write!(f, "annotate pod {}", pod.name_any()),
            Self::ApplySet(set, _) => write!(f, "apply StatefulSet {}", set.name_any()),
            Self::ReleaseSet(set) => write!(f, "replace StatefulSet {}", set.name_any()),
            Self::DeleteSet(set) => write!(f, "delete StatefulSet {}", set.name_any()),
            Self::ApplyCronJob(cron_job) => write!(f, "apply spec.etcd.backup as CronJob {}", cron_job.name_any()),
            Self::DeleteCronJob(cron_job) => write!(f, "delete CronJob {}", cron_job.name_any()),
            Self::CreateJob(job) => write!(f, "create Job {}", job.name_any()),
            Self::DeleteJob(job) => write!(f, "delete Job {}", job.name_any()),
            Self::GrowClaim(claim, size) => write!(f, "grow claim {} to {}", claim.name_any(), size.0),
            Self::AnnotateClaim(claim, _) => write!(f, "annotate claim {}", claim.name_any()),
            Self::StopPod(pod) => write!(f, "stop pod {}", pod.name_any()),
            Self::ForcePod(pod) => write!(f, "delete pod {} by force", pod.name_any()),
            Self::DeleteClaim(claim) => write!(f, "delete claim {}", claim.name_any()),
            Self::ReplacePod(pod) | Self::EvictPod(pod, _) => write!(f, "restart pod {}", pod.name_any()),
            Self::ApplyBudget(budget) => write!(f, "apply PodDisruptionBudget {}", budget.name_any()),
            Self::MarkCaughtUp(pod) => write!(f, "apply a label to pod {}", pod.name_any()),
        }
    }
}
