//! Who is in a group, under whichever protocol it uses, and what that means for its offsets.

use std::collections::BTreeSet;
use std::time::Instant;

use daybook_wire::ResponseError;

use crate::classic::{ClassicGroup, Description, JoinRequest, Summary, SyncRequest};
use crate::coordinator::Context;
use crate::ids::{Generation, GroupId, Identity, MemberId};
use crate::replies::Ticket;

pub(crate) enum Membership {
    Classic(ClassicGroup),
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
        }
    }

    /// Whether an OffsetFetch that names this member and epoch may be answered.
    pub(crate) fn accept_fetch(&self, _member: Option<&MemberId>, _epoch: Generation) -> Result<(), ResponseError> {
        match self {
            Self::Classic(_) => Ok(()),
        }
    }

    /// Whether offsets may be deleted at all.
    pub(crate) fn check_offset_delete(&self) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) if !group.is_empty() && !group.is_of_consumers() => Err(ResponseError::NonEmptyGroup),
            Self::Classic(_) => Ok(()),
        }
    }

    /// Takes time in proportion to the subscriptions, so ask once for a request.
    pub(crate) fn subscribed_topics(&self) -> Subscribed {
        match self {
            Self::Classic(group) => group.subscribed_topics(),
        }
    }

    pub(crate) fn retention(&self) -> Retention {
        match self {
            Self::Classic(group) => group.retention(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_empty(),
        }
    }

    /// The keys under which an empty group is stored. A tombstone for each deletes it, but for its offsets.
    pub(crate) fn keys(&self) -> Vec<Vec<u8>> {
        match self {
            Self::Classic(group) => vec![group.key()],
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
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        match self {
            Self::Classic(group) => group.summary(),
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        match self {
            Self::Classic(group) => group.next_deadline(),
        }
    }

    pub(crate) fn handle_timeout(&mut self, cx: &mut Context) {
        match self {
            Self::Classic(group) => group.handle_timeout(cx),
        }
    }
}

/// The requests of the classic protocol.
impl Membership {
    pub(crate) fn join(&mut self, cx: &mut Context, ticket: Ticket, join: JoinRequest) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) => group.join(cx, ticket, join),
        }
    }

    pub(crate) fn sync(&mut self, cx: &mut Context, ticket: Ticket, sync: SyncRequest) -> Result<(), ResponseError> {
        match self {
            Self::Classic(group) => group.sync(cx, ticket, sync),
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
        }
    }

    pub(crate) fn leave(&mut self, cx: &mut Context, leavers: &[Identity]) -> Vec<Result<(), ResponseError>> {
        match self {
            Self::Classic(group) => group.leave(cx, leavers),
        }
    }

    pub(crate) fn describe(&self) -> Description {
        match self {
            Self::Classic(group) => group.describe(),
        }
    }
}
