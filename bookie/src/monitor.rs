//! Watching the disks: for what others do to them, and for the thresholds.
//!
//! A ping and a status are answered from the figures that this keeps fresh, since neither may wait for a disk.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::protocol::{Disk, DiskState, Room};
use daybook_service::Health;
use tokio::time::timeout;

use crate::config::Config;
use crate::disk::{SharedDisk, offload};
use crate::metrics;
use crate::storage::{Shelf, Storage};

pub(crate) struct Monitor {
    disk: SharedDisk,
    storage: Arc<Storage>,
    shelves: Arc<[Arc<Shelf>]>,
    interval: Duration,
    may_be_read_only: bool,
    /// What was last said of each directory, and of the bookie.
    states: Vec<DiskState>,
    room: Room,
}

impl Monitor {
    pub(crate) fn new(disk: SharedDisk, storage: Arc<Storage>, shelves: Arc<[Arc<Shelf>]>, config: &Config) -> Self {
        let states = vec![DiskState::Fine; storage.directories.all.len()];
        let (interval, may_be_read_only) = (config.measure_interval, config.read_only_mode);
        Self { disk, storage, shelves, interval, may_be_read_only, states, room: Room::Plenty }
    }

    /// Returns once it has told `health` that the bookie cannot go on.
    ///
    /// That may be for a last directory that failed under a read's rebuilding of an index. Such a bookie gets no new
    /// ledgers, so it might never make the write that would end the process.
    pub(crate) async fn run(mut self, health: Health) {
        let reason = loop {
            if !self.storage.directories.are_sound() {
                break "a directory that it cannot do without has failed";
            }
            self.review();
            if self.room != Room::Plenty && !self.may_be_read_only {
                break "its disks are full, and readOnlyModeEnabled is false. Make them larger, or set it to true so that \
                       the bookie can go on serving reads and deletions";
            }
            let _ = timeout(self.interval, self.storage.directories.changed()).await;
            let storage = self.storage.clone();
            offload(&*self.disk, move || storage.directories.measure()).await;
        };
        health.fail("the bookie", reason);
    }

    fn review(&mut self) {
        let directories = &self.storage.directories;
        let mut calm = true;
        for (disk, said) in directories.disks().iter().zip(&mut self.states) {
            calm &= disk.state == DiskState::Fine && *said == DiskState::Fine;
            if std::mem::replace(said, disk.state) != disk.state {
                announce(disk);
            }
            metrics::set_disk(disk);
        }
        // Each time, and not only at a change, since collection may be waiting for someone else to make room.
        if !calm {
            self.shelves.iter().for_each(|shelf| shelf.press());
        }

        let room = directories.room();
        if std::mem::replace(&mut self.room, room) != room {
            match room {
                Room::Plenty => tracing::info!("the bookie is writable again"),
                Room::Reserve => tracing::warn!("the bookie is read-only, but for what is essential"),
                Room::None => tracing::error!("the reserve is used up, so the bookie takes only fences and deletions"),
            }
        }
        metrics::READ_ONLY.set((room != Room::Plenty).into());
        metrics::FREE_BYTES.set(directories.free_bytes() as f64);
    }
}

fn announce(Disk { path, used_bytes, total_bytes, state, .. }: &Disk) {
    match state {
        DiskState::Fine => tracing::info!(?path, used_bytes, total_bytes, "a directory has room again"),
        DiskState::Warning => {
            tracing::warn!(?path, used_bytes, total_bytes, "a directory is above diskUsageWarnThreshold");
        }
        DiskState::Full => tracing::error!(
            ?path,
            used_bytes,
            total_bytes,
            "a directory is above diskUsageThreshold: delete topics, shorten their retention, or make the disk larger"
        ),
        // Whoever met the failure has logged it.
        DiskState::Failed => {}
    }
}
