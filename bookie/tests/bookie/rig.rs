//! One bookie on a simulated machine, with its metadata store.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use daybook_bookie::{Bookie, Config, SimulatedDisk, StartError};
use daybook_ledger::record::{Copy, Extent, Ledger, Record, State};
use daybook_ledger::registry::{self, Registration};
use daybook_ledger::{BookieId, EntryId, Epoch, LedgerId, Position};
use daybook_metadata::{ClusterId, Embedded, Outcome, SharedStore, Txn, Value, list};
use daybook_service::Health;
use daybook_transport::Memory;
use tokio::time::sleep;

use crate::peer::Peer;

pub(crate) const JOURNAL: &str = "/data/journal";
pub(crate) const LEDGERS: &str = "/data/ledgers";
pub(crate) const INDEX: &str = "/data/index";
pub(crate) const FILE_BYTES: u64 = 64 << 10;
pub(crate) const STRANGER: BookieId = BookieId(1);

pub(crate) struct Rig {
    pub(crate) disk: SimulatedDisk,
    pub(crate) store: SharedStore,
    pub(crate) config: Config,
    pub(crate) health: Health,
    pub(crate) network: Memory,
    pub(crate) random: fastrand::Rng,
    pub(crate) bookie: Option<Bookie>,
}

impl Rig {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            disk: SimulatedDisk::new(seed),
            store: Arc::new(Embedded::in_memory()),
            config: Config {
                file_bytes: FILE_BYTES,
                scrub_period: Duration::ZERO,
                measure_interval: Duration::from_secs(10),
                ..Config::new("bookie", Path::new("/data"))
            },
            health: Health::default(),
            network: Memory::default(),
            random: fastrand::Rng::with_seed(seed),
            bookie: None,
        }
    }

    /// A stopped machine with the same disks, and the same metadata store.
    pub(crate) fn duplicate(&self, seed: u64) -> Self {
        Self {
            disk: self.disk.duplicate(seed),
            store: self.store.clone(),
            config: self.config.clone(),
            health: Health::default(),
            network: Memory::default(),
            random: fastrand::Rng::with_seed(!seed),
            bookie: None,
        }
    }

    /// Kills the process, if there is one, and starts another.
    pub(crate) async fn try_start(&mut self) -> Result<BookieId, StartError> {
        (self.bookie, self.health, self.network) = (None, Health::default(), Memory::default());
        let (config, network) = (self.config.clone(), Arc::new(self.network.clone()));
        let start =
            Bookie::start(config, self.disk.boot(), self.store.clone(), network, &self.health, self.random.fork());
        Ok(self.bookie.insert(start.await?).id())
    }

    pub(crate) async fn start(&mut self) -> Peer {
        self.try_start().await.unwrap();
        self.connect().await
    }

    pub(crate) async fn connect(&self) -> Peer {
        Peer::connect(&self.network, &self.config.listen, self.cluster().await, self.id()).await
    }

    pub(crate) fn cut_power(&mut self) {
        self.bookie = None;
        self.disk.cut_power();
    }

    /// Cuts the power, and expects the same bookie to come back.
    pub(crate) async fn reboot(&mut self) -> Peer {
        let id = self.id();
        self.cut_power();
        self.disk.heal();
        assert_eq!(self.try_start().await.unwrap(), id, "the bookie has changed its id");
        self.connect().await
    }

    pub(crate) async fn stop(&mut self) {
        self.bookie.take().unwrap().stop().await;
    }

    pub(crate) fn id(&self) -> BookieId {
        self.bookie.as_ref().unwrap().id()
    }

    pub(crate) async fn cluster(&self) -> ClusterId {
        ClusterId::read(&*self.store).await.unwrap().unwrap()
    }

    /// In the order in which they were written, for each journal.
    pub(crate) fn files(&self, extension: &str) -> Vec<PathBuf> {
        let mut files = self.disk.files("/");
        files.retain(|file| file.extension().is_some_and(|found| found == extension));
        files.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        files
    }

    /// But for the ballast, which is as good as free.
    pub(crate) fn bytes_under(&self, path: &str) -> usize {
        let files = self.disk.files(path).into_iter().filter(|file| !file.ends_with("ballast"));
        files.map(|file| self.disk.contents(file).len()).sum()
    }

    pub(crate) fn snapshot(&self) -> Vec<(Vec<u8>, PathBuf)> {
        self.disk.files("/").into_iter().map(|file| (self.disk.contents(&file), file)).collect()
    }

    /// The file and the offset at which `needle` lies.
    pub(crate) fn locate(&self, needle: &[u8]) -> (PathBuf, usize) {
        let find = |(bytes, file): (Vec<u8>, _)| Some((file, bytes.windows(needle.len()).position(|w| w == needle)?));
        self.snapshot().into_iter().find_map(find).expect("no file holds those bytes")
    }

    pub(crate) async fn registrations(&self) -> Vec<Registration> {
        let items = list(&*self.store, registry::PREFIX, None).await.unwrap().items;
        items.iter().map(|item| Registration::decode(item).unwrap().value).collect()
    }

    /// Writes the record of an open ledger with one member.
    pub(crate) async fn open_ledger(&mut self, member: BookieId) -> Ledger {
        let record = Record {
            generation: Default::default(),
            id: None,
            epoch: Epoch(0),
            first: Position(0),
            ensemble: vec![member],
            quorum: 1,
            copies: 1,
            minimum_copies: 1,
            state: State::Open,
            holders: [(member, Copy::Incomplete)].into(),
            stalled: Default::default(),
            output: None,
        };
        let key = format!("{}log/{:016x}", daybook_ledger::record::PREFIX, self.random.u64(..));
        let Ok(Outcome::Applied(revision)) = self.store.transact(&Txn::new().put(&key, &record)).await else {
            panic!()
        };
        Ledger { id: LedgerId::at(record.generation, revision), key, revision, record }
    }

    pub(crate) async fn record(&self, ledger: &Ledger) -> Option<Record> {
        self.store.get(&ledger.key).await.unwrap().map(|item| Ledger::decode(&item).unwrap().record)
    }

    pub(crate) async fn change(&self, ledger: &Ledger, change: impl FnOnce(&mut Record)) {
        let mut latest = Ledger::decode(&self.store.get(&ledger.key).await.unwrap().unwrap()).unwrap();
        change(&mut latest.record);
        assert_ne!(self.store.transact(&latest.write(Txn::new())).await.unwrap(), Outcome::Refused);
    }

    pub(crate) async fn close(&self, ledger: &Ledger, entries: u32) {
        let extent = Extent { entries: EntryId(entries), ..Extent::empty(Position(0)) };
        self.change(ledger, |record| record.state = State::Closed(extent)).await;
    }

    /// Deletes a ledger, and waits for the bookie to take itself off the record.
    pub(crate) async fn delete(&self, ledger: &Ledger) {
        self.change(ledger, Record::delete).await;
        settle().await;
        assert_eq!(self.record(ledger).await, None);
    }
}

/// On the paused clock, long enough for all that waits for nothing but the disk, and too short for a flush interval.
pub(crate) async fn settle() {
    sleep(Duration::from_secs(5)).await;
}

/// On the paused clock, long enough for a wasteful file to be sealed, and then rewritten.
pub(crate) async fn collect(rig: &Rig) {
    sleep(3 * rig.config.flush_interval).await;
}
