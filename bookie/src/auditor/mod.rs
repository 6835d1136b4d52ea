//! The auditor: the one bookie that decides where the copies of closed ledgers belong. It only writes records, and the
//! holders then act on those.
//!
//! `plan` is a pure function of one record and the `roster` of bookies. The `census` keeps its results for all records,
//! and the `driver` feeds that and writes the steps, for as long as the `election` lets it.
//!
//! - A copy is dropped only while as many as are wanted stay complete on connected, active bookies. A drop is final.
//! - Every write is guarded by the auditor's term, the era and the record's revision, so a stale view changes nothing.
//! - An auditor that reaches no more than half of the running bookies changes nothing, and gives way to another.

mod census;
mod driver;
mod election;
mod plan;
mod roster;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::BookieId;
use daybook_metadata::{ClusterId, SharedStore};

use crate::peers::Peers;

pub(crate) struct Auditor {
    pub(crate) me: BookieId,
    pub(crate) cluster: ClusterId,
    pub(crate) store: SharedStore,
    pub(crate) peers: Arc<Peers>,
    pub(crate) lost_delay: Duration,
}
