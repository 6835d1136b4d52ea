//! The StatefulSets, pods and budget of a group, as they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::member::{self, State};
use super::{Group, stateful_set, trouble};
use crate::control::Context;

const MAX_EVENTS: u32 = 500;

#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    pub(crate) sets: Vec<Arc<StatefulSet>>,
    pub(crate) pods: BTreeMap<String, Arc<Pod>>,
    /// For a StatefulSet that lacks a pod because the API server refuses it, the server's answer.
    pub(crate) refusals: BTreeMap<String, String>,
    /// That of the pods that have caught up.
    pub(crate) budget: Option<Arc<PodDisruptionBudget>>,
    pub(crate) now: Timestamp,
}

impl Observed {
    pub(crate) async fn read(context: &Context, group: &Group) -> Self {
        let sets = group.children(&context.stateful_sets);
        let mut refusals = BTreeMap::new();
        for set in &sets {
            let created = set.status.as_ref().map_or(0, |status| status.replicas);
            if created < stateful_set::replicas(set)
                && let Some(answer) = refusal(context, &group.namespace, set).await
            {
                refusals.insert(set.name_any(), answer);
            }
        }
        let pods = group.children(&context.pods).into_iter().map(|pod| (pod.name_any(), pod));
        let budget = group.child(&context.budgets, &group.name());
        Self { sets, pods: pods.collect(), refusals, budget, now: Timestamp::now() }
    }

    /// Without those that cannot stop, on a node that is gone. One that was scaled away would hold up all else for good.
    pub(crate) fn live_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values().filter(|pod| State::of(pod) != State::Stopping || trouble::of(pod, self.now).is_none())
    }

    /// Whether some pod became Ready no longer ago than this.
    pub(crate) fn has_one_ready_within(&self, age: SignedDuration) -> bool {
        let conditions = self.pods.values().flat_map(|pod| &pod.status).flat_map(|it| it.conditions.iter().flatten());
        let ready = conditions.filter(|it| it.type_ == "Ready" && it.status == "True");
        ready.flat_map(|it| &it.last_transition_time).any(|since| self.now.duration_since(since.0) < age)
    }

    /// Whether each pod is as its StatefulSet would now make it.
    pub(crate) fn are_all_current(&self) -> bool {
        self.sets.iter().flat_map(|set| member::of(set, self)).all(|member| !member.is_outdated)
    }

    pub(crate) fn set(&self, name: &str) -> Option<&Arc<StatefulSet>> {
        self.sets.iter().find(|set| set.metadata.name.as_deref() == Some(name))
    }
}

/// A StatefulSet tells of this only in events. They merely explain, so a failure to read them stops nothing.
async fn refusal(context: &Context, namespace: &str, set: &StatefulSet) -> Option<String> {
    let about_the_set = ListParams::default().fields(&format!("involvedObject.uid={}", set.uid()?)).limit(MAX_EVENTS);
    let events = Api::<Event>::namespaced(context.client.clone(), namespace).list(&about_the_set).await;
    let events = events.inspect_err(|error| tracing::warn!(%error, "cannot read the events of a StatefulSet")).ok()?;
    let attempts = events.into_iter().filter_map(|event| match event.reason.as_deref()? {
        "SuccessfulCreate" => Some((event.last_timestamp?, None)),
        "FailedCreate" => Some((event.last_timestamp?, event.message)),
        _ => None,
    });
    let message = attempts.max()?.1?;
    let answer = message.split_once("error: ").map_or(&*message, |(_, answer)| answer);
    // The controller races with itself now and then, and gets over it.
    (!answer.contains("already exists")).then(|| answer.to_owned())
}
