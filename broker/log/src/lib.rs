//! A Kafka partition on a log of ledgers: appends, reads, producer state, transactions, retention and compaction.
//!
//! An entry holds one batch, its positions are the batch's offsets, and its stamp is the largest timestamp.
//!
//! - Nothing is acknowledged or shown to a reader before it is committed. A duplicate of an uncommitted batch waits.
//! - A note holds the start offset, producers and open transactions as of its own position, and only the latest aborts.
//!   So a takeover reads one note and the entries after it, however long the log.
//! - Appends, and reads of an open ledger, make no call to the metadata store.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod append;
mod compaction;
mod deletion;
mod error;
mod lookup;
pub mod metrics;
mod note;
mod partition;
mod producers;
mod read;
mod retention;
mod state;
mod tail;
mod transactions;
mod watcher;

pub use append::{Appended, Appending};
pub use compaction::{Allowance, CleanError, Compaction, Need};
pub use daybook_ledger::{Identity, OpenError, Policy};
pub use error::{AppendError, ReadError};
pub use lookup::Found;
pub use note::{Abort, recode_note};
pub use partition::{Offsets, Partition, PartitionConfig, Vitals};
pub use producers::ActiveProducer;
pub use read::{Fetched, Isolation, ReadLimit};
pub use tail::{Origin, TailCache};
pub use transactions::{Guard, aborts_among};
pub use watcher::{News, Watcher};
