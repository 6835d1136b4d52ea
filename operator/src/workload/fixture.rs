//! For tests of plans: just enough of the API server, its controllers and the kubelet.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use k8s_openapi::ByteString;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::budget::CAUGHT_UP_LABEL;
use super::{Change, Observed, is_caught_up, stateful_set, typed};
use crate::control::{Defaults, Finding, Reason};
use crate::pki::Lifetimes;

/// No pod with this image ever starts.
pub(crate) const BAD_IMAGE: &str = "daybook:typo";

pub(crate) fn defaults() -> Defaults {
    let lifetimes = Lifetimes { certificate: days(365), ca: days(3650), overlap: days(30) };
    Defaults { image: "daybook:1".into(), etcd_image: "etcd:1".into(), image_pull_secrets: Vec::new(), lifetimes }
}

pub(crate) fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}

pub(crate) fn secret(files: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Secret {
    let data = files.into_iter().map(|(key, text)| (key.into(), ByteString(text.into().into_bytes()))).collect();
    Secret { data: Some(data), ..Secret::default() }
}

/// The resource `main`, in the namespace `kafka`.
pub(crate) fn resource<K: DeserializeOwned>(spec: Value) -> K {
    let labels = json!({"app.kubernetes.io/instance": "argo-app"});
    let annotations = json!({"argocd.argoproj.io/tracking-id": "argo-app"});
    let metadata = json!({
        "name": "main", "namespace": "kafka", "uid": "1", "generation": 1, "labels": labels, "annotations": annotations,
    });
    typed(json!({"metadata": metadata, "spec": spec}))
}

#[track_caller]
pub(crate) fn assert_says(finding: &Option<Finding>, reason: Reason, words: &str) {
    assert!(finding.as_ref().is_some_and(|it| it.reason == reason && it.message.contains(words)), "{finding:?}");
}

/// No certificate can be made for the very start of the epoch.
pub(crate) fn today() -> Observed {
    Observed { now: "2030-01-01T00:00:00Z".parse().unwrap(), ..Observed::default() }
}

impl Observed {
    /// Passes over changes to other kinds.
    pub(crate) fn undergo(&mut self, change: &Change) {
        match change {
            Change::ApplySet(set, _) => {
                let mut set = StatefulSet::clone(set);
                let revision = &set.annotations()["daybook.dev/template"];
                set.status = typed(json!({"replicas": 0, "observedGeneration": 1, "updateRevision": revision}));
                set.metadata.generation = Some(1);
                self.sets.retain(|other| other.metadata.name != set.metadata.name);
                self.sets.push(Arc::new(set));
            }
            Change::ReleaseSet(set) => self.sets.retain(|other| other != set),
            Change::ApplyBudget(budget) if !budget.name_any().ends_with("-new") => {
                let least = json!(budget.spec)["minAvailable"].as_u64().unwrap() as usize;
                let allowed = self.pods.values().filter(|pod| is_caught_up(pod)).count().saturating_sub(least);
                let status = typed(json!({"disruptionsAllowed": allowed}));
                self.budget = Some(Arc::new(PodDisruptionBudget { status, ..PodDisruptionBudget::clone(budget) }));
            }
            Change::MarkCaughtUp(pod) => {
                self.edit_pod(&pod.name_any()).labels_mut().insert(CAUGHT_UP_LABEL.into(), "true".into());
            }
            Change::EvictPod(pod, _) => drop(self.pods.remove(&pod.name_any())),
            Change::ReplacePod(pod) => drop(self.pods.remove(&pod.name_any())),
            _ => {}
        }
    }

    /// Creates the pods that are missing. They are Ready at once, unless they have the bad image.
    pub(crate) fn start_pods(&mut self) {
        for set in &self.sets {
            for name in (0..stateful_set::replicas(set)).map(|ordinal| format!("{}-{ordinal}", set.name_any())) {
                self.pods.entry(name.clone()).or_insert_with(|| Arc::new(pod(set, &name)));
            }
        }
    }

    pub(crate) fn edit_pod(&mut self, name: &str) -> &mut Pod {
        Arc::make_mut(self.pods.get_mut(name).unwrap())
    }

    pub(crate) fn pod_spec(&self, name: &str) -> Value {
        json!(self.pods[name].spec)
    }

    pub(crate) fn has_argument(&self, pod: &str, argument: &str) -> bool {
        self.pod_spec(pod)["containers"][0]["args"].as_array().unwrap().contains(&json!(argument))
    }
}

fn pod(set: &StatefulSet, name: &str) -> Pod {
    static UIDS: AtomicU64 = AtomicU64::new(0);
    let mut pod = json!(set.spec.as_ref().unwrap().template);
    pod["metadata"]["name"] = json!(name);
    pod["metadata"]["uid"] = json!(UIDS.fetch_add(1, Ordering::Relaxed).to_string());
    pod["metadata"]["labels"]["controller-revision-hash"] = json!(set.status.as_ref().unwrap().update_revision);
    pod["status"] = if pod["spec"]["containers"][0]["image"] == BAD_IMAGE {
        json!({"containerStatuses": [{"image": BAD_IMAGE, "state": {"waiting": {"reason": "ImagePullBackOff"}}}]})
    } else {
        json!({"hostIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": "True"}]})
    };
    typed(pod)
}

/// A status of generation 1.
pub(crate) fn stalled<Status: DeserializeOwned>(reason: Reason) -> Status {
    let condition = json!({
        "type": "Stalled", "status": "True", "reason": format!("{reason:?}"), "message": "",
        "observedGeneration": 1, "lastTransitionTime": "1970-01-01T00:00:00Z",
    });
    typed(json!({"observedGeneration": 1, "conditions": [condition]}))
}
