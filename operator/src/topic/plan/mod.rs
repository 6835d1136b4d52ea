//! From what was observed to what is to be done, with no I/O: who holds the topic, and whether it is to go.

mod settle;

use std::collections::BTreeSet;
use std::sync::Arc;

use daybook_admin::{self as admin, NewTopic, TopicChange};
use kube::ResourceExt;

use crate::control::{Finding, Reason, Verdict};
use crate::resources::ConditionType::{Reconciling, Stalled};
use crate::resources::{Bookie, Broker, DeletionPolicy, Topic, TopicFacts, is_paused};
use crate::tenancy::{Bounds, Claim, Cluster, Found, current_status, first, is_deleted, was_well};
use crate::topic::finalizer::has_finalizer;

pub(super) struct Observed<'a> {
    pub(super) resource: &'a Topic,
    /// Every resource that names this topic, this one included, in the order in which they were first seen.
    pub(super) claimants: &'a [Arc<Topic>],
    pub(super) cluster: &'a Cluster<admin::Topic>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Create(NewTopic),
    Change(TopicChange),
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    /// Whether the resource is to have our finalizer.
    pub(super) finalizer: bool,
    pub(super) step: Option<Step>,
    /// These two are as things stand before the step.
    pub(super) facts: TopicFacts,
    pub(super) verdict: Verdict,
    /// The status stays as it is, since nothing is known that would be worth a write.
    pub(super) is_silent: bool,
    /// More bookies may yet register without anyone's help.
    pub(super) expects_bookies: bool,
}

pub(super) fn plan(observed: &Observed) -> Plan {
    let resource = observed.resource;
    let plan = unpaused(observed);
    if !is_paused(resource) {
        return on_record_first(resource, plan);
    }
    // A pause holds back a deletion of data, but is no reason for a namespace to hang when none is due.
    let finalizer = has_finalizer(resource) && (plan.finalizer || !is_deleted(resource));
    Plan { finalizer, step: None, ..plan }
}

/// A status write fails if the resource changes meanwhile, so one that follows the step may never be made. The hold that
/// a deletion needs, and keys that may have to be reset, are therefore written first, which wakes the resource again.
/// A new topic that is to be retained goes without, since it would triple the writes for a batch of them.
fn on_record_first(resource: &Topic, mut plan: Plan) -> Plan {
    if matches!(plan.step, Some(Step::Create(_))) && !plan.finalizer {
        return plan;
    }
    let has_new_keys = plan.record_keys();
    if has_new_keys || (plan.finalizer && !holds(resource)) {
        plan.step = None;
    }
    plan
}

fn unpaused(&Observed { resource, claimants, cluster }: &Observed) -> Plan {
    // The hold on the topic and the keys that were set outlast the cluster's resources, as its data does.
    let as_before = Plan { facts: facts(resource), ..Plan::default() };
    // One that is turned away gives up its hold, and remembers its keys in case it gets the topic back.
    let config_keys = as_before.facts.config_keys.clone();
    let turned_away = Plan { facts: TopicFacts { config_keys, ..TopicFacts::default() }, ..Plan::default() };
    // A loser stays one, whatever becomes of the holder or the cluster. It would otherwise bring its own retention, or
    // its deletion policy, to records that were never meant for it.
    if let Some(message) = lost_conflict(resource) {
        return turned_away.stalled(Reason::Conflict, message.into());
    }
    let (broker, bookie, topic) = match cluster.present(resource) {
        Ok(present) => present,
        Err(verdict) => return Plan { verdict, ..as_before },
    };
    if let Err(message) = check_allowed(resource, broker) {
        return turned_away.stalled(Reason::NotAllowed, message);
    }
    if let Some(holder) = holder(claimants, broker).filter(|holder| holder.metadata.uid != resource.metadata.uid) {
        let message = format!(
            "The Topic {}/{} claimed the topic {} first. Delete this one. Or, to have it take over once the other is \
             gone, change its spec then, or create it again.",
            holder.namespace().unwrap_or_default(),
            holder.name_any(),
            resource.topic_name(),
        );
        return turned_away.stalled(Reason::Conflict, message);
    }

    let deletes = resource.spec.deletion_policy == DeletionPolicy::Delete;
    if is_deleted(resource) {
        // One that never held the topic may only seem to be first, because the holder was deleted along with it.
        if !(deletes && holds(resource) && has_finalizer(resource)) {
            return Plan { is_silent: true, ..as_before };
        }
        let name = resource.broker_path();
        let message =
            format!("The topic is to be deleted through the Broker {name}. To keep it, set deletionPolicy: Retain.");
        let verdict = Verdict::waiting(Reason::Deleting, message);
        let step = matches!(topic, Found::Listed(_)).then_some(Step::Delete);
        return Plan { finalizer: true, step, verdict, ..as_before };
    }
    let as_before = Plan { finalizer: deletes && holds(resource), ..as_before };
    match topic.listed(resource) {
        Ok(topic) => Plan { finalizer: deletes, expects_bookies: !is_settled(bookie), ..settle::plan(resource, topic) },
        Err(verdict) => Plan { verdict, is_silent: topic.is_a_brief_outage() && was_well(resource), ..as_before },
    }
}

impl Plan {
    /// Counts the step's keys among those that the resource has set, and says whether any is new there.
    fn record_keys(&mut self) -> bool {
        let mut keys: BTreeSet<_> = self.facts.config_keys.drain(..).collect();
        let recorded = keys.len();
        match &self.step {
            Some(Step::Create(topic)) => keys.extend(topic.config.keys().cloned()),
            Some(Step::Change(change)) => keys.extend(change.config.keys().cloned()),
            Some(Step::Delete) | None => {}
        }
        self.facts.config_keys.extend(keys);
        self.facts.config_keys.len() > recorded
    }

    fn stalled(mut self, reason: Reason, message: String) -> Self {
        self.verdict.stalled = Some(Finding::new(reason, message));
        self
    }
}

fn check_allowed(resource: &Topic, broker: &Broker) -> Result<(), String> {
    Bounds::of(broker, resource.own_namespace()).check(Topic::PLURAL, resource.topic_name())
}

fn holder<'a>(claimants: &'a [Arc<Topic>], broker: &Broker) -> Option<&'a Topic> {
    let is_in_the_running = |each: &Topic| holds(each) || !(is_deleted(each) || lost_conflict(each).is_some());
    first(claimants.iter().filter(|each| check_allowed(each, broker).is_ok() && is_in_the_running(each)), holds)
}

/// What the status says, if this very spec has lost the topic to another.
fn lost_conflict(resource: &Topic) -> Option<&str> {
    let stalled = current_status(resource)?.condition(Stalled)?;
    (stalled.reason == format!("{:?}", Reason::Conflict)).then_some(&stalled.message)
}

fn facts(resource: &Topic) -> TopicFacts {
    resource.status.as_ref().map(|status| status.facts.clone()).unwrap_or_default()
}

fn holds(resource: &Topic) -> bool {
    resource.status.as_ref().is_some_and(|status| status.facts.topic.is_some())
}

fn is_settled(bookie: &Bookie) -> bool {
    current_status(bookie).is_some_and(|status| !status.is(Reconciling))
}
