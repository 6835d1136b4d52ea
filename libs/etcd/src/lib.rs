//! The metadata store on etcd, 3.4 or later, and the calls by which the operator looks after its members.
//!
//! - Calls go to one endpoint until it fails, falls silent or has no leader. Then all of them, and every watch, move on.
//! - A transaction is sent again only if it certainly was not proposed. A second copy of one that landed would fail its
//!   own guards and look refused, so any doubt is [`daybook_metadata::Error::OutcomeUnknown`].
//! - Nothing outside the prefix is changed. History is common to a whole etcd, so a shared one is not compacted.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod compaction;
mod connect;
mod endpoints;
mod failure;
mod keyspace;
mod maintenance;
mod store;
mod tls;
mod watch;

#[allow(unreachable_pub, clippy::all)]
mod proto {
    tonic::include_proto!("etcdserverpb");
}

pub use connect::ConnectError;
pub use daybook_metadata::Revision;
pub use maintenance::{Maintenance, MaintenanceError, Member, MemberId, MemberStatus};
pub use store::Etcd;
