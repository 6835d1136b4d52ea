//! The values that brokers keep in metadata.

use std::collections::BTreeMap;
use std::sync::Arc;

use daybook_ledger::chain::Owner;
use daybook_metadata::{Stored, Value};
use serde::{Deserialize, Serialize};

use crate::ids::{BrokerId, PartitionId, TopicId};

/// Where the group coordinators keep their state.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Where the transaction coordinators keep theirs.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";
/// The topics that only brokers create and write to.
pub const INTERNAL_TOPICS: [&str; 2] = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC];

/// A running broker's registration, which goes with its lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    pub id: BrokerId,
    pub listeners: Vec<Advertised>,
    pub zone: Option<String>,
    /// Where other brokers reach it.
    pub peer: Option<String>,
    /// It has just started, and clients may not find its address yet. So it is given no partition.
    pub warming: bool,
    /// It is stopping, and wants its work taken from it.
    pub leaving: bool,
}

/// Where the clients of one listener reach a broker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advertised {
    pub name: String,
    pub host: String,
    pub port: u16,
}

impl Broker {
    pub(crate) fn takes_partitions(&self) -> bool {
        !self.warming && !self.leaving
    }

    pub fn listener(&self, name: &str) -> Option<&Advertised> {
        self.listeners.iter().find(|listener| listener.name == name)
    }

    /// That of its first listener. By this a broker with no id of its own is recognized after a restart.
    pub fn address(&self) -> String {
        self.listeners.first().map(|first| format!("{}:{}", first.host, first.port)).unwrap_or_default()
    }
}

/// Each registration is a new incarnation, numbered by the revision that created it.
pub(crate) fn incarnation(registration: &Stored<Broker>) -> Owner {
    Owner { node: registration.value.id.0, incarnation: registration.created.0 }
}

/// Where an id was last used. It outlives the registration.
#[derive(Serialize, Deserialize)]
pub(crate) struct LastAddress {
    pub id: BrokerId,
    pub address: String,
}

/// Who is the controller. The revision of this record is the controller's term.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Office {
    pub holder: Owner,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub name: Arc<str>,
    pub id: TopicId,
    pub partitions: i32,
    /// The copies wanted of each ledger.
    pub replication_factor: i16,
    /// Only the settings made on this topic.
    pub config: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub assignment: Assignment,
}

/// For the partitions that a person has placed, by index: the brokers that are to own each, in order of preference.
pub type Assignment = BTreeMap<i32, Vec<BrokerId>>;

impl Topic {
    pub fn partition(&self, index: i32) -> Option<PartitionId> {
        (0..self.partitions).contains(&index).then_some(PartitionId { topic: self.id, index })
    }

    pub fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        let topic = self.id;
        (0..self.partitions).map(move |index| PartitionId { topic, index })
    }

    /// What a partition's ledgers say that they belong to, such as `orders:3 of 12`. The HTTP API shows the first
    /// word. A restore needs the count too: the partition of a key, or of a group's offsets, depends on it.
    pub fn log_name(&self, index: i32) -> String {
        format!("{}:{index} of {}", self.name, self.partitions)
    }

    /// The topic's name and its number of partitions.
    pub(crate) fn in_log_name(log_name: &str, index: i32) -> Option<(&str, i32)> {
        let (name, partitions) = log_name.rsplit_once(&format!(":{index} of "))?;
        Some((name, partitions.parse().ok().filter(|&partitions| index < partitions)?))
    }

    pub fn is_internal(&self) -> bool {
        INTERNAL_TOPICS.contains(&&*self.name)
    }
}

/// A deleted topic whose logs may still exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub name: Arc<str>,
    pub id: TopicId,
    pub partitions: i32,
}

/// What was set while brokers ran, for one of them or for all.
#[derive(Serialize, Deserialize)]
pub(crate) struct Settings {
    pub values: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ProducerIds {
    /// The lowest id that no broker has been given.
    pub next: i64,
}

/// Only its revision matters.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mark {}

macro_rules! values {
    ($($record:ty => $kind:literal, format $format:literal;)*) => {$(
        impl Value for $record {
            const KIND: &'static str = $kind;
            const FORMAT: u32 = $format;
        }
    )*};
}

values! {
    Broker => "broker registration", format 1;
    LastAddress => "broker's last address", format 1;
    Office => "controller record", format 1;
    Topic => "topic record", format 1;
    Tombstone => "deleted topic's record", format 1;
    Settings => "live settings", format 1;
    ProducerIds => "producer id counter", format 1;
    Mark => "change mark", format 1;
}
