//! Replicated, append-only logs on bookies. It suits any write-ahead log, and knows nothing of Kafka.
//!
//! A *ledger* is a numbered run of entries with one writer and a fixed *ensemble* of bookies, each of which takes every
//! entry. A *log* is a chain of ledgers. A ledger never changes its ensemble: the writer closes it and opens the next.
//!
//! - An entry is committed once a quorum of members has synced it. Holders may keep entries past a ledger's end, so
//!   every read is bounded by the end or by the commit point.
//! - Every change to a chain is one transaction that compares and raises the chain's version, and every write of a
//!   record compares that record's revision. A writer that has chosen an end commits nothing more in that ledger.
//! - A new owner fences enough members that the old writer has no quorum, copies the tail, and only then closes.
//! - A rewrite replaces closed ledgers in one transaction, and never the one that holds the latest committed note.
//! - Safety rests on fencing alone, never on clocks or leases.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

pub mod audit;
pub mod chain;
mod client;
mod entry;
pub mod era;
mod ids;
mod log;
mod metrics;
pub mod protocol;
pub mod record;
pub mod registry;
pub mod restore;

pub use client::{CallError, Client, ClientConfig, KnownBookie, Presence, Unreadable};
pub use entry::{Entry, EntryError, Header, MAX_PAYLOAD_BYTES, Payload, checksum};
pub use ids::{BookieId, EntryId, Epoch, Generation, LedgerId, LogId, Position, Stamp};
pub use log::{
    AsOf, Identity, Locked, Log, Loss, MAX_REWRITTEN, Machine, Note, Notes, Noting, OpenError, Policy, ReadError,
    Rewrite, RewriteError, Scan, Scanned, Segment, Takeover, Unwritable, recode_note,
};
pub use record::Rewritten;
