//! How far the pods of a group are from what is wanted: the next pod to replace, and what to tell a person.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use kube::runtime::controller::Action;

use super::member::{self, Member, State};
use super::rolling::{self, Step};
use super::{Change, Group, Observed, budget, is_caught_up, stateful_set};
use crate::control::{Finding, Reason, Verdict};
use crate::pki::Lifetimes;
use crate::resources::{ConditionType, Status};

/// A roll and a node drain both stand still until the operator sees that a pod has caught up.
const CATCHING_UP_INTERVAL: Duration = Duration::from_secs(1);
/// The question is a load on etcd that grows with the pool, so a slow answer is followed by a longer rest.
const REST_PER_ASKING: u32 = 5;
/// Some troubles show only with time, or in places that are not watched.
const UNSETTLED_INTERVAL: Duration = Duration::from_secs(5);
const SETTLED_INTERVAL: Duration = Duration::from_secs(30);
/// After this, a group no longer counts as starting.
const START_LIMIT: SignedDuration = SignedDuration::from_mins(3);

pub(crate) struct Roll<'a> {
    pub(crate) members: Vec<Member>,
    /// What has to happen elsewhere before a pod that serves may be stopped, as in "etcd is Ready".
    pub(crate) hold: Option<String>,
    /// By pod, what its restart costs however long it is put off.
    pub(crate) warnings: BTreeMap<String, String>,
    objection: Option<Objection>,
    /// The first StatefulSet that Kubernetes does not yet have as it is wanted, and the kind of change, if that shows.
    pending: Option<(Option<Reason>, String)>,
    observed: &'a Observed,
}

/// Why the group cannot do without a pod now, though all may be Ready. Unlike a hold, it stops node drains too.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Objection {
    /// Says what is awaited.
    pub(crate) message: String,
    /// If it lasts.
    pub(crate) needs_a_person: bool,
    /// The pods that it can do without all the same.
    pub(crate) but: BTreeSet<String>,
}

impl Objection {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

impl<'a> Roll<'a> {
    pub(crate) fn new(wanted: &[Arc<StatefulSet>], observed: &'a Observed) -> Self {
        let pending = wanted.iter().find_map(|wanted| {
            let reason = match observed.set(&wanted.name_any()) {
                None if observed.pods.is_empty() => Some(Reason::Starting),
                None => Some(Reason::Scaling),
                Some(existing) if !stateful_set::has_template_of(existing, wanted) => Some(Reason::Rolling),
                Some(existing) if stateful_set::replicas(existing) != stateful_set::replicas(wanted) => {
                    Some(Reason::Scaling)
                }
                Some(existing) if stateful_set::revision(existing, wanted).is_none() => None,
                Some(_) => return None,
            };
            Some((reason, wanted.name_any()))
        });
        let members: Vec<_> = wanted.iter().flat_map(|set| member::of(set, observed)).collect();
        let surplus =
            observed.live_pods().map(|pod| pod.name_any()).find(|pod| members.iter().all(|it| it.name != *pod));
        let objection = surplus.map(|pod| Objection::new(format!("Waiting for pod {pod}, which is surplus, to stop.")));
        Self { members, hold: None, warnings: BTreeMap::new(), objection, pending, observed }
    }

    /// The first objection is the one that is shown.
    pub(crate) fn object(&mut self, objection: Objection) {
        match &mut self.objection {
            Some(first) => first.but.retain(|pod| objection.but.contains(pod)),
            None => self.objection = Some(objection),
        }
    }

    /// They go first in a plan, so that a budget is closed before a pod is taken in any other way.
    pub(crate) fn budgets(&self, group: &Group) -> Vec<Change> {
        if self.observed.sets.is_empty() || self.members.is_empty() {
            return Vec::new();
        }
        let absent = self.absent().map(|member| format!("Waiting for pod {} to be Ready.", member.name));
        let waiting = absent.or_else(|| Some(self.objection.as_ref()?.message.clone()));
        let caught_up = self.newcomers().filter(|_| waiting.is_none());
        let marks = caught_up.map(|member| Change::MarkCaughtUp(self.observed.pods[&member.name].clone()));
        // Surplus pods count for Kubernetes until they are told to stop.
        let running = self.observed.pods.values().filter(|pod| State::of(pod) != State::Stopping).count();
        let budgets = budget::both(group, self.members.len().max(running), waiting.as_deref());
        marks.chain(budgets.map(Change::ApplyBudget)).collect()
    }

    pub(crate) fn ready(&self) -> usize {
        self.members.iter().filter(|member| member.state == State::Ready).count()
    }

    /// Whether `needed` pods are Ready. One that is only starting waits for all, so that its first topic can use all.
    pub(crate) fn serves<Facts>(&self, needed: usize, before: Option<&Status<Facts>>) -> bool {
        let is_old = |pod: &Arc<Pod>| {
            pod.creation_timestamp().is_some_and(|time| self.observed.now.duration_since(time.0) > START_LIMIT)
        };
        let has_started = before.is_some_and(|status| status.is(ConditionType::Ready))
            || self.trouble().is_some()
            || self.observed.pods.values().any(is_old);
        self.ready() >= needed && (has_started || self.ready() == self.members.len())
    }

    pub(crate) fn trouble(&self) -> Option<&Finding> {
        self.members.iter().find_map(|member| member.trouble.as_ref())
    }

    /// Whether a change has yet to reach some pod, or to be seen to work there.
    pub(crate) fn is_unfinished(&self) -> bool {
        let is_whole = self.absent().is_none() && self.newcomers().next().is_none();
        self.pending.is_some() || !is_whole || self.step() != Step::Done
    }

    /// Whether it is unfinished, and will finish without a person's help. `was_refused` says that the last attempt to
    /// apply something was, so that a StatefulSet which lags may do so for ever.
    pub(crate) fn is_advancing(&self, was_refused: bool) -> bool {
        let is_stuck = self.trouble().is_some() || self.is_overdue() || (was_refused && self.pending.is_some());
        self.is_unfinished() && (!is_stuck || matches!(self.step(), Step::Replace(_)))
    }

    pub(crate) fn replacement(&self) -> Option<Change> {
        let Step::Replace(member) = self.step() else { return None };
        let pod = self.observed.pods[&member.name].clone();
        // Otherwise the budget is closed: it would refuse the operator, as it does every drain.
        Some(if member.state == State::Ready && self.objection.is_none() {
            Change::EvictPod(pod, self.warnings.get(&member.name).cloned())
        } else {
            Change::ReplacePod(pod)
        })
    }

    /// All at once, for the outdated pods that are of no more use.
    pub(crate) fn replacements_of(&self, is_useless: impl Fn(&Pod) -> bool) -> Vec<Change> {
        let outdated = self.members.iter().filter(|member| member.is_outdated && member.state != State::Stopping);
        let pods = outdated.map(|member| &self.observed.pods[&member.name]);
        pods.filter(|pod| is_useless(pod)).cloned().map(Change::ReplacePod).collect()
    }

    /// All but `serving`, which depends on what the pods are.
    pub(crate) fn verdict<Facts>(&self, before: Option<&Status<Facts>>) -> Verdict {
        let absent = self.absent();
        let degraded = absent.map(|Member { name, .. }| {
            Finding::new(Reason::PodsNotReady, format!("Pod {name} is not Ready. See kubectl describe pod {name}."))
        });
        let awaiting = |Member { name, .. }: &Member| {
            format!("Waiting for pod {name} to be Ready. If that lasts, see kubectl logs {name}.")
        };
        let catching_up = || match &self.objection {
            Some(objection) => (Reason::Rolling, objection.message.clone()),
            None => (Reason::Rolling, "Waiting for Kubernetes to open the disruption budget.".into()),
        };
        let is_last_behind = under_way(before) == Some(Reason::Rolling) && self.newcomers().next().is_some();
        let reconciling = match (self.step(), &self.pending) {
            (Step::Replace(member), _) => Some((Reason::Rolling, format!("Restarting pod {}.", member.name))),
            (_, Some((reason, set))) => {
                Some((reason.or(under_way(before)).unwrap_or(Reason::Rolling), format!("Applying StatefulSet {set}.")))
            }
            _ if self.trouble().is_some() => None,
            (Step::Await(member), _) => Some((Reason::Rolling, awaiting(member))),
            (Step::Held, _) if let Some(hold) = &self.hold => {
                Some((Reason::Rolling, format!("Pods restart once {hold}.")))
            }
            (Step::Held, _) => Some(catching_up()),
            (Step::Done, _) if absent.is_none() && is_last_behind => Some(catching_up()),
            (Step::Done, _) => {
                absent.map(|member| (under_way(before).unwrap_or(Reason::PodsNotReady), awaiting(member)))
            }
        };
        // A pod that is away for a change that someone asked for is no cause for alarm.
        let degraded = degraded.filter(|_| {
            self.trouble().is_some() || reconciling.as_ref().is_some_and(|(reason, _)| *reason == Reason::PodsNotReady)
        });
        let reconciling = reconciling.map(|(reason, message)| Finding::new(reason, message));
        let is_blocked = self.step() == Step::Held && self.is_overdue();
        let blocker = self.objection.as_ref().filter(|objection| is_blocked && objection.needs_a_person);
        let stalled = self.trouble().cloned().or(blocker.map(|it| Finding::new(Reason::Rolling, &it.message)));
        Verdict { serving: false, reconciling, stalled, degraded }
    }

    fn absent(&self) -> Option<&Member> {
        self.members.iter().find(|member| member.state != State::Ready)
    }

    /// Those whose pods have not yet been seen to catch up.
    fn newcomers(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| self.observed.pods.get(&member.name).is_some_and(|pod| !is_caught_up(pod)))
    }

    fn is_overdue(&self) -> bool {
        self.absent().is_none() && self.observed.is_overdue()
    }

    /// An outdated pod that may go despite an objection, since its restart may be what ends that: one that never caught
    /// up, which is how a revert heals such a change, or after a long wait for a person, any that can be spared.
    fn straggler(&self) -> Option<&Member> {
        let objection = self.objection.as_ref()?;
        let can_go = |member: &&Member| member.is_outdated && objection.but.contains(&member.name);
        // Once the change has been tried on a pod, and has not helped, it goes no further.
        let is_untried = self.newcomers().all(|member| member.is_outdated);
        let is_last_resort = objection.needs_a_person && self.is_overdue() && is_untried;
        self.newcomers().filter(can_go).last().or(self.members.iter().rfind(can_go).filter(|_| is_last_resort))
    }

    /// A StatefulSet that lags hides its outdated pods, and one of those may be about to go.
    fn step(&self) -> Step<'_> {
        let is_due = self.hold.is_none() && self.pending.is_none();
        match rolling::next(&self.members, is_due && self.objection.is_none() && self.observed.is_undisturbed()) {
            Step::Held if is_due => self.straggler().map_or(Step::Held, Step::Replace),
            step => step,
        }
    }
}

/// A change keeps its name until its last pod is Ready, though nothing but the status remembers what it was.
fn under_way<Facts>(before: Option<&Status<Facts>>) -> Option<Reason> {
    let reason = &before?.condition(ConditionType::Reconciling)?.reason;
    [Reason::Starting, Reason::Scaling, Reason::Rolling].into_iter().find(|known| format!("{known:?}") == *reason)
}

/// `asking` is how long the cluster took to say whether a pod may stop.
pub(crate) fn next_look(verdict: &Verdict, groups: &[&Observed], asking: Duration, lifetimes: &Lifetimes) -> Action {
    let interval = if groups.iter().any(|group| group.is_catching_up() && !group.is_overdue()) {
        CATCHING_UP_INTERVAL
    } else if verdict.reconciling.is_some() || verdict.degraded.is_some() {
        UNSETTLED_INTERVAL
    } else {
        SETTLED_INTERVAL
    };
    Action::requeue(lifetimes.interval().min(interval.max(asking * REST_PER_ASKING)))
}

/// Whether the status says so of the spec as it now is.
pub(crate) fn is_stalled_for<Facts>(
    status: Option<&Status<Facts>>,
    generation: Option<i64>,
    reasons: &[Reason],
) -> bool {
    let stalled = status
        .filter(|status| Some(status.observed_generation) == generation)
        .and_then(|status| status.condition(ConditionType::Stalled));
    stalled.is_some_and(|condition| reasons.iter().any(|reason| format!("{reason:?}") == condition.reason))
}
