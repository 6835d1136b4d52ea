//! The HTTP API: what it says, a client for it, and the rules that every server of it follows.
//!
//! - Routes, fields and error codes are kept for ever. A later release may add to them.
//! - So a server refuses a field that it does not know, since it would not act on it, and a client passes over one.
//! - A field that is added to an answer needs a default, since a new operator asks servers that it has yet to roll.
//! - Every refusal is an [`Error`], whatever was wrong with the request.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod bookies;
mod client;
mod copies;
mod error;
mod groups;
mod nodes;
mod partitions;
mod position;
mod problems;
mod records;
pub mod serve;
mod stops;
mod suggest;
mod throughput;
mod topics;
mod users;
pub mod words;

pub use bookies::{
    Audit, Blocker, Bookie, BookieStatus, Bookies, Disk, DiskState, Drain, Obstacle, PoolStatus, Reach, Retire,
    Retirement, Service, TopicBytes, Usage,
};
pub use client::{CallError, Client, Server};
pub use copies::{Copies, ForceClose, Loss, Losses, Tally};
pub use error::{Code, Error};
pub use groups::{
    Group, GroupPartition, GroupProtocol, GroupState, GroupSummary, Groups, Lag, Member, Move, Moves, Seek, Unanswered,
    at_least, group_name, group_segment,
};
pub use nodes::{
    BookieCounts, BookieDisk, Broker, BrokerStatus, Brokers, Config, Listener, Partition, PartitionCounts, Role,
    Setting, SettingSource, UnavailablePartition,
};
pub use partitions::{Cut, Holder, PartitionState, Placement, TopicPartitions, Trim, Trimmed};
pub use position::{Position, rfc3339};
pub use problems::Problem;
pub use records::{
    Appended, Data, Header, MAX_APPEND_BYTES, MAX_APPEND_RECORDS, NewRecord, NewRecords, Placed, Record, RecordPage,
    RecordQuery,
};
pub use stops::{Hazard, Risk, Stop, Stops};
pub use suggest::did_you_mean;
pub use throughput::{Sample, Throughput};
pub use topics::{NewTopic, Topic, TopicChange, Topics};
pub use users::{Acl, Effect, Operation, Password, Quotas, Resource, User, UserChange, Users};
