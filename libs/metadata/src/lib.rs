//! A small, linearizable key-value store: what Daybook needs of etcd, and no more.
//!
//! - Every change happens in a guarded transaction and raises the store's revision by one.
//! - A transaction that times out may still land later. That is [`Error::OutcomeUnknown`], never a failure.
//! - Every value carries a format version, and an unknown one is refused by name.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod backup;
mod cluster_id;
mod embedded;
mod follow;
mod limits;
mod store;
mod value;

pub use backup::{Backup, BackupError, BackupFileError};
pub use cluster_id::ClusterId;
pub use embedded::{Embedded, OpenError};
pub use follow::{Follower, Snapshot, Update, list};
pub use limits::lease_seconds;
pub use store::{
    Change, Changes, Error, Guard, Item, KeyRange, LeaseId, MAX_REQUEST_BYTES, MAX_TXN_OPS, Outcome, Page, Revision,
    SharedStore, Store, Txn, Watch, Write,
};
pub use value::{FormatError, Stored, Value};
