//! What has lately gone into and out of the cluster, or one topic.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Throughput {
    pub interval_seconds: u64,
    /// One for each interval, the newest last. `None` where it is not known.
    pub samples: Vec<Option<Sample>>,
    /// Their share is missing from every sample.
    pub silent_brokers: Vec<i32>,
}

/// The amounts of one interval. Bytes are those of whole batches, compressed as they travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    pub produced_bytes: u64,
    pub produced_records: u64,
    pub fetched_bytes: u64,
    pub fetched_records: u64,
}
