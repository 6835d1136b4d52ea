//! The writes that a plan can ask for.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;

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
