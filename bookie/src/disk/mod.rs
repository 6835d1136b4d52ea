//! The seam between a bookie and its machine: files, and where the code that blocks on them runs.
//!
//! Nothing written is durable until its file is synced, and no name made, changed or removed is durable until its
//! directory is synced. Above this seam there are no threads, so the same code runs under the simulator.

mod buffer;
mod real;
#[cfg(feature = "simulation")]
mod simulated;
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

pub(crate) use buffer::{AlignedBuffer, read_blocks};
pub use real::RealDisk;
#[cfg(feature = "simulation")]
pub use simulated::{Counts, Fault, SimulatedDisk};
pub(crate) use worker::{Worker, offload};

/// What direct I/O aligns to: in memory, in the file and in length.
pub const BLOCK_BYTES: usize = 4096;
/// The most offloaded jobs that run at once.
pub(crate) const OFFLOAD_THREADS: usize = 18;

pub type SharedDisk = Arc<dyn Disk>;

/// Held until it is dropped.
pub type Lock = Box<dyn Send + Sync>;

#[async_trait]
pub trait Disk: Send + Sync + 'static {
    /// The names in a directory, sorted.
    fn list(&self, directory: &Path) -> io::Result<Vec<String>>;

    /// Makes a directory and those above it. One that exists is no error.
    fn create_directory(&self, directory: &Path) -> io::Result<()>;

    fn sync_directory(&self, directory: &Path) -> io::Result<()>;

    /// Fails with [`io::ErrorKind::WouldBlock`] if another holds it. It writes nothing.
    fn lock(&self, directory: &Path) -> io::Result<Lock>;

    fn volume(&self, directory: &Path) -> io::Result<Volume>;

    fn open(&self, path: &Path, mode: Mode, caching: Caching) -> io::Result<Box<dyn File>>;

    /// Atomic, and durable once the directory of `to` is synced. May fail with [`io::ErrorKind::CrossesDevices`].
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Whoever has the file open can still read it.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Removes a large file without holding up its device. Whoever has it open may find it cut short.
    fn discard(&self, path: &Path) -> io::Result<()> {
        self.remove(path)
    }

    /// It must be empty.
    fn remove_directory(&self, directory: &Path) -> io::Result<()>;

    /// Runs a long-lived task that may block between its awaits.
    fn dedicate(&self, name: &str, task: BoxFuture<'static, ()>) -> io::Result<()>;

    /// Runs one job that may block.
    fn offload(&self, job: Box<dyn FnOnce() + Send>);

    /// Marks a point in a dedicated task, just before it works in `directory`, at which anything else may happen.
    async fn pause(&self, directory: &Path);
}

pub trait File: Send + Sync {
    fn length(&self) -> io::Result<u64>;

    /// Fills `buffer` unless the file ends first, and returns how much it read.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Reserves space that reads as zeros, without writing it, where the filesystem can. Fails with
    /// [`io::ErrorKind::StorageFull`] if there is none, and no byte of the file has then changed.
    fn allocate(&self, offset: u64, length: u64) -> io::Result<()>;

    fn truncate(&self, length: u64) -> io::Result<()>;

    /// Makes the contents and the length durable.
    fn sync(&self) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Writes to a file that exists.
    Write,
    /// Writes to a file that starts empty, whether or not it existed.
    Create,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// Through the page cache, with no read-ahead.
    Cached,
    /// Through the page cache, reading well ahead. Only for a file that will not be written again.
    Sequential,
    /// Past the page cache where the filesystem allows. Everything must be aligned to [`BLOCK_BYTES`].
    Direct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume {
    pub device: u64,
    /// What is used and what is free. Blocks that the filesystem keeps for root are neither.
    pub total_bytes: u64,
    pub free_bytes: u64,
}
