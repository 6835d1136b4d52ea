//! One process's view of the simulated machine.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{Crash, Fault, Machine, Node, SimulatedDisk};
use crate::disk::{BLOCK_BYTES, Caching, Disk, File, Lock, Mode, Volume};

const MAX_DELAY_MILLISECONDS: u64 = 2;

#[derive(Clone)]
pub(super) struct Boot {
    pub(super) disk: SimulatedDisk,
    pub(super) number: u64,
}

impl Boot {
    fn machine(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.disk.machine();
        if machine.boot == self.number { Ok(machine) } else { Err(killed()) }
    }

    /// Counts one operation, unless this is where the process ends.
    fn operate(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.machine()?;
        let done = machine.counts.operations;
        if let Some((_, crash)) = machine.crash.take_if(|(due, _)| *due == done) {
            match crash {
                Crash::Kill => machine.kill(),
                Crash::PowerCut => machine.cut_power(),
            }
            return Err(killed());
        }
        machine.counts.operations += 1;
        Ok(machine)
    }

    async fn delay(&self) {
        let delay = self.machine().map_or(0, |mut machine| machine.random.u64(..=MAX_DELAY_MILLISECONDS));
        match delay {
            0 => tokio::task::yield_now().await,
            _ => tokio::time::sleep(Duration::from_millis(delay)).await,
        }
    }
}

fn killed() -> io::Error {
    io::Error::other("the simulated process has been killed")
}

fn injected() -> io::Error {
    io::Error::other("a simulated fault")
}

#[async_trait]
impl Disk for Boot {
    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        let machine = self.machine()?;
        if machine.names.get(directory)? != Node::Directory {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let children = machine.names.under(directory).filter(|(path, _)| path.parent() == Some(directory));
        Ok(children.filter_map(|(path, _)| Some(path.file_name()?.to_string_lossy().into_owned())).collect())
    }

    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        if self.machine()?.names.get(directory).is_ok() {
            return Ok(());
        }
        directory.parent().map_or(Ok(()), |parent| self.create_directory(parent))?;
        self.operate()?.names.change(Node::Directory, None, Some(directory))
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        let mut machine = self.operate()?;
        machine.names.get(directory)?;
        if machine.faulty(directory, Fault::Sync) {
            return Err(injected());
        }
        machine.counts.syncs += 1;
        machine.names.sync(directory);
        Ok(())
    }

    fn lock(&self, directory: &Path) -> io::Result<Lock> {
        let mut machine = self.machine()?;
        machine.names.get(directory)?;
        if !machine.locks.insert(directory.into()) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Locked { boot: self.clone(), directory: directory.into() }))
    }

    fn volume(&self, directory: &Path) -> io::Result<Volume> {
        let machine = self.machine()?;
        machine.names.get(directory)?;
        Ok(machine.volume(directory))
    }

    fn open(&self, path: &Path, mode: Mode, caching: Caching) -> io::Result<Box<dyn File>> {
        let inode = if mode == Mode::Create {
            let mut machine = self.operate()?;
            let inode = machine.inode(path).or_else(|_| {
                let inode = machine.counts.operations;
                machine.names.change(Node::File { inode }, None, Some(path)).map(|()| inode)
            })?;
            machine.inodes.entry(inode).or_default().truncate(0);
            inode
        } else {
            self.machine()?.inode(path)?
        };
        Ok(Box::new(Open { boot: self.clone(), path: path.into(), inode, caching }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.operate()?;
        if machine.device(from) != machine.device(to) {
            return Err(io::ErrorKind::CrossesDevices.into());
        }
        let node = machine.names.get(from)?;
        machine.names.change(node, Some(from), Some(to))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.operate()?;
        let node = machine.names.get(path)?;
        machine.names.change(node, Some(path), None)
    }

    fn discard(&self, path: &Path) -> io::Result<()> {
        let inode = self.machine()?.inode(path)?;
        self.remove(path)?;
        path.parent().map_or(Ok(()), |directory| self.sync_directory(directory))?;
        self.machine()?.inodes.remove(&inode);
        Ok(())
    }

    fn remove_directory(&self, directory: &Path) -> io::Result<()> {
        if self.list(directory)?.is_empty() {
            self.remove(directory)
        } else {
            Err(io::ErrorKind::DirectoryNotEmpty.into())
        }
    }

    fn dedicate(&self, _: &str, task: BoxFuture<'static, ()>) -> io::Result<()> {
        tokio::spawn(task);
        Ok(())
    }

    fn offload(&self, job: Box<dyn FnOnce() + Send>) {
        let boot = self.clone();
        tokio::spawn(async move {
            boot.delay().await;
            job();
        });
    }

    async fn pause(&self, directory: &Path) {
        self.delay().await;
        while self.machine().is_ok_and(|machine| machine.stalls.iter().any(|stall| directory.starts_with(stall))) {
            self.disk.unstalled.notified().await;
        }
    }
}

struct Locked {
    boot: Boot,
    directory: PathBuf,
}

impl Drop for Locked {
    fn drop(&mut self) {
        if let Ok(mut machine) = self.boot.machine() {
            machine.locks.remove(&self.directory);
        }
    }
}

struct Open {
    boot: Boot,
    path: PathBuf,
    inode: u64,
    caching: Caching,
}

impl Open {
    fn check_alignment(&self, bytes: &[u8], offset: u64) {
        let aligned = (bytes.as_ptr().addr() | bytes.len() | offset as usize).is_multiple_of(BLOCK_BYTES);
        assert!(aligned || self.caching != Caching::Direct, "unaligned direct I/O on {}", self.path.display());
    }
}

impl File for Open {
    fn length(&self) -> io::Result<u64> {
        Ok(self.boot.machine()?.inodes.entry(self.inode).or_default().bytes.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.check_alignment(buffer, offset);
        let machine = &mut *self.boot.machine()?;
        let range = offset as usize..offset as usize + buffer.len();
        if machine.unreadable.iter().any(|(inode, at)| *inode == self.inode && range.contains(at)) {
            return Err(injected());
        }
        let found = machine.inodes.entry(self.inode).or_default().within(range);
        buffer[..found.len()].copy_from_slice(found);
        machine.counts.reads += 1;
        machine.counts.bytes_read += found.len() as u64;
        Ok(found.len())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check_alignment(bytes, offset);
        let machine = &mut *self.boot.operate()?;
        machine.check_room(&self.path, self.inode, offset + bytes.len() as u64)?;
        let faulty = machine.faulty(&self.path, Fault::Write);
        let done = if faulty { &bytes[..machine.random.usize(..=bytes.len())] } else { bytes };
        let overwrites = machine.inodes.entry(self.inode).or_default().write(offset as usize, done);
        machine.counts.overwrites += u64::from(overwrites);
        machine.counts.bytes_written += done.len() as u64;
        if faulty { Err(injected()) } else { Ok(()) }
    }

    fn allocate(&self, offset: u64, length: u64) -> io::Result<()> {
        let mut machine = self.boot.operate()?;
        machine.check_room(&self.path, self.inode, offset + length)?;
        machine.inodes.entry(self.inode).or_default().grow((offset + length) as usize);
        Ok(())
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.boot.operate()?.inodes.entry(self.inode).or_default().truncate(length as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let machine = &mut *self.boot.operate()?;
        let faulty = machine.faulty(&self.path, Fault::Sync);
        let inode = machine.inodes.entry(self.inode).or_default();
        if faulty {
            inode.lose_unsynced(|| machine.random.bool());
            return Err(injected());
        }
        machine.counts.syncs += 1;
        inode.sync();
        Ok(())
    }
}
