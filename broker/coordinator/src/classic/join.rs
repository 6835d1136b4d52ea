//! JoinGroup: who is let in, and whether that takes a rebalance.

use std::time::Duration;

use bytes::Bytes;
use daybook_wire::ResponseError;

use super::members::{Client, Member, Protocol};
use super::{ClassicGroup, GroupState, Timer};
use crate::config::Config;
use crate::coordinator::Context;
use crate::ids::{Generation, GroupId, Identity, InstanceId, MemberId};
use crate::records::MAX_STRING_BYTES;
use crate::replies::Ticket;

/// The most ids that a group has handed out and not yet seen used.
const MAX_PENDING_MEMBERS: usize = 10_000;

#[derive(Clone, Debug)]
pub struct JoinRequest {
    pub group: GroupId,
    pub sender: Identity,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocol_type: String,
    pub protocols: Vec<Protocol>,
    /// The client's own account of why it joins, for the log.
    pub reason: Option<String>,
    /// The client can be told its id first and join with it second, so that its retries leave no ghosts behind.
    pub takes_id_first: bool,
    /// The client can be told that it leads but must not assign.
    pub can_skip_assignment: bool,
}

#[derive(Debug)]
pub struct Joined {
    pub member: MemberId,
    pub generation: Generation,
    pub protocol_type: String,
    pub protocol: String,
    pub leader: MemberId,
    pub skip_assignment: bool,
    /// Empty, except for the leader.
    pub members: Vec<JoinedMember>,
}

#[derive(Debug)]
pub struct JoinedMember {
    pub id: MemberId,
    pub instance: Option<InstanceId>,
    pub metadata: Bytes,
}

#[derive(Debug)]
pub struct JoinRefused {
    pub error: ResponseError,
    /// With `MemberIdRequired`, the id to come back with.
    pub member: MemberId,
}

pub type JoinResult = Result<Joined, JoinRefused>;

impl JoinRequest {
    /// The checks that need no group.
    pub(crate) fn check(&self, config: &Config) -> Result<(), ResponseError> {
        let mut stored = [self.protocol_type.as_str(), &self.client.id, &self.client.host]
            .into_iter()
            .chain(self.sender.instance.as_ref().map(InstanceId::as_str))
            .chain(self.protocols.iter().map(|protocol| protocol.name.as_str()));
        let offered: usize = self.protocols.iter().map(|protocol| protocol.name.len() + protocol.metadata.len()).sum();
        if !config.session_timeouts.contains(&self.session_timeout) {
            Err(ResponseError::InvalidSessionTimeout)
        } else if self.protocol_type.is_empty() || self.protocols.is_empty() {
            Err(ResponseError::InconsistentGroupProtocol)
        } else if stored.any(|text| text.len() > MAX_STRING_BYTES) || offered > config.max_write_bytes {
            Err(ResponseError::InvalidRequest)
        } else {
            Ok(())
        }
    }

    /// The member that this request describes, with what carries over from its `former` self.
    fn to_member(&self, former: Option<&Member>) -> Member {
        Member {
            instance: former.map_or(&self.sender.instance, |former| &former.instance).clone(),
            client: self.client.clone(),
            session_timeout: self.session_timeout,
            rebalance_timeout: self.rebalance_timeout,
            protocols: self.protocols.clone(),
            assignment: former.map(|former| former.assignment.clone()).unwrap_or_default(),
            is_new: former.is_none_or(|former| former.is_new),
        }
    }
}

impl ClassicGroup {
    /// Answers `ticket` now or later, unless it returns an error.
    pub(crate) fn join(&mut self, cx: &mut Context, ticket: Ticket, join: JoinRequest) -> Result<(), ResponseError> {
        let Identity { member: id, instance } = &join.sender;
        let replaced = self.members.holder_of(instance.as_ref()).filter(|_| id.is_empty()).cloned();

        if !self.has_room_for(cx.config, replaced.as_ref().unwrap_or(id)) {
            if self.remove(cx, id, ResponseError::GroupMaxSizeReached) {
                self.complete_join_if_ready(cx);
            }
            return Err(ResponseError::GroupMaxSizeReached);
        }
        let fits_in = join.protocol_type == self.protocol_type
            && join.protocols.iter().any(|protocol| self.members.all_support(&protocol.name));
        if !fits_in && !self.members.is_empty() {
            return Err(ResponseError::InconsistentGroupProtocol);
        }

        if id.is_empty() {
            let id = MemberId::generate(instance.as_ref().map_or(&join.client.id, InstanceId::as_str), cx.rng);
            match replaced {
                Some(replaced) => self.replace_static(cx, ticket, replaced, id, &join),
                None if instance.is_none() && join.takes_id_first => self.hand_out_id(cx, ticket, id, &join)?,
                None => self.admit(cx, ticket, id, &join),
            }
        } else if instance.is_none() && self.pending.remove(id) {
            self.admit(cx, ticket, id.clone(), &join);
        } else {
            self.rejoin(cx, ticket, &join)?;
        }
        Ok(())
    }

    fn has_room_for(&self, config: &Config, id: &MemberId) -> bool {
        match self.state {
            // Counting only those who have joined lets a group that is over the limit shrink to it.
            GroupState::PreparingRebalance => {
                self.joining.contains_key(id) || self.joining.len() < config.max_group_size
            }
            _ => self.members.get(id).is_some() || self.members.len() < config.max_group_size,
        }
    }

    fn hand_out_id(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        id: MemberId,
        join: &JoinRequest,
    ) -> Result<(), ResponseError> {
        if self.pending.len() >= MAX_PENDING_MEMBERS {
            return Err(ResponseError::CoordinatorNotAvailable);
        }
        self.pending.insert(id.clone());
        self.deadlines.set(Timer::Session(id.clone()), cx.now.instant + join.session_timeout);
        cx.answer_join(ticket, Err(JoinRefused { error: ResponseError::MemberIdRequired, member: id }));
        Ok(())
    }

    fn admit(&mut self, cx: &mut Context, ticket: Ticket, id: MemberId, join: &JoinRequest) {
        self.protocol_type.clone_from(&join.protocol_type);
        self.members.insert(id.clone(), join.to_member(None));
        self.renew_session(cx, &id);
        if let Some(delay) = &mut self.initial_delay {
            delay.saw_newcomer = true;
        }
        self.await_generation(cx, ticket, id, join, "a member joined");
    }

    fn rejoin(&mut self, cx: &mut Context, ticket: Ticket, join: &JoinRequest) -> Result<(), ResponseError> {
        let id = &join.sender.member;
        let member = self.members.identify(&join.sender)?;
        let unchanged = member.protocols == join.protocols;
        let only_missed_its_answer = match self.state {
            GroupState::CompletingRebalance => unchanged,
            // The leader joins again for reasons that the coordinator cannot see, such as new partitions.
            GroupState::Stable => unchanged && !self.is_leader(id),
            GroupState::Empty | GroupState::PreparingRebalance => false,
        };
        if only_missed_its_answer {
            cx.answer_join(ticket, Ok(self.joined(id)));
        } else {
            self.members.insert(id.clone(), join.to_member(Some(member)));
            self.await_generation(cx, ticket, id.clone(), join, "a member joined again");
        }
        Ok(())
    }

    /// A static member has restarted: the new id takes the old one's place, and the old one is fenced.
    fn replace_static(&mut self, cx: &mut Context, ticket: Ticket, old: MemberId, id: MemberId, join: &JoinRequest) {
        let member = join.to_member(self.members.get(&old));
        let led = self.is_leader(&old);
        if self.unsynced.contains(&old) {
            self.unsynced.insert(id.clone());
        }
        self.remove(cx, &old, ResponseError::FencedInstanceId);
        self.members.insert(id.clone(), member);
        self.renew_session(cx, &id);
        if led {
            self.leader = Some(id.clone());
        }

        // While assignments are awaited the leader may already be using the old id, so only a stable group carries on.
        // The new id is written first: a later coordinator that knew only the old one would fence the wrong process.
        let carries_on = self.state == GroupState::Stable
            && self.leader.as_ref().and_then(|leader| self.members.elect_protocol(leader)) == self.protocol.as_deref()
            && self.store(cx).is_ok();
        if !carries_on {
            return self.await_generation(cx, ticket, id, join, "a static member restarted");
        }
        let mut joined = self.joined(&id);
        if led && join.can_skip_assignment {
            joined.skip_assignment = true;
        } else if led {
            // An older client that knew it led would assign, and nobody would hear of it.
            joined.leader = old;
            joined.members.clear();
        }
        cx.answer_join(ticket, Ok(joined));
    }

    fn await_generation(&mut self, cx: &mut Context, ticket: Ticket, id: MemberId, join: &JoinRequest, cause: &str) {
        // The client has given up on its earlier request, but that connection still needs an answer to move on.
        if let Some(earlier) = self.joining.insert(id.clone(), ticket) {
            let refused = JoinRefused { error: ResponseError::RebalanceInProgress, member: id.clone() };
            cx.answer_join(earlier, Err(refused));
        }
        match join.reason.as_deref().unwrap_or_default() {
            "" => self.rebalance(cx, format_args!("{cause}: {id:?}")),
            reason => self.rebalance(cx, format_args!("{cause}: {id:?}, saying {reason:?}")),
        }
    }

    /// What `id` is told about the present generation.
    pub(super) fn joined(&self, id: &MemberId) -> Joined {
        let describe = |(id, member): (&MemberId, &Member)| JoinedMember {
            id: id.clone(),
            instance: member.instance.clone(),
            metadata: member.metadata(self.protocol.as_deref()),
        };
        Joined {
            member: id.clone(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone().expect("a generation with members has a protocol"),
            leader: self.leader.clone().expect("a generation with members has a leader"),
            skip_assignment: false,
            members: if self.is_leader(id) { self.members.iter().map(describe).collect() } else { Vec::new() },
        }
    }
}
