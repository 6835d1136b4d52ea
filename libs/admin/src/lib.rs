//! The HTTP API: what it says, a client for it, and the rules that every server of it follows.
//!
//! - Routes, fields and error codes are kept for ever. A later release may add to them.
//! - So a server refuses a field that it does not know, since it would not act on it, and a client passes over one.
//! - Every refusal is an [`Error`], whatever was wrong with the request.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod bookies;
mod client;
mod copies;
mod error;
mod nodes;
pub mod serve;
mod topics;

pub use bookies::{
    Audit, Blocker, Bookie, BookieStatus, Bookies, Disk, DiskState, Drain, Obstacle, PoolStatus, Retire, Retirement,
    Service,
};
pub use client::{CallError, Client, Server};
pub use copies::{Copies, ForceClose, Loss, Losses, Tally};
pub use error::{Code, Error};
pub use nodes::{
    BookieCounts, BookieDisk, Broker, BrokerStatus, Brokers, Config, Listener, Partition, PartitionCounts, Role,
    Setting, SettingSource, UnavailablePartition,
};
pub use topics::{NewTopic, Topic, TopicChange, Topics};
