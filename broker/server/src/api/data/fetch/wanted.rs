//! What a fetch asks of each partition.

use daybook_wire::messages::FetchRequest;

use crate::partitions::TopicRef;

pub(super) const TOPIC_IDS_FROM: i16 = 13;

/// Numbers a session's partitions in the order that they were first named. None is used twice.
pub(super) type Place = u64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) topic: TopicRef,
    pub(super) index: i32,
}

pub(super) struct Wanted {
    pub(super) key: Key,
    pub(super) offset: i64,
    pub(super) max_bytes: usize,
    pub(super) current_leader_epoch: i32,
    pub(super) last_fetched_epoch: i32,
}

impl Wanted {
    /// The partitions that a request names, in its order. They do not keep its frame alive.
    pub(super) fn listed(request: &FetchRequest, version: i16) -> impl Iterator<Item = Self> {
        request.topics.iter().flat_map(move |listed| {
            let topic = TopicRef::new(version >= TOPIC_IDS_FROM, &listed.topic, listed.topic_id).detached();
            listed.partitions.iter().map(move |partition| Self {
                key: Key { topic: topic.clone(), index: partition.partition },
                offset: partition.fetch_offset,
                max_bytes: partition.partition_max_bytes.try_into().unwrap_or(0),
                // In this request alone, Kafka takes any negative epoch for none.
                current_leader_epoch: partition.current_leader_epoch.max(-1),
                last_fetched_epoch: partition.last_fetched_epoch,
            })
        })
    }
}
