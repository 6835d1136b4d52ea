//! The bookies, the store and the network, and a view of them that no fault distorts.

use std::sync::Arc;
use std::time::Duration;

use daybook_bookie::{Bookie, Config, SimulatedDisk, StartError};
use daybook_ledger::chain::{self, Chain};
use daybook_ledger::protocol::{Answer, Call, Holding, Read, Refusal, Seek};
use daybook_ledger::record::{self, Ledger, State};
use daybook_ledger::{BookieId, ClientConfig, Entry, EntryId, Epoch, LedgerId, LogId};
use daybook_log::{Partition, PartitionConfig};
use daybook_metadata::{ClusterId, Embedded, Outcome, Store, Txn, Value};
use daybook_service::Health;
use tokio::time::Instant;

use super::network::Network;
use super::store::FlakyStore;
use super::{Broker, Observer, Trace, pass};

pub(crate) struct World {
    pub(crate) store: Arc<Embedded>,
    pub(crate) cluster: ClusterId,
    pub(crate) network: Network,
    pub(crate) trace: Trace,
    pub(crate) random: fastrand::Rng,
    pub(crate) log: LogId,
    pub(crate) bookies: Vec<Machine>,
}

/// Where a bookie runs.
pub(crate) struct Machine {
    pub(crate) name: String,
    pub(crate) disk: SimulatedDisk,
    pub(crate) store: FlakyStore,
    /// As of its last start.
    pub(crate) id: BookieId,
    /// For its next start.
    pub(crate) config: Config,
    /// Of its last start.
    pub(crate) health: Health,
    running: Option<Bookie>,
}

impl Machine {
    pub(crate) fn is_running(&self) -> bool {
        self.running.is_some()
    }
}

impl World {
    pub(crate) async fn new(seed: u64, bookies: usize) -> Self {
        let (store, trace, mut random) =
            (Arc::new(Embedded::in_memory()), Trace::new(), fastrand::Rng::with_seed(seed));
        let cluster = ClusterId::read_or_found(&*store, &mut random).await.unwrap();
        let network = Network::new(random.fork(), trace.clone());
        let mut world = Self { store, cluster, network, trace, random, log: LogId::new("log"), bookies: Vec::new() };
        for _ in 0..bookies {
            world.add_bookie(None).await;
        }
        world
    }

    pub(crate) fn flaky_store(&mut self, node: &str) -> FlakyStore {
        FlakyStore::new(node, self.store.clone(), self.random.fork(), self.trace.clone())
    }

    /// Bookies are named `bookie-0` and so on.
    pub(crate) async fn add_bookie(&mut self, zone: Option<&str>) {
        let name = format!("bookie-{}", self.bookies.len());
        let bookie = self.add_machine(Config {
            zone: zone.map(Into::into),
            file_bytes: 256 << 10,
            flush_interval: Duration::from_secs(5),
            ..Config::new(&name, "/data".as_ref())
        });
        self.start(bookie).await;
    }

    /// One that is not started yet. It is named for its address.
    pub(crate) fn add_machine(&mut self, config: Config) -> usize {
        let (name, health) = (config.listen.clone(), Health::default());
        let (disk, store) = (SimulatedDisk::new(self.random.u64(..)), self.flaky_store(&name));
        self.bookies.push(Machine { name, disk, store, id: BookieId(0), config, health, running: None });
        self.bookies.len() - 1
    }

    /// A new process on a machine, for the caller to keep.
    pub(crate) fn launch(&mut self, bookie: usize) -> impl Future<Output = Result<Bookie, StartError>> + use<> {
        let machine = &mut self.bookies[bookie];
        machine.health = Health::default();
        let (config, disk, health) = (machine.config.clone(), machine.disk.boot(), machine.health.clone());
        let (store, transport) = (Arc::new(machine.store.clone()), self.network.from(&machine.name));
        let random = self.random.fork();
        async move { Bookie::start(config, disk, store, transport, &health, random).await }
    }

    pub(crate) async fn start(&mut self, bookie: usize) {
        self.try_start(bookie).await.unwrap();
    }

    pub(crate) async fn try_start(&mut self, bookie: usize) -> Result<(), StartError> {
        // The tasks of its last life must have let go of the address.
        pass(1).await;
        let running = self.launch(bookie).await?;
        let machine = &mut self.bookies[bookie];
        self.trace.note(format_args!("{} starts as {}", machine.name, running.id()));
        (machine.id, machine.running) = (running.id(), Some(running));
        Ok(())
    }

    /// The process dies, and the operating system keeps what it wrote.
    pub(crate) fn kill(&mut self, bookie: usize) {
        self.trace.note(format_args!("bookie-{bookie} is killed"));
        self.bookies[bookie].running = None;
    }

    /// Takes the process, for the caller to see out. It ends with how long it waited for its writers.
    pub(crate) fn terminate(&mut self, bookie: usize) -> impl Future<Output = Duration> + use<> {
        self.trace.note(format_args!("bookie-{bookie} is told to stop"));
        let running = self.bookies[bookie].running.take().expect("it is running");
        async move {
            let began = Instant::now();
            running.leave().await;
            let waited = began.elapsed();
            running.stop().await;
            waited
        }
    }

    pub(crate) fn cut_power(&mut self, bookie: usize) {
        self.kill(bookie);
        self.trace.note(format_args!("bookie-{bookie} loses power"));
        self.bookies[bookie].disk.cut_power();
    }

    pub(crate) fn wipe(&mut self, bookie: usize) {
        self.cut_power(bookie);
        self.trace.note(format_args!("bookie-{bookie} is wiped"));
        self.bookies[bookie].disk.wipe("/data");
    }

    /// Whether any of a bookie's files has `text`.
    pub(crate) fn stores(&self, bookie: usize, text: &str) -> bool {
        let disk = &self.bookies[bookie].disk;
        disk.files("/data").iter().any(|file| String::from_utf8_lossy(&disk.contents(file)).contains(text))
    }

    /// Flips a bit in every place where a bookie stores `text`.
    pub(crate) fn rot(&self, bookie: usize, text: &str) {
        let disk = &self.bookies[bookie].disk;
        let mut found = false;
        for file in disk.files("/data") {
            let contents = disk.contents(&file);
            for (at, _) in contents.windows(text.len()).enumerate().filter(|(_, bytes)| *bytes == text.as_bytes()) {
                disk.flip_bit(&file, at * 8);
                found = true;
            }
        }
        assert!(found, "bookie-{bookie} does not have {text:?}");
    }

    pub(crate) fn index_of(&self, id: BookieId) -> usize {
        self.bookies.iter().position(|machine| machine.id == id).unwrap()
    }

    pub(crate) async fn broker(&mut self, name: &str) -> Broker {
        self.broker_with(name, ClientConfig::default(), 1 << 20).await
    }

    pub(crate) async fn broker_with(&mut self, name: &str, config: ClientConfig, cache_bytes: usize) -> Broker {
        let (store, transport) = (self.flaky_store(name), self.network.from(name));
        Broker::start(config, store, transport, self.cluster, self.log.clone(), cache_bytes, self.random.fork()).await
    }

    /// What a controller does: raises the log's epoch.
    pub(crate) async fn assign(&self) -> Epoch {
        let current = self.store.get(&chain::key(&self.log)).await.unwrap().map(|item| Chain::decode(&item).unwrap());
        let txn = chain::assign(Txn::new(), &self.log, current.as_ref(), None);
        assert_ne!(self.store.transact(&txn).await.unwrap(), Outcome::Refused);
        let epoch = current.map_or(Epoch(0), |chain| Epoch(chain.value.epoch.0 + 1));
        self.trace.note(format_args!("the log is assigned at epoch {epoch}"));
        epoch
    }

    pub(crate) async fn give_to(&self, broker: &Broker, config: PartitionConfig) -> Partition {
        broker.open_patiently(self.assign().await, config).await.unwrap()
    }

    /// Gives the partition to a new broker, which has nothing cached.
    pub(crate) async fn successor(&mut self, name: &str, config: PartitionConfig) -> Partition {
        let broker = self.broker(name).await;
        self.give_to(&broker, config).await
    }

    /// Every record, those of deleted ledgers too.
    pub(crate) async fn records(&self) -> Vec<Ledger> {
        let listed = daybook_metadata::list(&*self.store, record::PREFIX, None).await.unwrap();
        listed.items.iter().map(|item| Ledger::decode(item).unwrap()).collect()
    }

    /// In the order of their logs.
    pub(crate) async fn ledgers(&self) -> Vec<Ledger> {
        let mut ledgers = self.records().await;
        ledgers.retain(|ledger| ledger.record.state != State::Deleted);
        ledgers.sort_by_key(|ledger| (record::place(&ledger.key).map(|(log, _)| log), ledger.rank()));
        ledgers
    }

    pub(crate) async fn last_ledger(&self) -> Ledger {
        self.ledgers().await.pop().unwrap()
    }

    pub(crate) async fn holding(&self, bookie: usize, ledger: LedgerId) -> Holding {
        match self.call(bookie, Call::Probe(ledger)).await {
            Ok(Answer::Holding(holding)) => holding,
            other => panic!("a probe got {other:?}"),
        }
    }

    pub(crate) async fn entry(&self, bookie: usize, ledger: LedgerId, id: u32) -> Option<Entry> {
        let read = Read { ledger, from: Seek::Entry(EntryId(id)), until: EntryId(id + 1), max_bytes: 0 };
        match self.call(bookie, Call::Read(read)).await {
            Ok(Answer::Entries(mut entries)) => entries.pop(),
            _ => None,
        }
    }

    pub(crate) async fn call(&self, bookie: usize, call: Call) -> Result<Answer, Refusal> {
        let machine = &self.bookies[bookie];
        self.observer().ask(&machine.name, machine.id, vec![call]).await.expect("the bookie answers").remove(0)
    }

    pub(crate) fn observer(&self) -> Observer {
        Observer { network: self.network.clone(), cluster: self.cluster }
    }
}
