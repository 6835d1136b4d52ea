//! The ways out of a consumer group: leaving, stepping out for a restart, being removed, and running out of time.

use std::collections::BTreeMap;
use std::time::Duration;

use daybook_wire::ResponseError;

use super::members::Standing;
use super::{ConsumerAnswer, ConsumerGroup, ConsumerHeartbeat, ConsumerResult, Partitions, Timer, Topics};
use crate::coordinator::Context;
use crate::ids::{Epoch, Identity, MemberId};
use crate::records::consumer as records;

impl ConsumerGroup {
    pub(super) fn leave(&mut self, cx: &mut Context, topics: &Topics, heartbeat: &ConsumerHeartbeat) -> ConsumerResult {
        let (id, epoch) = (&heartbeat.sender.member, heartbeat.epoch);
        let member = self.members.identify(&heartbeat.sender)?;
        if epoch == Epoch::STEP_OUT {
            // It reads nothing now. What it is assigned waits for its successor, for the rest of its session.
            let standing = Standing { epoch, revoking: Partitions::default(), ..member.standing.clone() };
            cx.outbox.write([standing.encode(&self.id, id)])?;
            self.members.set_standing(id, standing);
            self.time_revocation(cx, id);
        } else {
            self.members.subscriptions.resolve(topics);
            self.remove(cx, &[(id.clone(), "it left")]);
        }
        Ok(ConsumerAnswer { member: id.clone(), epoch, interval: Duration::ZERO, assignment: None })
    }

    /// LeaveGroup, by which an administrator removes members.
    pub(crate) fn evict(&mut self, cx: &mut Context, leavers: &[Identity]) -> Vec<Result<(), ResponseError>> {
        let find = |leaver: &Identity| match self.members.holder_of(leaver.instance.as_ref()) {
            Some(holder) if leaver.member.is_empty() => Ok(holder.clone()),
            _ => self.members.identify(leaver).map(|_| leaver.member.clone()).map_err(|refusal| refusal.error),
        };
        let found: Vec<_> = leavers.iter().map(find).collect();
        let leavers: Vec<_> = found.iter().flatten().map(|id| (id.clone(), "LeaveGroup named it")).collect();
        self.remove(cx, &leavers);
        found.into_iter().map(|found| found.map(drop)).collect()
    }

    pub(crate) fn handle_timeout(&mut self, cx: &mut Context) {
        let due = std::iter::from_fn(|| self.deadlines.pop_due(cx.now.instant)).map(|timer| match timer {
            Timer::Session(id) => (id, "its session timed out"),
            Timer::Revocation(id) => (id, "it did not give up partitions within its rebalance timeout"),
        });
        let due: Vec<_> = due.collect();
        self.remove(cx, &due);
    }

    /// Removes members, each for its reason, and frees what they held. The next heartbeat shares that out.
    pub(super) fn remove(&mut self, cx: &mut Context, leavers: &[(MemberId, &str)]) {
        let leavers: BTreeMap<_, _> = leavers.iter().map(|(id, reason)| (id, reason)).collect();
        if leavers.is_empty() {
            return;
        }
        for (&id, reason) in &leavers {
            tracing::info!(group = ?self.id, member = ?id, "removing a member, because {reason}");
            self.members.remove(id);
            self.cancel_timers(id);
        }
        self.raise_epoch(cx, format_args!("it lost {} of its members", leavers.len()));
        for id in leavers.into_keys() {
            cx.outbox.write(records::removal(&self.id, id)).expect("a few keys fit in a write");
        }
    }

    pub(super) fn cancel_timers(&mut self, id: &MemberId) {
        self.deadlines.cancel(&Timer::Session(id.clone()));
        self.deadlines.cancel(&Timer::Revocation(id.clone()));
    }
}
