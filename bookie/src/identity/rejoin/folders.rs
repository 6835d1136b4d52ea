//! The folders of former ids, and the log files in them.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use daybook_ledger::BookieId;

use crate::disk::{Caching, Disk, Mode};
use crate::error::{DiskError, Doing};
use crate::format::{FileKind, LogName, ScanError};
use crate::storage::{Ending, Sieve, load_index};

#[derive(Default)]
pub(super) struct Folders {
    paths: Vec<PathBuf>,
    /// For each id and journal, in the order in which they were written.
    pub(super) files: Vec<OldFile>,
}

#[derive(Clone)]
pub(super) struct OldFile {
    pub(super) path: PathBuf,
    name: LogName,
    index: Option<PathBuf>,
}

impl Folders {
    pub(super) fn find(disk: &dyn Disk, sites: &[PathBuf], former: &[BookieId]) -> Result<Self, DiskError> {
        let mut folders = Self::default();
        for id in former {
            let (mut logs, mut indexes) = (Vec::new(), BTreeMap::new());
            for folder in sites.iter().map(|site| site.join(id.to_string())) {
                let Some(files) = unless_absent(disk.list(&folder)).doing("list", &folder)? else { continue };
                for file in files {
                    match LogName::parse(&file) {
                        Some((name, FileKind::Index)) => drop(indexes.insert(name, folder.join(file))),
                        Some((name, _)) => logs.push((name, folder.join(file))),
                        None => {}
                    }
                }
                folders.paths.push(folder);
            }
            logs.sort();
            let logs = logs.into_iter().map(|(name, path)| OldFile { path, name, index: indexes.get(&name).cloned() });
            folders.files.extend(logs);
        }
        Ok(folders)
    }

    /// For when every log file is gone. Nothing is synced, since whatever a crash brings back is removed again.
    pub(super) fn remove(self, disk: &dyn Disk) -> Result<(), DiskError> {
        for folder in self.paths {
            for file in disk.list(&folder).doing("list", &folder)? {
                remove(disk, &folder.join(file))?;
            }
            disk.remove_directory(&folder).doing("remove", &folder)?;
            tracing::info!(?folder, "removed the folder of a former id, since nothing in it is needed");
        }
        Ok(())
    }
}

impl OldFile {
    pub(super) fn sieve(&self, disk: &dyn Disk) -> Result<Sieve, ScanError> {
        let open = |path: &Path| disk.open(path, Mode::Read, Caching::Direct);
        let listed = self.index.as_deref().and_then(|index| load_index(open(index), self.name.salt).ok());
        Sieve::new(open(&self.path), self.name.salt, listed.unwrap_or_default(), Ending::Sealed)
    }

    pub(super) fn remove(&self, disk: &dyn Disk) -> Result<(), DiskError> {
        std::iter::once(&self.path).chain(&self.index).try_for_each(|path| remove(disk, path))
    }
}

fn remove(disk: &dyn Disk, path: &Path) -> Result<(), DiskError> {
    unless_absent(disk.remove(path)).map(drop).doing("remove", path)
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
