//! A consumer group's members, indexed so that a heartbeat never has to visit the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_wire::ResponseError;
use uuid::Uuid;

use super::subscriptions::{Subscription, Subscriptions};
use super::{Assignor, ConsumerRefusal, Partitions};
use crate::classic::Client;
use crate::ids::{Epoch, Identity, InstanceId, MemberId};

/// Each part has a record of its own.
pub(super) struct Member {
    pub(super) profile: Profile,
    /// What the assignor wants it to have.
    pub(super) target: Partitions,
    pub(super) standing: Standing,
}

/// What a member has said of itself.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Profile {
    pub(crate) instance: Option<InstanceId>,
    pub(crate) rack: Option<String>,
    pub(crate) client: Client,
    pub(crate) subscription: Arc<Subscription>,
    pub(crate) rebalance_timeout_ms: i32,
    pub(crate) assignor: Option<Assignor>,
}

/// Where a member stands on the way to its target.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) epoch: Epoch,
    /// What the member still believes, if the answer that gave it `epoch` was lost.
    pub(crate) previous_epoch: Epoch,
    pub(crate) progress: Progress,
    pub(crate) assigned: Partitions,
    /// It has been told to give these up, and holds them until it says that it has.
    pub(crate) revoking: Partitions,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    /// It has all of the target of its epoch.
    #[default]
    Stable,
    /// It gains nothing until it has given up what it must.
    Revoking,
    /// Others still hold some of its target.
    Waiting,
}

impl Standing {
    fn held(&self) -> impl Iterator<Item = &(Uuid, i32)> {
        self.assigned.0.iter().chain(&self.revoking.0)
    }

    pub(super) fn has_reached(&self, assignment_epoch: Epoch) -> bool {
        self.progress == Progress::Stable && self.epoch == assignment_epoch
    }
}

#[derive(Default)]
pub(super) struct Members {
    by_id: BTreeMap<MemberId, Member>,
    by_instance: BTreeMap<InstanceId, MemberId>,
    /// The partitions that some member is assigned or is giving up.
    held: BTreeSet<(Uuid, i32)>,
    pub(super) subscriptions: Subscriptions,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn get(&self, id: &MemberId) -> Option<&Member> {
        self.by_id.get(id)
    }

    /// # Panics
    ///
    /// If there is no such member.
    pub(super) fn known(&self, id: &MemberId) -> &Member {
        &self.by_id[id]
    }

    pub(super) fn holder_of(&self, instance: Option<&InstanceId>) -> Option<&MemberId> {
        self.by_instance.get(instance?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&MemberId, &Member)> {
        self.by_id.iter()
    }

    pub(super) fn is_held(&self, partition: &(Uuid, i32)) -> bool {
        self.held.contains(partition)
    }

    pub(super) fn hold_any_of(&self, standing: &Standing) -> bool {
        standing.held().any(|partition| self.is_held(partition))
    }

    /// The member that sent a request, unless it is unknown or another has taken over its instance id.
    pub(super) fn identify(&self, sender: &Identity) -> Result<&Member, ConsumerRefusal> {
        let Identity { member, instance } = sender;
        let refuse = |error, message| Err(ConsumerRefusal { error, message });
        match (instance, self.holder_of(instance.as_ref()), self.get(member)) {
            (Some(instance), None, _) => {
                refuse(ResponseError::UnknownMemberId, format!("No member has the instance id {instance:?}."))
            }
            (Some(instance), Some(holder), _) if holder != member => refuse(
                ResponseError::FencedInstanceId,
                format!("Member {holder:?} now has the instance id {instance:?}."),
            ),
            (_, _, None) => refuse(ResponseError::UnknownMemberId, format!("The group has no member {member:?}.")),
            (_, _, Some(found)) => Ok(found),
        }
    }

    pub(super) fn insert(&mut self, id: MemberId, mut member: Member) {
        member.profile.subscription = self.subscriptions.add(member.profile.subscription);
        self.by_instance.extend(member.profile.instance.clone().map(|instance| (instance, id.clone())));
        hold(&mut self.held, &member.standing);
        assert!(self.by_id.insert(id, member).is_none(), "a member id is used once");
    }

    pub(super) fn remove(&mut self, id: &MemberId) -> Member {
        let member = self.by_id.remove(id).expect("only members are removed");
        self.subscriptions.remove(&member.profile.subscription);
        if let Some(instance) = &member.profile.instance {
            self.by_instance.remove(instance);
        }
        release(&mut self.held, &member.standing);
        member
    }

    pub(super) fn set_target(&mut self, id: &MemberId, target: Partitions) {
        self.by_id.get_mut(id).expect("only members have targets").target = target;
    }

    pub(super) fn set_standing(&mut self, id: &MemberId, standing: Standing) {
        let member = self.by_id.get_mut(id).expect("only members hold partitions");
        release(&mut self.held, &member.standing);
        hold(&mut self.held, &standing);
        member.standing = standing;
    }
}

fn hold(held: &mut BTreeSet<(Uuid, i32)>, standing: &Standing) {
    for partition in standing.held() {
        assert!(held.insert(*partition), "{partition:?} was given a second owner");
    }
}

fn release(held: &mut BTreeSet<(Uuid, i32)>, standing: &Standing) {
    for partition in standing.held() {
        held.remove(partition);
    }
}
