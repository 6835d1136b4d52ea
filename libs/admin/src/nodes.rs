//! What a broker says of the cluster and of the other brokers, and any server of its settings.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bookie, Copies, Disk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Standalone,
    Broker,
    Bookie,
}

/// The cluster as one broker sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrokerStatus {
    pub role: Role,
    pub version: String,
    pub cluster_id: String,
    pub id: i32,
    /// If not, the rest is as the broker last knew it.
    pub metadata_available: bool,
    /// Why nothing changes until metadata is restored.
    pub metadata_frozen: Option<String>,
    /// `None` between two controllers.
    pub controller: Option<i32>,
    pub brokers: usize,
    pub bookies: BookieCounts,
    /// `None` while no bookie is auditing, or the metadata store is away.
    pub copies: Option<Copies>,
    pub topics: usize,
    pub partitions: PartitionCounts,
}

/// A retired bookie counts nowhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BookieCounts {
    /// Whether they are up or not.
    pub registered: usize,
    pub writable: usize,
    pub fullest_disk: Option<BookieDisk>,
    /// Those that are not writable, are not active, or have a disk that is not fine.
    pub troubled: usize,
    /// The first few of those.
    pub troubled_examples: Vec<Bookie>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BookieDisk {
    pub bookie: String,
    #[serde(flatten)]
    pub disk: Disk,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartitionCounts {
    pub total: usize,
    /// Those with no leader.
    pub offline: usize,
    /// The first few of those.
    pub offline_examples: Vec<Partition>,
    /// Those that their leader cannot open.
    pub unavailable: usize,
    /// A few of those.
    pub unavailable_examples: Vec<UnavailablePartition>,
    /// Those that need more bookies for a write than are writable. Internal topics may use a full one, and are left out.
    pub unwritable: usize,
    /// The first few of those.
    pub unwritable_examples: Vec<Partition>,
}

/// People read and write it as `TOPIC:PARTITION`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    pub topic: String,
    pub partition: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.topic, self.partition)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnavailablePartition {
    #[serde(flatten)]
    pub partition: Partition,
    /// For people.
    pub reason: String,
}

/// In order of id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brokers {
    pub brokers: Vec<Broker>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    pub id: i32,
    pub zone: Option<String>,
    pub listeners: Vec<Listener>,
    /// It has just started, and is given no partition yet.
    pub warming: bool,
    /// It is stopping, and handing its partitions over.
    pub leaving: bool,
    /// How many it leads.
    pub partitions: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listener {
    pub name: String,
    /// The `HOST:PORT` that clients are told to use.
    pub address: String,
}

/// Every key of one server, in order of name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub name: String,
    /// Plain, with no unit. `None` for a key that has no default and was not given.
    pub value: Option<String>,
    pub source: SettingSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SettingSource {
    Default,
    File,
    Environment,
    Flag,
}
