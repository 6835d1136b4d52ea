//! SyncGroup, the second half of a rebalance: the leader's assignments are stored, then handed out.

use std::mem;

use bytes::Bytes;
use daybook_wire::ResponseError;

use super::{ClassicGroup, GroupState, Timer};
use crate::coordinator::Context;
use crate::ids::{Generation, GroupId, Identity, MemberId};
use crate::replies::Ticket;

#[derive(Debug)]
pub struct SyncRequest {
    pub group: GroupId,
    pub sender: Identity,
    pub generation: Generation,
    /// Newer clients repeat the protocol and its type, as a check.
    pub protocol_type: Option<String>,
    pub protocol: Option<String>,
    /// Only the leader's count. The coordinator never looks inside them.
    pub assignments: Vec<(MemberId, Bytes)>,
}

#[derive(Debug)]
pub struct Synced {
    pub protocol_type: String,
    pub protocol: Option<String>,
    pub assignment: Bytes,
}

pub type SyncResult = Result<Synced, ResponseError>;

impl ClassicGroup {
    /// Answers `ticket` now or later, unless it returns an error.
    pub(crate) fn sync(&mut self, cx: &mut Context, ticket: Ticket, sync: SyncRequest) -> Result<(), ResponseError> {
        self.check_current(&sync.sender, sync.generation)?;
        if sync.protocol_type.is_some_and(|sent| sent != self.protocol_type)
            || (sync.protocol.is_some() && sync.protocol != self.protocol)
        {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        if self.state == GroupState::PreparingRebalance {
            return Err(ResponseError::RebalanceInProgress);
        }

        let id = sync.sender.member;
        self.unsynced.remove(&id);
        if self.unsynced.is_empty() {
            self.deadlines.cancel(&Timer::Sync);
        }
        if let Some(earlier) = self.syncing.insert(id.clone(), ticket) {
            cx.answer_sync(earlier, Err(ResponseError::RebalanceInProgress));
        }
        if self.state == GroupState::CompletingRebalance && self.is_leader(&id) {
            self.take_assignments(cx, sync.assignments);
        }
        if self.state == GroupState::Stable {
            self.hand_out_assignments(cx);
        }
        Ok(())
    }

    fn take_assignments(&mut self, cx: &mut Context, assignments: Vec<(MemberId, Bytes)>) {
        self.members.clear_assignments();
        for (id, assignment) in assignments {
            self.members.assign(&id, assignment);
        }
        if self.store(cx).is_ok() {
            self.state = GroupState::Stable;
            let (generation, members) = (self.generation.0, self.members.len());
            tracing::info!(group = ?self.id, generation, members, "the group is stable");
        } else {
            self.members.clear_assignments();
            // Kafka's answer too. Clients know no better code for it, and would retry any other without end.
            self.refuse_syncs(cx, ResponseError::UnknownServerError);
            self.rebalance(cx, format_args!("the assignments could not be stored"));
        }
    }

    fn hand_out_assignments(&mut self, cx: &mut Context) {
        for (id, ticket) in mem::take(&mut self.syncing) {
            self.renew_session(cx, &id);
            let synced = Synced {
                protocol_type: self.protocol_type.clone(),
                protocol: self.protocol.clone(),
                assignment: self.members.get(&id).expect("only members wait").assignment.clone(),
            };
            cx.answer_sync(ticket, Ok(synced));
        }
    }

    pub(super) fn refuse_syncs(&mut self, cx: &mut Context, error: ResponseError) {
        for (id, ticket) in mem::take(&mut self.syncing) {
            self.renew_session(cx, &id);
            cx.answer_sync(ticket, Err(error));
        }
    }

    /// Heartbeats alone do not keep a place: a member that never asks for its share would leave it unworked.
    pub(super) fn sync_timed_out(&mut self, cx: &mut Context) {
        let late = mem::take(&mut self.unsynced);
        for id in &late {
            self.remove(cx, id, ResponseError::UnknownMemberId);
        }
        self.rebalance(cx, format_args!("{} members did not ask for their assignments in time", late.len()));
    }
}
