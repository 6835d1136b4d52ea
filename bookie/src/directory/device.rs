//! A filesystem that holds some of a bookie's directories, and how full it is.
//!
//! All the space that a bookie uses is first [taken](Device::take) here, and each taking is followed by a measurement.
//! So however fast it writes, the figures lag only by what is admitted and not yet journaled, and that is bounded.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use daybook_ledger::protocol::{DiskState, Room};
use tokio::sync::Notify;

use super::ballast::Ballast;
use super::marks::{Limits, Marks};
use crate::disk::{SharedDisk, Volume};

/// Enough for a few hundred fences and deletions.
const MIN_BALLAST_BYTES: u64 = 1 << 20;

pub(super) struct Device {
    pub(super) id: u64,
    disk: SharedDisk,
    /// The first of its directories.
    path: PathBuf,
    limits: Limits,
    /// Held across calls to the disk, so that the ballast and the free space are seen together.
    ballast: Mutex<Ballast>,
    /// Grows with all that is written, so that a bookie that holds little keeps little from its neighbours.
    wanted_ballast: AtomicU64,
    gauge: Mutex<Gauge>,
    changed: Arc<Notify>,
}

/// A device as last measured.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gauge {
    pub(super) total_bytes: u64,
    /// The ballast counts as free.
    pub(super) free_bytes: u64,
    pub(super) marks: Marks,
    pub(super) state: DiskState,
}

impl Gauge {
    fn new(volume: Volume, ballast: &Ballast, limits: &Limits, before: DiskState) -> Self {
        let (total_bytes, free_bytes) = (volume.total_bytes, volume.free_bytes + ballast.bytes());
        let marks = limits.marks(total_bytes);
        Self { total_bytes, free_bytes, marks, state: marks.state(free_bytes, before) }
    }

    pub(super) fn used_bytes(&self) -> u64 {
        self.total_bytes.saturating_sub(self.free_bytes)
    }

    /// Which entries the device takes, with `coming` bytes on their way to it.
    pub(super) fn room(&self, coming: u64) -> Room {
        match self.state {
            _ if self.free_bytes <= self.marks.floor() + coming => Room::None,
            DiskState::Full => Room::Reserve,
            _ => Room::Plenty,
        }
    }
}

impl Device {
    /// `changed` is told of each change of state.
    pub(super) fn new(disk: &SharedDisk, path: &Path, volume: Volume, limits: Limits, changed: Arc<Notify>) -> Self {
        let ballast = Ballast::find(&**disk, path);
        // As if it were empty, so that the first measurement says what it finds.
        let empty = Volume { free_bytes: volume.total_bytes, ..volume };
        Self {
            id: volume.device,
            disk: disk.clone(),
            path: path.into(),
            limits,
            wanted_ballast: ballast.bytes().max(MIN_BALLAST_BYTES).into(),
            gauge: Gauge::new(empty, &ballast, &limits, DiskState::Fine).into(),
            ballast: ballast.into(),
            changed,
        }
    }

    pub(super) fn gauge(&self) -> Gauge {
        *self.gauge.lock().unwrap()
    }

    /// Does something that needs about `bytes` of space, and does nothing without. The ballast makes way for it.
    pub(super) fn take<T>(&self, bytes: u64, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let is_full = |outcome: &io::Result<T>| outcome.as_ref().is_err_and(crate::error::is_full);
        let mut outcome = attempt();
        let mut ballast = self.ballast.lock().unwrap();
        while is_full(&outcome) && ballast.shed(&*self.disk, bytes) {
            outcome = attempt();
        }
        self.wanted_ballast.fetch_add(bytes, Ordering::Relaxed);
        self.look(&ballast);
        outcome
    }

    pub(super) fn measure(&self) {
        self.look(&self.ballast.lock().unwrap());
    }

    /// Measures, and brings the ballast up to its size.
    pub(super) fn tend(&self) {
        let mut ballast = self.ballast.lock().unwrap();
        self.look(&ballast);
        let Gauge { free_bytes, marks, state, .. } = self.gauge();
        let wanted = if state == DiskState::Fine { self.wanted_ballast.load(Ordering::Relaxed) } else { u64::MAX };
        let free_bytes = free_bytes.saturating_sub(ballast.bytes());
        ballast.grow(&*self.disk, wanted.min(marks.floor()), free_bytes);
    }

    fn look(&self, ballast: &Ballast) {
        // A device that cannot even be measured will fail its next write.
        let Ok(volume) = self.disk.volume(&self.path) else { return };
        let before = self.gauge().state;
        let gauge = Gauge::new(volume, ballast, &self.limits, before);
        *self.gauge.lock().unwrap() = gauge;
        if gauge.state != before {
            self.changed.notify_one();
        }
    }
}
