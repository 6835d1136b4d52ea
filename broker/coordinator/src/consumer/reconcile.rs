//! Moves one member towards its target: first it gives partitions up, then it gains those that nobody holds.

use std::time::Duration;

use super::members::{Member, Progress, Standing};
use super::{ConsumerGroup, ConsumerHeartbeat, Partitions, Timer};
use crate::coordinator::Context;
use crate::ids::{Epoch, MemberId};
use crate::outbox::TooLarge;

impl ConsumerGroup {
    /// Takes the member's next step, if it can, and says whether that changed what it is assigned.
    pub(super) fn reconcile(
        &mut self,
        cx: &mut Context,
        id: &MemberId,
        heartbeat: &ConsumerHeartbeat,
    ) -> Result<bool, TooLarge> {
        let member = self.members.known(id);
        let Some(next) = self.next_step(member, heartbeat).filter(|next| *next != member.standing) else {
            return Ok(false);
        };
        let is_news = next.assigned != member.standing.assigned;
        cx.outbox.write([next.encode(&self.id, id)])?;
        self.members.set_standing(id, next);
        self.time_revocation(cx, id);
        Ok(is_news)
    }

    fn next_step(&self, member: &Member, heartbeat: &ConsumerHeartbeat) -> Option<Standing> {
        let Member { standing: now, target, .. } = member;
        // A member that does not say what it reads may be reading anything.
        let may_read = |some: &Partitions| heartbeat.owned().is_none_or(|mut all| all.any(|it| some.0.contains(&it)));
        let is_revoking = now.progress == Progress::Revoking;
        if now.has_reached(self.assignment_epoch) || (is_revoking && may_read(&now.revoking)) {
            return None;
        }
        let step = |epoch: Epoch, progress, assigned, revoking| {
            Some(Standing { epoch, previous_epoch: now.epoch, progress, assigned, revoking })
        };

        let (mut assigned, revoking) = now.assigned.0.iter().partition(|it| target.0.contains(it));
        let revoking = Partitions(revoking);
        if !revoking.0.is_empty() && may_read(&revoking) {
            // Having just let go of some, it moves on by one, so that a late commit for those is refused.
            let epoch = if is_revoking { now.epoch.next() } else { now.epoch };
            return step(epoch, Progress::Revoking, Partitions(assigned), revoking);
        }
        let mut progress = Progress::Stable;
        for partition in target.0.difference(&now.assigned.0) {
            if !self.members.is_held(partition) || now.revoking.0.contains(partition) {
                assigned.insert(*partition);
            } else {
                progress = Progress::Waiting;
            }
        }
        step(self.assignment_epoch, progress, Partitions(assigned), Partitions::default())
    }

    /// Gives the member its rebalance timeout from now, if it has partitions to give up.
    pub(super) fn time_revocation(&mut self, cx: &Context, id: &MemberId) {
        let (member, timer) = (self.members.known(id), Timer::Revocation(id.clone()));
        if member.standing.revoking.0.is_empty() {
            self.deadlines.cancel(&timer);
        } else {
            let timeout = Duration::from_millis(member.profile.rebalance_timeout_ms.try_into().unwrap_or(0));
            self.deadlines.set(timer, cx.now.instant + timeout);
        }
    }
}
