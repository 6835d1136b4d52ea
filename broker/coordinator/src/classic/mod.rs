//! One group under the classic protocol, in which a leader among the clients shares out the work.
//!
//! ```text
//!             a member joins                     all have joined, or time is up
//!     Empty ─────────────────> PreparingRebalance ────────────────────────────> CompletingRebalance
//!       ^                        │   ^    ^                                       │         │
//!       └────────────────────────┘   │    └───────────────────────────────────────┘         │ the leader
//!             nobody is left         │        a member comes, goes or changes               v assigns
//!                                    └─────────────────────────────────────────────────── Stable
//! ```
//!
//! - Some protocol is always supported by every member.
//! - Joins wait only in `PreparingRebalance`, and syncs only in `CompletingRebalance`.
//! - A member has a session deadline or a waiting request, so a silent one always goes in the end.
//! - The group is written when it comes to rest, stable or empty. A rebalance that a move interrupts starts again.
//!
//! Cooperative rebalancing needs nothing special. Its members go on committing while a rebalance is prepared, and
//! start a second one by joining with new metadata.

mod describe;
mod join;
mod members;
mod rebalance;
mod session;
mod store;
mod subscriptions;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub use self::describe::{Description, MemberDescription};
pub use self::join::{JoinRefused, JoinRequest, JoinResult, Joined, JoinedMember};
use self::members::Members;
pub use self::members::{Client, Protocol};
use self::rebalance::InitialDelay;
pub use self::sync::{SyncRequest, SyncResult, Synced};
use crate::coordinator::Context;
use crate::deadlines::Deadlines;
use crate::ids::{Generation, GroupId, MemberId};
use crate::replies::Ticket;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// A member has been silent for too long, or an id that was handed out has not been used.
    Session(MemberId),
    /// Members have had long enough to join.
    Join,
    /// Members have had long enough to ask for their assignments.
    Sync,
}

pub(crate) struct ClassicGroup {
    id: GroupId,
    state: GroupState,
    generation: Generation,
    /// `consumer`, `connect` or any other. Empty in a group that has only ever kept offsets.
    protocol_type: String,
    protocol: Option<String>,
    leader: Option<MemberId>,
    members: Members,
    /// Ids that were handed out, with which nobody has joined yet.
    pending: BTreeSet<MemberId>,
    joining: BTreeMap<MemberId, Ticket>,
    syncing: BTreeMap<MemberId, Ticket>,
    /// Members that have not asked for their assignment in this generation.
    unsynced: BTreeSet<MemberId>,
    initial_delay: Option<InitialDelay>,
    /// When it last became empty, in milliseconds since 1970.
    emptied_at: Option<i64>,
    deadlines: Deadlines<Timer>,
}

impl ClassicGroup {
    pub(crate) fn new(id: GroupId) -> Self {
        Self {
            id,
            state: GroupState::Empty,
            generation: Generation(0),
            protocol_type: String::new(),
            protocol: None,
            leader: None,
            members: Members::default(),
            pending: BTreeSet::new(),
            joining: BTreeMap::new(),
            syncing: BTreeMap::new(),
            unsynced: BTreeSet::new(),
            initial_delay: None,
            emptied_at: None,
            deadlines: Deadlines::new(),
        }
    }

    /// Nobody has ever joined, and nobody is about to.
    pub(crate) fn is_unused(&self) -> bool {
        self.state == GroupState::Empty && self.generation == Generation(0) && self.pending.is_empty()
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.earliest()
    }

    pub(crate) fn handle_timeout(&mut self, cx: &mut Context) {
        while let Some(timer) = self.deadlines.pop_due(cx.now.instant) {
            match timer {
                Timer::Session(member) => self.session_timed_out(cx, &member),
                Timer::Join => self.join_timed_out(cx),
                Timer::Sync => self.sync_timed_out(cx),
            }
        }
    }

    fn is_leader(&self, member: &MemberId) -> bool {
        self.leader.as_ref() == Some(member)
    }
}
