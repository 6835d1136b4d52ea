//! The store trait and its vocabulary.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::value::{FormatError, Value};

/// The most guards, and the most writes, in one transaction: etcd's default.
pub const MAX_TXN_OPS: usize = 128;
/// The most bytes in one transaction: etcd's default.
pub const MAX_REQUEST_BYTES: usize = 1536 * 1024;

pub type SharedStore = Arc<dyn Store>;

/// Every call ends in bounded time, and every read is linearizable.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Up to `limit` items in key order, as of revision `at`, or as of now.
    async fn range(&self, range: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error>;

    /// Applies all the writes if all the guards hold. A key may be written only once in a transaction. One with no
    /// writes is a read of its guards.
    async fn transact(&self, txn: &Txn) -> Result<Outcome, Error>;

    /// Every change under `prefix` with a revision above `after`.
    fn watch(&self, prefix: &str, after: Revision) -> Box<dyn Watch>;

    /// A lease, whose keys are deleted when it goes unrenewed for `ttl` (at least 2 s, in whole seconds).
    async fn grant(&self, ttl: Duration) -> Result<LeaseId, Error>;

    /// Fails with [`Error::LeaseExpired`] once the lease is gone.
    async fn renew(&self, lease: LeaseId) -> Result<(), Error>;

    /// Ends the lease now. One that is already gone is no error.
    async fn revoke(&self, lease: LeaseId) -> Result<(), Error>;

    /// Up to `limit` items of each of at most [`MAX_TXN_OPS`] ranges, all as of one revision. For etcd that is one call.
    async fn ranges(&self, ranges: &[KeyRange], limit: usize) -> Result<Vec<Page>, Error> {
        let mut pages = Vec::<Page>::new();
        for range in ranges {
            pages.push(self.range(range, limit, pages.first().map(|first| first.revision)).await?);
        }
        Ok(pages)
    }

    async fn get(&self, key: &str) -> Result<Option<Item>, Error> {
        Ok(self.range(&KeyRange::key(key), 1, None).await?.items.pop())
    }
}

#[async_trait]
pub trait Watch: Send {
    /// The changes of the next revision that has any. It waits through outages and resumes where it left off, so it
    /// fails only with [`Error::Compacted`]. Cancelling the call loses nothing.
    async fn next(&mut self) -> Result<Changes, Error>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Revision(pub u64);

impl Revision {
    /// What a guard sees of a key that does not exist.
    pub const ABSENT: Self = Self(0);
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeaseId(pub i64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: String,
    pub value: Bytes,
    pub created: Revision,
    pub modified: Revision,
    /// It goes with a lease.
    pub leased: bool,
}

/// The keys from `start` up to, but not including, `end`, compared as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

impl KeyRange {
    pub fn key(key: &str) -> Self {
        Self { start: key.into(), end: [key.as_bytes(), &[0x00]].concat() }
    }

    /// Keys are UTF-8, in which the byte 0xff never occurs.
    pub fn prefix(prefix: &str) -> Self {
        Self { start: prefix.into(), end: [prefix.as_bytes(), &[0xff]].concat() }
    }

    /// What is left of the range after `key`.
    pub fn after(self, key: &str) -> Self {
        Self { start: Self::key(key).end, end: self.end }
    }
}

#[derive(Clone, Debug)]
pub struct Page {
    pub items: Vec<Item>,
    /// The limit cut the range short.
    pub more: bool,
    /// The revision that the page shows.
    pub revision: Revision,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard {
    /// The key was last written at this revision, or is [`Revision::ABSENT`].
    Modified(String, Revision),
    /// The key was created at this revision, whatever has been written to it since.
    Created(String, Revision),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Put { key: String, value: Bytes, lease: Option<LeaseId> },
    Delete { key: String },
}

impl Write {
    pub fn key(&self) -> &str {
        let (Self::Put { key, .. } | Self::Delete { key }) = self;
        key
    }

    /// Of its key and its value.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Put { key, value, .. } => key.len() + value.len(),
            Self::Delete { key } => key.len(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Txn {
    pub guards: Vec<Guard>,
    pub writes: Vec<Write>,
}

impl Txn {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn guard(mut self, guard: Guard) -> Self {
        self.guards.push(guard);
        self
    }

    pub fn if_unchanged(self, key: impl Into<String>, modified: Revision) -> Self {
        self.guard(Guard::Modified(key.into(), modified))
    }

    pub fn if_absent(self, key: impl Into<String>) -> Self {
        self.if_unchanged(key, Revision::ABSENT)
    }

    pub fn put(mut self, key: impl Into<String>, value: &impl Value) -> Self {
        self.writes.push(Write::Put { key: key.into(), value: value.encode(), lease: None });
        self
    }

    pub fn put_leased(mut self, key: impl Into<String>, value: &impl Value, lease: LeaseId) -> Self {
        self.writes.push(Write::Put { key: key.into(), value: value.encode(), lease: Some(lease) });
        self
    }

    pub fn delete(mut self, key: impl Into<String>) -> Self {
        self.writes.push(Write::Delete { key: key.into() });
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// The writes landed, at this revision.
    Applied(Revision),
    /// A guard did not hold, and this call wrote nothing.
    Refused,
}

/// All that one revision changed under a watched prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changes {
    pub revision: Revision,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Put(Item),
    Delete { key: String },
}

/// Sorted by what the caller should do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing was changed. Try again.
    #[error("the metadata store is unavailable: {0}")]
    Unavailable(String),
    /// The transaction may have landed, or may yet. Repeat it under the same guards, then believe what is stored.
    #[error("the outcome of a metadata transaction is unknown: {0}")]
    OutcomeUnknown(String),
    /// That revision's history is gone. List again.
    #[error("the metadata store no longer has that revision")]
    Compacted,
    /// Take a new lease.
    #[error("the lease has expired")]
    LeaseExpired,
    /// The request breaks a limit or a rule, and would again.
    #[error("the metadata store refused the request: {0}")]
    Invalid(String),
    /// A person must act.
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::OutcomeUnknown(_) | Self::Compacted)
    }
}
