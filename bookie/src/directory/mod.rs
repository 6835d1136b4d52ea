//! The directories in which a running bookie keeps its files.
//!
//! After a write or a sync has failed, nobody knows what the disk holds, and a second try could succeed without making
//! the first one's data durable. So every change goes through [`Directory::change`], and one failure ends them all.
//!
//! Running out of space is not such a failure. Space is [allocated](Directory::allocate) before it is written to, and a
//! refused allocation has changed nothing, so it may be tried again.

mod ballast;
mod device;
mod marks;
mod set;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use daybook_ledger::protocol::{DiskState, Room};

use crate::disk::{Caching, Disk, File, Mode, SharedDisk};
use crate::error::{DiskError, Doing, is_full};
use crate::metrics;
pub(crate) use ballast::FILE as BALLAST_FILE;
use device::{Device, Gauge};
pub(crate) use set::Directories;

/// How long to wait before asking a full disk again.
pub(crate) const FULL_RETRY: Duration = Duration::from_millis(250);
/// Ends the name of a file that is still being written. One found at start is removed.
pub(crate) const UNFINISHED: &str = ".new";

pub(crate) struct Directory {
    disk: SharedDisk,
    path: PathBuf,
    device: Arc<Device>,
    failed: AtomicBool,
}

impl Directory {
    /// The directory that this one lies in. It draws on the same ballast.
    pub(crate) fn parent(&self) -> Arc<Self> {
        Self::on(self.device.clone(), &self.disk, self.path.parent().expect("a folder lies in a directory").into())
    }

    fn on(device: Arc<Device>, disk: &SharedDisk, path: PathBuf) -> Arc<Self> {
        Arc::new(Self { disk: disk.clone(), path, device, failed: false.into() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_failed(&self) -> bool {
        self.failed.load(Ordering::Acquire)
    }

    /// Whether its device is above the warning threshold.
    pub(crate) fn is_pressed(&self) -> bool {
        self.gauge().state != DiskState::Fine
    }

    /// Which entries it has the space for, with `coming` bytes on their way to it.
    pub(crate) fn room(&self, coming: u64) -> Room {
        self.gauge().room(coming)
    }

    /// With all of the reserve.
    pub(crate) fn free_bytes(&self) -> u64 {
        self.gauge().free_bytes
    }

    pub(crate) fn shares_device_with(&self, other: &Self) -> bool {
        self.device.id == other.device.id
    }

    fn gauge(&self) -> Gauge {
        self.device.gauge()
    }

    pub(crate) async fn pause(&self) {
        self.disk.pause(&self.path).await;
    }

    pub(crate) fn list(&self) -> Result<Vec<String>, DiskError> {
        self.disk.list(&self.path).doing("list", &self.path)
    }

    pub(crate) fn open_to_read(&self, name: &str, caching: Caching) -> io::Result<Box<dyn File>> {
        self.disk.open(&self.path.join(name), Mode::Read, caching)
    }

    /// Does something to the file `name`, unless the directory has failed. If it fails, so does the directory.
    pub(crate) fn change<T>(
        &self,
        action: &'static str,
        name: &str,
        change: impl FnOnce(&dyn Disk) -> io::Result<T>,
    ) -> Result<T, DiskError> {
        let outcome =
            if self.is_failed() { Err(io::Error::other("its directory has failed")) } else { change(&*self.disk) };
        outcome.map_err(|cause| {
            if !self.failed.swap(true, Ordering::AcqRel) {
                metrics::FAILED_DIRECTORIES.inc();
            }
            // A write can be refused though its space was allocated. That is a failure like any other.
            let cause = if is_full(&cause) { io::Error::other(cause) } else { cause };
            DiskError { action, path: self.path.join(name), cause }
        })
    }

    /// A [change](Self::change) that needs about `bytes` of space, and does nothing without. For want of space it ends
    /// in an error that [is full](DiskError::is_full), and the directory goes on.
    pub(crate) fn grow<T>(
        &self,
        action: &'static str,
        name: &str,
        bytes: u64,
        mut change: impl FnMut(&dyn Disk) -> io::Result<T>,
    ) -> Result<T, DiskError> {
        let outcome = self.change(action, name, |disk| match self.device.take(bytes, || change(disk)) {
            Err(cause) if !is_full(&cause) => Err(cause),
            outcome => Ok(outcome),
        })?;
        outcome.doing(action, &self.path.join(name))
    }

    /// Makes sure of the space for a write to the file `name`.
    pub(crate) fn allocate(&self, name: &str, file: &dyn File, offset: u64, length: u64) -> Result<(), DiskError> {
        self.grow("extend", name, length, |_| file.allocate(offset, length))
    }

    /// Allocates, and then writes.
    pub(crate) fn write(&self, name: &str, file: &dyn File, bytes: &[u8], offset: u64) -> Result<(), DiskError> {
        self.allocate(name, file, offset, bytes.len() as u64)?;
        self.change("write", name, |_| file.write_at(bytes, offset))
    }

    pub(crate) fn open_to_write(&self, name: &str, mode: Mode) -> Result<Box<dyn File>, DiskError> {
        self.grow("open", name, 0, |disk| disk.open(&self.path.join(name), mode, Caching::Direct))
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<(), DiskError> {
        self.grow("rename", from, 0, |disk| disk.rename(&self.path.join(from), &self.path.join(to)))
    }

    /// A file that is gone already is no error.
    pub(crate) fn remove(&self, name: &str) -> Result<(), DiskError> {
        self.unlink(name, |disk, path| disk.remove(path))
    }

    /// As [`Self::remove`], for a large file that nobody needs to read any more. It is slow.
    pub(crate) fn discard(&self, name: &str) -> Result<(), DiskError> {
        self.unlink(name, |disk, path| disk.discard(path))
    }

    fn unlink(&self, name: &str, how: fn(&dyn Disk, &Path) -> io::Result<()>) -> Result<(), DiskError> {
        self.change("remove", name, |disk| match how(disk, &self.path.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        })?;
        self.device.measure();
        Ok(())
    }

    pub(crate) fn sync(&self) -> Result<(), DiskError> {
        self.change("sync", "", |disk| disk.sync_directory(&self.path))
    }

    /// Durably gives `name` these contents. A crash leaves it with those or with the ones before.
    pub(crate) fn replace(&self, name: &str, contents: &[u8]) -> Result<(), DiskError> {
        let unfinished = format!("{name}{UNFINISHED}");
        let path = self.path.join(&unfinished);
        let file = self.grow("create", &unfinished, 0, |disk| disk.open(&path, Mode::Create, Caching::Cached))?;
        if let Err(error) = self.write(&unfinished, &*file, contents, 0) {
            // If the directory has failed, the next start removes the file.
            let _ = self.remove(&unfinished);
            return Err(error);
        }
        self.change("sync", &unfinished, |_| file.sync())?;
        self.rename(&unfinished, name)?;
        self.sync()
    }
}

/// Tries again for as long as the disk is full.
pub(crate) async fn until_room<T>(mut attempt: impl FnMut() -> Result<T, DiskError>) -> Result<T, DiskError> {
    loop {
        match attempt() {
            Err(error) if error.is_full() => tokio::time::sleep(FULL_RETRY).await,
            outcome => return outcome,
        }
    }
}

/// The whole of a small file, if it exists.
pub(crate) fn read_file(disk: &dyn Disk, path: &Path) -> Result<Option<Vec<u8>>, DiskError> {
    let read = disk.open(path, Mode::Read, Caching::Cached).and_then(|file| {
        let mut contents = vec![0; file.length()? as usize];
        file.read_at(&mut contents, 0)?;
        Ok(contents)
    });
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).doing("read", path),
    }
}
