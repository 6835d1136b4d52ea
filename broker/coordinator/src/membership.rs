//! Who is in a group, under whichever protocol it uses, and what that means for its offsets.
//!
//! A group with members keeps its protocol and refuses the other. An empty one takes that of whoever joins it.

use std::collections::BTreeSet;
use std::time::Instant;

use daybook_wire::ResponseError;

use crate::classic::{ClassicGroup, Description, GroupState, JoinRequest, SyncRequest};
use crate::config::Config;
use crate::consumer::{
    ConsumerDescription, ConsumerGroup, ConsumerHeartbeat, ConsumerRefusal, ConsumerResult, ConsumerState, Topics,
};
use crate::coordinator::Context;
use crate::ids::{Epoch, Generation, GroupId, Identity, MemberId};
use crate::records::Record;
use crate::replies::Ticket;

pub(crate) enum Membership {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

/// A group as ListGroups and the metrics show it.
#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    pub id: GroupId,
    pub status: Status,
    pub protocol_type: String,
    pub members: usize,
    /// Its generation, or its epoch under the consumer protocol.
    pub rebalances: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Classic(GroupState),
    Consumer(ConsumerState),
}

impl Status {
    /// The names of the group's type and of its state in Kafka's protocol.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Classic(state) => ("classic", state.name()),
            Self::Consumer(state) => ("consumer", state.name()),
        }
    }
}

/// The request by which offsets are committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committer {
    /// OffsetCommit before version 9, whose senders know nothing of member epochs.
    Old,
    /// Any later OffsetCommit.
    Current,
    /// TxnOffsetCommit.
    Transaction,
}

/// The topics that a group's members read. Their offsets neither expire nor can be deleted.
pub(crate) enum Subscribed {
    Topics(BTreeSet<String>),
    /// There are members, and there is no telling what they read.
    Unknown,
}

impl Subscribed {
    pub(crate) fn contains(&self, topic: &str) -> bool {
        match self {
            Self::Topics(topics) => topics.contains(topic),
            Self::Unknown => true,
        }
    }
}

/// From when `offsets.retention.minutes` runs, for the offsets of topics that are not [`Subscribed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retention {
    /// Nothing expires for now.
    Suspended,
    SinceCommit,
    /// The last member left at this time, in milliseconds since 1970.
    Since(i64),
}

/// What offsets need to know.
impl Membership {
    /// Whether `sender` may commit offsets now.
    pub(crate) fn accept_commit(
        &mut self,
        cx: &mut Context,
        sender: &Identity,
        generation: Generation,
        committer: Committer,
    ) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) if committer == Committer::Transaction => group.accept_transaction(sender, generation),
            Self::Classic(group) => group.accept_commit(cx, sender, generation),
            Self::Consumer(group) => group.accept_commit(sender, Epoch(generation.0), committer),
        }
    }

    /// Whether an OffsetFetch that names this member and epoch may be answered.
    pub(crate) fn accept_fetch(&self, member: Option<&MemberId>, epoch: Generation) -> Result<(), ResponseError> {
        match self {
            Self::Classic(_) => Ok(()),
            Self::Consumer(group) => group.accept_fetch(member, Epoch(epoch.0)),
        }
    }

    /// Whether offsets may be deleted at all.
    pub(crate) fn check_offset_delete(&self) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) if !group.is_empty() && !group.is_of_consumers() => Err(ResponseError::NonEmptyGroup),
            Self::Classic(_) | Self::Consumer(_) => Ok(()),
        }
    }

    /// Takes time in proportion to the subscriptions, so ask once for a request.
    pub(crate) fn subscribed_topics(&self) -> Subscribed {
        match self {
            Self::Classic(group) => group.subscribed_topics(),
            Self::Consumer(group) => group.subscribed_topics(),
        }
    }

    pub(crate) fn retention(&self) -> Retention {
        match self {
            Self::Classic(group) => group.retention(),
            // Its records have no room for the time when it became empty.
            Self::Consumer(_) => Retention::SinceCommit,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_empty(),
            Self::Consumer(group) => group.is_empty(),
        }
    }

    /// The keys under which an empty group is stored. A tombstone for each deletes it, but for its offsets.
    pub(crate) fn keys(&self) -> Vec<Vec<u8>> {
        match self {
            Self::Classic(group) => vec![group.key()],
            Self::Consumer(group) => group.keys(),
        }
    }
}

/// What the coordinator needs to know.
impl Membership {
    /// Of a group that nobody has joined.
    pub(crate) fn new(id: GroupId) -> Self {
        Self::Classic(ClassicGroup::new(id))
    }

    /// Nobody has ever joined, and nobody is about to.
    pub(crate) fn is_unused(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_unused(),
            Self::Consumer(_) => false,
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::Classic(group) => group.summary(),
            Self::Consumer(group) => group.summary(),
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        match self {
            Self::Classic(group) => group.next_deadline(),
            Self::Consumer(group) => group.next_deadline(),
        }
    }

    pub(crate) fn handle_timeout(&mut self, cx: &mut Context) {
        match self {
            Self::Classic(group) => group.handle_timeout(cx),
            Self::Consumer(group) => group.handle_timeout(cx),
        }
    }
}

/// The requests of the classic protocol.
impl Membership {
    pub(crate) fn join(&mut self, cx: &mut Context, ticket: Ticket, join: JoinRequest) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) => group.join(cx, ticket, join),
            Self::Consumer(group) if !group.is_empty() => Err(ResponseError::InconsistentGroupProtocol),
            Self::Consumer(_) if !join.sender.member.is_empty() => Err(ResponseError::UnknownMemberId),
            Self::Consumer(_) => {
                self.erase(cx);
                *self = Self::new(join.group.clone());
                self.join(cx, ticket, join)
            }
        }
    }

    pub(crate) fn sync(&mut self, cx: &mut Context, ticket: Ticket, sync: SyncRequest) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) => group.sync(cx, ticket, sync),
            Self::Consumer(group) => Err(group.refuse_classic(&sync.sender)),
        }
    }

    pub(crate) fn heartbeat(
        &mut self,
        cx: &mut Context,
        sender: &Identity,
        generation: Generation,
    ) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) => group.heartbeat(cx, sender, generation),
            Self::Consumer(group) => Err(group.refuse_classic(sender)),
        }
    }

    pub(crate) fn leave(&mut self, cx: &mut Context, leavers: &[Identity]) -> Vec<Result<(), ResponseError>> {
        match self {
            Self::Classic(group) => group.leave(cx, leavers),
            Self::Consumer(group) => group.evict(cx, leavers),
        }
    }

    pub(crate) fn describe(&self) -> Option<Description> {
        match self {
            Self::Classic(group) => Some(group.describe()),
            Self::Consumer(_) => None,
        }
    }
}

/// The requests of the consumer protocol.
impl Membership {
    pub(crate) fn consumer_heartbeat(
        &mut self,
        cx: &mut Context,
        topics: &Topics,
        heartbeat: &ConsumerHeartbeat,
    ) -> ConsumerResult {
        let not_found = |message: &str| Err(ConsumerRefusal::new(ResponseError::GroupIdNotFound, message));
        match self {
            Self::Consumer(group) => group.heartbeat(cx, topics, heartbeat),
            Self::Classic(group) if !group.is_empty() => not_found(
                "The group's members use the classic protocol: stop them all first, or set group.protocol=classic.",
            ),
            Self::Classic(_) if heartbeat.epoch != Epoch::JOIN => {
                not_found("No group of this name uses the consumer protocol.")
            }
            Self::Classic(_) => {
                let mut group = ConsumerGroup::new(heartbeat.group.clone());
                let admission = group.admit(cx, heartbeat)?;
                self.erase(cx);
                let result = group.carry_on(cx, topics, heartbeat, admission);
                *self = Self::Consumer(group);
                result
            }
        }
    }

    pub(crate) fn describe_consumers(&self, config: &Config) -> Option<ConsumerDescription> {
        match self {
            Self::Classic(_) => None,
            Self::Consumer(group) => Some(group.describe(config)),
        }
    }

    /// Takes an empty group out of the log, so that the log never holds it under both protocols.
    fn erase(&self, cx: &mut Context) {
        if !self.is_unused() {
            cx.outbox.write(self.keys().into_iter().map(Record::tombstone)).expect("a few keys fit in a write");
        }
    }
}
