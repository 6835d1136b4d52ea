//! The groups of one partition of `__consumer_offsets`: finds the group that a request or a deadline concerns.

use std::collections::BTreeMap;
use std::time::Instant;

use daybook_wire::ResponseError;

use crate::classic::{Description, JoinRefused, JoinRequest, Summary, SyncRequest};
use crate::config::{Config, Now};
use crate::deadlines::Deadlines;
use crate::ids::{Generation, GroupId, Identity};
use crate::membership::{Committer, Membership};
use crate::offsets::{CommitRequest, CommitResult, Offsets};
use crate::outbox::{Held, Outbox, Write};
use crate::records::MAX_STRING_BYTES;
use crate::replies::{Replies, Reply, Ticket};

/// What a group may use while it handles one request or deadline.
pub(crate) struct Context<'a> {
    pub(crate) config: &'a Config,
    pub(crate) now: Now,
    pub(crate) outbox: &'a mut Outbox,
    pub(crate) replies: &'a mut Replies,
    pub(crate) rng: &'a mut fastrand::Rng,
}

pub(crate) struct Group {
    pub(crate) membership: Membership,
    pub(crate) offsets: Offsets,
}

/// Made by a [`Loader`](crate::Loader). After each call, take its effects with the `poll_*` methods.
pub struct Coordinator {
    config: Config,
    rng: fastrand::Rng,
    groups: BTreeMap<GroupId, Group>,
    /// The earliest deadline of each group that has one.
    deadlines: Deadlines<GroupId>,
    outbox: Outbox,
    replies: Replies,
}

impl Coordinator {
    pub(crate) fn new(config: Config, rng: fastrand::Rng) -> Self {
        let outbox = Outbox::new(config.max_write_bytes);
        Self { config, rng, groups: BTreeMap::new(), deadlines: Deadlines::new(), outbox, replies: Replies::default() }
    }

    /// JoinGroup. The answer comes as a [`Reply::Join`].
    pub fn join(&mut self, now: Now, join: JoinRequest) -> Ticket {
        let ticket = self.replies.ticket();
        let member = join.sender.member.clone();
        let accepted = check_named(&join.group).and_then(|()| self.check_room()).and_then(|()| {
            join.check(&self.config)?;
            self.with_group(now, &join.group.clone(), |group, cx| group.membership.join(cx, ticket, join))
        });
        if let Err(error) = accepted {
            self.replies.push(Reply::Join(ticket, self.outbox.hold(Err(JoinRefused { error, member }))));
        }
        ticket
    }

    /// SyncGroup. The answer comes as a [`Reply::Sync`].
    pub fn sync(&mut self, now: Now, sync: SyncRequest) -> Ticket {
        let ticket = self.replies.ticket();
        let accepted = check_named(&sync.group).and_then(|()| self.check_room()).and_then(|()| {
            self.with_group(now, &sync.group.clone(), |group, cx| group.membership.sync(cx, ticket, sync))
        });
        if let Err(error) = accepted {
            self.replies.push(Reply::Sync(ticket, self.outbox.hold(Err(error))));
        }
        ticket
    }

    /// Heartbeat. It promises nothing about the log, so it is not held: a slow write costs nobody their session.
    pub fn heartbeat(
        &mut self,
        now: Now,
        group: &GroupId,
        sender: &Identity,
        generation: Generation,
    ) -> Result<(), ResponseError> {
        check_named(group)?;
        self.with_group(now, group, |group, cx| group.membership.heartbeat(cx, sender, generation))
    }

    /// LeaveGroup: an outcome for each of `members`, in order.
    pub fn leave(
        &mut self,
        now: Now,
        group: &GroupId,
        members: &[Identity],
    ) -> Held<Result<Vec<Result<(), ResponseError>>, ResponseError>> {
        let outcomes =
            check_named(group).map(|()| self.with_group(now, group, |group, cx| group.membership.leave(cx, members)));
        self.outbox.hold(outcomes)
    }

    /// OffsetCommit. As in Kafka, a group whose name is empty may keep offsets, though nobody can join it.
    pub fn commit(&mut self, now: Now, commit: &CommitRequest) -> Held<CommitResult> {
        let outcomes = if commit.group.as_str().len() > MAX_STRING_BYTES {
            Err(ResponseError::InvalidGroupId)
        } else if commit.generation.0 >= 0 && !self.groups.contains_key(&commit.group) {
            Err(ResponseError::GroupIdNotFound)
        } else {
            self.check_room().and_then(|()| {
                self.with_group(now, &commit.group, |group, cx| {
                    group.membership.accept_commit(cx, &commit.sender, commit.generation, Committer::Current)?;
                    group.offsets.commit(cx, &commit.group, &commit.offsets)
                })
            })
        };
        self.outbox.hold(outcomes)
    }

    /// OffsetFetch: those of the `wanted` partitions that have an offset.
    pub fn offsets<'a>(&self, group: &GroupId, wanted: impl Iterator<Item = (&'a str, i32)>) -> Held<Offsets> {
        self.outbox.hold(self.groups.get(group).map(|group| group.offsets.select(wanted)).unwrap_or_default())
    }

    /// OffsetFetch without a list of topics.
    pub fn all_offsets(&self, group: &GroupId) -> Held<Offsets> {
        self.outbox.hold(self.groups.get(group).map(|group| group.offsets.clone()).unwrap_or_default())
    }

    pub fn describe(&self, group: &GroupId) -> Option<Description> {
        self.groups.get(group).map(|group| group.membership.describe())
    }

    pub fn list(&self) -> impl Iterator<Item = Summary> {
        self.groups.values().map(|group| group.membership.summary())
    }

    /// Acts on every deadline that has passed.
    pub fn handle_timeout(&mut self, now: Now) {
        while let Some(id) = self.deadlines.pop_due(now.instant) {
            self.with_group(now, &id, |group, cx| group.membership.handle_timeout(cx));
        }
    }

    /// When to call [`Self::handle_timeout`] next.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadlines.earliest()
    }

    /// The next records to append. Writes must reach the log in this order.
    pub fn poll_write(&mut self) -> Option<Write> {
        self.outbox.pop_write()
    }

    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.replies.pop()
    }

    fn check_room(&self) -> Result<(), ResponseError> {
        if self.outbox.is_full() { Err(ResponseError::CoordinatorNotAvailable) } else { Ok(()) }
    }

    /// The only way to change a group. An unknown group acts as an empty one, and is kept only if it gains something.
    pub(crate) fn with_group<T>(
        &mut self,
        now: Now,
        id: &GroupId,
        act: impl FnOnce(&mut Group, &mut Context) -> T,
    ) -> T {
        let group = self
            .groups
            .entry(id.clone())
            .or_insert_with(|| Group { membership: Membership::new(id.clone()), offsets: Offsets::default() });
        let Self { config, outbox, replies, rng, .. } = self;
        let result = act(group, &mut Context { config, now, outbox, replies, rng });
        match group.membership.next_deadline() {
            Some(at) => self.deadlines.set(id.clone(), at),
            None => self.deadlines.cancel(id),
        }
        if group.membership.is_unused() && group.offsets.is_empty() {
            self.groups.remove(id);
        }
        result
    }
}

fn check_named(group: &GroupId) -> Result<(), ResponseError> {
    if (1..=MAX_STRING_BYTES).contains(&group.as_str().len()) { Ok(()) } else { Err(ResponseError::InvalidGroupId) }
}
