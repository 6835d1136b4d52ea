//! Sorting what can be trusted in one log file from what cannot. It reads past the page cache, and changes nothing.
//!
//! The file is scanned from front to back. A bad header hides the rest of its group from a scan, so each entry that an
//! index lists and the scan has not met is then looked for where the index puts it.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use daybook_ledger::{Entry, EntryId, LedgerId};
use rustix::io::Errno;

use super::fetch::Wanted;
use super::index::MemoryIndex;
use super::patchy::Patchy;
use crate::disk::{BLOCK_BYTES, File, read_blocks};
use crate::format::group::{self, Record};
use crate::format::{Group, Salt, ScanError, Scanner};

/// About how much one step reads.
const STEP_BYTES: u64 = 4 << 20;

/// Up to where a file must be flawless.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Its last group says that it is the last.
    Sealed,
    /// What follows this offset is being written, or was torn.
    SyncedTo(u64),
}

pub(crate) struct Sieve {
    /// None if the file cannot be opened.
    scanner: Option<Scanner>,
    /// One for each block that has been read around.
    refusals: Arc<Mutex<Vec<io::Error>>>,
    ending: Ending,
    stage: Stage,
    sifted: Sifted,
}

enum Stage {
    Scanning {
        listed: MemoryIndex,
        next: u64,
    },
    /// `unmet` is what is listed and was not met, last first.
    Salvaging {
        unmet: Vec<Wanted>,
        saved: Vec<Wanted>,
    },
}

/// What one step has verified, and what that took.
#[derive(Default)]
pub(crate) struct Step {
    pub(crate) entries: Vec<Entry>,
    pub(crate) bytes_read: u64,
}

#[derive(Default)]
pub(crate) struct Sifted {
    pub(crate) good: MemoryIndex,
    /// Those of the damaged entries that a header or the index names.
    pub(crate) bad: BTreeSet<(LedgerId, EntryId)>,
    /// The first thing that is wrong.
    pub(crate) flaw: Option<String>,
    /// The device refused some read, so another day may show more.
    pub(crate) refused: bool,
    pub(crate) length: u64,
}

impl Sieve {
    /// `listed` is what an index says of the file, if anything. An error, here or later, says nothing against the file.
    pub(crate) fn new(
        file: io::Result<Box<dyn File>>,
        salt: Salt,
        listed: MemoryIndex,
        ending: Ending,
    ) -> Result<Self, ScanError> {
        let mut sifted = Sifted::default();
        let refusals = Arc::<Mutex<_>>::default();
        let file = file.map(|file| Box::new(Patchy { file, refusals: refusals.clone() }));
        let scanner = file.and_then(|file| Scanner::new(file, salt)).map(Some);
        let scanner = scanner.or_else(|error| sifted.blame(error).map(|()| None))?;
        sifted.length = scanner.as_ref().map_or(0, Scanner::length);
        Ok(Self { scanner, refusals, ending, stage: Stage::Scanning { listed, next: 0 }, sifted })
    }

    /// None once all is done.
    pub(crate) fn step(&mut self) -> Result<Option<Step>, ScanError> {
        let mut step = Step::default();
        while step.bytes_read < STEP_BYTES {
            match &mut self.stage {
                Stage::Scanning { listed, next } => {
                    match self.sifted.next_group(&mut self.scanner, *next, self.ending)? {
                        Some(group) => {
                            step.bytes_read += group.end - *next;
                            // Nothing follows the group that ends a file.
                            if self.ending == Ending::Sealed && group.ends_file().is_some() {
                                self.ending = Ending::SyncedTo(group.end);
                            }
                            *next = self.sifted.take(group, *next, &mut step.entries);
                        }
                        None => {
                            let mut unmet: Vec<_> =
                                listed.slots().filter(|(at, slot)| !self.sifted.good.has(*at, slot.id)).collect();
                            unmet.sort_unstable_by_key(|(_, slot)| std::cmp::Reverse(slot.offset));
                            self.stage = Stage::Salvaging { unmet, saved: Vec::new() };
                        }
                    }
                }
                Stage::Salvaging { unmet, saved } => {
                    let Some(wanted) = unmet.pop() else { return Ok(Some(step).filter(|step| step.bytes_read > 0)) };
                    let file = self.scanner.as_ref().map(Scanner::file);
                    step.bytes_read += file.map_or(0, |_| wanted.1.record_bytes().max(BLOCK_BYTES as u64));
                    if let Some(entry) = self.sifted.salvage(file, wanted)? {
                        step.entries.push(entry);
                        saved.push(wanted);
                    }
                }
            }
        }
        Ok(Some(step))
    }

    /// Takes whatever steps are left.
    pub(crate) fn finish(mut self) -> Result<Sifted, ScanError> {
        while self.step()?.is_some() {}
        self.refusals.lock().unwrap().drain(..).try_for_each(|error| self.sifted.blame(error))?;
        if let Stage::Salvaging { saved, .. } = self.stage {
            self.sifted.good.extend(saved);
        }
        Ok(self.sifted)
    }
}

impl Sifted {
    fn note(&mut self, flaw: impl std::fmt::Display) {
        self.flaw.get_or_insert_with(|| flaw.to_string());
    }

    /// Holds an error against the file, unless it is the process that is short of something.
    fn blame(&mut self, error: io::Error) -> Result<(), ScanError> {
        match Errno::from_io_error(&error) {
            Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => return Err(error.into()),
            _ if error.kind() == ErrorKind::NotFound => self.note("it is missing"),
            _ => {
                self.refused = true;
                self.note(format_args!("it cannot be read: {error}"));
            }
        }
        Ok(())
    }

    fn next_group(
        &mut self,
        scanner: &mut Option<Scanner>,
        next: u64,
        ending: Ending,
    ) -> Result<Option<Group>, ScanError> {
        let within = |offset| !matches!(ending, Ending::SyncedTo(end) if offset >= end);
        let Some(scanner) = scanner.as_mut().filter(|_| within(next)) else { return Ok(None) };
        match scanner.next() {
            Ok(Some(group)) if within(group.offset) => return Ok(Some(group)),
            Ok(_) => self.note(format_args!("it is cut short or damaged from byte {next} on")),
            Err(ScanError::Io(error)) => self.blame(error)?,
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Returns where the group after it belongs.
    fn take(&mut self, group: Group, expected: u64, entries: &mut Vec<Entry>) -> u64 {
        if group.offset != expected || !group.whole {
            self.note(format_args!("the group at byte {expected} is damaged"));
        }
        for (offset, record) in group::place(group.offset, group.records.iter()) {
            if let Record::Entry(entry) = record {
                if let Err(error) = entry.verify() {
                    self.bad.insert((entry.header.ledger, entry.header.id));
                    self.note(error);
                    continue;
                }
                entries.push(entry.clone());
            }
            self.good.apply(offset, record);
        }
        group.end
    }

    fn salvage(&mut self, file: Option<&dyn File>, (ledger, slot): Wanted) -> Result<Option<Entry>, ScanError> {
        let read = file.map(|file| read_blocks(file, slot.offset..slot.offset + u64::from(slot.length))).transpose();
        let bytes = read.or_else(|error| self.blame(error).map(|()| None))?;
        let entry = bytes.and_then(|mut bytes| Entry::take(&mut bytes).ok());
        let entry =
            entry.filter(|entry| (entry.header.ledger, entry.header.id) == (ledger, slot.id) && entry.verify().is_ok());
        if entry.is_none() {
            self.bad.insert((ledger, slot.id));
            self.note(format_args!("entry {} of ledger {ledger} is not where it belongs", slot.id));
        }
        Ok(entry)
    }
}
