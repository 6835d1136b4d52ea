//! The partitions that this broker serves: opening those that the cluster gives it, and finding them for requests.
//!
//! - A partition has at most one keeper here, so it is closed before it is opened again.
//! - Being open is no proof of ownership. Fencing refuses a stale owner's writes, and a handler confirms an answer
//!   that would do harm if stale.
//! - Finding an open partition makes no call to the metadata store.

mod cleaner;
mod config;
mod finder;
mod keeper;
mod supervisor;
mod traffic;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use daybook_cluster::{Cluster, PartitionId, Topic, TopicId};
use daybook_log::Partition;
use daybook_wire::Rules;
use foldhash::HashMap;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

pub(crate) use config::resolve;
pub(crate) use finder::{Finder, TopicRef};
pub(crate) use supervisor::Supervisor;
pub use traffic::Amounts;
pub(crate) use traffic::Traffic;

use crate::complaints::Complaints;

/// A partition that takes less than this to open is only being moved, or waiting for a bookie to restart.
const UNAVAILABLE_AFTER: Duration = Duration::from_secs(2);

type Open = BTreeMap<i32, Arc<Partition>>;

#[derive(Clone)]
pub(crate) struct Partitions(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    slots: RwLock<HashMap<PartitionId, Slot>>,
    changed: Notify,
    internal: Mutex<HashMap<Arc<str>, watch::Sender<Open>>>,
    traffic: Mutex<HashMap<TopicId, Arc<Traffic>>>,
}

#[derive(Clone)]
enum Slot {
    Opening { since: Instant },
    Open(Arc<Served>),
}

impl Slot {
    fn is_overdue(&self) -> bool {
        matches!(self, Self::Opening { since } if since.elapsed() >= UNAVAILABLE_AFTER)
    }
}

/// An open partition, with its topic's settings as they were when it was found.
pub(crate) struct Served {
    pub(crate) log: Arc<Partition>,
    pub(crate) topic: Arc<Topic>,
    pub(crate) index: i32,
    pub(crate) rules: Rules,
    /// Whether its cleanup policy lets records be deleted.
    pub(crate) deletable: bool,
    pub(crate) complaints: Complaints,
    pub(crate) traffic: Arc<Traffic>,
}

impl Partitions {
    fn new(cluster: Cluster) -> Self {
        let (slots, changed, internal, traffic) = Default::default();
        Self(Arc::new(Shared { cluster, slots, changed, internal, traffic }))
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.0.cluster
    }

    /// The partitions of an internal topic that are open here. One that was reopened is another `Arc`.
    pub(crate) fn watch_internal(&self, topic: &str) -> watch::Receiver<Open> {
        self.internal(topic).subscribe()
    }

    fn internal(&self, topic: &str) -> watch::Sender<Open> {
        self.0.internal.lock().unwrap().entry(topic.into()).or_default().clone()
    }

    /// How many copies a batch would get, if the partition is open here.
    pub(crate) fn copies(&self, id: PartitionId) -> Option<usize> {
        Some(self.served(id)?.log.copies())
    }

    /// Without waiting for it to open.
    pub(crate) fn served(&self, id: PartitionId) -> Option<Arc<Served>> {
        match self.slot(id)? {
            Slot::Open(served) => Some(served),
            Slot::Opening { .. } => None,
        }
    }

    /// How many have been opening for too long.
    pub(crate) fn unavailable(&self) -> usize {
        self.0.slots.read().unwrap().values().filter(|slot| slot.is_overdue()).count()
    }

    fn traffic(&self, topic: TopicId) -> Arc<Traffic> {
        self.0.traffic.lock().unwrap().entry(topic).or_default().clone()
    }

    /// What has moved in each topic since the last call, but for those that were idle.
    pub(crate) fn take_traffic(&self) -> Vec<(TopicId, Amounts)> {
        self.0.traffic.lock().unwrap().iter().filter_map(|(&topic, traffic)| Some((topic, traffic.take()?))).collect()
    }

    /// Forgets the counts of topics that have no partition open here.
    fn sweep_traffic(&self) {
        self.0.traffic.lock().unwrap().retain(|_, traffic| Arc::strong_count(traffic) > 1);
    }

    /// Tells the cluster why a partition cannot be opened, once that has lasted. Its next slot takes that back.
    fn note_failure(&self, id: PartitionId, reason: &str) {
        if self.slot(id).is_some_and(|slot| slot.is_overdue()) {
            self.0.cluster.report_unavailable(id, reason);
        }
    }

    fn slot(&self, id: PartitionId) -> Option<Slot> {
        self.0.slots.read().unwrap().get(&id).cloned()
    }

    fn set_slot(&self, id: PartitionId, slot: Option<Slot>) {
        self.0.cluster.withdraw_unavailable(id);
        let before = match slot.clone() {
            Some(slot) => self.0.slots.write().unwrap().insert(id, slot),
            None => self.0.slots.write().unwrap().remove(&id),
        };
        match (before, slot) {
            (Some(Slot::Open(_)), Some(Slot::Open(_reconfigured))) => {}
            (_, Some(Slot::Open(opened))) if opened.topic.is_internal() => {
                let log = opened.log.clone();
                self.internal(&opened.topic.name).send_modify(|open| drop(open.insert(id.index, log)));
            }
            (Some(Slot::Open(closed)), _) if closed.topic.is_internal() => {
                self.internal(&closed.topic.name).send_modify(|open| drop(open.remove(&id.index)));
            }
            _ => {}
        }
        self.0.changed.notify_waiters();
    }

    pub(crate) fn open(&self) -> Vec<Arc<Served>> {
        let open = |slot: &Slot| match slot {
            Slot::Open(served) => Some(served.clone()),
            Slot::Opening { .. } => None,
        };
        self.0.slots.read().unwrap().values().filter_map(open).collect()
    }
}
