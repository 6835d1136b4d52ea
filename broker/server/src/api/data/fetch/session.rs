//! The partitions that a client follows, what it has been told of them, and which of them its next fetch must look at.
//!
//! Every partition is either due or watched, so a fetch costs nothing for those that have no news. A fetch without a
//! session gets one that lasts only as long as it does.

use std::collections::BTreeMap;

use daybook_log::{Isolation, News, Watcher};
use daybook_wire::FetchedPartition;
use daybook_wire::messages::FetchRequest;

use super::reader::Grounds;
use super::reading::Gathered;
use super::wanted::{Key, Place, TOPIC_IDS_FROM, Wanted};
use crate::api::data::isolation;
use crate::partitions::TopicRef;

pub(super) struct Session {
    /// What the next request must carry.
    pub(super) epoch: i32,
    pub(super) uses_topic_ids: bool,
    pub(super) isolation: Isolation,
    pub(super) news: News,
    places: BTreeMap<Key, Place>,
    followed: BTreeMap<Place, Followed>,
    next_place: Place,
    /// Those that no watcher will report. It may repeat some, and name some that have been forgotten.
    due: Vec<Place>,
    /// Where the next response starts.
    cursor: Place,
    /// On which the partitions that are not due were allowed.
    grounds: Option<Grounds>,
}

struct Followed {
    wanted: Wanted,
    /// The high watermark, the last stable offset and the start offset that the client knows.
    told: Option<(i64, i64, i64)>,
    watcher: Option<Watcher>,
}

impl Session {
    /// Follows what the request names. As in Kafka, a partition that is named again keeps its first place and takes its
    /// last terms.
    pub(super) fn open(request: &FetchRequest, version: i16) -> Self {
        let mut session = Self {
            epoch: 1,
            uses_topic_ids: version >= TOPIC_IDS_FROM,
            isolation: isolation(request.isolation_level),
            news: News::default(),
            places: BTreeMap::new(),
            followed: BTreeMap::new(),
            next_place: 0,
            due: Vec::new(),
            cursor: 0,
            grounds: None,
        };
        Wanted::listed(request, version).for_each(|wanted| session.follow(wanted));
        session
    }

    pub(super) fn len(&self) -> usize {
        self.followed.len()
    }

    /// Takes in what a request adds, changes and forgets, and moves to the next epoch.
    pub(super) fn update(&mut self, request: &FetchRequest, version: i16) {
        Wanted::listed(request, version).for_each(|wanted| self.follow(wanted));
        for forgotten in &request.forgotten_topics_data {
            let topic = TopicRef::new(self.uses_topic_ids, &forgotten.topic, forgotten.topic_id);
            for &index in &forgotten.partitions {
                if let Some(place) = self.places.remove(&Key { topic: topic.clone(), index }) {
                    self.followed.remove(&place);
                }
            }
        }
        // A partition with nothing more at one level may have more at the other.
        if std::mem::replace(&mut self.isolation, isolation(request.isolation_level)) != self.isolation {
            self.due.extend(self.followed.keys());
        }
        self.epoch = self.epoch.checked_add(1).unwrap_or(1);
    }

    /// Makes every partition due, unless it was last checked on these same grounds.
    pub(super) fn rest_on(&mut self, grounds: Grounds) {
        if self.grounds.replace(grounds).is_some_and(|former| former != grounds) {
            self.due.extend(self.followed.keys());
        }
    }

    fn follow(&mut self, wanted: Wanted) {
        let place = *self.places.entry(wanted.key.clone()).or_insert(self.next_place);
        if let Some(followed) = self.followed.get_mut(&place) {
            followed.wanted = wanted;
        } else {
            self.followed.insert(place, Followed { wanted, told: None, watcher: None });
            self.next_place += 1;
        }
        self.due.push(place);
    }

    /// The partitions that may have news, starting with the first that the last response had no room for. The first
    /// always gets a batch, so none starves. Each must be given to [`Self::tell`] before the fetch ends.
    pub(super) fn take_due(&mut self) -> Vec<(Place, &Wanted)> {
        let mut due = self.news.take();
        due.append(&mut self.due);
        due.sort();
        due.dedup();
        let first = due.partition_point(|&place| place < self.cursor);
        due.rotate_left(first);
        due.into_iter().filter_map(|place| Some((place, &self.followed.get(&place)?.wanted))).collect()
    }

    pub(super) fn start_next_at(&mut self, place: Place) {
        self.cursor = place;
    }

    /// Notes what the client is about to be told, and says whether any of it is news.
    pub(super) fn tell(&mut self, gathered: &mut Gathered) -> bool {
        let followed = self.followed.get_mut(&gathered.place).expect("nothing is forgotten during a fetch");
        followed.watcher = gathered.watcher.take();
        if followed.watcher.is_none() {
            self.due.push(gathered.place);
        }
        let FetchedPartition { high_watermark, last_stable_offset, log_start_offset, .. } = gathered.fetched;
        let sound = gathered.fetched.error_code == 0 && gathered.fetched.diverging_epoch.is_none();
        // After an error, that it is over is news.
        let told = sound.then_some((high_watermark, last_stable_offset, log_start_offset));
        let changed = std::mem::replace(&mut followed.told, told) != told;
        changed || !sound || !gathered.fetched.batches.is_empty()
    }
}
