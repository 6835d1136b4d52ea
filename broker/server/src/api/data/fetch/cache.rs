//! The bounded cache of fetch sessions. A client that finds no room in it fetches without one.
//!
//! A fetch takes its session out and puts it back, so the lock is held for no work that grows with a session. To any
//! user but the one that opened it, a session does not exist.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use daybook_wire::ResponseError;
use daybook_wire::messages::FetchRequest;
use tokio::time::Instant;

use super::session::Session;
use super::wanted::TOPIC_IDS_FROM;
use crate::metrics;

/// In all sessions together, at some 500 bytes each.
const MAX_PARTITIONS: usize = 250_000;
/// No topic has a longer name, and a session must not be a place to keep other text.
const MAX_NAME_BYTES: usize = 249;
/// How long a session goes unused before another may have its place, as in Kafka.
const EVICTABLE_AFTER: Duration = Duration::from_secs(120);

pub(super) const NO_SESSION: i32 = 0;
const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

pub(super) struct SessionCache(Mutex<Slots>);

struct Slots {
    limit: usize,
    by_id: HashMap<i32, Slot>,
    partitions: usize,
    /// Random ids keep a client from meeting another's session after a restart.
    random: fastrand::Rng,
}

struct Slot {
    user: Box<str>,
    /// `None` while a fetch has it.
    session: Option<Session>,
    partitions: usize,
    used: Instant,
}

/// A session that is out of the cache, and up to date with the request that has it.
pub(super) struct Taken {
    /// [`NO_SESSION`] if it is not to be kept.
    pub(super) id: i32,
    pub(super) session: Session,
    /// Whether the request and its response hold only changes.
    pub(super) incremental: bool,
}

impl SessionCache {
    pub(super) fn new(limit: usize, random: fastrand::Rng) -> Self {
        Self(Mutex::new(Slots { limit, by_id: HashMap::new(), partitions: 0, random }))
    }

    /// Opens, continues or closes the request's session. An error makes the client start again.
    pub(super) fn take(&self, request: &FetchRequest, version: i16, user: &str) -> Result<Taken, ResponseError> {
        let (id, uses_topic_ids) = (request.session_id, version >= TOPIC_IDS_FROM);
        let keepable = request.topics.iter().all(|topic| topic.topic.len() <= MAX_NAME_BYTES);
        let afresh = |id| Taken { id, session: Session::open(request, version), incremental: false };
        if matches!(request.session_epoch, OPENING_EPOCH | CLOSING_EPOCH) {
            if id != NO_SESSION {
                self.0.lock().unwrap().close(id, user);
            }
            let partitions = request.topics.iter().map(|topic| topic.partitions.len()).sum();
            let wants_one = request.session_epoch == OPENING_EPOCH && partitions > 0 && keepable;
            let id = wants_one.then(|| self.0.lock().unwrap().add(user, partitions)).flatten();
            return Ok(afresh(id.unwrap_or(NO_SESSION)));
        }

        let mut session = self.0.lock().unwrap().take(id, user, request.session_epoch, uses_topic_ids)?;
        session.update(request, version);
        let mut slots = self.0.lock().unwrap();
        if session.len() == 0 {
            slots.remove(id);
            drop(slots);
            // As in Kafka, what the request names is still answered, with no session.
            Ok(afresh(NO_SESSION))
        } else if keepable && slots.resize(id, session.len()) {
            Ok(Taken { id, session, incremental: true })
        } else {
            slots.remove(id);
            Err(ResponseError::FetchSessionIdNotFound)
        }
    }

    /// A session that was closed or evicted meanwhile is dropped.
    pub(super) fn put_back(&self, taken: Taken) {
        if let Some(slot) = self.0.lock().unwrap().by_id.get_mut(&taken.id) {
            (slot.session, slot.used) = (Some(taken.session), Instant::now());
        }
    }
}

impl Slots {
    fn add(&mut self, user: &str, partitions: usize) -> Option<i32> {
        if !self.make_room(1, partitions) {
            return None;
        }
        let id = std::iter::repeat_with(|| self.random.i32(1..)).find(|id| !self.by_id.contains_key(id))?;
        self.by_id.insert(id, Slot { user: user.into(), session: None, partitions, used: Instant::now() });
        self.partitions += partitions;
        metrics::FETCH_SESSIONS.inc();
        Some(id)
    }

    fn take(&mut self, id: i32, user: &str, epoch: i32, uses_topic_ids: bool) -> Result<Session, ResponseError> {
        let slot = self.own(id, user).ok_or(ResponseError::FetchSessionIdNotFound)?;
        if slot.session.as_ref().is_some_and(|session| session.uses_topic_ids != uses_topic_ids) {
            return Err(ResponseError::FetchSessionTopicIdError);
        }
        slot.used = Instant::now();
        slot.session.take_if(|session| session.epoch == epoch).ok_or(ResponseError::InvalidFetchSessionEpoch)
    }

    fn close(&mut self, id: i32, user: &str) {
        if self.own(id, user).is_some() {
            self.remove(id);
        }
    }

    fn own(&mut self, id: i32, user: &str) -> Option<&mut Slot> {
        self.by_id.get_mut(&id).filter(|slot| *slot.user == *user)
    }

    fn resize(&mut self, id: i32, partitions: usize) -> bool {
        let Some(before) = self.by_id.get(&id).map(|slot| slot.partitions) else { return false };
        if !self.make_room(0, partitions.saturating_sub(before)) {
            return false;
        }
        let Some(slot) = self.by_id.get_mut(&id) else { return false };
        slot.partitions = partitions;
        self.partitions = self.partitions - before + partitions;
        true
    }

    fn remove(&mut self, id: i32) {
        if let Some(slot) = self.by_id.remove(&id) {
            self.partitions -= slot.partitions;
            metrics::FETCH_SESSIONS.dec();
        }
    }

    fn make_room(&mut self, sessions: usize, partitions: usize) -> bool {
        let fits = |slots: &Self| {
            slots.by_id.len() + sessions <= slots.limit && slots.partitions + partitions <= MAX_PARTITIONS
        };
        if !fits(self) {
            let now = Instant::now();
            let stale = self.by_id.iter().filter(|(_, slot)| now - slot.used >= EVICTABLE_AFTER);
            for id in stale.map(|(&id, _)| id).collect::<Vec<_>>() {
                self.remove(id);
            }
        }
        fits(self)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use daybook_wire::messages::TopicName;
    use daybook_wire::messages::fetch_request::{FetchPartition, FetchTopic};

    use super::*;

    /// The id that the response would carry.
    fn fetch(cache: &SessionCache, id: i32, epoch: i32, adding: Range<i32>) -> Result<i32, ResponseError> {
        let partitions = adding.map(|index| FetchPartition::default().with_partition(index)).collect();
        let topic = FetchTopic::default().with_topic(TopicName("t".into())).with_partitions(partitions);
        let request = FetchRequest::default().with_session_id(id).with_session_epoch(epoch).with_topics(vec![topic]);
        let taken = cache.take(&request, 12, "ann")?;
        let id = taken.id;
        cache.put_back(taken);
        Ok(id)
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_cache_gives_up_only_sessions_that_have_gone_unused() {
        let cache = SessionCache::new(2, fastrand::Rng::with_seed(1));
        let [used, unused] = [(); 2].map(|()| fetch(&cache, 0, 0, 0..1).unwrap());
        assert_eq!(fetch(&cache, 0, 0, 0..1), Ok(NO_SESSION));

        tokio::time::advance(EVICTABLE_AFTER).await;
        assert_eq!(fetch(&cache, used, 1, 0..0), Ok(used));
        assert_ne!(fetch(&cache, 0, 0, 0..1), Ok(NO_SESSION));
        assert_eq!(fetch(&cache, unused, 1, 0..0), Err(ResponseError::FetchSessionIdNotFound));
        assert_eq!(fetch(&cache, used, 2, 0..0), Ok(used));
    }

    #[test]
    fn a_session_that_outgrows_the_cache_is_closed_and_frees_its_room() {
        let (cache, limit) = (SessionCache::new(10, fastrand::Rng::with_seed(1)), MAX_PARTITIONS as i32);
        let id = fetch(&cache, 0, 0, 0..1).unwrap();
        assert_eq!(fetch(&cache, id, 1, 1..limit), Ok(id));
        assert_eq!(fetch(&cache, 0, 0, 0..1), Ok(NO_SESSION));
        assert_eq!(fetch(&cache, id, 2, limit..limit + 1), Err(ResponseError::FetchSessionIdNotFound));
        assert_ne!(fetch(&cache, 0, 0, 0..1), Ok(NO_SESSION));
    }
}
