//! Which topics there are, given those that the store has and the logs that the bookies have.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_ledger::restore::{Newest, RestoredLog};
use daybook_ledger::{LedgerId, LogId};
use daybook_metadata::Txn;

use crate::ids::{PartitionId, TopicId};
use crate::keys;
use crate::records::{Assignment, INTERNAL_TOPICS, Tombstone, Topic};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicChange {
    /// As it will be, or as it was if it is replaced.
    pub topic: Topic,
    pub fate: TopicFate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicFate {
    /// The store lacked it. Its settings are lost, so it keeps everything until a person says otherwise.
    BroughtBack,
    /// It has more partitions than the store knew of.
    Grown,
    /// A newer topic has its name, so it had been deleted. What is left of it is deleted again.
    Replaced,
}

pub(super) struct Catalog {
    topics: BTreeMap<TopicId, Topic>,
    tombstones: BTreeMap<TopicId, Tombstone>,
}

impl Catalog {
    pub(super) fn new(topics: Vec<Topic>, tombstones: Vec<Tombstone>) -> Self {
        let tombstones: BTreeMap<_, _> = tombstones.into_iter().map(|tombstone| (tombstone.id, tombstone)).collect();
        // A run that was killed may have written a topic's tombstone, and not yet the topic that replaces it.
        let topics = topics.into_iter().filter(|topic| !tombstones.contains_key(&topic.id));
        Self { topics: topics.map(|topic| (topic.id, topic)).collect(), tombstones }
    }

    /// Takes in what the logs say. Returns the changes, and the writes that make them, to be made in order.
    pub(super) fn catch_up(&mut self, logs: &BTreeMap<LogId, RestoredLog>) -> (Vec<TopicChange>, Txn) {
        let stored: BTreeMap<_, _> = self.topics.values().map(|topic| (topic.id, topic.partitions)).collect();
        let mut newest = BTreeMap::<TopicId, LedgerId>::new();
        let mut seen: Vec<_> = logs.iter().filter_map(|(id, log)| described(id, log)).collect();
        seen.sort_by_key(|(ledger, _)| std::cmp::Reverse(*ledger));
        for (ledger, seen) in seen.into_iter().filter(|(_, topic)| !self.tombstones.contains_key(&topic.id)) {
            newest.entry(seen.id).or_insert(ledger);
            let partitions = seen.partitions;
            let topic = self.topics.entry(seen.id).or_insert(seen);
            topic.partitions = topic.partitions.max(partitions);
        }

        // Ledger ids rise with time, so of the topics that have had one name, the last has the newest ledger.
        let mut topics: Vec<_> = std::mem::take(&mut self.topics).into_values().collect();
        topics.sort_by_key(|topic| newest.get(&topic.id).copied());
        let (mut named, mut changes, mut txn) = (BTreeMap::<Arc<str>, Topic>::new(), Vec::new(), Txn::new());
        for topic in topics {
            if let Some(topic) = named.insert(topic.name.clone(), topic) {
                let tombstone = Tombstone { name: topic.name.clone(), id: topic.id, partitions: topic.partitions };
                txn = txn.put(keys::tombstone(topic.id), &tombstone);
                changes.push(TopicChange { topic, fate: TopicFate::Replaced });
            }
        }
        for topic in named.into_values() {
            let fate = match stored.get(&topic.id) {
                None => Some(TopicFate::BroughtBack),
                Some(&partitions) => (partitions < topic.partitions).then_some(TopicFate::Grown),
            };
            if let Some(fate) = fate {
                txn = txn.put(keys::topic(&topic.name), &topic);
                changes.push(TopicChange { topic: topic.clone(), fate });
            }
            self.topics.insert(topic.id, topic);
        }
        (changes, txn)
    }

    pub(super) fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.topics.values().flat_map(Topic::partition_ids)
    }

    pub(super) fn name_of(&self, log: &LogId) -> Option<String> {
        let partition = PartitionId::of_log(log)?;
        Some(format!("{}-{}", self.topics.get(&partition.topic)?.name, partition.index))
    }
}

/// The topic as a partition's newest ledger shows it, and that ledger.
fn described(id: &LogId, log: &RestoredLog) -> Option<(LedgerId, Topic)> {
    let Newest { ledger, name, copies, minimum_copies } = log.newest.as_ref()?;
    let partition = PartitionId::of_log(id)?;
    let (name, partitions) = Topic::in_log_name(name, partition.index)?;
    let minimum = minimum_copies.to_string();
    // Whatever the brokers' defaults are, nothing may be taken out of a topic whose settings are lost.
    let policy = if INTERNAL_TOPICS.contains(&name) { "compact" } else { "delete" };
    let config = [
        ("cleanup.policy", policy),
        ("retention.ms", "-1"),
        ("retention.bytes", "-1"),
        ("min.insync.replicas", &minimum),
    ];
    let config = config.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    let replication_factor = i16::try_from(*copies).ok()?;
    Some((
        *ledger,
        Topic {
            name: name.into(),
            id: partition.topic,
            partitions,
            replication_factor,
            config,
            assignment: Assignment::new(),
        },
    ))
}
