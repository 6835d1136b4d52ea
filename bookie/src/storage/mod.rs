//! What is on disk, and how to find it.
//!
//! Each journal has a [`Shelf`]: its catalog of ledgers, and its log files in the order in which they were written.
//!
//! - A shelf learns of a record only once that is synced, so whatever it shows may be promised or acted on.
//! - The catalog alone says what the bookie holds. A file that is lost or damaged makes reads fail, and never makes
//!   the bookie deny an entry or a fence.
//! - An entry's checksum is verified before it is served or copied, and any index can be rebuilt from its log.
//! - Memory holds a few words for each ledger and each file, and the index of the files not yet sealed.

mod catalog;
mod collect;
mod crowd;
mod deliver;
mod entry_set;
mod fetch;
mod index;
mod inventory;
mod log_file;
mod losses;
mod lull;
mod paged;
mod patchy;
mod read;
mod rewrite;
mod sieve;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use daybook_ledger::{EntryId, LedgerId};
use tokio::sync::{Notify, watch};

use crate::directory::{Directories, Directory};
use crate::error::DiskError;
use crate::format::group::{self, Record};
use crate::format::{FileKind, LogName, Span};
pub(crate) use catalog::Catalog;
use catalog::Held;
pub(crate) use collect::{Collector, is_mostly_waste};
use crowd::Crowds;
pub(crate) use deliver::deliver;
pub(crate) use entry_set::EntrySet;
pub(crate) use index::{MemoryIndex, Usage};
pub(crate) use inventory::Inventory;
pub(crate) use log_file::{Condition, LogFile};
pub(crate) use losses::{Losses, Run};
use lull::Lull;
use paged::PageCache;
pub(crate) use paged::{BadIndex, load_index};
pub(crate) use read::read;
pub(crate) use sieve::{Ending, Sieve, Sifted};

/// What all the shelves share.
pub(crate) struct Storage {
    pub(crate) directories: Directories,
    pages: PageCache,
    crowds: Crowds,
    lull: Lull,
    losses_changed: watch::Sender<()>,
    rejoining: AtomicBool,
}

impl Storage {
    pub(crate) fn new(directories: Directories, cache_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            directories,
            pages: PageCache::new(cache_bytes),
            crowds: Crowds::default(),
            lull: Lull::default(),
            losses_changed: watch::Sender::new(()),
            rejoining: false.into(),
        })
    }

    /// Fires when a shelf has taken stock, or has fewer losses.
    pub(crate) fn losses_changed(&self) -> watch::Receiver<()> {
        self.losses_changed.subscribe()
    }

    /// Copies are on their way from the folders of former ids, so fetching them from other bookies would be waste.
    pub(crate) fn is_rejoining(&self) -> bool {
        self.rejoining.load(Ordering::Relaxed)
    }

    pub(crate) fn set_rejoining(&self, rejoining: bool) {
        self.rejoining.store(rejoining, Ordering::Relaxed);
    }

    /// Writes an index durably, in the first directory that takes it.
    fn write_index(&self, name: LogName, pages: &[u8]) -> Result<Arc<Directory>, DiskError> {
        loop {
            let directory = self.directories.for_index(name.span.last.0).ok_or_else(|| all_failed(name))?;
            match directory.replace(&name.file(FileKind::Index), pages) {
                Ok(()) => return Ok(directory.clone()),
                Err(error) if error.is_full() => return Err(error),
                Err(error) => self.outlive(error)?,
            }
        }
    }

    /// The same, and the index that was in `old` is gone for good, unless that directory has failed.
    fn replace_index(
        &self,
        name: LogName,
        pages: &[u8],
        old: Option<&Arc<Directory>>,
    ) -> Result<Arc<Directory>, DiskError> {
        let new = self.write_index(name, pages)?;
        if let Some(old) = old.filter(|old| !Arc::ptr_eq(old, &new) && !old.is_failed()) {
            old.remove(&name.file(FileKind::Index)).and_then(|()| old.sync()).or_else(|error| self.outlive(error))?;
        }
        Ok(new)
    }

    /// Carries on without the directory that `error` has failed, unless the bookie cannot do without it.
    fn outlive(&self, error: DiskError) -> Result<(), DiskError> {
        if !self.directories.are_sound() {
            return Err(error);
        }
        tracing::error!(%error, "a directory has failed, and takes nothing more until the bookie is restarted");
        Ok(())
    }
}

fn all_failed(name: LogName) -> DiskError {
    let cause = io::Error::other("every directory that could take it has failed");
    DiskError { action: "store", path: PathBuf::from(name.to_string()), cause }
}

/// In order, with no two spans overlapping, but for the parts of a file that was split by ledger. The list is copied
/// when it changes, so a reader keeps the one it took.
type Files = Arc<Vec<Arc<LogFile>>>;

pub(crate) struct Shelf {
    pub(crate) storage: Arc<Storage>,
    contents: Mutex<Contents>,
    /// There may be something to collect.
    changed: Notify,
    /// The journal should look whether its file holds space that is wanted.
    pub(crate) pressed: Notify,
    /// The file that is being written may be damaged.
    pub(crate) damage_found: Notify,
}

struct Contents {
    catalog: Catalog,
    files: Files,
    /// Covers the files in which entries have died since the collector last asked.
    deaths: Option<Span>,
    /// None until stock has been taken.
    losses: Option<Losses>,
}

impl Shelf {
    pub(crate) fn new(storage: Arc<Storage>, catalog: Catalog, files: Vec<Arc<LogFile>>) -> Arc<Self> {
        let contents = Contents { catalog, files: Arc::new(files), deaths: None, losses: None };
        Arc::new(Self {
            storage,
            contents: contents.into(),
            changed: Notify::new(),
            pressed: Notify::new(),
            damage_found: Notify::new(),
        })
    }

    pub(crate) fn with_catalog<T>(&self, look: impl FnOnce(&Catalog) -> T) -> T {
        look(&self.contents.lock().unwrap().catalog)
    }

    /// The length of the ledger's gapless prefix, if the ledger is on this shelf.
    pub(crate) fn entries(&self, ledger: LedgerId) -> Option<EntryId> {
        self.with_catalog(|catalog| Some(catalog.ledgers.get(&ledger)?.entries.prefix()))
    }

    pub(crate) fn files(&self) -> Files {
        self.contents.lock().unwrap().files.clone()
    }

    /// Has the journal and the collector look at how full the disks are.
    pub(crate) fn press(&self) {
        self.pressed.notify_one();
        self.changed.notify_one();
    }

    /// Adds the journal's next file.
    pub(crate) fn push(&self, file: Arc<LogFile>) {
        Arc::make_mut(&mut self.contents.lock().unwrap().files).push(file);
    }

    /// Takes in the group at `offset` of `file`, which must have been synced.
    pub(crate) fn apply<'a>(
        &self,
        file: &LogFile,
        offset: u64,
        records: impl Iterator<Item = &'a Record> + Clone,
    ) -> Usage {
        self.storage.lull.count(group::padded_length(records.clone().map(Record::encoded_length).sum()));
        // The index comes first, so that a reader can find whatever the catalog tells it of.
        let usage = file.append(group::place(offset, records.clone()));
        let Contents { catalog, deaths, losses, .. } = &mut *self.contents.lock().unwrap();
        if let Some(losses) = losses.as_mut().filter(|losses| !losses.is_empty())
            && records.clone().filter(|record| losses.apply(record)).count() > 0
        {
            self.storage.losses_changed.send_replace(());
        }
        if let Some(span) = records.filter_map(|record| catalog.apply(file.name.span.last, record)).reduce(Span::join) {
            *deaths = Some(deaths.map_or(span, |deaths| deaths.join(span)));
            self.changed.notify_one();
        }
        usage
    }

    fn find(&self, ledger: LedgerId) -> Option<(Held, Files)> {
        let contents = self.contents.lock().unwrap();
        Some((contents.catalog.ledgers.get(&ledger)?.clone(), contents.files.clone()))
    }
}
