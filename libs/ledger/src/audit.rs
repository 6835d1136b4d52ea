//! What the auditor, which is one elected bookie, has found in the ledger records.

use std::collections::BTreeMap;

use daybook_metadata::{Error, Store, Value};
use serde::{Deserialize, Serialize};

use crate::ids::BookieId;
use crate::registry::Service;

/// It is held under the auditor's lease, so it is absent while there is no auditor.
pub const KEY: &str = "audit";
/// Each running bookie keeps a leased key under this, and the oldest is the auditor's.
pub const CANDIDATES_PREFIX: &str = "candidates/";
pub const MAX_EXAMPLES: usize = 5;

/// It follows the records by about a second. The three tallies cover closed ledgers: open ones are up to their writers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub auditor: BookieId,
    /// Fewer complete copies can be reached than are wanted.
    pub under_replicated: Tally,
    /// Copies share a zone, though the bookies have zones enough to spread them wider.
    pub badly_zoned: Tally,
    /// No complete copy can be reached, or repair has met an entry that no holder can serve.
    pub unreadable: Tally,
    /// Each copy that is still to be made counts whole.
    pub bytes_to_copy: u64,
    /// Every bookie that is not retired, and every other that a record names.
    pub bookies: BTreeMap<BookieId, Standing>,
}

impl Value for Report {
    const KIND: &'static str = "audit report";
    const FORMAT: u32 = 1;
}

pub async fn read(store: &dyn Store) -> Result<Option<Report>, Error> {
    let Some(item) = store.get(KEY).await? else { return Ok(None) };
    Ok(Some(Report::decode(&item)?.value))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub ledgers: u64,
    pub logs: u64,
    /// The ids of the first [`MAX_EXAMPLES`] of those logs.
    pub examples: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub service: Service,
    pub reach: Reach,
    /// The records that name it, in any state.
    pub records: u64,
    /// While it is draining, those of its ledgers that are not simply being moved.
    pub obstacles: BTreeMap<Obstacle, Tally>,
}

impl Standing {
    pub fn is_drained(&self) -> bool {
        self.service == Service::Draining && self.records == 0
    }
}

/// Whether a bookie answers the auditor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Connected,
    /// It is still expected back.
    Away,
    /// It has been away for `lostBookieRecoveryDelay`, or is retired or unknown, so its copies are made again.
    Lost,
    /// As lost, since another bookie answers at its address. It is retired once nothing depends on it.
    Superseded,
}

/// Why a ledger cannot leave a draining bookie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// Its writer has not rolled off it.
    Open,
    /// No other bookie is active, connected, has room and lacks a copy.
    NoTarget,
    Unreadable,
    /// One of its holders, which may be the draining one, does not answer.
    HolderAway,
}
