//! The lists of replicas that clients give for partitions.
//!
//! A list says which brokers are to own a partition, in order of preference, and by its length how many copies are
//! wanted. Copies are counted for a whole topic, so where its lists differ the longest decides.

use std::collections::BTreeSet;

use daybook_cluster::{Assignment, BrokerId, Topic, View};
use daybook_wire::{ResponseError, messages};

use super::Refusal;

/// The most that all the lists of one topic may name. It keeps the topic's record within the metadata store's limit.
const MAX_ASSIGNED_REPLICAS: usize = 60_000;

/// The brokers that a list may name.
pub(super) struct Registered(BTreeSet<BrokerId>);

impl Registered {
    pub(super) fn of(view: &View) -> Self {
        Self(view.brokers().map(|broker| broker.id).collect())
    }

    /// The list, if it has `length` brokers or none is asked for.
    pub(super) fn check(&self, list: &[messages::BrokerId], length: Option<usize>) -> Result<Vec<BrokerId>, Refusal> {
        let mut seen = BTreeSet::new();
        for broker in list.iter().map(|broker| BrokerId(broker.0)) {
            if !self.0.contains(&broker) {
                return Err(refuse(format!("broker {broker} is not running, so it cannot be given a partition")));
            }
            if !seen.insert(broker) {
                return Err(refuse(format!("a list of replicas names broker {broker} more than once")));
            }
        }
        match (list.len(), length) {
            (0, _) => Err(refuse("a list of replicas cannot be empty")),
            (given, Some(length)) if given != length => {
                Err(refuse(format!("a list has {given} replicas, and the topic's first partition has {length}")))
            }
            _ => Ok(list.iter().map(|broker| BrokerId(broker.0)).collect()),
        }
    }

    /// How long the list is that clients are shown. With few brokers, that is less than the replication factor.
    pub(super) fn shown(&self, topic: &Topic, index: i32) -> usize {
        topic.assignment.get(&index).map_or(topic.replication_factor as usize, Vec::len).min(self.0.len())
    }
}

pub(super) fn refuse(message: impl Into<String>) -> Refusal {
    Refusal::new(ResponseError::InvalidReplicaAssignment, message)
}

pub(super) fn check_size(assignment: &Assignment) -> Result<(), Refusal> {
    if assignment.values().map(Vec::len).sum::<usize>() > MAX_ASSIGNED_REPLICAS {
        let message = format!("the lists of one topic may name at most {MAX_ASSIGNED_REPLICAS} replicas in all");
        return Err(Refusal::new(ResponseError::PolicyViolation, message));
    }
    Ok(())
}

/// The length of a list, as a replication factor.
pub(super) fn copies(list: &[BrokerId]) -> i16 {
    list.len().try_into().unwrap_or(i16::MAX)
}
