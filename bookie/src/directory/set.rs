//! All of a bookie's directories: which should take a file, and which entries they have room for between them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use daybook_ledger::protocol::{Disk, DiskState, Room};
use tokio::sync::Notify;

use super::Directory;
use super::device::{Device, Gauge};
use super::marks::{Limits, Thresholds};
use crate::config::Config;
use crate::disk::{Lock, SharedDisk};
use crate::error::{DiskError, Doing};

/// One directory may be in several of the lists.
pub(crate) struct Directories {
    pub(crate) all: Vec<Arc<Directory>>,
    pub(crate) journals: Vec<Arc<Directory>>,
    pub(crate) ledgers: Vec<Arc<Directory>>,
    pub(crate) indexes: Vec<Arc<Directory>>,
    /// Held for as long as anything could still write.
    pub(crate) locks: Mutex<Vec<Lock>>,
    limits: Limits,
    devices: Vec<Arc<Device>>,
    changed: Arc<Notify>,
}

impl Directories {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            all: Vec::new(),
            journals: Vec::new(),
            ledgers: Vec::new(),
            indexes: Vec::new(),
            locks: Mutex::default(),
            limits: Limits::new(config),
            devices: Vec::new(),
            changed: Arc::default(),
        }
    }

    /// A directory for the lists. It shares its figures with the others on its device.
    pub(crate) fn open(&mut self, disk: &SharedDisk, path: PathBuf) -> Result<Arc<Directory>, DiskError> {
        let volume = disk.volume(&path).doing("measure", &path)?;
        let device = self.devices.iter().find(|device| device.id == volume.device).cloned().unwrap_or_else(|| {
            let device = Arc::new(Device::new(disk, &path, volume, self.limits, self.changed.clone()));
            self.devices.push(device.clone());
            device
        });
        Ok(Directory::on(device, disk, path))
    }

    /// For a clean stop, which should not have to wait until the last task has let go of its handles.
    pub(crate) fn unlock(&self) {
        self.locks.lock().unwrap().clear();
    }

    /// Where a log file should go. While it is below the warning threshold, the device of `near` is best, since the
    /// file need not be copied. `turn` decides between equals.
    pub(crate) fn for_log(&self, near: Option<&Directory>, turn: u64) -> Option<&Arc<Directory>> {
        best(&self.ledgers, near, turn)
    }

    /// Where an index should go.
    pub(crate) fn for_index(&self, turn: u64) -> Option<&Arc<Directory>> {
        best(&self.indexes, None, turn)
    }

    /// Whether no directory that the bookie cannot do without has failed.
    pub(crate) fn are_sound(&self) -> bool {
        let any_left = |directories: &[Arc<Directory>]| directories.iter().any(|directory| !directory.is_failed());
        !self.journals.iter().any(|journal| journal.is_failed()) && any_left(&self.ledgers) && any_left(&self.indexes)
    }

    /// Which entries the bookie takes for a new ledger.
    pub(crate) fn room(&self) -> Room {
        self.rooms(0).max().filter(|_| self.are_sound()).unwrap_or(Room::None)
    }

    /// Which entries each journal has the space for, with `queued` bytes already waiting for the journals.
    pub(crate) fn rooms(&self, queued: u64) -> impl Iterator<Item = Room> {
        let most = |directories| usable(directories, 0).map(|directory| directory.room(0)).max();
        let beyond = [most(&self.ledgers), most(&self.indexes)].into_iter().flatten().fold(Room::Plenty, Room::min);
        self.journals.iter().map(move |journal| journal.room(queued).min(beyond))
    }

    /// The size of a full log file, which follows the smallest device that may have to hold it.
    pub(crate) fn file_bytes(&self) -> u64 {
        let sizes = self.journals.iter().chain(&self.ledgers).map(|directory| directory.gauge().marks.file_bytes);
        sizes.min().expect("a bookie has a journal")
    }

    /// How much may wait for the journals, if a writer is not to run far into the reserve.
    pub(crate) fn queue_bytes(&self) -> u64 {
        self.journals.iter().map(|journal| journal.gauge().marks.queue_bytes()).min().expect("a bookie has a journal")
    }

    /// On the devices that hold entry logs, as last measured.
    pub(crate) fn free_bytes(&self) -> u64 {
        let devices = usable(&self.ledgers, 0).map(|ledgers| (ledgers.device.id, ledgers.free_bytes()));
        devices.collect::<BTreeMap<_, _>>().values().sum()
    }

    /// In the order of `all`, under the paths that were configured.
    pub(crate) fn disks(&self) -> Vec<Disk> {
        let describe = |directory: &Arc<Directory>| {
            let gauge = directory.gauge();
            let Thresholds { warning, full } = gauge.marks.thresholds(gauge.total_bytes);
            Disk {
                path: directory.path.parent().unwrap_or(&directory.path).display().to_string(),
                used_bytes: gauge.used_bytes(),
                total_bytes: gauge.total_bytes,
                warning_bytes: warning,
                full_bytes: full,
                state: if directory.is_failed() { DiskState::Failed } else { gauge.state },
            }
        };
        self.all.iter().map(describe).collect()
    }

    /// Measures every device, and tops up its ballast. It blocks on the disks.
    pub(crate) fn measure(&self) {
        self.devices.iter().for_each(|device| device.tend());
    }

    /// Waits until a device has crossed a threshold. It serves one waiter.
    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }
}

fn best<'a>(directories: &'a [Arc<Directory>], near: Option<&Directory>, turn: u64) -> Option<&'a Arc<Directory>> {
    usable(directories, turn).min_by_key(|directory| {
        let Gauge { state, free_bytes, .. } = directory.gauge();
        // Past the warning, a journal that kept its files beside it would fill up while other devices had room.
        let cheap = state == DiskState::Fine && near.is_some_and(|near| near.shares_device_with(directory));
        (state, !cheap, Reverse(free_bytes))
    })
}

fn usable(directories: &[Arc<Directory>], turn: u64) -> impl Iterator<Item = &Arc<Directory>> {
    let (before, from) = directories.split_at((turn % directories.len() as u64) as usize);
    from.iter().chain(before).filter(|directory| !directory.is_failed())
}
