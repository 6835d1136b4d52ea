//! The first half of a rebalance: waiting for members to join, then starting the next generation.

use std::time::Instant;
use std::{fmt, mem};

use daybook_wire::ResponseError;

use super::{ClassicGroup, GroupState, Timer};
use crate::coordinator::Context;
use crate::ids::MemberId;

/// An empty group does not know whom to expect, so it waits for as long as newcomers keep arriving.
pub(super) struct InitialDelay {
    pub(super) saw_newcomer: bool,
    limit: Instant,
}

impl ClassicGroup {
    /// Starts a rebalance, or moves on the one that is being prepared. Every change of membership ends here.
    pub(super) fn rebalance(&mut self, cx: &mut Context, cause: fmt::Arguments) {
        let before = mem::replace(&mut self.state, GroupState::PreparingRebalance);
        if before != GroupState::PreparingRebalance {
            tracing::info!(group = ?self.id, generation = self.generation.0, "rebalancing, because {cause}");
            self.unsynced.clear();
            self.deadlines.cancel(&Timer::Sync);
            self.refuse_syncs(cx, ResponseError::RebalanceInProgress);
        }
        if !self.deadlines.is_set(&Timer::Join) {
            let limit = cx.now.instant + self.members.rebalance_timeout();
            if before == GroupState::Empty {
                self.initial_delay = Some(InitialDelay { saw_newcomer: false, limit });
                self.deadlines.set(Timer::Join, cx.now.instant + cx.config.initial_rebalance_delay);
            } else {
                self.deadlines.set(Timer::Join, limit);
            }
        }
        self.complete_join_if_ready(cx);
    }

    pub(super) fn complete_join_if_ready(&mut self, cx: &mut Context) {
        let all_here = self.joining.len() == self.members.len() && self.pending.is_empty();
        if self.state == GroupState::PreparingRebalance && self.initial_delay.is_none() && all_here {
            self.begin_generation(cx);
        }
    }

    pub(super) fn join_timed_out(&mut self, cx: &mut Context) {
        if let Some(InitialDelay { saw_newcomer: true, limit }) = self.initial_delay.take()
            && cx.now.instant < limit
        {
            self.initial_delay = Some(InitialDelay { saw_newcomer: false, limit });
            self.deadlines.set(Timer::Join, limit.min(cx.now.instant + cx.config.initial_rebalance_delay));
            return;
        }
        // A static member keeps its place, and is assigned its share, for as long as its session lasts.
        let late =
            self.members.iter().filter(|(id, member)| member.instance.is_none() && !self.joining.contains_key(id));
        for id in late.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            tracing::info!(group = ?self.id, member = ?id, "removing a member that did not join the rebalance in time");
            self.remove(cx, &id, ResponseError::UnknownMemberId);
        }
        // With only absent static members there is nobody to lead. The next to join or expire sets the timer again.
        if self.members.is_empty() || !self.joining.is_empty() {
            self.begin_generation(cx);
        }
    }

    fn begin_generation(&mut self, cx: &mut Context) {
        self.deadlines.cancel(&Timer::Join);
        self.generation = self.generation.next();
        self.leader = self.elect_leader();
        self.protocol = self.leader.as_ref().and_then(|leader| self.members.elect_protocol(leader)).map(Into::into);
        if self.members.is_empty() {
            self.state = GroupState::Empty;
            self.emptied_at = Some(cx.now.unix_ms);
            tracing::info!(group = ?self.id, generation = self.generation.0, "the group is empty");
            // If even this does not fit, no earlier record of the group did, and so none needs replacing.
            _ = self.store(cx);
            return;
        }

        self.state = GroupState::CompletingRebalance;
        self.members.begin_generation();
        self.unsynced = self.members.iter().map(|(id, _)| id.clone()).collect();
        self.deadlines.set(Timer::Sync, cx.now.instant + self.members.rebalance_timeout());
        for (id, ticket) in mem::take(&mut self.joining) {
            self.renew_session(cx, &id);
            cx.answer_join(ticket, Ok(self.joined(&id)));
        }
    }

    /// The leader stays if it has joined. Otherwise the first to join leads.
    fn elect_leader(&self) -> Option<MemberId> {
        let first = || self.joining.iter().min_by_key(|(_, ticket)| **ticket).map(|(id, _)| id);
        self.leader.as_ref().filter(|leader| self.joining.contains_key(leader)).or_else(first).cloned()
    }
}
