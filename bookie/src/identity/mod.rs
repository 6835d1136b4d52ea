//! Who a bookie is.
//!
//! An id is a promise that nothing acknowledged under it has been forgotten. So a bookie that has lost a journal or
//! ledger directory, or finds a journal damaged, takes a new one, as does one whose id has been retired. Each directory
//! keeps its data in a folder named for the id, so the old data is set aside untouched, for [`rejoin`] to carry over.
//!
//! Every reason to refuse a start is looked for before anything is written.

mod label;
mod rejoin;
mod survey;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use daybook_ledger::BookieId;
use daybook_metadata::ClusterId;

use crate::config::Config;
use crate::directory::{BALLAST_FILE, Directories, Directory};
use crate::disk::{Caching, Disk, Mode, SharedDisk};
use crate::error::{DiskError, Doing, StartError};
use crate::journal::{self, ReplayError, Replayed};
use crate::metrics;
use label::{DirectoryId, Parts};
pub(crate) use label::{FILE as LABEL_FILE, Label, Role};
pub(crate) use rejoin::Rejoin;
pub(crate) use survey::Survey;
use survey::{Incumbent, Site};

/// Bounds the label. The folders of an id that is forgotten stay until a person removes them.
const MAX_FORMER_IDS: usize = 64;

/// The directories, all labelled with one id, and what their journals hold.
pub(crate) struct Claim {
    pub(crate) id: BookieId,
    pub(crate) former: Vec<BookieId>,
    pub(crate) directories: Directories,
    /// In the order of `directories.journals`.
    pub(crate) journals: Vec<Replayed>,
}

/// A bookie that has forgotten nothing, with the journal of each site that has one.
type Intact = (Incumbent, Vec<Option<Replayed>>);

impl Survey {
    /// Settles the id, and makes every directory durably say it.
    pub(crate) fn claim(
        mut self,
        disk: &SharedDisk,
        config: &Config,
        cluster: ClusterId,
        random: &mut fastrand::Rng,
    ) -> Result<Claim, StartError> {
        let (Incumbent { id, former, parts: old_parts, .. }, replayed) = self.keep_or_replace(&**disk, random)?;
        self.drop_ballast(&**disk, id, &former);
        self.create_folders(&**disk, id)?;
        self.remove_false_starts(&**disk, |other| other == id || former.contains(&other))?;

        let mut directories = Directories::new(config);
        let (mut journals, mut labels) = (Vec::new(), Vec::new());
        for (site, replayed) in self.sites.iter_mut().zip(replayed) {
            let directory_id = site.label_of(id).map_or_else(|| DirectoryId(random.u64(..)), |label| label.directory);
            let directory = directories.open(disk, site.path.join(id.to_string()))?;
            if site.roles.contains(&Role::Journal) {
                // Before any label names it, since a journal that is named and absent counts as lost.
                let begin = || journal::begin(&directory, directory_id.into(), random);
                journals.push(replayed.map_or_else(begin, Ok)?);
                directories.journals.push(directory.clone());
            }
            directories.ledgers.extend(site.roles.contains(&Role::Ledger).then(|| directory.clone()));
            directories.indexes.extend(site.holds_indexes.then(|| directory.clone()));
            directories.all.push(directory);
            directories.locks.get_mut().unwrap().extend(site.lock.take());
            let parts = old_parts.iter().copied().chain(site.roles.iter().map(|role| (directory_id, *role))).collect();
            labels.push(Label { cluster, bookie: id, directory: directory_id, former: former.clone(), parts });
        }

        // An added directory is labelled before any other names it, or a crash here would make it look lost. Under a
        // new id there is nothing to lose.
        for ((site, folder), label) in self.sites.iter().zip(&directories.all).zip(&labels) {
            if !old_parts.is_empty() && site.label_of(id).is_none() {
                write_label(folder, label)?;
            }
        }
        let parts: Parts = labels.iter().flat_map(|label| &label.parts).copied().collect();
        for ((site, folder), label) in self.sites.iter().zip(&directories.all).zip(labels) {
            let label = Label { parts: parts.clone(), ..label };
            if site.label.as_ref() != Some(&label) {
                write_label(folder, &label)?;
            }
        }
        Ok(Claim { id, former, directories, journals })
    }

    fn keep_or_replace(&self, disk: &dyn Disk, random: &mut fastrand::Rng) -> Result<Intact, StartError> {
        let mut former = Vec::new();
        let id = BookieId(random.u64(..));
        if let Some(incumbent) = self.incumbent()? {
            let reason = match (incumbent.whole && !self.retired).then(|| self.replay(disk, &incumbent)) {
                Some(Ok(replayed)) => return Ok((incumbent, replayed)),
                Some(Err(ReplayError::Refused(error))) => return Err(error),
                Some(Err(ReplayError::Damaged(damage))) => damage,
                None if self.retired => "it has been retired".into(),
                None => "one of its journal or ledger directories is missing or empty".into(),
            };
            metrics::DAMAGE.inc_by((!self.retired).into());
            tracing::error!(
                old = %incumbent.id, new = %id, reason,
                "this bookie cannot answer under its old id, so it takes a new one, and will carry over what it can verify"
            );
            former = incumbent.former;
            former.push(incumbent.id);
            former.drain(..former.len().saturating_sub(MAX_FORMER_IDS));
        }
        let newcomer = Incumbent { id, former, parts: Parts::new(), whole: true };
        Ok((newcomer, self.sites.iter().map(|_| None).collect()))
    }

    fn replay(&self, disk: &dyn Disk, bookie: &Incumbent) -> Result<Vec<Option<Replayed>>, ReplayError> {
        let replay = |site: &Site| {
            let label =
                site.label_of(bookie.id).filter(|label| bookie.parts.contains(&(label.directory, Role::Journal)))?;
            Some(journal::replay(disk, &site.path.join(bookie.id.to_string()), label.directory.into()))
        };
        self.sites.iter().map(|site| replay(site).transpose()).collect()
    }

    /// A former id will never write again. The present one needs the space if it has folders to make, and then takes
    /// its ballast anew, in whichever directory has become the first of each filesystem.
    fn drop_ballast(&self, disk: &dyn Disk, id: BookieId, former: &[BookieId]) {
        let expands = self.sites.iter().any(|site| site.label_of(id).is_none());
        for site in self.sites.iter().filter(|site| site.lock.is_some()) {
            for owner in former.iter().chain(expands.then_some(&id)) {
                // Most folders have none, and one that stays costs only its space.
                let _ = disk.remove(&site.path.join(owner.to_string()).join(BALLAST_FILE));
            }
        }
    }

    fn create_folders(&mut self, disk: &dyn Disk, id: BookieId) -> Result<(), StartError> {
        for site in &mut self.sites {
            if site.lock.is_none() {
                disk.create_directory(&site.path).doing("create", &site.path)?;
                site.lock = Some(survey::lock(disk, &site.path)?);
                // Another bookie may have made it, and been and gone, since the survey.
                if disk.list(&site.path).doing("list", &site.path)?.iter().any(|name| name == label::FILE) {
                    return Err(StartError::Locked(site.path.clone()));
                }
            }
            let folder = site.path.join(id.to_string());
            disk.create_directory(&folder).doing("create", &folder)?;
        }
        // The way to an unlabelled directory may be as new as it is, whether this start made it or one that was killed.
        let unlabelled = self.sites.iter().filter(|site| site.label.is_none());
        let above: BTreeSet<_> = unlabelled.flat_map(|site| site.path.ancestors().skip(1)).collect();
        above.into_iter().try_for_each(|directory| sync_if_ours(disk, directory))?;
        // This also covers a label that a killed start had renamed into place.
        self.sites.iter().try_for_each(|site| disk.sync_directory(&site.path).doing("sync", &site.path))?;
        Ok(())
    }

    /// A start that ended before its first label has left folders for an id that nothing names, with no record in them.
    fn remove_false_starts(&self, disk: &dyn Disk, is_known: impl Fn(BookieId) -> bool) -> Result<(), DiskError> {
        for site in &self.sites {
            for name in disk.list(&site.path).doing("list", &site.path)? {
                let folder = site.path.join(&name);
                let stray = folder_id(&name).is_some_and(|id| !is_known(id));
                let Some(files) = stray.then(|| disk.list(&folder).ok()).flatten() else { continue };
                let is_empty =
                    |file| disk.open(&folder.join(file), Mode::Read, Caching::Cached)?.length().map(|n| n == 0);
                if files
                    .iter()
                    .all(|file| file.starts_with(journal::CHECKPOINT_FILE) || is_empty(file).unwrap_or(false))
                {
                    files.iter().try_for_each(|file| disk.remove(&folder.join(file))).doing("empty", &folder)?;
                    disk.remove_directory(&folder).doing("remove", &folder)?;
                }
            }
        }
        Ok(())
    }
}

/// The id that a folder is named for.
pub(crate) fn folder_id(name: &str) -> Option<BookieId> {
    BookieId::try_from(name.to_owned()).ok().filter(|id| id.to_string() == name)
}

/// A directory that we may not open, or that cannot be written, is not one in which we have made anything.
fn sync_if_ours(disk: &dyn Disk, directory: &Path) -> Result<(), DiskError> {
    use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
    match disk.sync_directory(directory) {
        Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | InvalidInput) => Ok(()),
        outcome => outcome.doing("sync", directory),
    }
}

fn write_label(folder: &Directory, label: &Label) -> Result<(), DiskError> {
    folder.parent().replace(label::FILE, &label.encode())
}
