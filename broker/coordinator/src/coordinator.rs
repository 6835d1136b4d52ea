//! The groups of one partition of `__consumer_offsets`: finds the group that a request or a deadline concerns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use daybook_wire::ResponseError;

use crate::classic::{Description, JoinRefused, JoinRequest, SyncRequest};
use crate::config::{Config, Now};
use crate::consumer::{ConsumerDescription, ConsumerHeartbeat, ConsumerResult, Topics};
use crate::deadlines::Deadlines;
use crate::ids::{Generation, GroupId, Identity};
use crate::membership::{Membership, Summary};
use crate::offsets::{Committed, GroupOffsets, Producers};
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
    pub(crate) offsets: GroupOffsets,
}

/// Made by a [`Loader`](crate::Loader). After each call, take its effects with the `poll_*` methods.
pub struct Coordinator {
    config: Config,
    rng: fastrand::Rng,
    pub(crate) groups: BTreeMap<GroupId, Group>,
    pub(crate) producers: Producers,
    /// The earliest deadline of each group that has one.
    deadlines: Deadlines<GroupId>,
    pub(crate) outbox: Outbox,
    replies: Replies,
    /// The latest that any heartbeat has brought.
    topics: Arc<Topics>,
}

impl Coordinator {
    pub(crate) fn new(config: Config, rng: fastrand::Rng) -> Self {
        let outbox = Outbox::new(config.max_write_bytes);
        Self {
            config,
            rng,
            groups: BTreeMap::new(),
            producers: Producers::default(),
            deadlines: Deadlines::new(),
            outbox,
            replies: Replies::default(),
            topics: Arc::default(),
        }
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

    /// ConsumerGroupHeartbeat. Even a refusal is held: it may tell of a removal that is not yet in the log.
    pub fn consumer_heartbeat(
        &mut self,
        now: Now,
        topics: &Arc<Topics>,
        heartbeat: &ConsumerHeartbeat,
    ) -> Held<ConsumerResult> {
        // Requests may overtake each other on their way here, and must not take a group back to older topics.
        if topics.version > self.topics.version {
            self.topics = topics.clone();
        }
        let topics = self.topics.clone();
        let result = heartbeat.check(&self.config).and_then(|()| {
            self.with_group(now, &heartbeat.group, |it, cx| it.membership.consumer_heartbeat(cx, &topics, heartbeat))
        });
        self.outbox.hold(result)
    }

    /// ConsumerGroupDescribe. `None` unless there is such a group under the consumer protocol.
    pub fn describe_consumers(&self, group: &GroupId) -> Option<ConsumerDescription> {
        self.groups.get(group)?.membership.describe_consumers(&self.config)
    }

    /// DescribeGroups. `None` unless there is such a group under the classic protocol.
    pub fn describe(&self, group: &GroupId) -> Option<Description> {
        self.groups.get(group)?.membership.describe()
    }

    pub fn list(&self) -> impl Iterator<Item = Summary> {
        self.groups.values().map(|group| group.membership.summary())
    }

    /// A group's commits by partition, without those in open transactions. Some may not be in the log yet.
    pub fn commits(&self, group: &GroupId) -> impl Iterator<Item = (i32, &Committed)> {
        self.groups.get(group).into_iter().flat_map(|group| group.offsets.stable())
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

    pub(crate) fn check_room(&self) -> Result<(), ResponseError> {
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
            .or_insert_with(|| Group { membership: Membership::new(id.clone()), offsets: GroupOffsets::default() });
        let Self { config, outbox, replies, rng, .. } = self;
        let result = act(group, &mut Context { config, now, outbox, replies, rng });
        match group.membership.next_deadline() {
            Some(at) => self.deadlines.set(id.clone(), at),
            None => self.deadlines.cancel(id),
        }
        if group.membership.is_unused() && group.offsets.is_unused() {
            self.groups.remove(id);
        }
        result
    }
}

pub(crate) fn check_named(group: &GroupId) -> Result<(), ResponseError> {
    if (1..=MAX_STRING_BYTES).contains(&group.as_str().len()) { Ok(()) } else { Err(ResponseError::InvalidGroupId) }
}
