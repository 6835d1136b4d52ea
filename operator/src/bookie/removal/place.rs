//! One ordinal of one zone: its pod, its claims, and what is noted on those.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::Shares;
use crate::bookie::claims::has_volume;
use crate::bookie::observed::Observed;
use crate::bookie::stateful_set::pod_of_claim;
use crate::control::Finding;
use crate::resources::Bookie;
use crate::workload::member::State;
use crate::workload::{Change, Component, Group, trouble};

/// On every claim: the id of the bookie that last ran on it.
pub(super) const ID_ANNOTATION: &str = "daybook.dev/bookie";
/// When the operator began a drain. One that a person began has none, and is never cancelled. This and the next are on
/// a place's first claim alone, so that each is one write, and that claim is deleted last.
pub(super) const DRAINING_ANNOTATION: &str = "daybook.dev/draining-since";
/// In place of that time, while the drain is called off.
pub(super) const CANCELLED: &str = "cancelled";
/// The id again, once no record names it. It takes the pod out of its StatefulSet.
pub(super) const DRAINED_ANNOTATION: &str = "daybook.dev/drained";

/// Kubernetes has by then missed the node for most of a minute already.
const SILENCE_GRACE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub(super) struct Place<'a> {
    /// Of its pod, whether or not that exists.
    pub(super) name: String,
    pub(super) zone: Option<String>,
    pub(super) ordinal: i32,
    pub(super) pod: Option<&'a Arc<Pod>>,
    /// In order of name.
    pub(super) claims: Vec<&'a Arc<PersistentVolumeClaim>>,
    /// The id that its pod gives now.
    pub(super) answer: Option<&'a str>,
    /// Why its pod will not be Ready, or will not stop, without a person's help.
    pub(super) trouble: Option<Finding>,
    pub(super) is_node_silent: bool,
}

/// Those that are `wanted`, and all that have a pod or a claim, in order of zone and ordinal.
pub(super) fn all<'a>(bookie: &Bookie, observed: &'a Observed, wanted: &Shares) -> Vec<Place<'a>> {
    let group = Group::of(bookie, Component::Bookie);
    let mut claims = BTreeMap::<_, Vec<_>>::new();
    for claim in &observed.removal.claims {
        if let Some(pod) = claim.metadata.name.as_deref().and_then(pod_of_claim) {
            claims.entry(pod).or_default().push(claim);
        }
    }
    let names = claims.keys().copied().chain(observed.bookies.pods.keys().map(String::as_str));
    let wanted = wanted.iter().flat_map(|(zone, count)| (0..*count).map(|ordinal| (zone.clone(), ordinal)));
    let mut seats: Vec<_> = names.filter_map(|name| seat(&group, name)).chain(wanted).collect();
    seats.sort();
    seats.dedup();

    let answers = || observed.answers.iter().filter_map(|(pod, answer)| Some((pod, answer.as_ref()?.id.as_str())));
    let place = |(zone, ordinal): (Option<String>, i32)| {
        let name = group.in_zone(zone.as_deref()).pod_name(ordinal);
        let (pod, now) = (observed.bookies.pods.get(&name), observed.bookies.now);
        let mut claims = claims.remove(&*name).unwrap_or_default();
        claims.sort_by_key(|claim| &claim.metadata.name);
        // Pods are asked by address, and one may have passed to another pod.
        let answer = observed.answers.get(&name).and_then(|answer| Some(answer.as_ref()?.id.as_str()));
        let answer = answer.filter(|id| answers().all(|(pod, other)| *pod == name || other != *id));
        let trouble = pod.filter(|pod| State::of(pod) != State::Ready).and_then(|pod| trouble::of(pod, now));
        let is_node_silent = pod.is_some_and(|pod| is_node_silent(pod, now));
        Place { name, zone, ordinal, pod, claims, answer, trouble, is_node_silent }
    };
    seats.into_iter().map(place).collect()
}

/// The zone and ordinal in a pod's name. It is by the name that a pod gets its claims, whatever their labels say.
fn seat(group: &Group, pod: &str) -> Option<(Option<String>, i32)> {
    let rest = pod.strip_prefix(&group.name())?.strip_prefix('-')?;
    let (zone, ordinal) = rest.rsplit_once('-').map_or((None, rest), |(zone, ordinal)| (Some(zone.into()), ordinal));
    Some((zone, ordinal.parse::<u16>().ok()?.into()))
}

/// When a kubelet falls silent, Kubernetes marks its pods as not Ready, and leaves what it last said of their containers.
fn is_node_silent(pod: &Pod, now: Timestamp) -> bool {
    let condition = |kind: &str| pod.status.as_ref()?.conditions.as_ref()?.iter().find(|it| it.type_ == kind);
    let unready = condition("Ready").filter(|it| it.status != "True");
    let since = unready.and_then(|it| it.last_transition_time.as_ref());
    since.is_some_and(|since| now.duration_since(since.0) > SILENCE_GRACE)
        && condition("ContainersReady").is_some_and(|it| it.status == "True")
        && pod.spec.as_ref().is_none_or(|spec| spec.readiness_gates.is_none())
}

impl<'a> Place<'a> {
    /// The id on its volumes. `None` while the claims and the pod do not all agree.
    pub(super) fn id(&self) -> Option<&'a str> {
        let mut noted = self.claims.iter().filter_map(|claim| id_on(claim));
        let id = noted.next()?;
        (noted.all(|other| other == id) && self.notes().is_empty()).then_some(id)
    }

    /// Whether anything says that this id is here.
    pub(super) fn accounts_for(&self, id: &str) -> bool {
        self.answer.map_or_else(|| self.id() == Some(id), |answer| answer == id)
    }

    /// Writes the pod's answer on the claims that lack it. What was noted of another id no longer holds.
    pub(super) fn notes(&self) -> Vec<Change> {
        let Some(id) = self.answer else { return Vec::new() };
        let note = vec![(ID_ANNOTATION, Some(id.into())), (DRAINING_ANNOTATION, None), (DRAINED_ANNOTATION, None)];
        let lacking = self.claims.iter().filter(|claim| has_volume(claim) && id_on(claim) != Some(id));
        lacking.map(|&claim| Change::AnnotateClaim(claim.clone(), note.clone())).collect()
    }

    pub(super) fn mark(&self, annotation: &'static str, value: Option<String>) -> Option<Change> {
        Some(Change::AnnotateClaim(self.noted_claims().next()?.clone(), vec![(annotation, value)]))
    }

    pub(super) fn draining_since(&self) -> Option<Timestamp> {
        self.marked(DRAINING_ANNOTATION)?.parse().ok()
    }

    pub(super) fn is_marked_cancelled(&self) -> bool {
        self.marked(DRAINING_ANNOTATION) == Some(CANCELLED)
    }

    pub(super) fn is_marked_drained(&self) -> bool {
        self.marked(DRAINED_ANNOTATION).is_some_and(|id| Some(id) == self.id())
    }

    /// Whether a bookie may have written here. A pod gets a node only together with volumes, so that also tells of
    /// claims which have lost their labels, and cannot be seen.
    pub(super) fn may_hold_records(&self) -> bool {
        self.claims.iter().any(|claim| has_volume(claim) && !is_going(claim))
            || self.node().is_some() && self.state() != State::Stopping
    }

    /// The next of the claims that have its id.
    pub(super) fn claim_to_delete(&self) -> Option<Change> {
        self.noted_claims().rfind(|claim| !is_going(claim)).cloned().map(Change::DeleteClaim)
    }

    pub(super) fn claim_being_deleted(&self) -> Option<String> {
        self.noted_claims().find(|claim| is_going(claim)).map(|claim| claim.name_any())
    }

    /// The pod, if it keeps deleted claims from going. A later one is on the claims that followed those.
    pub(super) fn pod_on_deleted_claims(&self) -> Option<&'a Arc<Pod>> {
        let deleted = self.noted_claims().filter_map(|claim| claim.metadata.deletion_timestamp.clone()).max()?;
        self.pod.filter(|pod| self.node().is_some() && pod.creation_timestamp().is_none_or(|made| made <= deleted))
    }

    pub(super) fn state(&self) -> State {
        self.pod.map_or(State::Missing, |pod| State::of(pod))
    }

    /// Whether its pod is away, and not just for a restart.
    pub(super) fn is_down(&self) -> bool {
        self.trouble.is_some() || self.is_node_silent
    }

    pub(super) fn node(&self) -> Option<&'a str> {
        self.pod?.spec.as_ref()?.node_name.as_deref()
    }

    pub(super) fn is_within(&self, shares: &Shares) -> bool {
        shares.get(&self.zone).is_some_and(|count| self.ordinal < *count)
    }

    fn marked(&self, annotation: &str) -> Option<&'a str> {
        self.noted_claims().next()?.annotations().get(annotation).map(String::as_str)
    }

    fn noted_claims(&self) -> impl DoubleEndedIterator<Item = &'a Arc<PersistentVolumeClaim>> {
        self.claims.iter().copied().filter(|claim| id_on(claim).is_some())
    }
}

fn id_on(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.annotations().get(ID_ANNOTATION).map(String::as_str)
}

fn is_going(claim: &PersistentVolumeClaim) -> bool {
    claim.metadata.deletion_timestamp.is_some()
}
