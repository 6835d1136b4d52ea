//! Rebuilds a coordinator from its partition's records.

use std::collections::{BTreeMap, BTreeSet};

use crate::classic::ClassicGroup;
use crate::config::{Config, Now};
use crate::coordinator::Coordinator;
use crate::ids::GroupId;
use crate::membership::Membership;
use crate::offsets::{Committed, Offsets};
use crate::records::{GroupValue, Key, RecordError};

/// Holds only the latest value for each key, so its memory does not grow with the length of the log.
#[derive(Default)]
pub struct Loader {
    groups: BTreeMap<GroupId, Stored>,
    skipped_types: BTreeSet<i16>,
}

#[derive(Default)]
struct Stored {
    membership: Option<GroupValue>,
    offsets: Offsets,
}

impl Loader {
    /// Takes the next record, in the order of the log.
    pub fn replay(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), RecordError> {
        match Key::decode(key)? {
            Key::Offset { group, topic, partition } => {
                let offsets = &mut self.groups.entry(group.into()).or_default().offsets;
                match value {
                    Some(value) => offsets.insert(topic, partition, Committed::decode(value)?),
                    None => offsets.remove(topic, partition),
                }
            }
            Key::Group(group) => {
                self.groups.entry(group.into()).or_default().membership = value.map(GroupValue::decode).transpose()?;
            }
            // Other types describe other kinds of group. After a rollback from a release that has them, those groups
            // lose their members but keep their offsets, and the rest of the partition is still served.
            Key::Other(record_type) => _ = self.skipped_types.insert(record_type),
        }
        Ok(())
    }

    /// Every member starts a full session at `now`, so a stable group carries on without a rebalance.
    pub fn finish(self, config: Config, rng: fastrand::Rng, now: Now) -> Coordinator {
        if !self.skipped_types.is_empty() {
            tracing::warn!(types = ?self.skipped_types, "skipped group records of types unknown to this release");
        }
        let mut coordinator = Coordinator::new(config, rng);
        for (id, stored) in self.groups {
            coordinator.with_group(now, &id, |group, cx| {
                group.offsets = stored.offsets;
                if let Some(value) = stored.membership {
                    let mut classic = ClassicGroup::new(id.clone());
                    classic.restore(cx, value);
                    group.membership = Membership::Classic(classic);
                }
            });
        }
        coordinator
    }
}
