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

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use daybook_cluster::{Cluster, PartitionId, Topic};
use daybook_log::Partition;
use daybook_wire::Rules;
use foldhash::HashMap;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

pub(crate) use finder::{Finder, TopicRef};
pub(crate) use supervisor::Supervisor;

use crate::complaints::Complaints;
use crate::metrics;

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
}

#[derive(Clone)]
enum Slot {
    Opening { since: Instant },
    Open(Arc<Served>),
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
}

impl Partitions {
    fn new(cluster: Cluster) -> Self {
        let (slots, changed, internal) = Default::default();
        Self(Arc::new(Shared { cluster, slots, changed, internal }))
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
        match self.slot(id)? {
            Slot::Open(served) => Some(served.log.copies()),
            Slot::Opening { .. } => None,
        }
    }

    /// Tells the cluster why a partition cannot be opened, once that has lasted. Its next slot takes that back.
    fn note_failure(&self, id: PartitionId, reason: &str) {
        if matches!(self.slot(id), Some(Slot::Opening { since }) if since.elapsed() >= UNAVAILABLE_AFTER) {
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
            (_, Some(Slot::Open(opened))) => {
                metrics::PARTITIONS_OPEN.inc();
                if opened.topic.is_internal() {
                    let log = opened.log.clone();
                    self.internal(&opened.topic.name).send_modify(|open| drop(open.insert(id.index, log)));
                }
            }
            (Some(Slot::Open(closed)), _) => {
                metrics::PARTITIONS_OPEN.dec();
                if closed.topic.is_internal() {
                    self.internal(&closed.topic.name).send_modify(|open| drop(open.remove(&id.index)));
                }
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
