//! A broker: Kafka's protocol on one side, and partitions on bookies on the other. It touches no disk.
//!
//! Requests flow one way. The `pipeline` takes them off their connections, `api` has a handler for each, and those work
//! on the `partitions` that the cluster has assigned here and on the `groups` and `transactions` that are kept in them.
//! A `host` runs the coordinators of each, and `peers` carries their calls from one broker to another. `security` knows
//! who a client is, what it may do and how fast. `lag` says how far a group is behind. `leaders` reaches any
//! partition for the HTTP API, and `group_admin` any group. `throughput` remembers recent traffic.
//!
//! - A request that is malformed, or that makes its handler panic, harms only its own connection.
//! - A batch reaches the bookies, and comes back to a consumer, as a slice of the frame that it arrived in.
//! - Produce and Fetch on an open ledger make no call to the metadata store.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod api;
mod broker;
mod clock;
mod complaints;
pub mod group_admin;
mod groups;
mod host;
mod lag;
mod leaders;
mod metrics;
mod partitions;
mod peers;
mod pipeline;
mod security;
pub mod settings;
mod throughput;
mod transactions;

pub use api::admin::{Admin, Change, PasswordChange, Refusal, RepairError, UserChange, Wanted};
pub use broker::{Broker, StartError};
pub use leaders::{Answers, Leaders, Place, Slice};
pub use partitions::Amounts;
pub use security::{Access, DoorError, Security};
pub use throughput::{Recent, Throughput};
