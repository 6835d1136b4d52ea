//! A topic for an episode to work on.

use serde_json::{Value, json};

use crate::episode::{Divided, Episode, Step};
use crate::link::succeeded;

/// For whatever a request may wait for. It is never reached.
pub(super) const TIMEOUT_MS: i32 = 600_000;
pub(super) const UNKNOWN_TOPIC_ID: &str = "0123456789abcdef0123456789abcdef";

#[derive(Clone, PartialEq)]
pub(super) struct Topic {
    pub(super) name: String,
    pub(super) id: Value,
    pub(super) partitions: i64,
}

impl Topic {
    /// Returns once both brokers serve it.
    pub(super) fn create(e: &Episode, name: &str, partitions: i64, configs: &[(&str, &str)]) -> Step<Self> {
        let name = e.name(name);
        let configs: Vec<_> = configs.iter().map(|(name, value)| json!({"Name": name, "Value": value})).collect();
        let topic = json!({"Name": name, "NumPartitions": partitions, "ReplicationFactor": 1, "Configs": configs});
        if !succeeded(&e.ask("CreateTopics", json!({"Topics": [topic], "timeoutMs": TIMEOUT_MS}))?) {
            return Err(Divided);
        }
        e.await_controller()?;
        let described = e.ask_at("Metadata", 12, json!({"Topics": [{"Name": name}]}))?;
        let ends: Vec<_> = (0..partitions).map(|index| json!({"PartitionIndex": index, "Timestamp": -1})).collect();
        e.wait("ListOffsets", 1, json!({"ReplicaId": -1, "Topics": [{"Name": name, "Partitions": ends}]}), succeeded)?;
        Ok(Self { name, id: described["Topics"][0]["TopicId"].clone(), partitions })
    }

    pub(super) fn missing(e: &Episode) -> Self {
        Self { name: e.name("missing"), id: json!(UNKNOWN_TOPIC_ID), partitions: 1 }
    }

    /// This one, or now and then one that does not exist.
    pub(super) fn or_missing(&self, e: &Episode) -> Self {
        e.usually(self.clone(), &[Self::missing(e)])
    }

    /// One of its partitions, or now and then one that it lacks.
    pub(super) fn partition(&self, e: &Episode) -> i64 {
        e.usually(e.within(0..=self.partitions - 1), &[self.partitions, -1])
    }

    pub(super) fn some_partitions(&self, e: &Episode) -> Vec<i64> {
        e.distinct(3, || self.partition(e))
    }

    pub(super) fn grow(&mut self, e: &Episode) -> Step {
        self.partitions += 1;
        let topics = json!([{"Name": self.name, "Count": self.partitions, "Assignments": null}]);
        e.ask("CreatePartitions", json!({"Topics": topics, "TimeoutMs": TIMEOUT_MS}))?;
        e.await_controller()
    }

    /// From each of these partitions, what lies before its offset.
    pub(super) fn delete_records(&self, e: &Episode, offsets: &[(i64, i64)]) -> Step {
        let partition = |&(index, offset): &(i64, i64)| {
            json!({
                "PartitionIndex": index, "Offset": e.usually(offset, &[-1, -2, 1000]),
            })
        };
        let topics =
            json!([{"Name": self.or_missing(e).name, "Partitions": offsets.iter().map(partition).collect::<Value>()}]);
        e.ask("DeleteRecords", json!({"Topics": topics, "TimeoutMs": TIMEOUT_MS})).map(drop)
    }

    pub(super) fn delete(&self, e: &Episode) -> Step {
        let request = json!({"TopicNames": [self.name], "Topics": [{"Name": self.name}], "TimeoutMs": TIMEOUT_MS});
        e.ask("DeleteTopics", request).map(drop)
    }
}
