//! Groups and [`transactions`], as state machines with no I/O. Internal to Daybook: it offers no stable Rust API.
//!
//! A [`Coordinator`] keeps the groups of one partition of `__consumer_offsets`. Requests and the time go in; records
//! to write, replies and the next deadline come out. A [`Loader`] makes one from the partition's records.
//!
//! - Memory runs ahead of the log, so that requests need not wait for each other's writes. Every answer that
//!   depends on the log is therefore [`Held`], and can be opened only by naming a write that is durable. No commit
//!   is acknowledged or shown before then.
//! - Nothing is ever undone. If a write fails, or its outcome is unknown, the caller drops the coordinator with all
//!   its held answers and loads another from the log. So memory and log cannot come to disagree.
//! - The work for a request or a deadline depends on its own group, never on how many others there are.

mod classic;
mod config;
mod coordinator;
mod deadlines;
mod ids;
mod loader;
mod membership;
mod offsets;
mod outbox;
mod records;
mod replies;
pub mod transactions;

pub use classic::{
    Client, Description, GroupState, JoinRefused, JoinRequest, JoinResult, Joined, JoinedMember, MemberDescription,
    Protocol, Summary, SyncRequest, SyncResult, Synced,
};
pub use config::{Config, Now};
pub use coordinator::Coordinator;
pub use ids::{Generation, GroupId, Identity, InstanceId, MemberId, partition_for};
pub use loader::Loader;
pub use membership::Committer;
pub use offsets::{CommitRequest, CommitResult, Committed, Offsets, PartitionCommit};
pub use outbox::{Held, Write, WriteId};
pub use records::{Record, RecordError};
pub use replies::{Reply, Ticket};
