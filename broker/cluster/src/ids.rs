//! What names a broker, a topic and a partition.

use std::fmt;

use daybook_ledger::LogId;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BrokerId(pub i32);

/// Random, so a topic that is deleted and created again shares nothing with its former self but the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub Uuid);

impl TopicId {
    /// Kafka's tools show ids in URL-safe base64, and would take one that starts with a dash for a flag.
    pub(crate) fn random() -> Self {
        const BASE64_DASH: u8 = 62;
        loop {
            let id = Uuid::new_v4();
            if id.as_bytes()[0] >> 2 != BASE64_DASH {
                return Self(id);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

impl PartitionId {
    pub fn log_id(self) -> LogId {
        LogId::new(&format!("{}.{}", self.topic, self.index))
    }

    /// `None` for a log that is not a partition's.
    pub fn of_log(log: &LogId) -> Option<Self> {
        let (topic, index) = log.as_str().split_once('.')?;
        Some(Self { topic: TopicId(topic.parse().ok()?), index: index.parse().ok()? })
    }
}

impl fmt::Display for BrokerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for TopicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
