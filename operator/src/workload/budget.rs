//! The disruption budgets of a group. They let one pod go at a time, to a node drain or to a roll.
//!
//! A pod is Ready before it has caught up, and Kubernetes knows only of Ready. So the main budget counts just the pods
//! that the operator has labelled. A new pod lacks the label, and nothing has to happen in time to hold the next
//! eviction back. A pod that no budget selects can be evicted freely, so a second budget holds the new ones.
//!
//! A label is never taken off, since Kubernetes does not count again for a budget that a pod has left. Instead, while
//! anything is amiss, the main budget is closed: it asks for every pod.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::member::State;
use super::{Group, Observed, typed};

pub(super) const CAUGHT_UP_LABEL: &str = "daybook.dev/caught-up";
/// For a person whose drain waits. A change of it also has Kubernetes count again, as it must once a pod is labelled.
const WAITING_ANNOTATION: &str = "daybook.dev/waiting";
/// A wait that lasts longer is no part of an ordinary restart.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// `waiting` says why no pod may go now.
pub(super) fn both(group: &Group, pods: usize, waiting: Option<&str>) -> [Arc<PodDisruptionBudget>; 2] {
    let budget = |name: String, operator: &str, mut spec: Value| {
        let mut metadata = group.metadata(name);
        metadata.annotations = waiting.map(|why| [(WAITING_ANNOTATION.into(), why.into())].into());
        let label = json!({"key": CAUGHT_UP_LABEL, "operator": operator});
        spec["selector"] = json!({"matchLabels": group.selector(), "matchExpressions": [label]});
        // A pod that is down costs nothing to move, and may need another node to come up.
        spec["unhealthyPodEvictionPolicy"] = json!("AlwaysAllow");
        Arc::new(typed(json!({"metadata": metadata, "spec": spec})))
    };
    // No wait makes it safer to stop the only pod.
    let is_alone = pods == 1;
    let spare = usize::from(is_alone || waiting.is_none());
    [
        budget(group.name(), "Exists", json!({"minAvailable": pods - spare})),
        budget(format!("{}-new", group.name()), "DoesNotExist", json!({"maxUnavailable": usize::from(is_alone)})),
    ]
}

pub(crate) fn is_caught_up(pod: &Pod) -> bool {
    pod.labels().contains_key(CAUGHT_UP_LABEL)
}

impl Observed {
    pub(crate) fn are_all_ready(&self) -> bool {
        self.live_pods().all(|pod| State::of(pod) == State::Ready)
    }

    /// Whether every pod is Ready and has caught up, and Kubernetes would let one be evicted.
    pub(crate) fn is_undisturbed(&self) -> bool {
        let allows_one = self.budget.as_ref().is_some_and(|budget| {
            let status = budget.status.as_ref().filter(|it| it.observed_generation == budget.metadata.generation);
            status.is_some_and(|status| status.disruptions_allowed > 0)
        });
        allows_one && self.are_all_ready() && self.live_pods().all(|pod| is_caught_up(pod))
    }

    /// Whether the pods are Ready and the budget waits for something that no watch will tell of.
    pub(super) fn is_catching_up(&self) -> bool {
        let is_waiting = self.budget.as_ref().is_some_and(|it| it.annotations().contains_key(WAITING_ANNOTATION));
        is_waiting && !self.pods.is_empty() && self.are_all_ready()
    }

    /// Whether no pod could be evicted for a long time. A roll that advances opens the budget at each step.
    pub(super) fn is_overdue(&self) -> bool {
        let statuses = self.budget.iter().flat_map(|budget| &budget.status);
        let has_allowed_none = statuses.flat_map(|status| status.conditions.iter().flatten()).any(|it| {
            let has_lasted = self.now.duration_since(it.last_transition_time.0) > PATIENCE;
            it.type_ == "DisruptionAllowed" && it.status == "False" && has_lasted
        });
        // A pod that has been away for long gets its time to catch up.
        has_allowed_none && !self.has_one_ready_within(PATIENCE)
    }
}
