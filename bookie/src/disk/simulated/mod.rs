//! A machine's disks in memory, which keep no more than a real one promises. Everything follows from a seed.
//!
//! Paths are absolute, and a hook that takes one covers everything under it.

mod boot;
mod inode;
mod namespace;
mod space;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::Notify;

use super::SharedDisk;
use boot::Boot;
use inode::Inode;
use namespace::{Namespace, Node};
use space::Space;

/// The machine, across its boots. Clones share it.
#[derive(Clone)]
pub struct SimulatedDisk {
    machine: Arc<Mutex<Machine>>,
    unstalled: Arc<Notify>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A write to a file fails, after some of it has been done.
    Write,
    /// A sync of a file or directory fails. As on Linux, a file's unsynced data may then be gone without a trace.
    Sync,
}

#[derive(Clone, Copy)]
enum Crash {
    Kill,
    PowerCut,
}

#[derive(Clone)]
struct Machine {
    random: fastrand::Rng,
    /// Handles from earlier boots fail whatever they are asked.
    boot: u64,
    names: Namespace,
    inodes: BTreeMap<u64, Inode>,
    mounts: Vec<PathBuf>,
    /// By device. The others are too large to fill.
    spaces: BTreeMap<u64, Space>,
    locks: BTreeSet<PathBuf>,
    stalls: Vec<PathBuf>,
    faults: Vec<(PathBuf, Fault)>,
    /// Each is an inode and an offset in it.
    unreadable: Vec<(u64, usize)>,
    /// The count of operations at which the process is to end, and how.
    crash: Option<(u64, Crash)>,
    counts: Counts,
}

/// What the machine has been asked to do since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Everything that changes or syncs a file or a name.
    pub operations: u64,
    pub syncs: u64,
    pub reads: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// Writes that touched a block with data in it.
    pub overwrites: u64,
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self::from(Machine {
            random: fastrand::Rng::with_seed(seed),
            boot: 0,
            names: Namespace::default(),
            inodes: BTreeMap::new(),
            mounts: Vec::new(),
            spaces: BTreeMap::new(),
            locks: BTreeSet::new(),
            stalls: Vec::new(),
            faults: Vec::new(),
            unreadable: Vec::new(),
            crash: None,
            counts: Counts::default(),
        })
    }

    /// The disk for a new process. The one before is killed: its locks go, and what it left unsynced stays unsynced.
    pub fn boot(&self) -> SharedDisk {
        let mut machine = self.machine();
        machine.kill();
        Arc::new(Boot { disk: self.clone(), number: machine.boot })
    }

    /// Kills the process. Each unsynced sector, length, creation, rename and removal survives or is undone.
    pub fn cut_power(&self) {
        self.machine().cut_power();
    }

    /// Lets this many more [operations](Counts::operations) succeed, and cuts the power in place of the next.
    pub fn cut_power_after(&self, operations: u64) {
        let mut machine = self.machine();
        machine.crash = Some((machine.counts.operations + operations, Crash::PowerCut));
    }

    /// The same, but it only kills the process, so what is unsynced still shows.
    pub fn kill_after(&self, operations: u64) {
        let mut machine = self.machine();
        machine.crash = Some((machine.counts.operations + operations, Crash::Kill));
    }

    /// Holds up every dedicated task that is about to work under `path`.
    pub fn stall(&self, path: impl Into<PathBuf>) {
        self.machine().stalls.push(path.into());
    }

    pub fn fail(&self, path: impl Into<PathBuf>, fault: Fault) {
        self.machine().faults.push((path.into(), fault));
    }

    /// Ends all stalls and faults, and calls off a crash that has not come yet.
    pub fn heal(&self) {
        let mut machine = self.machine();
        (machine.stalls, machine.faults, machine.crash) = (Vec::new(), Vec::new(), None);
        self.unstalled.notify_waiters();
    }

    /// Makes `path` a device of its own.
    pub fn mount(&self, path: impl Into<PathBuf>) {
        self.machine().mounts.push(path.into());
    }

    /// Removes a file or a whole tree, for good.
    pub fn wipe(&self, path: impl AsRef<Path>) {
        self.machine().names.wipe(path.as_ref());
    }

    pub fn files(&self, under: impl AsRef<Path>) -> Vec<PathBuf> {
        let machine = self.machine();
        let files = machine.names.under(under.as_ref()).filter(|(_, node)| **node != Node::Directory);
        files.map(|(path, _)| path.clone()).collect()
    }

    /// # Panics
    /// If there is no such file, as do the other methods that take one.
    pub fn contents(&self, file: impl AsRef<Path>) -> Vec<u8> {
        self.machine().file(file.as_ref()).bytes.clone()
    }

    /// Changes what the device holds, behind the back of any process.
    pub fn tamper(&self, file: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) {
        let mut machine = self.machine();
        let inode = machine.file(file.as_ref());
        change(&mut inode.bytes);
        inode.sync();
    }

    pub fn flip_bit(&self, file: impl AsRef<Path>, bit: usize) {
        self.tamper(file, |bytes| bytes[bit / 8] ^= 1 << (bit % 8));
    }

    /// From now on, every read that covers this byte fails.
    pub fn make_unreadable(&self, file: impl AsRef<Path>, offset: usize) {
        let mut machine = self.machine();
        let inode = machine.inode(file.as_ref()).expect("there is no such file");
        machine.unreadable.push((inode, offset));
    }

    pub fn counts(&self) -> Counts {
        self.machine().counts
    }

    /// Another machine in the same state, whose luck from here on follows from `seed`.
    pub fn duplicate(&self, seed: u64) -> Self {
        Self::from(Machine { random: fastrand::Rng::with_seed(seed), ..self.machine().clone() })
    }

    fn from(machine: Machine) -> Self {
        Self { machine: Arc::new(Mutex::new(machine)), unstalled: Arc::default() }
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap()
    }
}

impl Machine {
    fn kill(&mut self) {
        self.boot += 1;
        self.locks.clear();
        let named: BTreeSet<_> = self.names.inodes().collect();
        self.inodes.retain(|inode, _| named.contains(inode));
    }

    fn cut_power(&mut self) {
        self.kill();
        self.crash = None;
        // Losing all or nearly nothing finds other bugs than losing half does.
        let percent = [0, 50, 90, 100][self.random.usize(..4)];
        let mut survives = || self.random.u8(..100) < percent;
        self.names.lose_unsynced(&mut survives);
        self.inodes.values_mut().for_each(|inode| inode.lose_unsynced(&mut survives));
    }

    fn inode(&self, path: &Path) -> io::Result<u64> {
        match self.names.get(path)? {
            Node::File { inode } => Ok(inode),
            Node::Directory => Err(io::ErrorKind::IsADirectory.into()),
        }
    }

    fn file(&mut self, path: &Path) -> &mut Inode {
        let inode = self.inode(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        self.inodes.entry(inode).or_default()
    }

    fn device(&self, path: &Path) -> u64 {
        self.mounts.iter().rposition(|mount| path.starts_with(mount)).map_or(0, |mount| mount as u64 + 1)
    }

    fn faulty(&self, path: &Path, fault: Fault) -> bool {
        self.faults.iter().any(|(prefix, kind)| *kind == fault && path.starts_with(prefix))
    }
}
