//! Rebuilds a coordinator from its partition's records.

use std::collections::{BTreeMap, BTreeSet};

use daybook_wire::Marker;

use crate::classic::ClassicGroup;
use crate::config::{Config, Now};
use crate::consumer::StoredGroup;
use crate::coordinator::Coordinator;
use crate::ids::{GroupId, Producer, ProducerId};
use crate::membership::Membership;
use crate::offsets::{GroupOffsets, OffsetValue, Producers};
use crate::records::{GroupValue, Key, RecordError};

/// Holds only the latest value for each key, so its memory does not grow with the length of the log.
#[derive(Default)]
pub struct Loader {
    groups: BTreeMap<GroupId, Stored>,
    producers: Producers,
    skipped_types: BTreeSet<i16>,
}

#[derive(Default)]
struct Stored {
    membership: Option<GroupValue>,
    consumers: StoredGroup,
    offsets: GroupOffsets,
}

impl Loader {
    /// Takes the next record, in the order of the log.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), RecordError> {
        match Key::decode(key)? {
            Key::Offset { group, topic, partition } => self.replay_offset(group, topic, partition, value, None)?,
            Key::Group(group) => {
                self.groups.entry(group.into()).or_default().membership = value.map(GroupValue::decode).transpose()?;
            }
            Key::Consumer(group, part) => self.groups.entry(group.into()).or_default().consumers.replay(part, value)?,
            // Other types describe other kinds of group. After a rollback from a release that has them, those groups
            // lose their members but keep their offsets, and the rest of the partition is still served.
            Key::Other(record_type) => _ = self.skipped_types.insert(record_type),
        }
        Ok(())
    }

    /// Takes the next record, if its batch is transactional.
    pub fn replay_pending(&mut self, producer: Producer, key: &[u8], value: Option<&[u8]>) -> Result<(), RecordError> {
        let Key::Offset { group, topic, partition } = Key::decode(key)? else {
            return Err(RecordError::Malformed("it is in a transaction, and is not an offset"));
        };
        self.replay_offset(group, topic, partition, value, Some(producer))
    }

    /// Takes the next marker, which was written at `unix_ms`.
    pub fn replay_marker(&mut self, marker: &Marker, unix_ms: i64) {
        for (group, topic, partition) in self.producers.end(marker, unix_ms) {
            let offsets = &mut self.groups.entry(group).or_default().offsets;
            offsets.settle(&topic, partition, ProducerId(marker.producer_id), marker.outcome);
        }
    }

    fn replay_offset(
        &mut self,
        group: &str,
        topic: &str,
        partition: i32,
        value: Option<&[u8]>,
        transaction: Option<Producer>,
    ) -> Result<(), RecordError> {
        let entry = self.groups.entry(group.into());
        let (group, topic) = (entry.key().clone(), topic.into());
        let offsets = &mut entry.or_default().offsets;
        match value.map(OffsetValue::decode).transpose()? {
            Some(value) => offsets.put(&topic, partition, value, transaction.map(|producer| producer.id)),
            None => offsets.remove(&topic, partition),
        }
        if let Some(producer) = transaction {
            self.producers.touch(producer, &group, &topic, partition);
        }
        Ok(())
    }

    /// Every member starts a full session at `now`, so a stable group carries on without a rebalance.
    pub fn finish(self, config: Config, rng: fastrand::Rng, now: Now) -> Coordinator {
        if !self.skipped_types.is_empty() {
            tracing::warn!(types = ?self.skipped_types, "skipped group records of types unknown to this release");
        }
        let mut coordinator = Coordinator::new(config, rng);
        coordinator.producers = self.producers;
        for (id, stored) in self.groups {
            coordinator.with_group(now, &id, |group, cx| {
                group.offsets = stored.offsets.loaded();
                if let Some(consumers) = stored.consumers.restore(cx, &id) {
                    group.membership = Membership::Consumer(consumers);
                } else if let Some(value) = stored.membership {
                    let mut classic = ClassicGroup::new(id.clone());
                    classic.restore(cx, value);
                    group.membership = Membership::Classic(classic);
                }
            });
        }
        coordinator
    }
}
