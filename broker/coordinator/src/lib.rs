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
mod consumer;
mod coordinator;
mod deadlines;
mod ids;
mod loader;
mod membership;
mod offsets;
mod outbox;
mod pattern;
mod records;
mod replies;
pub mod transactions;

pub use classic::{
    Client, Description, GroupState, JoinRefused, JoinRequest, JoinResult, Joined, JoinedMember, MemberDescription,
    Protocol, SyncRequest, SyncResult, Synced,
};
pub use config::{Config, ConsumerConfig, Now};
pub use consumer::{
    Assignor, ConsumerAnswer, ConsumerDescription, ConsumerHeartbeat, ConsumerMember, ConsumerRefusal, ConsumerResult,
    ConsumerState, Partitions, Subscription, Topic, Topics, Viewer,
};
pub use coordinator::Coordinator;
pub use ids::{Epoch, Generation, GroupId, Identity, InstanceId, MemberId, Producer, ProducerId, partition_for};
pub use loader::Loader;
pub use membership::{Committer, Status, Summary};
pub use offsets::{
    CommitRequest, CommitResult, Committed, FetchRequest, Fetched, Guard, Offsets, PartitionCommit, Sweep,
};
pub use outbox::{Held, Write, WriteId, WriteKind};
pub use pattern::{Pattern, PatternError};
pub use records::{Record, RecordError, read_assignment};
pub use replies::{Reply, Ticket};
