//! OffsetFetch.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_wire::ResponseError;
use uuid::Uuid;

use super::Committed;
use super::store::Slot;
use crate::coordinator::Coordinator;
use crate::ids::{Generation, GroupId, MemberId};
use crate::outbox::Held;

#[derive(Debug)]
pub struct FetchRequest<'a> {
    pub group: GroupId,
    /// Only members of the consumer protocol name themselves.
    pub member: Option<MemberId>,
    pub epoch: Generation,
    /// `None` for all that the group has.
    pub wanted: Option<&'a [(&'a str, i32)]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fetched {
    pub stable: Offsets,
    /// Commits whose transactions are still open. They are not to be shown, but say that the stable ones may change.
    pub pending: Offsets,
}

/// Offsets by topic name and partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets(BTreeMap<Arc<str>, BTreeMap<i32, Committed>>);

impl Coordinator {
    /// An unknown group has no offsets, which is no error.
    pub fn fetch(&self, fetch: &FetchRequest) -> Held<Result<Fetched, ResponseError>> {
        let Some(group) = self.groups.get(&fetch.group) else { return self.outbox.hold(Ok(Fetched::default())) };
        self.outbox.hold(group.membership.accept_fetch(fetch.member.as_ref(), fetch.epoch).map(|()| {
            let mut fetched = Fetched::default();
            match fetch.wanted {
                Some(wanted) => {
                    for &(topic, partition) in wanted {
                        if let Some((topic, slot)) = group.offsets.slot(topic, partition) {
                            fetched.add(topic, partition, slot);
                        }
                    }
                }
                None => group.offsets.slots().for_each(|(topic, partition, slot)| fetched.add(topic, partition, slot)),
            }
            fetched
        }))
    }
}

impl Fetched {
    fn add(&mut self, topic: &Arc<str>, partition: i32, slot: &Slot) {
        for (offsets, value) in [(&mut self.stable, slot.stable()), (&mut self.pending, slot.pending())] {
            if let Some(value) = value {
                offsets.0.entry(topic.clone()).or_default().insert(partition, value.committed.clone());
            }
        }
    }
}

impl Offsets {
    pub fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.0.get(topic)?.get(&partition)
    }

    /// Every topic that has an offset, with those offsets.
    pub fn topics(&self) -> impl Iterator<Item = (&str, &BTreeMap<i32, Committed>)> {
        self.0.iter().map(|(topic, partitions)| (&**topic, partitions))
    }

    /// Whether [`Self::retain_current`] would keep them all.
    pub fn are_current(&self, topic_id: impl Fn(&str) -> Option<Uuid>) -> bool {
        self.topics().all(|(topic, partitions)| {
            let current = topic_id(topic);
            partitions.values().all(|committed| Some(committed.topic_id) == current)
        })
    }

    /// Keeps only the offsets that were committed for the topic that bears each name now.
    pub fn retain_current(&mut self, topic_id: impl Fn(&str) -> Option<Uuid>) {
        self.0.retain(|topic, partitions| {
            let current = topic_id(topic);
            partitions.retain(|_, committed| Some(committed.topic_id) == current);
            !partitions.is_empty()
        });
    }
}
