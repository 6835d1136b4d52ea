//! The group epoch, and the target assignment that follows it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::assignors::{Candidate, Problem};
use super::{Assignor, ConsumerGroup, Topics};
use crate::config::Config;
use crate::coordinator::Context;
use crate::outbox::TooLarge;
use crate::records::consumer as records;

impl ConsumerGroup {
    /// Raises the epoch if a subscribed topic has appeared, grown or gone.
    pub(super) fn follow_topics(&mut self, cx: &mut Context, topics: &Topics) {
        let subscriptions = &mut self.members.subscriptions;
        if subscriptions.resolve(topics) && subscriptions.fingerprint() != self.fingerprint {
            self.raise_epoch(cx, format_args!("its topics changed"));
        }
    }

    /// Call this before writing the change itself. A log that had the change alone would never act on it.
    pub(super) fn raise_epoch(&mut self, cx: &mut Context, cause: fmt::Arguments) {
        (self.epoch, self.fingerprint) = (self.epoch.next(), self.members.subscriptions.fingerprint());
        tracing::info!(group = ?self.id, epoch = self.epoch.0, "rebalancing, because {cause}");
        let record = records::group_epoch(&self.id, self.epoch, self.fingerprint);
        cx.outbox.write([record]).expect("an epoch takes less room than a member");
    }

    /// The assignor that most members ask for. The order of the settings breaks a tie.
    pub(super) fn assignor(&self, config: &Config) -> Assignor {
        let votes = |assignor| self.members.iter().filter(|(_, it)| it.profile.assignor == Some(assignor)).count();
        let offered = config.consumers.assignors.iter().copied();
        offered.min_by_key(|assignor| Reverse(votes(*assignor))).expect("some assignor is offered")
    }

    /// Works out every member's target for the group epoch, and writes those that changed.
    pub(super) fn assign(&mut self, cx: &mut Context) -> Result<(), TooLarge> {
        let (mut subscriptions, mut numbers) = (Vec::new(), HashMap::new());
        for (subscription, topics) in self.members.subscriptions.iter() {
            // Members that subscribe alike share one copy, so its address names it.
            numbers.insert(Arc::as_ptr(subscription), subscriptions.len());
            subscriptions.push(topics.collect());
        }
        // Static members first, by instance id, so that their order outlives their member ids.
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|(_, member)| (member.profile.instance.is_none(), &member.profile.instance));
        let candidates = members.iter().map(|(_, member)| Candidate {
            subscription: numbers[&Arc::as_ptr(&member.profile.subscription)],
            previous: &member.target,
        });
        let targets = self.assignor(cx.config).assign(&Problem { subscriptions, members: candidates.collect() });

        let changed = members.into_iter().zip(targets).filter(|((_, member), target)| member.target != *target);
        for (id, target) in changed.map(|((id, _), target)| (id.clone(), target)).collect::<Vec<_>>() {
            cx.outbox.write([records::target(&self.id, &id, &target)])?;
            self.members.set_target(&id, target);
        }
        // Until this is written the targets may be part old and part new, and nobody acts on them.
        cx.outbox.write([records::assignment_epoch(&self.id, self.epoch)])?;
        self.assignment_epoch = self.epoch;
        Ok(())
    }
}
