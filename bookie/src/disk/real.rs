//! The operating system's files and threads.

use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use rustix::fs::FallocateFlags;
use rustix::io::Errno;
use tokio::runtime::{Builder, Handle, Runtime};

use super::{BLOCK_BYTES, Caching, Disk, File, Lock, Mode, OFFLOAD_THREADS, Volume};

/// How much of a discarded file is freed at once.
const FREED_BYTES: u64 = 1 << 20;
/// After each such step the device is left to others for this many times as long,
const REST_RATIO: u32 = 4;
/// but no longer than this, since a stop waits for the whole file.
const MAX_REST: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, Debug, Default)]
pub struct RealDisk;

#[async_trait]
impl Disk for RealDisk {
    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        fs::create_dir_all(directory)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        fs::File::open(directory)?.sync_all()
    }

    fn lock(&self, directory: &Path) -> io::Result<Lock> {
        let file = fs::File::open(directory)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }

    fn volume(&self, directory: &Path) -> io::Result<Volume> {
        let usage = rustix::fs::statvfs(directory)?;
        let used_bytes = usage.f_blocks.saturating_sub(usage.f_bfree).saturating_mul(usage.f_frsize);
        let free_bytes = usage.f_bavail.saturating_mul(usage.f_frsize);
        let device = fs::metadata(directory)?.dev();
        Ok(Volume { device, total_bytes: used_bytes.saturating_add(free_bytes), free_bytes })
    }

    fn open(&self, path: &Path, mode: Mode, caching: Caching) -> io::Result<Box<dyn File>> {
        let fresh = mode == Mode::Create;
        let file = fs::File::options().read(true).write(mode != Mode::Read).create(fresh).truncate(fresh).open(path)?;
        if caching == Caching::Direct {
            if page_cache::bypass(&file)? {
                return Ok(Box::new(RealFile(file)));
            }
            static SAID: Once = Once::new();
            SAID.call_once(|| tracing::info!(?path, "this filesystem has no direct I/O, so writes are buffered"));
        }
        // Reading ahead in a journal file would cache blocks that are about to be written past the cache.
        page_cache::read_ahead(&file, caching == Caching::Sequential)?;
        Ok(Box::new(RealFile(file)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    /// Freeing a large file in one go holds up every sync on its device, above all where freed blocks are trimmed.
    /// So it is kept open, and cut down step by step.
    #[expect(clippy::disallowed_methods, reason = "the simulator has a disk of its own")]
    fn discard(&self, path: &Path) -> io::Result<()> {
        let file = fs::File::options().write(true).open(path);
        fs::remove_file(path)?;
        let (Ok(file), Some(directory)) = (file, path.parent()) else { return Ok(()) };
        let found = file.metadata()?;
        // Another link may be somebody's backup.
        if found.len() > FREED_BYTES && found.nlink() == 0 {
            // A crash must not bring the name back with only a part of the contents.
            self.sync_directory(directory)?;
            for left in (0..found.len().div_ceil(FREED_BYTES)).rev() {
                let began = Instant::now();
                // Closing the file frees the rest.
                if file.set_len(left * FREED_BYTES).is_err() {
                    break;
                }
                thread::sleep(MAX_REST.min(REST_RATIO * began.elapsed()));
            }
        }
        Ok(())
    }

    fn remove_directory(&self, directory: &Path) -> io::Result<()> {
        fs::remove_dir(directory)
    }

    fn dedicate(&self, name: &str, task: BoxFuture<'static, ()>) -> io::Result<()> {
        let runtime = Builder::new_current_thread().enable_time().build()?;
        thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(task)).map(drop)
    }

    fn offload(&self, job: Box<dyn FnOnce() + Send>) {
        // Left to itself, a busy runtime starts several times as many threads as there are jobs at once, and each keeps
        // megabytes of the allocator's pages. Its own pool cannot be capped, since a hung lookup of a name takes a thread.
        static POOL: LazyLock<Runtime> = LazyLock::new(|| {
            let mut pool = Builder::new_current_thread();
            pool.max_blocking_threads(OFFLOAD_THREADS).thread_name("disk").build().expect("it has no drivers to fail")
        });
        let caller = Handle::current();
        POOL.spawn_blocking(move || {
            let _context = caller.enter();
            job();
        });
    }

    async fn pause(&self, _: &Path) {
        // The task has its runtime to itself, so this only lets it notice that it has been cancelled.
        tokio::task::yield_now().await;
    }
}

struct RealFile(fs::File);

impl File for RealFile {
    fn length(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.0.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // Some filesystems refuse a direct read that starts where a file ends, if that is inside a block.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput && filled % BLOCK_BYTES != 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        match rustix::io::retry_on_intr(|| rustix::fs::fallocate(&self.0, FallocateFlags::empty(), offset, length)) {
            Ok(()) | Err(Errno::OPNOTSUPP) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.0.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        // Linux marks pages clean when it fails to write them. Left in the cache, they would pass for synced data
        // when the next process replays the file.
        self.0.sync_data().inspect_err(|_| drop(page_cache::evict(&self.0)))
    }
}

#[cfg(target_os = "linux")]
mod page_cache {
    use std::{fs, io};

    use rustix::fs::{Advice, OFlags, fadvise, fcntl_setfl};
    use rustix::io::Errno;

    /// Whether the filesystem agreed.
    pub(super) fn bypass(file: &fs::File) -> io::Result<bool> {
        match fcntl_setfl(file, OFlags::DIRECT) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn read_ahead(file: &fs::File, wanted: bool) -> io::Result<()> {
        Ok(fadvise(file, 0, None, if wanted { Advice::Sequential } else { Advice::Random })?)
    }

    pub(super) fn evict(file: &fs::File) -> io::Result<()> {
        Ok(fadvise(file, 0, None, Advice::DontNeed)?)
    }
}

/// Elsewhere all I/O is buffered.
#[cfg(not(target_os = "linux"))]
mod page_cache {
    use std::{fs, io};

    pub(super) fn bypass(_: &fs::File) -> io::Result<bool> {
        Ok(false)
    }

    pub(super) fn read_ahead(_: &fs::File, _: bool) -> io::Result<()> {
        Ok(())
    }

    pub(super) fn evict(_: &fs::File) -> io::Result<()> {
        Ok(())
    }
}
