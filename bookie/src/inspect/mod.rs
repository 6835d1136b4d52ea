//! Verifying a stopped bookie's files, with no metadata. It writes nothing, and judges as a start and the scrub do.

mod files;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use daybook_ledger::BookieId;

use crate::directory::read_file;
use crate::disk::{Disk, Lock};
use crate::error::{DiskError, Doing};
use crate::format::FORMAT;
use crate::format::envelope::Unreadable;
use crate::identity::{LABEL_FILE, Label, Role, folder_id};
use files::Folder;
pub use report::{Damage, EntryRun, InspectedBookie, InspectedDirectory, InspectedLedger, Inspection};

/// How far below a given path a bookie's directories are looked for.
const MAX_DEPTH: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error("{0:?} holds no bookie's files: give a --data-dir, or a journal or ledger directory")]
    NotOurs(PathBuf),
    #[error("{0:?} is in use by a running bookie, or is given twice: stop the bookie first")]
    Locked(PathBuf),
    #[error("{path:?} has format {found}, and this release reads format {FORMAT}: run the release that wrote it")]
    Format { path: PathBuf, found: u32 },
    #[error("{0}. Check the path and its permissions")]
    Disk(#[from] DiskError),
}

/// A journal, ledger or index directory.
struct Site {
    path: PathBuf,
    /// None if it is damaged.
    label: Option<Label>,
    /// The ids that have a folder in it.
    folders: Vec<BookieId>,
    _lock: Lock,
}

/// Verifies every bookie's directory at or under `paths`. No bookie can start on them meanwhile.
///
/// `progress` is told how many of an id's files are done, and how many it has.
pub fn inspect(disk: &dyn Disk, paths: &[PathBuf], progress: impl Fn(u64, u64)) -> Result<Inspection, InspectError> {
    let mut sites = Vec::new();
    for path in paths {
        let before = sites.len();
        find(disk, path, disk.list(path).doing("list", path)?, MAX_DEPTH, &mut sites)?;
        if sites.len() == before {
            return Err(InspectError::NotOurs(path.clone()));
        }
    }

    let mut inspection = Inspection::default();
    let mut bookies = BTreeMap::<_, Vec<_>>::new();
    for site in &sites {
        site.folders.iter().for_each(|id| bookies.entry(*id).or_default().push(site));
        let Some(label) = &site.label else {
            inspection.damage.push(Damage::of(site.path.join(LABEL_FILE), "it does not match its checksum"));
            continue;
        };
        let directory =
            InspectedDirectory { path: site.path.clone(), cluster: label.cluster.to_string(), bookie: label.bookie };
        inspection.directories.push(directory);
        if !site.folders.contains(&label.bookie) && label.parts.iter().any(|(part, _)| *part == label.directory) {
            inspection.damage.push(Damage::of(site.path.join(label.bookie.to_string()), "it is missing"));
        }
    }
    for (id, homes) in bookies {
        let former = sites.iter().flat_map(|site| &site.label).any(|label| label.former.contains(&id));
        // A former id's files are removed one by one, so they are not held to its checkpoints.
        let label_of = |site: &Site| site.label.clone().filter(|label| label.bookie == id && !former);
        let parts: BTreeSet<_> = homes.iter().filter_map(|site| label_of(site)).flat_map(|label| label.parts).collect();
        let present: Vec<_> = homes.iter().filter_map(|site| Some(label_of(site)?.directory)).collect();
        let whole = !parts.is_empty() && parts.iter().all(|(part, _)| present.contains(part));
        let folder = |site: &&Site| {
            let journal = label_of(site).filter(|label| parts.contains(&(label.directory, Role::Journal)));
            Folder { path: site.path.join(id.to_string()), journal: journal.map(|label| label.directory.into()) }
        };
        let mut bookie = InspectedBookie { id, former, whole, files: 0, bytes: 0, ledgers: Vec::new() };
        let folders: Vec<_> = homes.iter().map(folder).collect();
        files::verify(disk, &folders, &mut bookie, &mut inspection.damage, &progress)?;
        inspection.bookies.push(bookie);
    }
    Ok(inspection)
}

/// `names` are those in `path`.
fn find(
    disk: &dyn Disk,
    path: &Path,
    names: Vec<String>,
    depth: usize,
    sites: &mut Vec<Site>,
) -> Result<(), InspectError> {
    if let Some(bytes) = read_file(disk, &path.join(LABEL_FILE))? {
        let folders: Vec<_> = names.iter().filter_map(|name| folder_id(name)).collect();
        let label = match Label::decode(&bytes) {
            Ok(label) => Some(label),
            Err(Unreadable::Format(found)) => return Err(InspectError::Format { path: path.join(LABEL_FILE), found }),
            Err(Unreadable::Damaged) => None,
        };
        // Other programs have files of that name too.
        if label.is_some() || !folders.is_empty() {
            let _lock = match disk.lock(path) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(InspectError::Locked(path.into())),
                lock => lock.doing("lock", path)?,
            };
            sites.push(Site { path: path.into(), label, folders, _lock });
        }
    }
    for below in names.iter().filter(|name| depth > 0 && *name != "lost+found" && folder_id(name).is_none()) {
        let below = path.join(below);
        match disk.list(&below) {
            Err(error) if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound) => {}
            names => find(disk, &below, names.doing("list", &below)?, depth - 1, sites)?,
        }
    }
    Ok(())
}

impl Damage {
    fn of(path: PathBuf, problem: impl std::fmt::Display) -> Self {
        Self { path, problem: problem.to_string(), entries: Vec::new() }
    }
}
