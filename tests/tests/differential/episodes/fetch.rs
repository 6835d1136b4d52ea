//! The requests that read a partition.

use serde_json::{Value, json};

use super::batch;
use super::topic::{TIMEOUT_MS, Topic};
use crate::episode::{Episode, Step};

pub(super) const PLENTY_OF_BYTES: i64 = 1 << 20;
pub(super) const EARLIEST: i64 = -2;
pub(super) const LATEST: i64 = -1;

/// What a client believes of a partition's leader epoch, which is 0.
fn leader_epoch(e: &Episode) -> i64 {
    e.usually(e.pick(&[-1, 0]), &[1, -2])
}

/// With no session, from about where a log of `end` records has them.
pub(super) fn fetch(e: &Episode, topic: &Topic, end: i64) -> Step {
    let topic = topic.or_missing(e);
    let partition = |index| {
        json!({
            "Partition": index, "FetchOffset": e.usually(e.within(0..=end), &[-1, 1000]),
            "CurrentLeaderEpoch": leader_epoch(e), "LastFetchedEpoch": e.usually(-1, &[0, 1]),
            "PartitionMaxBytes": e.usually(PLENTY_OF_BYTES, &[0, 1]),
        })
    };
    let partitions: Vec<_> = topic.some_partitions(e).into_iter().map(partition).collect();
    let request = json!({
        "MaxWaitMs": e.usually(0, &[1]), "MinBytes": e.within(0..=1), "MaxBytes": e.usually(PLENTY_OF_BYTES, &[0, 1]),
        "IsolationLevel": e.within(0..=1), "RackId": e.usually("", &["rack"]),
        "Topics": [{"Topic": topic.name, "TopicId": topic.id, "Partitions": partitions}],
    });
    e.ask("Fetch", request).map(drop)
}

/// `special` has the negative timestamps that may be asked for.
pub(super) fn list_offsets(e: &Episode, topic: &Topic, special: &[i64]) -> Step {
    let topic = topic.or_missing(e);
    let partition = |index| {
        let timestamp = if e.flip() { e.pick(special) } else { e.usually(batch::timestamp(e), &[0, i64::MAX]) };
        json!({"PartitionIndex": index, "CurrentLeaderEpoch": leader_epoch(e), "Timestamp": timestamp})
    };
    let indexes = e.usually(topic.some_partitions(e), &[vec![0, 0]]);
    let topics = json!([{"Name": topic.name, "Partitions": indexes.into_iter().map(partition).collect::<Value>()}]);
    let request =
        json!({"ReplicaId": -1, "IsolationLevel": e.within(0..=1), "Topics": topics, "TimeoutMs": TIMEOUT_MS});
    e.ask("ListOffsets", request).map(drop)
}

pub(super) fn epoch_ends(e: &Episode, topic: &Topic) -> Step {
    let topic = topic.or_missing(e);
    let partition = |index| {
        json!({
            "Partition": index, "CurrentLeaderEpoch": leader_epoch(e), "LeaderEpoch": e.usually(0, &[-1, 1]),
        })
    };
    let partitions: Value = topic.some_partitions(e).into_iter().map(partition).collect();
    let request = json!({"ReplicaId": -1, "Topics": [{"Topic": topic.name, "Partitions": partitions}]});
    e.ask("OffsetForLeaderEpoch", request).map(drop)
}

pub(super) fn describe_producers(e: &Episode, topic: &Topic) -> Step {
    let topic = topic.or_missing(e);
    let name = e.usually(topic.name.clone(), &[e.name("a b")]);
    let topics = json!([{"Name": name, "PartitionIndexes": topic.some_partitions(e)}]);
    e.ask("DescribeProducers", json!({"Topics": topics})).map(drop)
}
