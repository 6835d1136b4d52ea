//! One group's offsets in memory. Requests and the loader change them in the same way, in the order of the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_wire::Outcome;

use super::Committed;
use crate::ids::ProducerId;

/// What an offset's record holds. Times are in milliseconds since 1970.
#[derive(Clone, Debug)]
pub(crate) struct OffsetValue {
    pub(crate) committed: Committed,
    pub(crate) committed_at: i64,
    /// Set only by the versions of OffsetCommit that bring their own retention time.
    pub(crate) expires_at: Option<i64>,
}

struct Placed {
    /// Orders the group's records as the log does.
    place: u64,
    value: OffsetValue,
}

/// What is known of one partition. It is never empty.
#[derive(Default)]
pub(super) struct Slot {
    stable: Option<Placed>,
    pending: BTreeMap<ProducerId, Placed>,
}

impl Slot {
    pub(super) fn stable(&self) -> Option<&OffsetValue> {
        self.stable.as_ref().map(|it| &it.value)
    }

    /// The latest of the commits whose transactions are open.
    pub(super) fn pending(&self) -> Option<&OffsetValue> {
        self.pending.values().max_by_key(|it| it.place).map(|it| &it.value)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &OffsetValue> {
        self.stable.iter().chain(self.pending.values()).map(|it| &it.value)
    }
}

#[derive(Default)]
pub(crate) struct GroupOffsets {
    topics: BTreeMap<Arc<str>, BTreeMap<i32, Slot>>,
    places: u64,
    /// As in Kafka, a commit founds a group, which then outlasts its offsets until it is deleted or swept away.
    pub(super) founded: bool,
}

impl GroupOffsets {
    pub(crate) fn is_unused(&self) -> bool {
        !self.founded && self.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.topics.is_empty()
    }

    pub(super) fn slot(&self, topic: &str, partition: i32) -> Option<(&Arc<str>, &Slot)> {
        let (topic, partitions) = self.topics.get_key_value(topic)?;
        Some((topic, partitions.get(&partition)?))
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = (&Arc<str>, i32, &Slot)> {
        self.topics.iter().flat_map(|(topic, slots)| slots.iter().map(move |(index, slot)| (topic, *index, slot)))
    }

    pub(crate) fn stable(&self) -> impl Iterator<Item = (i32, &Committed)> {
        self.slots().filter_map(|(_, index, slot)| Some((index, &slot.stable()?.committed)))
    }

    /// Takes a commit, which is pending if a producer's `transaction` made it.
    pub(crate) fn put(
        &mut self,
        topic: &Arc<str>,
        partition: i32,
        value: OffsetValue,
        transaction: Option<ProducerId>,
    ) {
        self.founded = true;
        self.places += 1;
        let placed = Placed { place: self.places, value };
        let slot = self.topics.entry(topic.clone()).or_default().entry(partition).or_default();
        match transaction {
            Some(producer) => _ = slot.pending.insert(producer, placed),
            None => slot.stable = Some(placed),
        }
    }

    /// Settles the commit that `producer` has pending, unless a tombstone has taken it.
    pub(crate) fn settle(&mut self, topic: &str, partition: i32, producer: ProducerId, outcome: Outcome) {
        let Some(slot) = self.topics.get_mut(topic).and_then(|slots| slots.get_mut(&partition)) else { return };
        let Some(pending) = slot.pending.remove(&producer) else { return };
        if outcome == Outcome::Commit && slot.stable.as_ref().is_none_or(|stable| stable.place < pending.place) {
            slot.stable = Some(pending);
        }
        if slot.stable.is_none() && slot.pending.is_empty() {
            self.remove(topic, partition);
        }
    }

    /// Takes a tombstone.
    pub(crate) fn remove(&mut self, topic: &str, partition: i32) {
        if let Some(slots) = self.topics.get_mut(topic) {
            slots.remove(&partition);
            if slots.is_empty() {
                self.topics.remove(topic);
            }
        }
    }

    /// For a group that has been loaded: one with no offsets left in the log may well have been deleted.
    pub(crate) fn loaded(self) -> Self {
        Self { founded: !self.is_empty(), ..self }
    }
}
