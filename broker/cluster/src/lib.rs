//! Which brokers, topics and users exist, and which broker owns each partition.
//!
//! Every broker mirrors this from the metadata store into a [`View`], and any broker may change a topic. One of them
//! is the controller, which assigns partitions and sweeps up after deleted topics.
//!
//! - A partition's owner and epoch are part of its chain, and every assignment raises the epoch.
//! - An owner is one registration of one broker. A broker that registers again owns nothing until it is given it anew.
//! - Each of the controller's writes is guarded by its term.
//! - Safety rests on fencing, never on leases or clocks, so suspicion may be quick and wrong.
//! - A view may lag. A broker that is about to say that something does not exist calls [`Cluster::catch_up`] first.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod bookies;
mod catch_up;
mod cluster;
mod controller;
mod ids;
mod keys;
mod membership;
mod mirror;
mod peers;
mod producer_ids;
mod records;
mod registration;
mod restore;
mod settings;
mod topics;
mod unavailable;
mod users;
mod view;

pub use cluster::Cluster;
pub use ids::{BrokerId, PartitionId, TopicId};
pub use membership::Membership;
pub use mirror::Subscription;
pub use peers::{Caller, PeerPort};
pub use records::{Advertised, Assignment, Broker, INTERNAL_TOPICS, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic};
pub use registration::{Config, JoinError};
pub use restore::{Restoration, RestoreError, TopicChange, TopicFate};
pub use settings::Scope;
pub use topics::{NewTopic, TopicError};
pub use unavailable::Unavailable;
pub use view::{Leader, Ownership, View};
