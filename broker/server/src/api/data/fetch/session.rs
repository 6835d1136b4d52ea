//! One fetch session: the partitions that a client follows, and what it has been told of them.

use std::collections::BTreeMap;

use daybook_wire::FetchedPartition;
use daybook_wire::messages::FetchRequest;

use super::wanted::{Key, Wanted};
use crate::partitions::TopicRef;

pub(super) struct Session {
    /// What the next request must carry.
    pub(super) epoch: i32,
    pub(super) uses_topic_ids: bool,
    followed: BTreeMap<Key, Followed>,
    /// Where the next response starts.
    cursor: Option<Key>,
}

struct Followed {
    wanted: Wanted,
    /// The high watermark, the last stable offset and the start offset that the client knows.
    told: Option<(i64, i64, i64)>,
}

impl Session {
    pub(super) fn new(uses_topic_ids: bool) -> Self {
        Self { epoch: 0, uses_topic_ids, followed: BTreeMap::new(), cursor: None }
    }

    pub(super) fn len(&self) -> usize {
        self.followed.len()
    }

    /// Takes in what a request adds, changes and forgets, and moves to the next epoch.
    pub(super) fn update(&mut self, request: &FetchRequest, version: i16) {
        for wanted in Wanted::listed(request, version) {
            let told = self.followed.get(&wanted.key).and_then(|followed| followed.told);
            self.followed.insert(wanted.key.clone(), Followed { wanted, told });
        }
        // The request that opens a session has nothing to forget.
        for forgotten in request.forgotten_topics_data.iter().filter(|_| self.epoch > 0) {
            let topic = TopicRef::new(self.uses_topic_ids, &forgotten.topic, forgotten.topic_id);
            for &index in &forgotten.partitions {
                self.followed.remove(&Key { topic: topic.clone(), index });
            }
        }
        self.epoch = self.epoch.checked_add(1).unwrap_or(1);
    }

    /// Every partition, starting with the first that the last response had no room for. The first always gets a batch,
    /// so none starves.
    pub(super) fn in_turn(&self) -> Vec<Wanted> {
        let mut all: Vec<_> = self.followed.values().map(|followed| followed.wanted.clone()).collect();
        let first = all.partition_point(|wanted| Some(&wanted.key) < self.cursor.as_ref());
        all.rotate_left(first);
        all
    }

    pub(super) fn start_next_at(&mut self, key: &Key) {
        self.cursor = Some(key.clone());
    }

    /// Notes what the client is about to be told, and says whether any of it is news.
    pub(super) fn tell(&mut self, key: &Key, fetched: &FetchedPartition) -> bool {
        let Some(followed) = self.followed.get_mut(key) else { return true };
        let sound = fetched.error_code == 0 && fetched.diverging_epoch.is_none();
        // After an error, that it is over is news.
        let told = sound.then_some((fetched.high_watermark, fetched.last_stable_offset, fetched.log_start_offset));
        let changed = std::mem::replace(&mut followed.told, told) != told;
        changed || !sound || !fetched.batches.is_empty()
    }
}
