//! Whether records have the copies that they should, and giving up on those that have none.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Partition;
use crate::words::{counted, some_of};

/// What the auditor has found among the closed ledgers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Copies {
    pub under_replicated: Tally,
    /// Their copies could be spread over more zones.
    pub badly_zoned: Tally,
    /// No bookie that is up has all of them.
    pub unreadable: Tally,
    pub bytes_to_copy: u64,
}

/// Some ledgers, and the partitions that they belong to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub ledgers: u64,
    pub partitions: u64,
    /// A few of those.
    pub examples: Vec<Partition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ForceClose {
    /// The lowest offset that may be lost. If a lower one would be, nothing is done.
    pub accept_loss_from: Option<u64>,
}

/// What forcing a partition would cost, or has cost. With none, it needs no force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    pub losses: Vec<Loss>,
}

/// Offsets whose records may be lost, though they were acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub from: u64,
    /// The first offset after them. `None` if nobody knows how many there were.
    pub until: Option<u64>,
    /// The bookies that may have them, and do not answer.
    pub bookies: Vec<String>,
}

/// As in `orders:0, orders:1 and 7 more`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match &self.examples[..] {
            [] => counted(self.partitions, "partition"),
            examples => some_of(self.partitions as usize, examples),
        })
    }
}

impl Losses {
    pub fn lowest_offset(&self) -> Option<u64> {
        self.losses.iter().map(|loss| loss.from).min()
    }
}
