//! Each thing that can be done to the cluster: the steps of which faults, and their mending, are made.

use std::path::PathBuf;
use std::time::Duration;

use daybook_bookie::Fault;
use daybook_ledger::registry::{self, Service};
use daybook_ledger::{BookieId, LogId, chain};
use daybook_metadata::{KeyRange, Outcome, Store};

use super::cluster::Cluster;
use crate::rig::{FlakyStore, Mishap, Path, pass};

/// How long the clients and the owners of a deleted topic go on as if it were not.
const AFTERLIFE_MS: u64 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Node {
    Broker(usize),
    Bookie(usize),
}

impl Node {
    pub(super) fn name(self) -> String {
        match self {
            Self::Broker(index) => format!("broker-{index}"),
            Self::Bookie(index) => format!("bookie-{index}"),
        }
    }
}

/// A bare number is that of a bookie's machine.
#[derive(Debug)]
pub(super) enum Action {
    Assign {
        place: usize,
        broker: usize,
    },
    /// The owner closes the partition, as it does before a handover.
    Close {
        place: usize,
    },
    SetCopies {
        place: usize,
        copies: usize,
        minimum: usize,
    },
    /// The topic is deleted, through a broker's connection to the store, and another takes its place.
    Replace {
        place: usize,
        broker: usize,
    },
    Forget(LogId),
    RestartBroker(usize),

    Route {
        from: Node,
        to: Node,
        path: Path,
    },
    /// Nothing reaches it or leaves it, and its journals stand still. Its timers go on.
    Pause(Node, bool),
    StoreAway(Node, bool),
    Mishaps(Node, Vec<Mishap>),
    /// The store forgets its history, so that a watch which is behind must list again.
    Compact,
    SetService(BookieId, Service),

    Start(usize),
    Kill(usize),
    /// It takes leave of its writers, stops, and is started again.
    Terminate(usize),
    CutPower(usize),
    /// In the place of a disk operation that is still to come.
    CutPowerAfter(usize, u64),
    KillAfter(usize, u64),
    Stall(usize, PathBuf),
    Fail(usize, PathBuf, Fault),
    HealDisk(usize),
    Fill {
        bookie: usize,
        path: PathBuf,
        left_bytes: u64,
    },
    Vacate(usize, PathBuf),
}

impl Cluster {
    pub(super) async fn act(&mut self, action: Action) {
        self.world.trace.note(format_args!("{action:?}"));
        let disk = |bookie: usize| &self.world.bookies[bookie].disk;
        match action {
            Action::Assign { place, broker } => self.assign(place, broker).await,
            Action::Close { place } => {
                let place = &self.places[place];
                if let Some(partition) = place.topic.instances.lock().unwrap()[place.owner].clone() {
                    tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move { partition.close().await }));
                }
            }
            Action::SetCopies { place, copies, minimum } => {
                let policy = &mut self.places[place].topic.config.lock().unwrap().policy;
                (policy.copies, policy.minimum_copies) = (copies, minimum);
            }
            Action::Replace { place, broker } => self.replace(place, broker).await,
            Action::Forget(log) => {
                let topic = self.topics.lock().unwrap().remove(&log).expect("it is forgotten once");
                topic.instances.lock().unwrap().fill(None);
            }
            Action::RestartBroker(broker) => self.restart_broker(broker),

            Action::Route { from, to, path } => self.world.network.set(&from.name(), &to.name(), path),
            Action::Pause(node, paused) => {
                self.world.network.set_paused(&node.name(), paused);
                self.store_of(node).set_paused(paused);
                match node {
                    Node::Bookie(bookie) if paused => disk(bookie).stall("/data"),
                    Node::Bookie(bookie) => disk(bookie).heal(),
                    Node::Broker(_) => {}
                }
            }
            Action::StoreAway(node, away) => self.store_of(node).set_away(away),
            Action::Mishaps(node, mishaps) => self.store_of(node).plan(mishaps),
            Action::Compact => {
                let now = self.world.store.range(&KeyRange::key(""), 1, None).await.unwrap().revision;
                self.world.store.compact(now);
            }
            Action::SetService(id, service) => drop(registry::set_service(&self.admin, id, service).await.unwrap()),

            Action::Start(bookie) => self.start_bookie(bookie),
            Action::Kill(bookie) => self.bookies[bookie].process = None,
            Action::Terminate(bookie) => self.bookies[bookie].terminated.cancel(),
            Action::CutPower(bookie) => self.cut_power(bookie),
            Action::CutPowerAfter(bookie, operations) => disk(bookie).cut_power_after(operations),
            Action::KillAfter(bookie, operations) => disk(bookie).kill_after(operations),
            Action::Stall(bookie, path) => disk(bookie).stall(path),
            Action::Fail(bookie, path, fault) => disk(bookie).fail(path, fault),
            Action::HealDisk(bookie) => disk(bookie).heal(),
            Action::Fill { bookie, path, left_bytes } => disk(bookie).fill(path, left_bytes),
            Action::Vacate(bookie, path) => disk(bookie).vacate(path),
        }
    }

    pub(super) fn cut_power(&mut self, bookie: usize) {
        self.bookies[bookie].process = None;
        self.world.bookies[bookie].disk.cut_power();
    }

    async fn replace(&mut self, place: usize, broker: usize) {
        let created = self.create_topic();
        let old = std::mem::replace(&mut self.places[place], created);
        self.assign(place, broker).await;
        self.schedule(AFTERLIFE_MS, Action::Forget(old.topic.log.clone()));
        self.chores.spawn(destroy(self.brokers[broker].store.clone(), old.topic.log.clone()));
        self.chores.spawn(async move {
            pass(AFTERLIFE_MS).await;
            drop(old);
        });
    }
}

pub(super) async fn destroy(store: FlakyStore, log: LogId) {
    while !matches!(chain::destroy(&store, &log, &[]).await, Ok(Outcome::Applied(_))) {
        pass(100).await;
    }
}
