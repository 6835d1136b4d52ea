//! Working out the moves that put partitions where a person has assigned them, and spread the others evenly.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_ledger::chain::{Chain, Owner};
use daybook_metadata::{Guard, Stored};

use super::spread::spread;
use crate::ids::{PartitionId, TopicId};
use crate::keys;
use crate::records::Topic;
use crate::view::View;

pub(super) struct Move {
    pub(super) partition: PartitionId,
    pub(super) chain: Option<Stored<Chain>>,
    pub(super) to: Owner,
    /// Keeps a late transaction from creating a chain for a topic that has been deleted and swept.
    pub(super) topic_exists: Guard,
}

/// Remembers what its plans gave each broker, so that a change to one topic costs no look at the others. It must be
/// dropped if a plan is not carried out.
#[derive(Default)]
pub(super) struct Planner {
    brokers: Vec<Owner>,
    /// How many unassigned partitions each of them has, of each topic and in all.
    shares: BTreeMap<TopicId, Vec<usize>>,
    loads: Vec<usize>,
}

impl Planner {
    pub(super) fn knows_brokers(&self, view: &View) -> bool {
        view.takers().eq(self.brokers.iter().copied())
    }

    pub(super) fn knows_topic(&self, id: TopicId) -> bool {
        self.shares.contains_key(&id)
    }

    /// The moves, starting with those of partitions that nobody serves. `changed` has every topic that has changed, or
    /// whose owners have, since the last plan.
    pub(super) fn plan(&mut self, view: &View, changed: &BTreeSet<TopicId>) -> Vec<Move> {
        if self.knows_brokers(view) {
            for share in changed.iter().filter_map(|id| self.shares.remove(id)) {
                self.loads.iter_mut().zip(share).for_each(|(load, count)| *load -= count);
            }
            let names = changed.iter().filter_map(|&id| Some(&view.topic_by_id(id)?.name));
            let topics = BTreeSet::from_iter(names).into_iter().filter_map(|name| view.catalog.topics.get(name));
            let moves = self.place(view, topics.collect());
            // What a deleted topic leaves uneven, only the others can make up for.
            let least = self.loads.iter().min().unwrap_or(&0);
            if self.loads.iter().all(|load| load - least <= 1) {
                return moves;
            }
        }
        let brokers: Vec<_> = view.takers().collect();
        *self = Self { loads: vec![0; brokers.len()], shares: BTreeMap::new(), brokers };
        self.place(view, view.catalog.topics.values().collect())
    }

    fn place(&mut self, view: &View, topics: Vec<&Stored<Arc<Topic>>>) -> Vec<Move> {
        let Self { brokers, shares, loads } = self;
        if brokers.is_empty() {
            return Vec::new();
        }
        // By id, not by incarnation: a broker that is back before it was missed keeps its partitions, under new epochs.
        let places: BTreeMap<_, _> = brokers.iter().enumerate().map(|(place, broker)| (broker.node, place)).collect();
        let owner = |partition| view.chain(partition)?.value.owner;
        let place = |partition| places.get(&owner(partition)?.node).copied();
        let is_free = |partition: &PartitionId| view.assigned_owner(*partition).is_none();
        let current: Vec<Vec<_>> =
            topics.iter().map(|topic| topic.value.partition_ids().filter(is_free).map(place).collect()).collect();

        let mut moves = Vec::new();
        for (topic, wanted) in topics.into_iter().zip(spread(loads.clone(), &current)) {
            let share = shares.entry(topic.value.id).or_insert(vec![0; brokers.len()]);
            for &place in &wanted {
                share[place] += 1;
                loads[place] += 1;
            }
            let mut spread_out = wanted.into_iter().map(|place| brokers[place]);
            for partition in topic.value.partition_ids() {
                let to =
                    view.assigned_owner(partition).or_else(|| spread_out.next()).expect("every free one has a place");
                if owner(partition) != Some(to) {
                    let topic_exists = Guard::Created(keys::topic(&topic.value.name), topic.created);
                    moves.push(Move { partition, chain: view.chain(partition).cloned(), to, topic_exists });
                }
            }
        }
        moves.sort_by_cached_key(|planned| view.leader(planned.partition).is_some());
        moves
    }
}
