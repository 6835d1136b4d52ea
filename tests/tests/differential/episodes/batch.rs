//! Batches, and the requests that carry them.

use serde_json::{Value, json};

use super::topic::{TIMEOUT_MS, Topic};
use crate::episode::Episode;

const MINUTE_MS: i64 = 60_000;

/// An idempotent or transactional producer, as Kafka knows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Producer {
    pub(super) id: i64,
    pub(super) epoch: i64,
}

impl Producer {
    /// One that neither broker has handed out.
    pub(super) const UNKNOWN_ID: i64 = 1 << 40;

    pub(super) fn named_in(answer: &Value) -> Option<Self> {
        let producer = Self { id: answer["ProducerId"].as_i64()?, epoch: answer["ProducerEpoch"].as_i64()? };
        (answer["ErrorCode"] == 0).then_some(producer)
    }

    pub(super) fn sign(self, mut batch: Value, sequence: i64) -> Value {
        batch["ProducerId"] = json!(self.id);
        batch["ProducerEpoch"] = json!(self.epoch);
        batch["BaseSequence"] = json!(sequence);
        batch
    }
}

/// One of a few times before the episode, so that times tie, and none passes for a reading of the clock.
pub(super) fn timestamp(e: &Episode) -> i64 {
    e.started_ms - e.within(1..=20) * MINUTE_MS
}

/// One that every topic takes, at every version.
pub(super) fn plain(e: &Episode) -> Value {
    let record = || {
        let header = || json!([e.pick(&["trace", ""]), e.pick(&[Some("1"), None])]);
        let headers = if e.one_in(4) { e.several(2, header) } else { Vec::new() };
        let value = e.usually(Some("value".repeat(e.within(0..=4) as usize)), &[None]);
        json!({"Timestamp": timestamp(e), "Key": e.pick(&["a", "b", ""]), "Value": value, "Headers": headers})
    };
    json!({"Codec": e.pick(&[0, 0, 0, 1, 2, 3]), "Records": e.several(3, record)})
}

/// One that some topics or versions refuse.
pub(super) fn odd(e: &Episode) -> Value {
    let mut batch = plain(e);
    let record = e.within(0..=record_count(&batch) - 1) as usize;
    match e.within(0..=4) {
        0 => batch["Codec"] = json!(4),
        1 => (0..=record).for_each(|record| batch["Records"][record]["Key"] = Value::Null),
        2 => batch["Records"][record]["Value"] = json!("long".repeat(300)),
        3 => batch["Records"][record]["Timestamp"] = json!(-1),
        _ => batch["Records"][record]["Timestamp"] = json!(e.started_ms + e.pick(&[-600, 600]) * MINUTE_MS),
    }
    batch
}

pub(super) fn record_count(batch: &Value) -> i64 {
    batch["Records"].as_array().unwrap().len() as i64
}

pub(super) fn produce(topic: &Topic, batches: &[(i64, Value)]) -> Value {
    let partitions: Vec<_> = batches.iter().map(|(index, batch)| json!({"Index": index, "Records": batch})).collect();
    let topics = json!([{"Name": topic.name, "TopicId": topic.id, "PartitionData": partitions}]);
    json!({"Acks": -1, "TimeoutMs": TIMEOUT_MS, "TopicData": topics})
}
