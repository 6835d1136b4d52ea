//! Finding the sealed files at start, and clearing away what a crash left half done. No file is opened.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::log_file::{Condition, Home, LogFile};
use crate::directory::{Directories, Directory, UNFINISHED};
use crate::error::DiskError;
use crate::format::{FileKind, LogName};

#[derive(Default)]
pub(crate) struct Inventory {
    logs: Vec<(LogName, Home)>,
    indexes: BTreeMap<LogName, Arc<Directory>>,
    /// These have more than one index, and the one that is kept may be from before damage was found.
    doubtful: BTreeSet<LogName>,
    leftovers: Vec<(Arc<Directory>, String)>,
}

impl Inventory {
    pub(crate) fn take(directories: &Directories) -> Result<Self, DiskError> {
        let mut inventory = Self::default();
        for directory in &directories.all {
            // A killed process leaves names that show and are not durable, and we are about to rely on them.
            directory.sync()?;
            for file in directory.list()? {
                match LogName::parse(&file) {
                    Some((name, FileKind::Index)) => {
                        if let Some(twin) = inventory.indexes.insert(name, directory.clone()) {
                            inventory.leftovers.push((twin, file));
                            inventory.doubtful.insert(name);
                        }
                    }
                    Some((name, kind)) => inventory.logs.push((name, Home { directory: directory.clone(), kind })),
                    None if file.ends_with(UNFINISHED) => inventory.leftovers.push((directory.clone(), file)),
                    None => {}
                }
            }
        }
        // A file comes before all that it replaces, by its span or else its salt, and a copy in a ledger directory
        // before its original. A file that is being split comes before its parts, which may not all be there until it
        // is gone.
        inventory.logs.sort_by_key(|(name, home)| {
            (name.span.first, Reverse(name.span.last), name.ledger, Reverse(name.salt), home.kind)
        });
        Ok(inventory)
    }

    /// In order, the sealed files of the journal whose unsealed ones are these.
    pub(crate) fn sealed(&mut self, unsealed: &[LogName]) -> Vec<Arc<LogFile>> {
        let (journal, first_unsealed) = (unsealed[0].journal, unsealed[0].span.first);
        let mut files = Vec::<Arc<LogFile>>::new();
        for (name, home) in self.logs.extract_if(.., |(name, _)| name.journal == journal) {
            let replaced = files.last().is_some_and(|before| {
                let siblings = before.name.span == name.span && name.ledger.is_some_and(|it| !before.name.may_hold(it));
                name.span.last <= before.name.span.last && !siblings
            });
            if name.span.last < first_unsealed && !replaced {
                let file = LogFile::sealed(name, home, self.indexes.remove(&name));
                if self.doubtful.contains(&name) {
                    file.change_condition(&[Condition::Sound], Condition::Suspect);
                }
                files.push(file);
            } else if replaced || (home.kind == FileKind::Journal && !unsealed.contains(&name)) {
                // The latter was made ready and never used: replay has seen that it is empty.
                self.leftovers.push((home.directory, name.file(home.kind)));
            }
        }
        files
    }

    /// Removes what was unfinished or has been replaced, and every index that no sealed file has claimed.
    pub(crate) fn tidy(self, directories: &Directories) -> Result<(), DiskError> {
        let orphans = self.indexes.into_iter().map(|(name, directory)| (directory, name.file(FileKind::Index)));
        let leftovers: Vec<_> = self.leftovers.into_iter().chain(orphans).collect();
        leftovers.iter().try_for_each(|(directory, file)| directory.remove(file))?;
        let touched = |directory: &&Arc<Directory>| leftovers.iter().any(|(other, _)| Arc::ptr_eq(directory, other));
        directories.all.iter().filter(touched).try_for_each(|directory| directory.sync())
    }
}
