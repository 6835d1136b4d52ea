//! A classic group's members, indexed so that admitting one never has to visit the others.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use daybook_wire::ResponseError;

use crate::ids::{Identity, InstanceId, MemberId};

/// Where a member connected from. Only shown to people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Client {
    pub id: String,
    pub host: String,
}

/// A way of sharing out work that a member can follow, such as a consumer's assignor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub name: String,
    /// For the leader to read. The coordinator never looks inside.
    pub metadata: Bytes,
}

pub(super) struct Member {
    pub(super) instance: Option<InstanceId>,
    pub(super) client: Client,
    pub(super) session_timeout: Duration,
    pub(super) rebalance_timeout: Duration,
    /// The most preferred first.
    pub(super) protocols: Vec<Protocol>,
    pub(super) assignment: Bytes,
    /// It has not been part of a generation yet.
    pub(super) is_new: bool,
}

impl Member {
    pub(super) fn metadata(&self, protocol: Option<&str>) -> Bytes {
        let found = self.protocols.iter().find(|offered| Some(offered.name.as_str()) == protocol);
        found.map(|offered| offered.metadata.clone()).unwrap_or_default()
    }

    /// Each name once, however often the client repeated it.
    fn protocol_names(&self) -> BTreeSet<&str> {
        self.protocols.iter().map(|protocol| protocol.name.as_str()).collect()
    }
}

#[derive(Default)]
pub(super) struct Members {
    by_id: BTreeMap<MemberId, Member>,
    by_instance: BTreeMap<InstanceId, MemberId>,
    /// How many members offer each protocol.
    support: BTreeMap<String, usize>,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(super) fn get(&self, id: &MemberId) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub(super) fn holder_of(&self, instance: Option<&InstanceId>) -> Option<&MemberId> {
        self.by_instance.get(instance?)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&MemberId, &Member)> {
        self.by_id.iter()
    }

    /// The member that sent a request, unless it is unknown or another has taken over its instance id.
    pub(super) fn identify(&self, sender: &Identity) -> Result<&Member, ResponseError> {
        match (&sender.instance, self.holder_of(sender.instance.as_ref())) {
            (Some(_), None) => Err(ResponseError::UnknownMemberId),
            (Some(_), Some(holder)) if *holder != sender.member => Err(ResponseError::FencedInstanceId),
            _ => self.get(&sender.member).ok_or(ResponseError::UnknownMemberId),
        }
    }

    /// Adds a member, or replaces the one with this id.
    pub(super) fn insert(&mut self, id: MemberId, member: Member) {
        self.remove(&id);
        for name in member.protocol_names() {
            *self.support.entry(name.into()).or_default() += 1;
        }
        if let Some(instance) = &member.instance {
            self.by_instance.insert(instance.clone(), id.clone());
        }
        self.by_id.insert(id, member);
    }

    pub(super) fn remove(&mut self, id: &MemberId) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        for name in member.protocol_names() {
            let count = self.support.get_mut(name).expect("a member's protocols are counted");
            *count -= 1;
            if *count == 0 {
                self.support.remove(name);
            }
        }
        if let Some(instance) = &member.instance {
            self.by_instance.remove(instance);
        }
        Some(member)
    }

    /// Nobody is new to a generation once it has begun.
    pub(super) fn begin_generation(&mut self) {
        self.by_id.values_mut().for_each(|member| member.is_new = false);
    }

    pub(super) fn clear_assignments(&mut self) {
        self.by_id.values_mut().for_each(|member| member.assignment = Bytes::new());
    }

    /// Ignores a stranger, as Kafka does.
    pub(super) fn assign(&mut self, id: &MemberId, assignment: Bytes) {
        if let Some(member) = self.by_id.get_mut(id) {
            member.assignment = assignment;
        }
    }

    pub(super) fn all_support(&self, protocol: &str) -> bool {
        self.support.get(protocol).copied().unwrap_or(0) == self.len()
    }

    /// Each member votes for its favourite among the protocols that all support. The leader's order breaks a tie.
    pub(super) fn elect_protocol(&self, leader: &MemberId) -> Option<&str> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for member in self.by_id.values() {
            let favourite = member.protocols.iter().find(|protocol| self.all_support(&protocol.name))?;
            *votes.entry(&favourite.name).or_default() += 1;
        }
        let names = self.get(leader)?.protocols.iter().map(|protocol| protocol.name.as_str());
        names.rev().max_by_key(|name| votes.get(name))
    }

    /// The group waits as long as its most patient member.
    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.by_id.values().map(|member| member.rebalance_timeout).max().unwrap_or_default()
    }
}
