//! Bookies and their disks, and taking a bookie out of service.

use serde::{Deserialize, Serialize};

use crate::{Partition, Role, Tally};

/// What a bookie says of itself and of its pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BookieStatus {
    pub role: Role,
    pub version: String,
    pub cluster_id: String,
    pub id: String,
    pub writable: bool,
    pub disks: Vec<Disk>,
    /// `None` while the metadata store is away.
    pub pool: Option<PoolStatus>,
}

/// The part of a bookie's status that comes from metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    /// Why nothing changes until metadata is restored.
    pub metadata_frozen: Option<String>,
    /// `None` while no bookie is auditing.
    pub audit: Option<Audit>,
}

/// What the auditor has found. It only counts ledgers, so that anybody may read it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// That of the bookie that answers.
    pub service: Service,
    /// What holds up its drain.
    pub blocked_by: Vec<Obstacle>,
    pub under_replicated: u64,
    pub badly_zoned: u64,
    pub unreadable: u64,
    /// The bookies that are not retired, and do not answer the auditor.
    pub away: Vec<String>,
}

/// In order of id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookies {
    pub bookies: Vec<Bookie>,
}

/// A registered bookie, as the server that was asked sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bookie {
    pub id: String,
    pub zone: Option<String>,
    /// The `HOST:PORT` that brokers are told to use.
    pub address: String,
    pub connected: bool,
    /// As of the last audit.
    pub reach: Option<Reach>,
    pub writable: bool,
    pub service: Service,
    /// Empty unless it answers.
    pub disks: Vec<Disk>,
    /// How many ledgers name it, as of the last audit.
    pub ledgers: Option<u64>,
    /// What holds up its drain.
    pub blocked_by: Vec<Blocker>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Service {
    #[default]
    Active,
    /// Its copies are being moved to other bookies.
    Draining,
    /// No ledger names it any more, so it may be stopped and retired.
    Drained,
    /// Its copies count as gone, for ever.
    Retired,
}

/// Whether a bookie answers the auditor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    Connected,
    /// It is still expected back.
    Away,
    /// It has been away for `lostBookieRecoveryDelay`, or is retired, so its copies are made again.
    Lost,
    /// As lost, since another bookie answers at its address. It is retired once nothing depends on it.
    Superseded,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocker {
    pub reason: Obstacle,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Why a copy cannot be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Obstacle {
    /// The partition's leader has not moved on to another ledger.
    Open,
    /// No other bookie can take it.
    NoTarget,
    /// No bookie that is up has all of the ledger.
    Unreadable,
    /// A bookie that holds the ledger, which may be this one, does not answer.
    HolderAway,
    /// A client reads one of a later release as this.
    #[serde(other)]
    Other,
}

/// One of a bookie's directories, and the filesystem under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    pub path: String,
    pub used_bytes: u64,
    pub total_bytes: u64,
    /// What `diskUsageWarnThreshold` comes to here, as bytes in use.
    pub warning_bytes: u64,
    /// The same for `diskUsageThreshold`.
    pub full_bytes: u64,
    pub state: DiskState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DiskState {
    Fine,
    /// Above `diskUsageWarnThreshold`.
    Warning,
    /// It has passed `diskUsageThreshold`, and has not yet fallen below the warning.
    Full,
    /// A write or a sync has failed.
    Failed,
}

impl Disk {
    /// Rounded down.
    pub fn percent_used(&self) -> u8 {
        (u128::from(self.used_bytes) * 100).checked_div(self.total_bytes.into()).unwrap_or(0).min(100) as u8
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Drain {
    pub cancel: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Retire {
    /// Without it, a bookie that may have a last copy is not retired.
    pub accept_loss: bool,
}

/// What retiring a bookie would do, or has done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retirement {
    pub bookie: Bookie,
    /// How many ledgers lose a copy.
    pub ledgers: u64,
    /// How many partitions may lose the last copy of some records.
    pub last_copies: usize,
    /// The first thousand of those.
    pub last_copy_examples: Vec<Partition>,
}

/// What fills the pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// At most ten, the largest first.
    pub largest_topics: Vec<TopicBytes>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicBytes {
    pub topic: String,
    /// Of all copies together.
    pub bytes: u64,
}
