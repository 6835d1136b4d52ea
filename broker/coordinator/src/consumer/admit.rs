//! Whom a heartbeat comes from, and what it changes about that member. A refusal here has changed nothing.

use std::sync::Arc;

use daybook_wire::ResponseError;

use super::members::{Member, Profile, Standing};
use super::{Assignor, ConsumerGroup, ConsumerHeartbeat, ConsumerRefusal, Partitions, Subscription, Topics};
use crate::coordinator::Context;
use crate::ids::{Epoch, MemberId};
use crate::outbox::TooLarge;
use crate::pattern::Pattern;
use crate::records::{Record, consumer as records};

pub(crate) struct Admission {
    pub(super) id: MemberId,
    pub(super) change: Option<Box<Change>>,
}

/// A member that is new, has changed, or takes the place of a static member that stepped out.
pub(super) struct Change {
    former: Option<MemberId>,
    member: Member,
    resubscribes: bool,
    /// Known to fit in one write.
    records: Vec<Record>,
}

impl ConsumerGroup {
    pub(crate) fn admit(
        &mut self,
        cx: &mut Context,
        heartbeat: &ConsumerHeartbeat,
    ) -> Result<Admission, ConsumerRefusal> {
        let mut id = heartbeat.sender.member.clone();
        let (is_member, max_size) = (self.members.get(&id).is_some(), cx.config.consumers.max_size);
        if cx.outbox.is_full() {
            // A slow log must not cost members their sessions.
            if is_member {
                self.renew_session(cx, &id);
            }
            return Err(ConsumerRefusal::new(ResponseError::CoordinatorNotAvailable, "The coordinator is busy."));
        }
        if !is_member && self.members.len() >= max_size {
            let message = format!("The group is full: group.consumer.max.size is {max_size}.");
            return Err(ConsumerRefusal::new(ResponseError::GroupMaxSizeReached, message));
        }
        if id.is_empty() {
            id = MemberId::generate(&heartbeat.client.id, cx.rng);
        }
        let former = if heartbeat.epoch == Epoch::JOIN {
            self.place_for(&id, heartbeat)?
        } else {
            check_epoch(&self.members.identify(&heartbeat.sender)?.standing, heartbeat)?;
            Some(id.clone())
        };
        Ok(Admission { change: self.change(cx, &id, former, heartbeat)?, id })
    }

    /// The member whose place a joiner takes. That may be itself: its answer was lost, or it was fenced and has let go.
    fn place_for(&self, id: &MemberId, heartbeat: &ConsumerHeartbeat) -> Result<Option<MemberId>, ConsumerRefusal> {
        match self.members.holder_of(heartbeat.sender.instance.as_ref()) {
            Some(holder) if holder != id && self.members.known(holder).standing.epoch != Epoch::STEP_OUT => {
                let message = format!("Member {holder:?} has this instance id until it leaves or its session ends.");
                Err(ConsumerRefusal::new(ResponseError::UnreleasedInstanceId, message))
            }
            Some(holder) => Ok(Some(holder.clone())),
            None => Ok(self.members.get(id).map(|_| id.clone())),
        }
    }

    fn change(
        &self,
        cx: &Context,
        id: &MemberId,
        former: Option<MemberId>,
        heartbeat: &ConsumerHeartbeat,
    ) -> Result<Option<Box<Change>>, ConsumerRefusal> {
        let before = former.as_ref().map(|former| self.members.known(former));
        let (profile, resubscribes) = heartbeat.to_profile(before.map(|member| &member.profile))?;
        let takes_over = before.is_some_and(|member| member.standing.epoch == Epoch::STEP_OUT);
        if !takes_over && before.is_some_and(|member| member.profile == profile) {
            return Ok(None);
        }
        let mut member = match before {
            Some(before) => Member { profile, target: before.target.clone(), standing: before.standing.clone() },
            None => Member { profile, target: Partitions::default(), standing: Standing::default() },
        };
        let mut records = Vec::new();
        if takes_over {
            (member.standing.epoch, member.standing.previous_epoch) = (Epoch::JOIN, Epoch::JOIN);
            records.extend(former.iter().filter(|it| *it != id).flat_map(|it| records::removal(&self.id, it)));
            records.extend([records::target(&self.id, id, &member.target), member.standing.encode(&self.id, id)]);
        }
        records.push(member.profile.encode(&self.id, id));
        if records.iter().map(Record::size).sum::<usize>() > cx.config.max_write_bytes {
            return Err(TooLarge.into());
        }
        Ok(Some(Box::new(Change { former, member, resubscribes, records })))
    }

    pub(super) fn apply(&mut self, cx: &mut Context, topics: &Topics, id: &MemberId, change: Box<Change>) {
        let Change { former, member, resubscribes, records } = *change;
        if former.as_ref() != Some(id) && self.members.get(id).is_some() {
            self.remove(cx, &[(id.clone(), "it joined again under another's instance id")]);
        }
        // Counted for a moment more, so that what the subscription stands for need not be worked out again.
        let subscription = self.members.subscriptions.add(member.profile.subscription.clone());
        if let Some(former) = former {
            self.members.remove(&former);
            if former != *id {
                self.cancel_timers(&former);
            }
        }
        self.members.insert(id.clone(), member);
        self.members.subscriptions.remove(&subscription);
        if resubscribes || self.epoch == Epoch::JOIN {
            self.members.subscriptions.resolve(topics);
            self.raise_epoch(cx, format_args!("{id:?} joined or changed its subscription"));
        } else {
            self.follow_topics(cx, topics);
        }
        cx.outbox.write(records).expect("their size was checked");
    }
}

/// One epoch behind is forgiven, for a lost answer, unless the member reads something that it is no longer assigned.
fn check_epoch(standing: &Standing, heartbeat: &ConsumerHeartbeat) -> Result<(), ConsumerRefusal> {
    let (sent, current) = (heartbeat.epoch, standing.epoch);
    let owns_only_its_own = || heartbeat.owned().is_some_and(|mut all| all.all(|it| standing.assigned.0.contains(&it)));
    if sent == current || (sent == standing.previous_epoch && current != Epoch::STEP_OUT && owns_only_its_own()) {
        return Ok(());
    }
    let message =
        format!("The member's epoch is {}, not {}: give up all partitions and join again.", current.0, sent.0);
    Err(ConsumerRefusal::new(ResponseError::FencedMemberEpoch, message))
}

impl ConsumerHeartbeat {
    /// The member's profile after this heartbeat, and whether its subscription is a different one.
    fn to_profile(&self, before: Option<&Profile>) -> Result<(Profile, bool), ConsumerRefusal> {
        // A joiner says all that it wants. What it kept of a former self would bring it partitions that it never reads.
        let (joins, nothing) = (self.epoch == Epoch::JOIN, Subscription::default());
        let subscribed = before.map(|it| it.subscription.clone()).unwrap_or_default();
        let names = self.topics.as_ref().or(joins.then_some(&nothing.names));
        let names = names.filter(|names| **names != subscribed.names);
        let pattern = self.pattern.as_ref().or(joins.then_some(&nothing.pattern));
        let pattern = pattern.filter(|pattern| **pattern != subscribed.pattern);
        if let Some(Err(error)) = pattern.map(|pattern| Pattern::new(pattern)) {
            let message = format!("The pattern is not valid in RE2's syntax: {error}.");
            return Err(ConsumerRefusal::new(ResponseError::InvalidRegularExpression, message));
        }
        let viewer = self.viewer.as_ref().filter(|_| !pattern.unwrap_or(&subscribed.pattern).is_empty());
        let resubscribes = names.is_some() || pattern.is_some() || viewer != subscribed.viewer.as_ref();
        let subscription = if resubscribes {
            let (names, pattern) = (names.unwrap_or(&subscribed.names), pattern.unwrap_or(&subscribed.pattern));
            Arc::new(Subscription { names: names.clone(), pattern: pattern.clone(), viewer: viewer.cloned() })
        } else {
            subscribed
        };
        let rebalance_timeout_ms = self.rebalance_timeout_ms.or(before.map(|it| it.rebalance_timeout_ms));
        let profile = Profile {
            instance: self.sender.instance.clone().or_else(|| before?.instance.clone()),
            rack: self.rack.clone().or_else(|| before?.rack.clone()),
            client: self.client.clone(),
            subscription,
            rebalance_timeout_ms: rebalance_timeout_ms.expect("a member that joins has given one"),
            assignor: self
                .assignor
                .as_deref()
                .and_then(Assignor::named)
                .or_else(|| before.filter(|_| !joins)?.assignor),
        };
        Ok((profile, resubscribes))
    }
}
