//! Staying in a group and going from it: heartbeats, the right to commit, leaving and expiry.

use std::time::Duration;

use daybook_wire::ResponseError;

use super::{ClassicGroup, GroupState, JoinRefused, Timer};
use crate::coordinator::Context;
use crate::ids::{Generation, Identity, MemberId};

/// How long a new member's first join may wait. Its client may have given up, and it cannot heartbeat to say otherwise.
const NEW_MEMBER_JOIN_TIMEOUT: Duration = Duration::from_secs(300);

impl ClassicGroup {
    pub(crate) fn heartbeat(
        &mut self,
        cx: &mut Context,
        sender: &Identity,
        generation: Generation,
    ) -> Result<(), ResponseError> {
        self.check_current(sender, generation)?;
        self.renew_session(cx, &sender.member);
        if self.state == GroupState::PreparingRebalance { Err(ResponseError::RebalanceInProgress) } else { Ok(()) }
    }

    /// Whether `sender` may commit offsets now. A member's commit counts as a heartbeat.
    pub(crate) fn accept_commit(
        &mut self,
        cx: &mut Context,
        sender: &Identity,
        generation: Generation,
    ) -> Result<(), ResponseError> {
        // Tools, and consumers that choose their own partitions, commit from outside while nobody is inside.
        if generation.0 < 0 && self.state == GroupState::Empty {
            return Ok(());
        }
        self.check_current(sender, generation)?;
        // The member knows the new generation, but not yet which partitions are its own in it.
        if self.state == GroupState::CompletingRebalance {
            return Err(ResponseError::RebalanceInProgress);
        }
        self.renew_session(cx, &sender.member);
        Ok(())
    }

    /// Whether a transaction may commit offsets on behalf of `sender`. Older producers do not say for whom they act.
    pub(crate) fn accept_transaction(&self, sender: &Identity, generation: Generation) -> Result<(), ResponseError> {
        let is_anonymous = sender.member.is_empty() && sender.instance.is_none();
        if generation.0 < 0 && (is_anonymous || self.state == GroupState::Empty) {
            return Ok(());
        }
        self.check_current(sender, generation)
    }

    pub(crate) fn leave(&mut self, cx: &mut Context, leavers: &[Identity]) -> Vec<Result<(), ResponseError>> {
        let before = self.members.len();
        let outcomes = leavers.iter().map(|leaver| self.remove_leaver(cx, leaver)).collect();
        match before - self.members.len() {
            0 => self.complete_join_if_ready(cx),
            left => self.rebalance(cx, format_args!("{left} of its {before} members left")),
        }
        outcomes
    }

    fn remove_leaver(&mut self, cx: &mut Context, leaver: &Identity) -> Result<(), ResponseError> {
        let id = if leaver.member.is_empty() {
            // An administrator names a static member by its instance id alone.
            self.members.holder_of(leaver.instance.as_ref()).ok_or(ResponseError::UnknownMemberId)?
        } else if self.pending.contains(&leaver.member) {
            &leaver.member
        } else {
            self.members.identify(leaver).map(|_| &leaver.member)?
        };
        self.remove(cx, &id.clone(), ResponseError::UnknownMemberId);
        Ok(())
    }

    pub(super) fn session_timed_out(&mut self, cx: &mut Context, id: &MemberId) {
        let Some(member) = self.members.get(id) else {
            self.pending.remove(id);
            return self.complete_join_if_ready(cx);
        };
        // A member cannot heartbeat while its request waits here. Its session starts again with the answer.
        let is_waiting = self.joining.contains_key(id) || self.syncing.contains_key(id);
        if member.is_new || !is_waiting {
            self.remove(cx, id, ResponseError::UnknownMemberId);
            self.rebalance(cx, format_args!("the session of {id:?} timed out"));
        }
    }

    pub(super) fn check_current(&self, sender: &Identity, generation: Generation) -> Result<(), ResponseError> {
        self.members.identify(sender)?;
        if generation == self.generation { Ok(()) } else { Err(ResponseError::IllegalGeneration) }
    }

    pub(super) fn renew_session(&mut self, cx: &Context, id: &MemberId) {
        let member = self.members.get(id).expect("only members have sessions");
        let timeout = if member.is_new { NEW_MEMBER_JOIN_TIMEOUT } else { member.session_timeout };
        self.deadlines.set(Timer::Session(id.clone()), cx.now.instant + timeout);
    }

    /// Forgets a member or a pending id, answers whatever it waits for with `error`, and says whether it was known.
    pub(super) fn remove(&mut self, cx: &mut Context, id: &MemberId, error: ResponseError) -> bool {
        if let Some(ticket) = self.joining.remove(id) {
            cx.answer_join(ticket, Err(JoinRefused { error, member: id.clone() }));
        }
        if let Some(ticket) = self.syncing.remove(id) {
            cx.answer_sync(ticket, Err(error));
        }
        self.unsynced.remove(id);
        self.deadlines.cancel(&Timer::Session(id.clone()));
        self.pending.remove(id) || self.members.remove(id).is_some()
    }
}
