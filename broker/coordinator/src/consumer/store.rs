//! A consumer group from its records.

use std::collections::BTreeMap;

use super::members::{Member, Profile, Standing};
use super::{ConsumerGroup, Partitions};
use crate::coordinator::Context;
use crate::ids::{Epoch, GroupId, MemberId};
use crate::records::RecordError;
use crate::records::consumer::{self as records, Part};

/// The latest value of each of a group's keys. Compaction leaves them in any order, so they are joined up last.
#[derive(Default)]
pub(crate) struct StoredGroup {
    epoch: Option<(Epoch, i64)>,
    assignment_epoch: Option<Epoch>,
    profiles: BTreeMap<MemberId, Profile>,
    targets: BTreeMap<MemberId, Partitions>,
    standings: BTreeMap<MemberId, Standing>,
}

impl StoredGroup {
    pub(crate) fn replay(&mut self, part: Part, value: Option<&[u8]>) -> Result<(), RecordError> {
        fn set<T>(map: &mut BTreeMap<MemberId, T>, id: &str, value: Option<T>) {
            match value {
                Some(value) => map.insert(id.into(), value),
                None => map.remove(&id.into()),
            };
        }
        match part {
            Part::GroupEpoch => self.epoch = value.map(records::read_group_epoch).transpose()?,
            Part::AssignmentEpoch => self.assignment_epoch = value.map(records::read_assignment_epoch).transpose()?,
            Part::Profile(id) => set(&mut self.profiles, id, value.map(Profile::decode).transpose()?),
            Part::Target(id) => set(&mut self.targets, id, value.map(records::read_target).transpose()?),
            Part::Standing(id) => set(&mut self.standings, id, value.map(Standing::decode).transpose()?),
        }
        Ok(())
    }

    /// `None` unless it is a consumer group. Every member starts a full session, and a full rebalance timeout.
    pub(crate) fn restore(mut self, cx: &Context, id: &GroupId) -> Option<ConsumerGroup> {
        let mut group = ConsumerGroup::new(id.clone());
        (group.epoch, group.fingerprint) = self.epoch?;
        group.assignment_epoch = self.assignment_epoch.unwrap_or_default();
        for (id, profile) in self.profiles {
            let (target, mut standing) = (self.targets.remove(&id), self.standings.remove(&id));
            // Only in a log that was forced shut with a loss. With no standing the member is fenced, and joins again.
            if standing.take_if(|standing| group.members.hold_any_of(standing)).is_some() {
                tracing::warn!(group = ?group.id, member = ?id, "fencing a member that has another's partitions");
            }
            let member = Member { profile, target: target.unwrap_or_default(), standing: standing.unwrap_or_default() };
            group.members.insert(id.clone(), member);
            group.renew_session(cx, &id);
            group.time_revocation(cx, &id);
        }
        Some(group)
    }
}

impl ConsumerGroup {
    /// The keys of an empty group. The group epoch is the first of them to be written, and the last to go.
    pub(crate) fn keys(&self) -> Vec<Vec<u8>> {
        vec![Part::AssignmentEpoch.key(&self.id), Part::GroupEpoch.key(&self.id)]
    }
}
