//! A topic's partitions: how far they go, where their copies are, and trimming them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Position;

/// In order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicPartitions {
    pub partitions: Vec<PartitionState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionState {
    pub partition: i32,
    pub leader: Option<i32>,
    pub start: Option<i64>,
    /// The offset after the last that is acknowledged.
    pub end: Option<i64>,
    /// Of one copy. `None` also for a user that lacks Describe on the cluster.
    pub bytes: Option<u64>,
    /// Why its offsets are not known.
    pub problem: Option<String>,
    /// `None` while the metadata store is away, and for a user that lacks Describe on the cluster.
    pub copies: Option<Placement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub wanted: usize,
    /// The whole copies in reach of the ledger that has the fewest. `None` if it has no ledger.
    pub fewest: Option<usize>,
    pub ledgers: usize,
    /// In order of id.
    pub bookies: Vec<Holder>,
}

/// A bookie that has some of a partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub id: String,
    /// `None` once it is retired.
    pub address: Option<String>,
    pub zone: Option<String>,
    pub connected: bool,
    /// It is a member of the open ledger.
    pub writing: bool,
    pub ledgers: usize,
    /// Those of its `ledgers` that it has yet to finish copying.
    pub incomplete: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trim {
    /// The record there is kept.
    pub before: Option<Position>,
    /// All, if it is left out.
    pub partition: Option<i32>,
    /// Instead of those two: the new start of each partition that is to have one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub offsets: BTreeMap<i32, i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trimmed {
    pub partitions: Vec<Cut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub partition: i32,
    /// Its start before.
    pub from: i64,
    /// Its start afterwards.
    pub to: i64,
    pub end: i64,
}

impl Placement {
    pub fn missing(&self) -> usize {
        self.fewest.map_or(0, |fewest| self.wanted.saturating_sub(fewest))
    }
}

impl Trimmed {
    /// How many go. Markers and compaction leave some offsets without a record.
    pub fn offsets(&self) -> i64 {
        self.partitions.iter().map(|cut| cut.to - cut.from).sum()
    }

    /// The request that does just this, whatever has been written since.
    pub fn exactly(&self) -> Trim {
        Trim { offsets: self.partitions.iter().map(|cut| (cut.partition, cut.to)).collect(), ..Trim::default() }
    }
}
