//! How offsets and groups go: DeleteGroups, OffsetDelete, and the sweep for what has expired.
//!
//! Every tombstone repeats its group's name, so a small request can stand for a great many bytes. Removal therefore
//! stops when the outbox is full, with an error that is retried, and the next attempt carries on.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use daybook_wire::ResponseError;
use uuid::Uuid;

use super::store::Slot;
use super::{GroupOffsets, OffsetValue};
use crate::config::Now;
use crate::coordinator::{Context, Coordinator, Group, check_named};
use crate::ids::GroupId;
use crate::membership::{Membership, Retention};
use crate::outbox::Held;
use crate::records::offset_key;

/// How many groups one step of a sweep looks at, while requests wait.
const SWEPT_AT_ONCE: usize = 256;

/// One pass over a coordinator's groups.
#[derive(Debug)]
pub struct Sweep {
    retention_ms: i64,
    /// The last group that is done.
    after: Bound<GroupId>,
}

impl Sweep {
    /// `retention` is `offsets.retention.minutes`.
    pub fn new(retention: Duration) -> Self {
        Self { retention_ms: retention.as_millis().try_into().unwrap_or(i64::MAX), after: Bound::Unbounded }
    }

    fn has_expired(&self, value: &OffsetValue, retention: Retention, unix_ms: i64) -> bool {
        let since = match retention {
            Retention::Suspended => return false,
            Retention::SinceCommit => value.committed_at,
            Retention::Since(emptied_at) => emptied_at,
        };
        unix_ms >= value.expires_at.unwrap_or(since.saturating_add(self.retention_ms))
    }
}

impl Coordinator {
    /// DeleteGroups, for one of them.
    pub fn delete_group(&mut self, now: Now, id: &GroupId) -> Held<Result<(), ResponseError>> {
        let outcome = self.with_known_group(now, id, |group, cx| {
            if !group.membership.is_empty() {
                return Err(ResponseError::NonEmptyGroup);
            }
            group.offsets.delete_where(cx, id, |_, _| true)?;
            group.delete(cx, id)
        });
        self.outbox.hold(outcome)
    }

    /// OffsetDelete: an outcome for each of `partitions`, in order.
    pub fn delete_offsets(
        &mut self,
        now: Now,
        id: &GroupId,
        partitions: &[(&str, i32)],
    ) -> Held<Result<Vec<Result<(), ResponseError>>, ResponseError>> {
        let delete = |group: &mut Group, cx: &mut Context| {
            group.membership.check_offset_delete()?;
            let subscribed = group.membership.subscribed_topics();
            let each = partitions.iter().map(|&(topic, partition)| {
                if subscribed.contains(topic) {
                    return Ok(Err(ResponseError::GroupSubscribedToTopic));
                }
                group.offsets.delete(cx, id, topic, partition).map(Ok)
            });
            each.collect()
        };
        let outcomes = check_named(id).and_then(|()| self.with_known_group(now, id, delete));
        self.outbox.hold(outcomes)
    }

    /// Takes a sweep one step further, and says whether it is finished. It removes the offsets that have expired, those
    /// whose topic `is_deleted`, and the groups that have neither members nor offsets left.
    pub fn sweep(&mut self, now: Now, sweep: &mut Sweep, is_deleted: impl Fn(Uuid) -> bool) -> Held<bool> {
        let ahead = self.groups.range((sweep.after.as_ref(), Bound::Unbounded));
        let step: Vec<_> = ahead.take(SWEPT_AT_ONCE).map(|(id, _)| id.clone()).collect();
        let finished = step.is_empty();
        for id in step {
            if self.with_group(now, &id, |group, cx| group.sweep(cx, &id, sweep, &is_deleted)).is_err() {
                break;
            }
            sweep.after = Bound::Excluded(id);
        }
        if finished {
            self.producers.forget_idle(now.unix_ms);
        }
        self.outbox.hold(finished)
    }

    fn with_known_group<T>(
        &mut self,
        now: Now,
        id: &GroupId,
        act: impl FnOnce(&mut Group, &mut Context) -> Result<T, ResponseError>,
    ) -> Result<T, ResponseError> {
        if self.groups.contains_key(id) { self.with_group(now, id, act) } else { Err(ResponseError::GroupIdNotFound) }
    }
}

impl Group {
    fn sweep(
        &mut self,
        cx: &mut Context,
        id: &GroupId,
        sweep: &Sweep,
        is_deleted: impl Fn(Uuid) -> bool,
    ) -> Result<(), ResponseError> {
        let (subscribed, retention) = (self.membership.subscribed_topics(), self.membership.retention());
        let unix_ms = cx.now.unix_ms;
        self.offsets.delete_where(cx, id, |topic, slot| {
            // A tombstone takes the pending commits too, and one of those may be for a new topic of the same name.
            let orphaned = slot.values().all(|it| is_deleted(it.committed.topic_id));
            let unused = slot.pending().is_none() && !subscribed.contains(topic);
            orphaned || (unused && slot.stable().is_some_and(|value| sweep.has_expired(value, retention, unix_ms)))
        })?;
        if self.membership.is_empty() && self.offsets.is_empty() { self.delete(cx, id) } else { Ok(()) }
    }

    /// Of a group with no members and no offsets.
    fn delete(&mut self, cx: &mut Context, id: &GroupId) -> Result<(), ResponseError> {
        check_room(cx)?;
        self.membership.keys().into_iter().for_each(|key| cx.outbox.delete(key));
        *self = Self { membership: Membership::new(id.clone()), offsets: GroupOffsets::default() };
        Ok(())
    }
}

impl GroupOffsets {
    fn delete_where(
        &mut self,
        cx: &mut Context,
        id: &GroupId,
        goes: impl Fn(&str, &Slot) -> bool,
    ) -> Result<(), ResponseError> {
        let going = self.slots().filter(|(topic, _, slot)| goes(topic, slot));
        let going: Vec<_> = going.map(|(topic, partition, _)| (Arc::clone(topic), partition)).collect();
        going.iter().try_for_each(|(topic, partition)| self.delete(cx, id, topic, *partition))
    }

    fn delete(&mut self, cx: &mut Context, id: &GroupId, topic: &str, partition: i32) -> Result<(), ResponseError> {
        if self.slot(topic, partition).is_some() {
            check_room(cx)?;
            cx.outbox.delete(offset_key(id, topic, partition));
            self.remove(topic, partition);
        }
        Ok(())
    }
}

fn check_room(cx: &Context) -> Result<(), ResponseError> {
    if cx.outbox.is_full() { Err(ResponseError::CoordinatorNotAvailable) } else { Ok(()) }
}
