//! Working out what a journal holds, from its checkpoint and the files after it. Replay changes nothing on disk.
//!
//! A group is written only once all before it is synced. So the last group alone can be torn, in any of its sectors,
//! and it was never acknowledged. Anything wrong before a group with an intact header is damage.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::checkpoint;
use crate::directory::read_file;
use crate::disk::{Caching, Disk, Mode};
use crate::error::{DiskError, Doing, StartError};
use crate::format::envelope::Unreadable;
use crate::format::{FileKind, Group, JournalId, LogName, Salt, ScanError, Scanner, group};
use crate::metrics;
use crate::storage::{Catalog, MemoryIndex};

pub(crate) struct Replayed {
    pub(crate) catalog: Catalog,
    /// Files that have ended and are not sealed yet, each with the checkpoint that will seal it.
    pub(super) full: Vec<(Unsealed, Vec<u8>)>,
    pub(super) active: Unsealed,
}

pub(super) struct Unsealed {
    pub(super) name: LogName,
    pub(super) index: MemoryIndex,
    /// Where its last whole group ends.
    pub(super) length: u64,
    /// That group has records, and no later one vouches for it.
    pub(super) unmarked: bool,
}

pub(crate) enum ReplayError {
    /// Something that was acknowledged may be gone, for this reason.
    Damaged(String),
    Refused(StartError),
}

impl From<DiskError> for ReplayError {
    fn from(error: DiskError) -> Self {
        Self::Refused(error.into())
    }
}

impl Unsealed {
    pub(super) fn empty(name: LogName) -> Self {
        Self { name, index: MemoryIndex::default(), length: 0, unmarked: false }
    }
}

pub(crate) fn replay(disk: &dyn Disk, directory: &Path, journal: JournalId) -> Result<Replayed, ReplayError> {
    let path = directory.join(checkpoint::FILE);
    let bytes = read_file(disk, &path)?.ok_or_else(|| damaged(&path, "is missing"))?;
    let (first, mut catalog) = match checkpoint::decode(&bytes) {
        Ok((first, _)) if first.journal != journal => return Err(damaged(&path, "belongs to another journal")),
        Ok(checkpoint) => checkpoint,
        Err(Unreadable::Damaged) => return Err(damaged(&path, "does not match its checksum")),
        Err(Unreadable::Format(found)) => return Err(ReplayError::Refused(StartError::Format { path, found })),
    };

    let (mut full, mut active) = (Vec::new(), Unsealed::empty(first));
    while let Some(salt) = Replay::open(disk, directory, active.name)?.run(&mut active, &mut catalog)? {
        let next = active.name.successor(salt);
        full.push((std::mem::replace(&mut active, Unsealed::empty(next)), checkpoint::encode(next, &catalog)));
    }

    // A file is written only once the one before it has ended, so its groups vouch for that end.
    for file in disk.list(directory).doing("list", directory)? {
        if let Some((name, FileKind::Journal)) = LogName::parse(&file)
            && name.journal == journal
            && name.span.first > active.name.span.last
            && Replay::open(disk, directory, name)?.next()?.is_some()
        {
            return Err(damaged(&directory.join(active.name.file(FileKind::Journal)), "has lost its end"));
        }
    }
    Ok(Replayed { catalog, full, active })
}

fn damaged(path: &Path, how: impl std::fmt::Display) -> ReplayError {
    ReplayError::Damaged(format!("{} {how}", path.display()))
}

struct Replay {
    path: PathBuf,
    scanner: Scanner,
}

impl Replay {
    fn open(disk: &dyn Disk, directory: &Path, name: LogName) -> Result<Self, ReplayError> {
        let path = directory.join(name.file(FileKind::Journal));
        let scanner: io::Result<_> =
            disk.open(&path, Mode::Read, Caching::Direct).and_then(|file| Scanner::new(file, name.salt));
        match scanner {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(damaged(&path, "is missing")),
            scanner => Ok(Self { scanner: scanner.doing("open", &path)?, path }),
        }
    }

    fn next(&mut self) -> Result<Option<Group>, ReplayError> {
        self.scanner.next().map_err(|error| match error {
            ScanError::Format(found) => ReplayError::Refused(StartError::Format { path: self.path.clone(), found }),
            ScanError::Io(cause) => DiskError { action: "read", path: self.path.clone(), cause }.into(),
        })
    }

    /// Takes in the whole file, and returns the salt of the next if this one has ended.
    fn run(mut self, file: &mut Unsealed, catalog: &mut Catalog) -> Result<Option<Salt>, ReplayError> {
        let mut ahead = self.next()?;
        while let Some(found) = ahead {
            ahead = self.next()?;
            let vouched_for = ahead.is_some();
            if found.offset != file.length || (vouched_for && !found.whole) {
                return Err(damaged(&self.path, format_args!("is damaged in the group at byte {}", file.length)));
            }
            let bad_payloads: Vec<_> = found.bad_payloads().collect();
            let flawed = !found.whole || !bad_payloads.is_empty();
            if flawed && !vouched_for {
                tracing::info!(path = ?self.path, offset = found.offset, "dropping the torn tail of a journal");
                break;
            }
            if let Some(first) = bad_payloads.first() {
                // Their headers say which entries they were, so nothing is forgotten: they only cannot be read.
                file.index.suspect = true;
                metrics::DAMAGE.inc_by(bad_payloads.len() as u64);
                tracing::error!(path = ?self.path, count = bad_payloads.len(), %first, "a journal holds damaged entries");
            }
            for (offset, record) in group::place(found.offset, found.records.iter()) {
                file.index.apply(offset, record);
                catalog.apply(file.name.span.last, record);
            }
            (file.length, file.unmarked) = (found.end, !found.records.is_empty());
            if let Some(salt) = found.ends_file() {
                return Ok(Some(salt));
            }
        }
        Ok(None)
    }
}
