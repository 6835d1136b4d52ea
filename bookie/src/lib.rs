//! The storage node: it keeps the entries of ledgers, and acknowledges each only once it is synced. It knows nothing of
//! Kafka.
//!
//! A request comes in by `server`, is decided in `admission`, is made durable by a `journal`, and is then found in
//! `storage`. The `follower` brings what the ledger records say in by the same way, and `repair` what other bookies
//! have and this one lacks. The `auditor`, on one elected bookie, decides who holds what. `identity` makes sure that a
//! bookie that may have forgotten anything never answers under its old id. All of it stands on the [`Disk`] trait.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod admission;
mod auditor;
mod bookie;
mod config;
mod departure;
mod directory;
mod disk;
mod error;
mod follower;
mod format;
mod identity;
mod inspect;
mod journal;
mod metrics;
mod mirror;
mod monitor;
mod outbox;
mod peers;
mod registration;
mod repair;
mod scrub;
mod server;
mod settings;
mod storage;
mod web;
mod witness;

pub use bookie::Bookie;
pub use config::Config;
pub use disk::{BLOCK_BYTES, Caching, Disk, File, Lock, Mode, RealDisk, SharedDisk, Volume};
#[cfg(feature = "simulation")]
pub use disk::{Counts, Fault, SimulatedDisk};
pub use error::{DiskError, StartError};
pub use inspect::{
    Damage, EntryRun, InspectError, InspectedBookie, InspectedDirectory, InspectedLedger, Inspection, inspect,
};
