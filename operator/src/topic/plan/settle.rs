//! The step that brings a topic to its holder's spec, and what the broker's answer to it means.

use std::collections::BTreeMap;

use daybook_admin::{self as admin, CallError, Code, NewTopic, TopicChange};
use daybook_settings::topic::{self as settings, MAX_PARTITIONS};

use super::{Plan, Step, facts};
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{Topic, TopicFacts, TopicSpec};

/// A part of the spec that cannot be had holds up no other, except that a topic is created whole or not at all.
pub(super) fn plan(resource: &Topic, topic: Option<&admin::Topic>) -> Plan {
    let (spec, name) = (&resource.spec, resource.topic_name());
    let mut config_keys = facts(resource).config_keys;
    let mut problems = Vec::new();
    let config = config(spec).map_err(|problem| problems.push(problem)).ok();
    let partitions = partitions(spec, topic).map_err(|problem| problems.push(problem)).ok().flatten();
    // The CRD has the same bound.
    let replication_factor = spec.replication_factor.map(|copies| i16::try_from(copies).unwrap_or(i16::MAX));

    let step = match topic {
        None => {
            let whole = config.filter(|_| problems.is_empty());
            whole.map(|config| Step::Create(NewTopic { name: name.into(), partitions, replication_factor, config }))
        }
        Some(topic) => {
            // One bad key holds back all of them. A misspelt `retention.ms` must not count as taken out, since the
            // default may delete records that were meant to stay.
            let edits = config.as_ref().map(|config| edits(config, &config_keys, topic)).unwrap_or_default();
            if let Some(config) = config.filter(|_| edits.is_empty()) {
                config_keys = config.into_keys().collect();
            }
            let partitions = partitions.filter(|&partitions| partitions > topic.partitions);
            let change = TopicChange { partitions, config: edits, ..TopicChange::default() };
            // A change is made whole or not at all, and the bookies may be too few. So the copies come last, and alone.
            let replication_factor = replication_factor.filter(|&copies| copies != topic.replication_factor);
            let of_copies = TopicChange { replication_factor, ..TopicChange::default() };
            [change, of_copies].into_iter().find(|change| *change != TopicChange::default()).map(Step::Change)
        }
    };
    let verdict = Verdict {
        serving: topic.is_some(),
        reconciling: step.as_ref().map(|_| Finding::new(Reason::Changing, "The topic is not yet as its spec asks.")),
        stalled: problems.into_iter().next(),
        degraded: None,
    };
    Plan { step, facts: described(name, topic, config_keys), verdict, ..Plan::default() }
}

/// In the plain form that brokers store, or `30d` would always look like drift.
fn config(spec: &TopicSpec) -> Result<BTreeMap<String, String>, Finding> {
    let checked = settings::check("spec.config", spec.config.iter().map(|(key, value)| (key, value.to_string())));
    checked.map_err(|errors| Finding::new(Reason::InvalidSpec, errors.to_string().replace('\n', "; ")))
}

fn partitions(spec: &TopicSpec, topic: Option<&admin::Topic>) -> Result<Option<i32>, Finding> {
    match (spec.partitions, topic.map(|topic| topic.partitions)) {
        (Some(wanted), Some(found)) if wanted < found => {
            let message =
                format!("The topic has {found} partitions, and cannot lose any. Set spec.partitions to {found}.");
            Err(Finding::new(Reason::CannotShrink, message))
        }
        (Some(wanted), _) if wanted > MAX_PARTITIONS => {
            let message = format!("A topic has at most {MAX_PARTITIONS} partitions. Lower spec.partitions.");
            Err(Finding::new(Reason::InvalidSpec, message))
        }
        (wanted, _) => Ok(wanted),
    }
}

fn edits(
    wanted: &BTreeMap<String, String>,
    set_before: &[String],
    topic: &admin::Topic,
) -> BTreeMap<String, Option<String>> {
    let ours = wanted.keys().chain(set_before);
    let differing = ours.filter(|&key| wanted.get(key) != topic.config.get(key));
    differing.map(|key| (key.clone(), wanted.get(key).cloned())).collect()
}

fn described(name: &str, topic: Option<&admin::Topic>, config_keys: Vec<String>) -> TopicFacts {
    TopicFacts {
        topic: Some(name.into()),
        partitions: topic.map(|topic| topic.partitions),
        replication_factor: topic.map(|topic| topic.replication_factor.into()),
        config_keys,
    }
}

impl Plan {
    /// What is left of the plan once its step has had this outcome.
    pub(in crate::topic) fn after(
        mut self,
        resource: &Topic,
        outcome: &Result<Option<admin::Topic>, CallError>,
    ) -> Self {
        let error = match outcome {
            Ok(None) => return Self { finalizer: false, step: None, is_silent: true, ..self },
            Ok(Some(topic)) => {
                let Self { facts, verdict, step, .. } = plan(resource, Some(topic));
                // The resource's status may still list keys that the step has just reset.
                let config_keys =
                    config(&resource.spec).map_or(facts.config_keys, |config| config.into_keys().collect());
                let copies_follow = matches!(step, Some(Step::Change(TopicChange { replication_factor: Some(_), .. })));
                let verdict = Verdict { reconciling: verdict.reconciling.filter(|_| copies_follow), ..verdict };
                return Self { step: None, facts: TopicFacts { config_keys, ..facts }, verdict, ..self };
            }
            Err(error) => error,
        };
        let message = format!("{error}.");
        match error.code() {
            Some(Code::NotEnoughBookies) => {
                let message = "The topic needs more copies than there are bookies. Lower its replicationFactor, or raise \
                               the Bookie's replicas, unless more are starting.";
                let finding = Some(Finding::new(Reason::NotEnoughBookies, message));
                *if self.expects_bookies { &mut self.verdict.reconciling } else { &mut self.verdict.stalled } = finding;
            }
            Some(Code::InvalidValue) => self.verdict.stalled = Some(Finding::new(Reason::InvalidSpec, message)),
            Some(Code::Forbidden) => {
                let message = format!("{message} To keep the topic instead, set deletionPolicy: Retain.");
                self.verdict.stalled = Some(Finding::new(Reason::NotAllowed, message));
            }
            _ => {
                // It may have been carried out, so its keys are ours to reset.
                self.record_keys();
                self.verdict.reconciling = Some(Finding::new(Reason::Retrying, format!("Will try again: {message}")));
            }
        }
        Self { step: None, ..self }
    }
}
