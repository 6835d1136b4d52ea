//! One log file and its index, from its first group to its removal.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use bytes::Bytes;

use super::Storage;
use super::index::{Lookup, MemoryIndex, Query, Usage};
use super::losses::Run;
use super::paged::{self, BadIndex, Generation, PagedIndex, Summary};
use super::sieve::{Ending, Sieve, Sifted};
use crate::directory::Directory;
use crate::disk::{Caching, File};
use crate::error::DiskError;
use crate::format::group::Record;
use crate::format::{FileKind, LogName, ScanError, Scanner};
use crate::metrics;

pub(crate) struct LogFile {
    pub(crate) name: LogName,
    /// Locked while the file is opened or moved, so that a reader always finds it.
    home: Mutex<Home>,
    /// Locked for a whole look-up, so that a rebuild never changes the index under one.
    index: RwLock<Index>,
    /// The journal is done with the file, and collection may have it.
    released: AtomicBool,
    condition: Mutex<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Sound,
    /// Damage has been met, and the file has yet to be sifted.
    Suspect,
    /// It is damaged, and stays as it is.
    SetAside,
    /// It is damaged, and all that it has lost is elsewhere on the shelf or deleted. What its index lists may be copied.
    Mended,
}

/// What the index was when a sifting began.
pub(crate) enum Basis {
    Memory { end: u64 },
    Paged(Result<Bytes, BadIndex>),
}

#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) directory: Arc<Directory>,
    pub(super) kind: FileKind,
}

enum Index {
    Memory(MemoryIndex),
    /// With no directory, the index is missing.
    Paged(Option<Arc<Directory>>, Generation),
}

/// Part of a file cannot be read. Only [`LogFile::report`] makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Damaged(());

impl LogFile {
    pub(crate) fn unsealed(name: LogName, directory: Arc<Directory>, index: MemoryIndex) -> Arc<Self> {
        Self::new(name, Home { directory, kind: FileKind::Journal }, Index::Memory(index))
    }

    pub(super) fn sealed(name: LogName, home: Home, index: Option<Arc<Directory>>) -> Arc<Self> {
        Self::new(name, home, Index::Paged(index, 0))
    }

    fn new(name: LogName, home: Home, index: Index) -> Arc<Self> {
        let released = (home.kind == FileKind::Log).into();
        let suspect = matches!(&index, Index::Memory(index) if index.suspect);
        let condition = if suspect { Condition::Suspect } else { Condition::Sound }.into();
        Arc::new(Self { name, home: home.into(), index: index.into(), released, condition })
    }

    pub(super) fn is_released(&self) -> bool {
        self.released.load(Ordering::Acquire)
    }

    pub(super) fn release(&self) {
        self.released.store(true, Ordering::Release);
    }

    pub(crate) fn condition(&self) -> Condition {
        *self.condition.lock().unwrap()
    }

    /// Whether it was in one of the conditions `from`.
    pub(crate) fn change_condition(&self, from: &[Condition], to: Condition) -> bool {
        let mut condition = self.condition.lock().unwrap();
        let changes = from.contains(&condition);
        if changes {
            *condition = to;
        }
        changes
    }

    /// It is not to be copied for now.
    pub(super) fn is_damaged(&self) -> bool {
        matches!(self.condition(), Condition::Suspect | Condition::SetAside)
    }

    pub(super) fn is_mended(&self) -> bool {
        self.condition() == Condition::Mended
    }

    pub(crate) fn home(&self) -> Home {
        self.home.lock().unwrap().clone()
    }

    /// Makes a ledger directory the file's home, if `arrive` succeeds in putting it there.
    pub(super) fn move_to<E>(
        &self,
        directory: &Arc<Directory>,
        arrive: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut home = self.home.lock().unwrap();
        arrive()?;
        *home = Home { directory: directory.clone(), kind: FileKind::Log };
        Ok(())
    }

    pub(super) fn open(&self, caching: Caching) -> io::Result<Box<dyn File>> {
        let home = self.home.lock().unwrap();
        home.directory.open_to_read(&self.name.file(home.kind), caching)
    }

    pub(super) fn scan(&self) -> io::Result<Scanner> {
        Scanner::new(self.open(Caching::Direct)?, self.name.salt)
    }

    /// Counts damage every time that it is met, and has the file sifted.
    pub(super) fn report(&self, reason: impl std::fmt::Display) -> Damaged {
        metrics::DAMAGE.inc();
        if std::mem::replace(&mut *self.condition.lock().unwrap(), Condition::Suspect) == Condition::Sound {
            self.log_damage(reason);
        }
        Damaged(())
    }

    fn log_damage(&self, reason: impl std::fmt::Display) {
        let Home { directory, kind } = self.home();
        let path = directory.path().join(self.name.file(kind));
        tracing::error!(?path, %reason, "a log file is damaged, so some entries must be read from other bookies");
    }

    /// Indexes the records of a group that has been synced.
    pub(super) fn append<'a>(&self, records: impl Iterator<Item = (u64, &'a Record)>) -> Usage {
        let Index::Memory(index) = &mut *self.index.write().unwrap() else { panic!("{} is sealed", self.name) };
        records.for_each(|(offset, record)| index.apply(offset, record));
        index.usage()
    }

    /// Writes the index of a file that will grow no more, and frees its memory.
    pub(crate) fn seal(&self, storage: &Storage, length: u64) -> Result<(), DiskError> {
        let partial = self.condition() != Condition::Sound;
        let pages = match &*self.index.read().unwrap() {
            Index::Memory(index) => paged::encode(index, self.name.salt, Summary { length, partial }),
            Index::Paged(..) => panic!("{} is sealed twice", self.name),
        };
        let directory = storage.write_index(self.name, &pages)?;
        *self.index.write().unwrap() = Index::Paged(Some(directory), 0);
        Ok(())
    }

    pub(super) fn lookup(&self, storage: &Storage, query: &Query) -> Result<Lookup, Damaged> {
        if let Index::Memory(index) = &*self.index.read().unwrap() {
            return Ok(index.lookup(query));
        }
        self.consult(storage, |index| index.lookup(query))
    }

    /// The entries that the index lists, and whether it says that the file is damaged.
    pub(super) fn runs(&self, storage: &Storage) -> Result<(bool, Vec<Run>), Damaged> {
        if let Index::Memory(index) = &*self.index.read().unwrap() {
            return Ok((false, index.runs().collect()));
        }
        self.consult(storage, |index| index.runs()).map(|(summary, runs)| (summary.partial, runs))
    }

    /// Asks the index of a sealed file, which is first rebuilt if it turns out to be missing or damaged.
    pub(super) fn consult<T>(
        &self,
        storage: &Storage,
        ask: impl Fn(&mut PagedIndex) -> Result<T, BadIndex>,
    ) -> Result<T, Damaged> {
        let attempt = |index: &Index| match index {
            Index::Paged(Some(directory), generation) => {
                ask(&mut PagedIndex::new(&storage.pages, directory, self.name, *generation))
            }
            Index::Paged(None, _) => Err(BadIndex("it is missing".into())),
            Index::Memory(_) => panic!("{} is not sealed", self.name),
        };
        if let Ok(answer) = attempt(&self.index.read().unwrap()) {
            return Ok(answer);
        }
        let mut index = self.index.write().unwrap();
        // Another reader may have rebuilt it meanwhile.
        attempt(&index).or_else(|BadIndex(reason)| {
            let Index::Paged(home, generation) = &mut *index else { panic!("{} is not sealed", self.name) };
            (*home, *generation) = (Some(self.rebuild(storage, home.as_ref())?), generation.wrapping_add(1));
            metrics::INDEX_REBUILDS.inc();
            tracing::warn!(log = %self.name, reason, "rebuilt an index from its log");
            attempt(&index).map_err(|BadIndex(reason)| self.report(format_args!("its new index is bad too: {reason}")))
        })
    }

    fn rebuild(&self, storage: &Storage, old: Option<&Arc<Directory>>) -> Result<Arc<Directory>, Damaged> {
        let sieve = Sieve::new(self.open(Caching::Direct), self.name.salt, MemoryIndex::default(), Ending::Sealed);
        let sifted = sieve.and_then(Sieve::finish).map_err(|error| self.report(error))?;
        if let Some(flaw) = &sifted.flaw {
            self.report(flaw);
        }
        storage.replace_index(self.name, &self.pages(&sifted), old).map_err(|error| self.report(error))
    }

    fn pages(&self, sifted: &Sifted) -> Vec<u8> {
        paged::encode(&sifted.good, self.name.salt, Summary { length: sifted.length, partial: sifted.flaw.is_some() })
    }

    /// Damage that is reported from here on makes the file suspect again.
    pub(crate) fn begin_sifting(&self) -> Result<(Sieve, Basis), ScanError> {
        self.change_condition(&[Condition::Suspect], Condition::SetAside);
        let salt = self.name.salt;
        let (listed, ending, basis) = match &*self.index.read().unwrap() {
            Index::Memory(index) => (index.clone(), Ending::SyncedTo(index.end), Basis::Memory { end: index.end }),
            Index::Paged(directory, _) => {
                let open = |directory: &Arc<Directory>| {
                    directory.open_to_read(&self.name.file(FileKind::Index), Caching::Direct)
                };
                let pages = paged::read(directory.as_ref().map_or_else(|| Err(ErrorKind::NotFound.into()), open));
                match pages.and_then(|pages| Ok((paged::decode(&pages, salt)?, pages))) {
                    Ok((listed, pages)) => (listed, Ending::Sealed, Basis::Paged(Ok(pages))),
                    Err(bad) => (MemoryIndex::default(), Ending::Sealed, Basis::Paged(Err(bad))),
                }
            }
        };
        Ok((Sieve::new(self.open(Caching::Direct), salt, listed, ending)?, basis))
    }

    /// Makes the index list just what was found good.
    pub(crate) fn end_sifting(&self, storage: &Storage, basis: Basis, sifted: Sifted) -> Result<(), ScanError> {
        // First, so that collection never takes an index that has just lost entries for one that may be copied.
        if let Some(flaw) = &sifted.flaw {
            if self.change_condition(&[Condition::Sound], Condition::SetAside) {
                metrics::DAMAGE.inc();
                self.log_damage(flaw);
            }
            self.change_condition(&[Condition::Mended], Condition::SetAside);
        }
        match (&mut *self.index.write().unwrap(), basis) {
            (Index::Memory(index), Basis::Memory { end }) => {
                index.retain(|ledger, slot| slot.offset >= end || sifted.good.has(ledger, slot.id));
            }
            (Index::Paged(home, generation), Basis::Paged(before)) => {
                let pages = self.pages(&sifted);
                if !before.as_ref().is_ok_and(|before| *before == pages) {
                    let directory =
                        storage.replace_index(self.name, &pages, home.as_ref()).map_err(io::Error::other)?;
                    (*home, *generation) = (Some(directory), generation.wrapping_add(1));
                }
                if let Err(BadIndex(reason)) = before {
                    metrics::INDEX_REBUILDS.inc();
                    tracing::warn!(log = %self.name, reason, "rebuilt an index from its log");
                }
            }
            // It has been sealed meanwhile.
            _ => {
                self.change_condition(&[Condition::SetAside], Condition::Suspect);
            }
        }
        if sifted.flaw.is_none() {
            self.change_condition(&[Condition::SetAside, Condition::Mended], Condition::Sound);
        }
        Ok(())
    }

    /// Unlinks the log and its index, and returns the directory that is still to be synced.
    pub(super) fn remove(self, hurry: bool) -> Result<Option<Arc<Directory>>, DiskError> {
        let Home { directory, kind } = self.home();
        let name = self.name.file(kind);
        if hurry { directory.remove(&name) } else { directory.discard(&name) }?;
        // A crash must not bring the log back alone, since only the index finds what lies behind a bad header.
        directory.sync()?;
        let Index::Paged(Some(indexes), _) = self.index.into_inner().unwrap() else { return Ok(None) };
        indexes.remove(&self.name.file(FileKind::Index))?;
        Ok(Some(indexes))
    }
}
