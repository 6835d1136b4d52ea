//! The calls about a topic's partitions and records.

use std::time::Duration;

use reqwest::Method;

use super::{CallError, Server};
use crate::{Appended, NewRecords, PartitionState, Placed, RecordPage, RecordQuery, TopicPartitions, Trim, Trimmed};

/// The broker asks its peers in several steps, and gives up on each sooner than this, with a reason.
const RELAYED_TIMEOUT: Duration = Duration::from_secs(60);

impl Server {
    pub async fn partitions(&self, topic: &str) -> Result<Vec<PartitionState>, CallError> {
        let request = self.request(Method::GET, &["topics", topic, "partitions"])?;
        Ok(self.call::<TopicPartitions>(request.timeout(RELAYED_TIMEOUT)).await?.partitions)
    }

    pub async fn records(&self, topic: &str, query: &RecordQuery) -> Result<RecordPage, CallError> {
        self.call(self.query(&["topics", topic, "records"], query)?.timeout(RELAYED_TIMEOUT)).await
    }

    pub async fn append(&self, topic: &str, records: &NewRecords) -> Result<Vec<Placed>, CallError> {
        let request = self.request(Method::POST, &["topics", topic, "records"])?.json(records);
        Ok(self.call::<Appended>(request.timeout(RELAYED_TIMEOUT)).await?.records)
    }

    pub async fn effect_of_trimming(&self, topic: &str, trim: &Trim) -> Result<Trimmed, CallError> {
        self.call(self.query(&["topics", topic, "trim"], trim)?.timeout(RELAYED_TIMEOUT)).await
    }

    pub async fn trim(&self, topic: &str, trim: &Trim) -> Result<Trimmed, CallError> {
        self.call(self.request(Method::POST, &["topics", topic, "trim"])?.json(trim).timeout(RELAYED_TIMEOUT)).await
    }
}
