//! A coordinator with its clock, its topics and its log.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use daybook_coordinator::{
    Client, Config, ConsumerDescription, ConsumerHeartbeat, Coordinator, Epoch, Held, Identity, Loader, Now, Record,
    Topic, Topics, WriteId,
};
use uuid::Uuid;

pub(super) struct Rig {
    pub(super) coordinator: Coordinator,
    pub(super) now: Now,
    pub(super) topics: Arc<Topics>,
    pub(super) existing: BTreeMap<Arc<str>, Topic>,
    /// The name of every topic that there has been.
    pub(super) names: BTreeMap<Uuid, String>,
    pub(super) log: Vec<Record>,
    /// Users, each with a topic that it may not see.
    hidden: BTreeSet<(String, String)>,
    config: Config,
    durable: WriteId,
}

/// A heartbeat that says nothing new.
pub(super) fn bare_heartbeat(member: &str, instance: Option<&str>, epoch: Epoch) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        group: "g".into(),
        sender: Identity { member: member.into(), instance: instance.map(Into::into) },
        epoch,
        client: Client { id: member.into(), host: "/h".into() },
        viewer: None,
        rack: None,
        rebalance_timeout_ms: None,
        topics: None,
        pattern: None,
        assignor: None,
        owned: None,
        brings_id: true,
    }
}

impl Rig {
    pub(super) fn new(config: Config) -> Self {
        let now = Now { instant: Instant::now(), unix_ms: 0 };
        Self {
            coordinator: Loader::default().finish(config.clone(), fastrand::Rng::with_seed(0), now),
            now,
            topics: Arc::default(),
            existing: BTreeMap::new(),
            names: BTreeMap::new(),
            log: Vec::new(),
            hidden: BTreeSet::new(),
            config,
            durable: WriteId::default(),
        }
    }

    /// Creates the topic or changes its size. With no partitions it is deleted.
    pub(super) fn set_topic(&mut self, name: &str, partitions: i32) {
        let former = self.existing.remove(name);
        if partitions > 0 {
            let id = former.map_or(Uuid::from_u128(self.names.len() as u128 + 1), |topic| topic.id);
            self.names.insert(id, name.into());
            self.existing.insert(name.into(), Topic { id, partitions });
        }
        self.topics = self.topics.followed_by(self.existing.clone());
    }

    pub(super) fn set_hidden(&mut self, user: &str, topic: &str, is_hidden: bool) {
        let pair = (user.into(), topic.into());
        _ = if is_hidden { self.hidden.insert(pair) } else { self.hidden.remove(&pair) };
        self.tell_rights();
    }

    fn tell_rights(&mut self) {
        let hidden = self.hidden.clone();
        self.topics = self.topics.seen_by(move |viewer, name| !hidden.contains(&(viewer.user.clone(), name.into())));
    }

    pub(super) fn pass(&mut self, time: Duration) {
        let end = self.now.instant + time;
        while let Some(deadline) = self.coordinator.poll_timeout().filter(|deadline| *deadline <= end) {
            self.now.instant = deadline;
            self.coordinator.handle_timeout(self.now);
        }
        self.now.instant = end;
    }

    /// Makes at most this many writes durable.
    pub(super) fn write(&mut self, writes: usize) {
        for write in std::iter::from_fn(|| self.coordinator.poll_write()).take(writes) {
            self.log.extend(write.records);
            self.durable = write.id;
        }
    }

    /// Writes no more than the answer waits for, and opens it.
    pub(super) fn release<T>(&mut self, held: Held<T>) -> T {
        while self.durable < held.until() {
            self.write(1);
        }
        held.release(self.durable)
    }

    /// Keeps only the latest record of each key, and no tombstones.
    pub(super) fn compact(&mut self) {
        let latest: BTreeMap<_, _> = self.log.iter().enumerate().map(|(at, it)| (it.key.clone(), at)).collect();
        let kept = self.log.drain(..).enumerate().filter(|(at, it)| latest[&it.key] == *at && it.value.is_some());
        self.log = kept.map(|(_, record)| record).collect();
    }

    /// Whatever was not durable is lost.
    pub(super) fn reload(&mut self) {
        let mut loader = Loader::default();
        for record in &self.log {
            loader.replay(&record.key, record.value.as_deref()).unwrap();
        }
        self.coordinator = loader.finish(self.config.clone(), fastrand::Rng::with_seed(1), self.now);
        self.durable = WriteId::default();
        // Another broker counts its versions afresh.
        self.topics = Arc::<Topics>::default().followed_by(self.existing.clone());
        self.tell_rights();
    }

    pub(super) fn describe(&self) -> Option<ConsumerDescription> {
        self.coordinator.describe_consumers(&"g".into())
    }
}
