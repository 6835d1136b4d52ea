//! Looking at the configured directories without changing them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use daybook_ledger::BookieId;
use daybook_ledger::registry::{self, Registration, Service};
use daybook_metadata::{ClusterId, Error, Store, Value};

use super::label::{self, Label, Parts, Role};
use crate::config::Config;
use crate::directory::{UNFINISHED, read_file};
use crate::disk::{Disk, Lock};
use crate::error::{Doing, StartError};
use crate::format::envelope::Unreadable;

/// One configured directory.
pub(super) struct Site {
    pub(super) path: PathBuf,
    pub(super) roles: Vec<Role>,
    pub(super) holds_indexes: bool,
    /// None if the directory does not exist yet.
    pub(super) lock: Option<Lock>,
    pub(super) label: Option<Label>,
    /// The folder that the label names is there.
    has_data: bool,
}

pub(crate) struct Survey {
    pub(super) sites: Vec<Site>,
    /// The registry says so of the incumbent.
    pub(super) retired: bool,
}

/// The bookie that last used the directories.
pub(super) struct Incumbent {
    pub(super) id: BookieId,
    pub(super) former: Vec<BookieId>,
    pub(super) parts: Parts,
    /// None of its parts is lost.
    pub(super) whole: bool,
}

impl Site {
    /// Its label, if that is of this bookie and its data is there.
    pub(super) fn label_of(&self, bookie: BookieId) -> Option<&Label> {
        self.label.as_ref().filter(|label| label.bookie == bookie && self.has_data)
    }

    fn inspect(&mut self, disk: &dyn Disk, configured: &[PathBuf]) -> Result<(), StartError> {
        self.lock = match lock(disk, &self.path) {
            Err(StartError::Disk(error)) if error.cause.kind() == ErrorKind::NotFound => return Ok(()),
            lock => Some(lock?),
        };
        let names = disk.list(&self.path).doing("list", &self.path)?;
        let path = self.path.join(label::FILE);
        if let Some(bytes) = read_file(disk, &path)? {
            let label = Label::decode(&bytes).map_err(|unreadable| match unreadable {
                Unreadable::Format(found) => StartError::Format { path, found },
                Unreadable::Damaged => StartError::DamagedIdentity(path),
            })?;
            self.has_data = names.contains(&label.bookie.to_string());
            self.label = Some(label);
            return Ok(());
        }
        // What a new volume comes with, what an interrupted start leaves, and the way to another of our directories.
        let expected = |name: &String| {
            name == "lost+found"
                || name.strip_suffix(UNFINISHED) == Some(label::FILE)
                || super::folder_id(name).is_some()
                || configured.iter().any(|other| other.starts_with(self.path.join(name)))
        };
        match names.into_iter().find(|name| !expected(name)) {
            Some(found) => Err(StartError::NotOurs { directory: self.path.clone(), found }),
            None => Ok(()),
        }
    }
}

pub(super) fn lock(disk: &dyn Disk, directory: &Path) -> Result<Lock, StartError> {
    match disk.lock(directory) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Err(StartError::Locked(directory.into())),
        lock => Ok(lock.doing("lock", directory)?),
    }
}

impl Survey {
    /// Locks the directories that exist, and reads their labels.
    pub(crate) fn take(disk: &dyn Disk, config: &Config) -> Result<Self, StartError> {
        let kinds = [
            ("journal", &config.journal_directories, Some(Role::Journal)),
            ("ledger", &config.ledger_directories, Some(Role::Ledger)),
            ("index", &config.index_directories, None),
        ];
        let mut sites = Vec::<Site>::new();
        for (kind, paths, role) in kinds {
            if paths.is_empty() {
                return Err(StartError::NoDirectory(kind));
            }
            for path in paths {
                let path = std::path::absolute(path).doing("find", path)?;
                let known = sites.iter().position(|site| site.path == path).unwrap_or(sites.len());
                if known == sites.len() {
                    sites.push(Site {
                        path,
                        roles: vec![],
                        holds_indexes: false,
                        lock: None,
                        label: None,
                        has_data: false,
                    });
                }
                sites[known].roles.extend(role);
                sites[known].holds_indexes |= role.is_none();
            }
        }
        let configured: Vec<_> = sites.iter().map(|site| site.path.clone()).collect();
        sites.iter_mut().try_for_each(|site| site.inspect(disk, &configured))?;
        Ok(Self { sites, retired: false })
    }

    /// The cluster that both the directories and the store belong to. Only a bookie with no past may found one.
    pub(crate) async fn cluster(&self, store: &dyn Store, random: &mut fastrand::Rng) -> Result<ClusterId, StartError> {
        let Some((directory, first)) = self.labels().next() else {
            return Ok(ClusterId::read_or_found(store, random).await?);
        };
        let empty = || StartError::EmptyMetadata { directory: directory.clone(), ours: first.cluster };
        let cluster = ClusterId::read(store).await?.ok_or_else(empty)?;
        match self.labels().find(|(_, label)| label.cluster != cluster) {
            Some((directory, label)) => {
                Err(StartError::OtherCluster { directory: directory.clone(), ours: label.cluster, store: cluster })
            }
            None => Ok(cluster),
        }
    }

    /// Learns whether the id that the directories bear has been retired.
    pub(crate) async fn ask_registry(&mut self, store: &dyn Store) -> Result<(), StartError> {
        if let Some(incumbent) = self.incumbent()?
            && let Some(item) = store.get(&registry::key(incumbent.id)).await?
        {
            self.retired = Registration::decode(&item).map_err(Error::from)?.value.service == Service::Retired;
        }
        Ok(())
    }

    pub(super) fn incumbent(&self) -> Result<Option<Incumbent>, StartError> {
        // A start that was killed while it changed the id leaves some directories with the one that it replaced.
        let replaced = |id| self.labels().any(|(_, label)| label.former.contains(&id));
        let current: Vec<_> = self.labels().filter(|(_, label)| !replaced(label.bookie)).collect();
        let Some(&(first_path, first)) = current.first() else { return Ok(None) };
        for (index, &(path, label)) in current.iter().enumerate() {
            if label.bookie != first.bookie {
                return Err(StartError::Mixed([(first_path.clone(), first.bookie), (path.clone(), label.bookie)]));
            }
            if let Some((twin, _)) = current[..index].iter().find(|(_, other)| other.directory == label.directory) {
                return Err(StartError::Twins([twin.to_path_buf(), path.clone()]));
            }
        }
        let parts: Parts = current.iter().flat_map(|(_, label)| &label.parts).copied().collect();
        let mut whole = true;
        for &(id, role) in &parts {
            match self.sites.iter().find(|site| site.label_of(first.bookie).is_some_and(|label| label.directory == id))
            {
                Some(site) if site.roles.contains(&role) => {}
                Some(site) => return Err(StartError::Role { directory: site.path.clone(), role: role.name() }),
                None => whole = false,
            }
        }
        Ok(Some(Incumbent { id: first.bookie, former: first.former.clone(), parts, whole }))
    }

    fn labels(&self) -> impl Iterator<Item = (&PathBuf, &Label)> {
        self.sites.iter().filter_map(|site| Some((&site.path, site.label.as_ref()?)))
    }
}
