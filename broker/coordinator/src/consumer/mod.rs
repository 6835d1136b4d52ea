//! One group under the consumer protocol (KIP-848), in which the coordinator shares out the partitions.
//!
//! ```text
//!  members, subscriptions   ──>  group epoch  ──>  assignment epoch  ──>  each member's epoch
//!  or their topics change        rises             catches up, with       catches up, once it has
//!                                                  a target for each      let go of what it must
//! ```
//!
//! - A partition is held by at most one member: from the answer that assigns it until the member says that it has
//!   let go, or is removed. Targets are only wishes. Nothing but [`reconcile`] hands a partition out.
//! - Nobody waits for the group as a whole. A member moves on with its own heartbeats, and one that changes nothing
//!   takes a few look-ups, however many members and topics there are.
//! - Each record is about one member or one epoch, so a group may be larger than a write. The log may therefore end
//!   between any two of a request's writes, and their order keeps each such prefix true: the group epoch goes before
//!   the change that raises it, and the assignment epoch after its targets.
//! - Every member has a session deadline, and one that has partitions to give up has a second for that.

mod admit;
mod assignors;
mod describe;
mod heartbeat;
mod leave;
mod members;
mod reconcile;
mod store;
mod subscriptions;
mod target;
mod topics;

use std::time::Instant;

use daybook_wire::ResponseError;

pub use self::assignors::Assignor;
pub use self::describe::{ConsumerDescription, ConsumerMember, ConsumerState};
pub use self::heartbeat::{ConsumerAnswer, ConsumerHeartbeat, ConsumerRefusal, ConsumerResult};
use self::members::Members;
pub(crate) use self::members::{Profile, Progress, Standing};
pub(crate) use self::store::StoredGroup;
pub use self::subscriptions::Subscription;
pub use self::topics::{Partitions, Topic, Topics, Viewer};
use crate::deadlines::Deadlines;
use crate::ids::{Epoch, GroupId, Identity, MemberId};
use crate::membership::{Committer, Subscribed};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// The member has been silent for too long.
    Session(MemberId),
    /// The member has had long enough to give up partitions.
    Revocation(MemberId),
}

pub(crate) struct ConsumerGroup {
    id: GroupId,
    epoch: Epoch,
    /// Of the subscribed topics, as they were when the epoch last rose. It tells a new coordinator if they still are.
    fingerprint: i64,
    /// The group epoch for which the members' targets were worked out.
    assignment_epoch: Epoch,
    members: Members,
    deadlines: Deadlines<Timer>,
}

impl ConsumerGroup {
    pub(crate) fn new(id: GroupId) -> Self {
        Self {
            id,
            epoch: Epoch::JOIN,
            fingerprint: 0,
            assignment_epoch: Epoch::JOIN,
            members: Members::default(),
            deadlines: Deadlines::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.len() == 0
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.earliest()
    }

    pub(crate) fn subscribed_topics(&self) -> Subscribed {
        self.members.subscriptions.names().map_or(Subscribed::Unknown, Subscribed::Topics)
    }

    pub(crate) fn accept_commit(
        &self,
        sender: &Identity,
        epoch: Epoch,
        committer: Committer,
    ) -> Result<(), ResponseError> {
        // Tools commit from outside while nobody is inside, and older producers do not say for whom they act.
        let is_anonymous = epoch.0 == -1 && sender.member.is_empty() && sender.instance.is_none();
        if (epoch.0 < 0 && self.is_empty()) || (is_anonymous && committer == Committer::Transaction) {
            return Ok(());
        }
        let is_current = self.epoch_of(&sender.member)? == epoch;
        match committer {
            Committer::Old => Err(ResponseError::UnsupportedVersion),
            Committer::Current if !is_current => Err(ResponseError::StaleMemberEpoch),
            Committer::Transaction if !is_current => Err(ResponseError::IllegalGeneration),
            Committer::Current | Committer::Transaction => Ok(()),
        }
    }

    pub(crate) fn accept_fetch(&self, member: Option<&MemberId>, epoch: Epoch) -> Result<(), ResponseError> {
        match member {
            None if epoch.0 < 0 => Ok(()),
            None => Err(ResponseError::UnknownMemberId),
            Some(member) if self.epoch_of(member)? == epoch => Ok(()),
            Some(_) => Err(ResponseError::StaleMemberEpoch),
        }
    }

    /// The answer to a SyncGroup or a Heartbeat, which no member of this group sends.
    pub(crate) fn refuse_classic(&self, sender: &Identity) -> ResponseError {
        self.members.identify(sender).map_or_else(|refusal| refusal.error, |_| ResponseError::UnknownMemberId)
    }

    fn epoch_of(&self, member: &MemberId) -> Result<Epoch, ResponseError> {
        self.members.get(member).map(|member| member.standing.epoch).ok_or(ResponseError::UnknownMemberId)
    }
}
