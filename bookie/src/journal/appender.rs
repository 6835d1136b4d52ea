//! The synchronous core of a journal: the file that it is writing.

use std::sync::Arc;

use super::replay::Unsealed;
use crate::directory::Directory;
use crate::disk::{File, Mode};
use crate::error::DiskError;
use crate::format::group::{self, GroupBuffer, Record};
use crate::format::{FileKind, LogName};
use crate::metrics;

/// Space is reserved in steps of this share of a full file. That spares a sync the allocation of blocks, without an
/// idle bookie holding, or a replay searching, a whole file of zeros.
const RESERVATIONS_PER_FILE: u64 = 8;

pub(super) struct Appender {
    directory: Arc<Directory>,
    name: LogName,
    file_name: String,
    file: Box<dyn File>,
    /// Everything below this is synced, and will never be written again.
    synced: u64,
    reserved: u64,
}

/// A group that has been written. Nothing may be said of it, and no other written, until it is synced.
#[must_use]
pub(super) struct Written {
    end: u64,
}

impl Appender {
    /// Makes an empty file, whose name is durable once the directory is synced.
    pub(super) fn create(directory: &Arc<Directory>, name: LogName) -> Result<Self, DiskError> {
        let appender = Self::open(directory, name, Mode::Create, 0)?;
        appender.change("sync", |file| file.sync())?;
        Ok(appender)
    }

    /// Makes a file durably hold what replay found in it, and no more. What a killed process wrote may never have been
    /// synced, and what is left of a torn group must not show through a later one.
    pub(super) fn resume(directory: &Arc<Directory>, file: &Unsealed) -> Result<Self, DiskError> {
        let appender = Self::open(directory, file.name, Mode::Write, file.length)?;
        appender.trim()?;
        Ok(appender)
    }

    fn open(directory: &Arc<Directory>, name: LogName, mode: Mode, length: u64) -> Result<Self, DiskError> {
        let file_name = name.file(FileKind::Journal);
        let file = directory.open_to_write(&file_name, mode)?;
        Ok(Self { directory: directory.clone(), name, file_name, file, synced: length, reserved: length })
    }

    pub(super) fn name(&self) -> LogName {
        self.name
    }

    pub(super) fn length(&self) -> u64 {
        self.synced
    }

    /// Makes sure of the space for a group with this many bytes of records.
    pub(super) fn reserve(&mut self, record_bytes: usize, file_bytes: u64) -> Result<(), DiskError> {
        let end = self.synced + group::padded_length(record_bytes) as u64;
        if end > self.reserved {
            match self.extend(end + file_bytes / RESERVATIONS_PER_FILE) {
                Err(error) if error.is_full() => self.extend(end)?,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn extend(&mut self, length: u64) -> Result<(), DiskError> {
        self.directory.allocate(&self.file_name, &*self.file, self.reserved, length - self.reserved)?;
        self.reserved = length;
        Ok(())
    }

    pub(super) fn write<'a>(
        &mut self,
        buffer: &mut GroupBuffer,
        records: impl Iterator<Item = &'a Record> + Clone,
    ) -> Result<Written, DiskError> {
        let bytes = buffer.encode(self.name.salt, self.synced, records);
        self.change("write", |file| file.write_at(bytes, self.synced))?;
        metrics::JOURNAL_BYTES.inc_by(bytes.len() as u64);
        Ok(Written { end: self.synced + bytes.len() as u64 })
    }

    /// Returns where the group starts.
    pub(super) fn sync(&mut self, written: Written) -> Result<u64, DiskError> {
        self.change("sync", |file| file.sync())?;
        Ok(std::mem::replace(&mut self.synced, written.end))
    }

    /// Gives back whatever lies past the last group.
    pub(super) fn trim(&self) -> Result<(), DiskError> {
        self.change("truncate", |file| file.truncate(self.synced))?;
        self.change("sync", |file| file.sync())
    }

    fn change(
        &self,
        action: &'static str,
        change: impl FnOnce(&dyn File) -> std::io::Result<()>,
    ) -> Result<(), DiskError> {
        self.directory.change(action, &self.file_name, |_| change(&*self.file))
    }
}
