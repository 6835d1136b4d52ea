//! The processes and the topics of a run, and its agenda: what is still to be done to them, and when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::LogId;
use daybook_ledger::chain::{self, Chain, Owner};
use daybook_metadata::{Outcome, Store, Txn, Value};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::actions::{Action, Node};
use super::clients::Topic;
use super::nodes::{self, Topics};
use super::shape::{BROKERS, Shape};
use super::watch::Watch;
use crate::rig::{Broker, FlakyStore, World};

/// Of each simulated device. Only another's filling of it makes it run out.
const DEVICE_BYTES: u64 = 256 << 20;

pub(super) struct Cluster {
    pub(super) world: World,
    pub(super) shape: Shape,
    pub(super) watch: Watch,
    /// The controller's and the administrator's connection, which never fails.
    pub(super) admin: FlakyStore,
    pub(super) brokers: Vec<BrokerHost>,
    /// For each of the world's machines.
    pub(super) bookies: Vec<BookieHost>,
    /// A topic that is deleted gives its place to a new one.
    pub(super) places: Vec<Place>,
    pub(super) topics: Topics,
    /// Deletions of topics that are under way.
    pub(super) chores: JoinSet<()>,
    agenda: BTreeMap<(Instant, u64), Action>,
    serial: u64,
    /// Bookies whose processes have ended by themselves.
    ended: (mpsc::UnboundedSender<usize>, mpsc::UnboundedReceiver<usize>),
}

pub(super) struct BrokerHost {
    pub(super) store: FlakyStore,
    life: Owner,
    process: Option<AbortOnDropHandle<()>>,
}

#[derive(Default)]
pub(super) struct BookieHost {
    pub(super) process: Option<AbortOnDropHandle<()>>,
    /// The signal for that process to stop.
    pub(super) terminated: CancellationToken,
    /// It will never start again.
    pub(super) scrapped: bool,
}

pub(super) struct Place {
    pub(super) topic: Arc<Topic>,
    pub(super) owner: usize,
    pub(super) clients: JoinSet<()>,
}

impl Cluster {
    pub(super) async fn start(mut world: World) -> Self {
        let (shape, watch, admin) =
            (Shape::new(&mut world.random), Watch::start(&world.trace), world.flaky_store("admin"));
        world.trace.note(format_args!("{shape:?}"));
        let (brokers, bookies, places, topics, chores, agenda) = Default::default();
        let ended = mpsc::unbounded_channel();
        let mut cluster =
            Self { world, shape, watch, admin, brokers, bookies, places, topics, chores, agenda, serial: 0, ended };
        for bookie in 0..shape.bookies {
            cluster.add_machine(bookie);
            cluster.start_bookie(bookie);
        }
        for broker in 0..BROKERS {
            let store = cluster.world.flaky_store(&Node::Broker(broker).name());
            cluster.brokers.push(BrokerHost {
                store,
                life: Owner { node: broker as i32, incarnation: 0 },
                process: None,
            });
            cluster.restart_broker(broker);
        }
        for place in 0..shape.topics {
            let created = cluster.create_topic();
            cluster.places.push(created);
            cluster.assign(place, place % BROKERS).await;
        }
        cluster
    }

    fn add_machine(&mut self, bookie: usize) {
        let config = self.shape.bookie(bookie, &mut self.world.random);
        self.world.add_machine(config);
        self.bookies.push(BookieHost::default());
        let machine = &self.world.bookies[bookie];
        machine.disk.set_capacity("/data", DEVICE_BYTES);
        for directory in machine.config.journal_directories.iter().chain(&machine.config.ledger_directories) {
            if self.world.random.u8(..3) == 0 {
                machine.disk.mount(directory);
                machine.disk.set_capacity(directory, DEVICE_BYTES);
            }
        }
        self.watch.lock().truth.disks.insert(machine.name.clone(), machine.disk.clone());
    }

    /// Unless it is running.
    pub(super) fn start_bookie(&mut self, bookie: usize) {
        let host = &mut self.bookies[bookie];
        if host.scrapped || host.process.as_ref().is_some_and(|process| !process.is_finished()) {
            return;
        }
        let starting = self.world.launch(bookie);
        let health = self.world.bookies[bookie].health.clone();
        host.terminated = CancellationToken::new();
        let life = nodes::bookie(starting, health, host.terminated.clone(), self.world.observer(), self.watch.clone());
        let (trace, ended) = (self.world.trace.clone(), self.ended.0.clone());
        host.process = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let reason = life.await;
            trace.note(format_args!("bookie-{bookie} ends: {reason}"));
            let _ = ended.send(bookie);
        })));
    }

    /// The new process owns nothing until it is given it.
    pub(super) fn restart_broker(&mut self, broker: usize) {
        self.topics.lock().unwrap().values().for_each(|topic| topic.instances.lock().unwrap()[broker] = None);
        let (host, random) = (&mut self.brokers[broker], &mut self.world.random);
        host.life.incarnation += 1;
        let transport = self.world.network.from(&Node::Broker(broker).name());
        let (config, cache_bytes, log) = (Shape::client(random), random.usize(..20_000), self.world.log.clone());
        let starting =
            Broker::start(config, host.store.clone(), transport, self.world.cluster, log, cache_bytes, random.fork());
        let (life, topics) = (host.life, self.topics.clone());
        let process = async move { nodes::broker(starting.await, life, topics).await };
        host.process = Some(AbortOnDropHandle::new(tokio::spawn(process)));
    }

    /// It has no chain until it is assigned.
    pub(super) fn create_topic(&mut self) -> Place {
        self.serial += 1;
        let (log, random) = (LogId::new(&format!("log-{}", self.serial)), &mut self.world.random);
        let topic = Topic::new(log.clone(), self.shape.topic(random), Shape::habits(random), self.watch.clone());
        self.world.trace.note(format_args!("{log} has {:?} and {:?}", topic.config(), topic.habits));
        self.topics.lock().unwrap().insert(log, topic.clone());
        Place { clients: topic.start_clients(random), topic, owner: 0 }
    }

    /// What a controller does. The owner before is not told.
    pub(super) async fn assign(&mut self, place: usize, broker: usize) {
        let place = &mut self.places[place];
        place.owner = broker;
        loop {
            let current = self.world.store.get(&chain::key(&place.topic.log)).await.unwrap();
            let current = current.map(|item| Chain::decode(&item).unwrap());
            let txn = chain::assign(Txn::new(), &place.topic.log, current.as_ref(), Some(self.brokers[broker].life));
            if self.admin.transact(&txn).await.unwrap() != Outcome::Refused {
                return;
            }
        }
    }

    pub(super) fn store_of(&self, node: Node) -> &FlakyStore {
        match node {
            Node::Broker(broker) => &self.brokers[broker].store,
            Node::Bookie(bookie) => &self.world.bookies[bookie].store,
        }
    }

    pub(super) fn nodes(&self) -> Vec<Node> {
        (0..BROKERS).map(Node::Broker).chain((0..self.shape.bookies).map(Node::Bookie)).collect()
    }

    pub(super) fn node(&self, name: &str) -> Option<Node> {
        self.nodes().into_iter().find(|node| node.name() == name)
    }

    pub(super) fn schedule(&mut self, milliseconds: u64, action: Action) {
        self.serial += 1;
        self.agenda.insert((Instant::now() + Duration::from_millis(milliseconds), self.serial), action);
    }

    /// Does at once all that is on the agenda, in order.
    pub(super) async fn hurry(&mut self) {
        while let Some((_, action)) = self.agenda.pop_first() {
            self.act(action).await;
        }
    }

    /// Keeps to the agenda, and restarts bookies that end, until `awaited` is ready.
    pub(super) async fn run_until<T>(&mut self, awaited: impl Future<Output = T>) -> T {
        let mut awaited = std::pin::pin!(awaited);
        loop {
            let due = self.agenda.first_key_value().map(|((due, _), _)| *due);
            tokio::select! {
                biased;
                () = async { sleep_until(due.expect("the guard holds")).await }, if due.is_some() => {
                    let (_, action) = self.agenda.pop_first().expect("it is due");
                    self.act(action).await;
                }
                Some(bookie) = self.ended.1.recv() => {
                    let delay = self.world.random.u64(10..1000);
                    self.schedule(delay, Action::Start(bookie));
                }
                output = &mut awaited => return output,
            }
        }
    }
}
