//! Verifying the files of one id, and comparing them with what its journals have promised.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use daybook_ledger::EntryId;

use super::{Damage, EntryRun, InspectError, InspectedBookie, InspectedLedger};
use crate::disk::{Caching, Disk, Mode};
use crate::error::{DiskError, Doing, StartError};
use crate::format::{FileKind, JournalId, LogName, ScanError, Scanner, Span};
use crate::journal::{ReplayError, replay};
use crate::storage::{BadIndex, Catalog, Ending, Losses, MemoryIndex, Run, Sieve, Sifted, load_index};

pub(super) struct Folder {
    pub(super) path: PathBuf,
    /// The journal that must be there.
    pub(super) journal: Option<JournalId>,
}

/// A journal's promises, and those of them that no file has kept so far.
struct Promises<'a> {
    folder: &'a Path,
    catalog: Catalog,
    unmet: Losses,
}

pub(super) fn verify(
    disk: &dyn Disk,
    folders: &[Folder],
    bookie: &mut InspectedBookie,
    damage: &mut Vec<Damage>,
    progress: impl Fn(u64, u64),
) -> Result<(), InspectError> {
    let (mut logs, mut indexes, mut journals) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for Folder { path: folder, journal } in folders {
        for file in disk.list(folder).doing("list", folder)? {
            match LogName::parse(&file) {
                Some((name, FileKind::Index)) => drop(indexes.insert(name, folder.join(file))),
                Some((name, kind)) => logs.push((name, kind, folder.join(file))),
                None => {}
            }
        }
        let Some(journal) = *journal else { continue };
        journals.extend(read_promises(disk, folder, journal, damage)?.map(|promises| (journal, promises)));
        bookie.whole &= journals.contains_key(&journal);
    }

    logs.sort();
    let (mut found, total) = (Vec::<Run>::new(), logs.len() as u64);
    for (done, (name, kind, path)) in (0..).zip(logs) {
        progress(done, total);
        let listed = indexes.remove(&name).and_then(|index| check_index(disk, index, name, damage));
        let sifted = sift(disk, &path, name, kind, listed.unwrap_or_default())?;
        (bookie.files, bookie.bytes) = (bookie.files + 1, bookie.bytes + sifted.length);
        match journals.get_mut(&name.journal) {
            Some(promises) => found.extend(promises.strike_off(&sifted, name.span)),
            None => found.extend(sifted.good.runs()),
        }
        let entries = merge(sifted.bad.iter().map(|&(ledger, id)| (ledger, id..id.next())));
        damage.extend(sifted.flaw.map(|problem| Damage { path, problem, entries }));
    }
    for (name, index) in indexes {
        check_index(disk, index, name, damage);
    }

    for Promises { folder, unmet, .. } in journals.values() {
        let entries = merge(unmet.runs());
        if bookie.whole && !entries.is_empty() {
            let problem = "this journal has promised entries that are found in no file".into();
            damage.push(Damage { path: folder.into(), problem, entries });
        }
    }
    bookie.ledgers = list_ledgers(journals.values().map(|promises| &promises.catalog), found);
    Ok(())
}

/// `None` if the journal cannot be replayed, which is damage.
fn read_promises<'a>(
    disk: &dyn Disk,
    folder: &'a Path,
    journal: JournalId,
    damage: &mut Vec<Damage>,
) -> Result<Option<Promises<'a>>, InspectError> {
    let problem = match replay(disk, folder, journal).map(|replayed| replayed.catalog) {
        Ok(catalog) => return Ok(Some(Promises { folder, unmet: Losses::promised(&catalog), catalog })),
        Err(ReplayError::Refused(StartError::Format { path, found })) => {
            return Err(InspectError::Format { path, found });
        }
        Err(ReplayError::Refused(error)) => error.to_string(),
        Err(ReplayError::Damaged(reason)) => format!("{reason}, so the bookie will take a new id"),
    };
    damage.push(Damage::of(folder.into(), problem));
    Ok(None)
}

impl Promises<'_> {
    /// Takes in the file that covers `span`, and returns those of its good entries that are still wanted.
    fn strike_off(&mut self, sifted: &Sifted, span: Span) -> Vec<Run> {
        let live: Vec<_> = sifted.good.runs().filter(|(ledger, _)| self.catalog.is_live(*ledger, span)).collect();
        for (ledger, run) in &live {
            self.unmet.strike(*ledger, run.clone());
        }
        // They are named with their file, which is enough.
        for &(ledger, id) in &sifted.bad {
            self.unmet.strike(ledger, id..id.next());
        }
        live
    }
}

/// Each ledger that is in a catalog or was found in a file. An entry that was found twice counts once.
fn list_ledgers<'a>(catalogs: impl Iterator<Item = &'a Catalog>, mut found: Vec<Run>) -> Vec<InspectedLedger> {
    let promised = catalogs.flat_map(|catalog| &catalog.ledgers);
    let mut ledgers: BTreeMap<_, _> = promised.map(|(id, held)| (*id, (0, Some(held.fenced)))).collect();
    found.sort_by_key(|(ledger, run)| (*ledger, run.start));
    for EntryRun { ledger, first, last } in merge(found.into_iter()) {
        ledgers.entry(ledger).or_default().0 += u64::from(last.0 - first.0) + 1;
    }
    ledgers.into_iter().map(|(id, (entries, fenced))| InspectedLedger { id, entries, fenced }).collect()
}

fn check_index(disk: &dyn Disk, path: PathBuf, name: LogName, damage: &mut Vec<Damage>) -> Option<MemoryIndex> {
    let loaded = load_index(disk.open(&path, Mode::Read, Caching::Direct), name.salt);
    let report = |BadIndex(reason)| damage.push(Damage::of(path, format_args!("{reason}; the bookie will rebuild it")));
    loaded.map_err(report).ok()
}

fn sift(
    disk: &dyn Disk,
    path: &Path,
    name: LogName,
    kind: FileKind,
    listed: MemoryIndex,
) -> Result<Sifted, InspectError> {
    let open = || disk.open(path, Mode::Read, Caching::Direct);
    let sift = || -> Result<Sifted, ScanError> {
        let file = match open() {
            // That is no fault of the file's.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error.into()),
            file => file,
        };
        let ending = match kind {
            FileKind::Journal => match open().and_then(|file| Scanner::new(file, name.salt)).map(before_any_tear) {
                Ok(Ok(length)) => Ending::SyncedTo(length),
                // The sieve meets the same error, and judges it.
                _ => Ending::Sealed,
            },
            _ => Ending::Sealed,
        };
        Sieve::new(file, name.salt, listed, ending)?.finish()
    };
    sift().map_err(|error| match error {
        ScanError::Format(found) => InspectError::Format { path: path.into(), found },
        ScanError::Io(cause) => DiskError { action: "read", path: path.into(), cause }.into(),
    })
}

/// Where a journal file ends, but for a last group that is not intact.
fn before_any_tear(mut scanner: Scanner) -> Result<u64, ScanError> {
    let mut length = 0;
    while let Some(group) = scanner.next()? {
        length = if group.whole && group.bad_payloads().next().is_none() { group.end } else { group.offset };
    }
    Ok(length)
}

/// Joins runs, which are in order, that touch or overlap.
fn merge(runs: impl Iterator<Item = Run>) -> Vec<EntryRun> {
    let mut merged = Vec::<EntryRun>::new();
    for (ledger, run) in runs {
        let last = EntryId(run.end.0 - 1);
        match merged.last_mut() {
            Some(before) if before.ledger == ledger && run.start <= before.last.next() => {
                before.last = before.last.max(last)
            }
            _ => merged.push(EntryRun { ledger, first: run.start, last }),
        }
    }
    merged
}
