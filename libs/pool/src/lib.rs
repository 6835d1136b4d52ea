//! The pool of bookies, as the HTTP API shows and changes it. Brokers and bookies both serve it from here.
//!
//! - What only informs comes from the auditor's report, which is cheap and a moment old.
//! - What allows a stop or a retirement comes from the ledger records, read after the question was put.
//! - What may lose acknowledged records is done only for a caller that has accepted that loss.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod names;
mod records;
pub mod routes;
mod service;
mod stops;
mod survey;
pub mod terms;
mod usage;

use std::sync::Arc;

use daybook_ledger::Client;
use daybook_metadata::SharedStore;
use tokio::sync::Mutex;

pub use survey::Survey;

/// Cheap to clone.
#[derive(Clone)]
pub struct Pool {
    store: SharedStore,
    client: Client,
    is_standalone: bool,
    /// Held while all the records are in memory, so that many callers cost no more than one.
    scanning: Arc<Mutex<()>>,
}

impl Pool {
    pub fn new(client: Client, is_standalone: bool) -> Self {
        Self { store: client.store().clone(), client, is_standalone, scanning: Arc::default() }
    }
}
