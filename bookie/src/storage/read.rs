//! Answering a read.
//!
//! The catalog says which files a ledger may be in, and their indexes are searched. Since a file may be damaged or a
//! spare may have gaps, what the search finds is served only if it is provably the first match.

use std::sync::{Arc, Mutex};

use daybook_ledger::protocol::{MAX_READ_BYTES, Read, Refusal, Seek};
use daybook_ledger::{Entry, EntryId, LedgerId};
use tokio::time::Instant;

use super::catalog::Held;
use super::crowd::Loaded;
use super::fetch::{Whence, fetch};
use super::index::{Lookup, Query, Slot};
use super::log_file::LogFile;
use super::{Shelf, Storage};

/// These bound the work of one read, which comes back short if need be.
const MAX_ENTRIES: usize = 4096;
const MAX_FILES: usize = 64;

/// Blocks on the disk.
pub(crate) fn read(shelves: &[Arc<Shelf>], read: Read) -> Result<Vec<Entry>, Refusal> {
    let found = shelves.iter().find_map(|shelf| Some((shelf, shelf.find(read.ledger)?)));
    let (shelf, (held, files)) = found.ok_or(Refusal::Missing)?;
    let span = held.files.ok_or(Refusal::Missing)?;
    let first = files.partition_point(|file| file.name.span.last < span.first);
    let after = files.partition_point(|file| file.name.span.first <= span.last);
    Reader { storage: &shelf.storage, ledger: read.ledger, held, files: &files[first..after] }.read(read)
}

struct Reader<'a> {
    storage: &'a Storage,
    ledger: LedgerId,
    held: Held,
    files: &'a [Arc<LogFile>],
}

impl Reader<'_> {
    fn read(&self, Read { ledger, from, until, max_bytes }: Read) -> Result<Vec<Entry>, Refusal> {
        let from = if let Seek::Note(id) = from { Seek::Entry(self.next_note(id, until)?) } else { from };
        if matches!(from, Seek::Entry(id) if id >= until || !self.held.entries.contains(id)) {
            return Err(Refusal::Missing);
        }
        let found = self.search(from).filter(|(_, slot)| slot.id < until);
        let (file, Slot { id: first, .. }) = found.ok_or_else(|| self.explain(from, until))?;

        let max_bytes = (max_bytes as usize).min(MAX_READ_BYTES);
        let query = Query { ledger, from: Seek::Entry(first), until, max_bytes, max_entries: MAX_ENTRIES };
        let entries = self.gather(file, query);
        self.storage.lull.count(entries.iter().map(Entry::encoded_length).sum());
        let start = entries.first().ok_or(Refusal::Damaged)?.header.start;
        let is_first_match = match from {
            Seek::Entry(id) | Seek::Note(id) => first == id,
            // The entry before ends where this one starts.
            Seek::Position(position) => first == EntryId::FIRST || start <= position,
            Seek::Stamp(_) => self.comes_short(first, from),
        };
        if is_first_match { Ok(entries) } else { Err(self.explain(from, first)) }
    }

    /// A note is the first entry, or one that ends where the one before it does. Only indexes are read.
    fn next_note(&self, from: EntryId, until: EntryId) -> Result<EntryId, Refusal> {
        let Some(mut next) = from.previous() else { return Ok(from) };
        let mut end = None;
        while next < until && self.held.entries.contains(next) {
            let from = Seek::Entry(next);
            let (file, _) = self.search(from).filter(|(_, slot)| slot.id == next).ok_or(Refusal::Damaged)?;
            let query = Query { ledger: self.ledger, from, until, max_bytes: MAX_READ_BYTES, max_entries: MAX_ENTRIES };
            let Lookup::Found(slots) = self.lookup(file, &query) else { return Err(Refusal::Damaged) };
            for slot in slots {
                if end.replace(slot.end) == Some(slot.end) {
                    return Ok(slot.id);
                }
                next = slot.id.next();
            }
        }
        Err(Refusal::Missing)
    }

    /// Consecutive entries from `file` on, up to a limit, a gap or damage.
    fn gather(&self, file: usize, mut query: Query) -> Vec<Entry> {
        let mut entries = Vec::new();
        for file in (file..self.files.len()).take(MAX_FILES) {
            let slots = match self.lookup(file, &query) {
                Lookup::Found(slots) if Seek::Entry(slots[0].id) == query.from => slots,
                Lookup::Absent => continue,
                Lookup::Found(_) | Lookup::Before => break,
            };
            let next = slots[slots.len() - 1].id.next();
            query.from = Seek::Entry(next);
            query.max_entries -= slots.len();
            query.max_bytes = query.max_bytes.saturating_sub(slots.iter().map(|slot| slot.length as usize).sum());
            let range = slots[0].offset..slots[slots.len() - 1].after();
            let wanted: Vec<_> = slots.into_iter().map(|slot| (self.ledger, slot)).collect();
            if let Some(loaded) = self.join_crowd(file) {
                // A crowd's readers take turns. They wait for no disk, so together they would only starve the journal.
                let mut turn = loaded.lock().unwrap();
                turn.cover(&self.files[file], range.clone());
                let _ = fetch(&self.files[file], Whence::PageCache, &wanted, &mut entries);
                drop(turn);
                // Meanwhile one of them keeps the disk a file ahead.
                if next < query.until
                    && let Some(ahead) = self.join_crowd(file + 1)
                    && let Ok(mut ahead) = ahead.try_lock()
                {
                    ahead.cover(&self.files[file + 1], range);
                }
                // One that went on would load file after file, long before the others want them.
                break;
            }
            let began = Instant::now();
            let damaged = fetch(&self.files[file], Whence::Disk, &wanted, &mut entries).is_err();
            self.storage.crowds.time(self.files[file].name, began.elapsed() / wanted.len() as u32);
            if damaged || next >= query.until || query.max_entries == 0 || query.max_bytes == 0 {
                break;
            }
        }
        entries
    }

    fn join_crowd(&self, at: usize) -> Option<Arc<Mutex<Loaded>>> {
        let file = self.files.get(at).filter(|file| file.is_released())?;
        let portion = file.consult(self.storage, |index| index.scattered(self.ledger)).ok()??;
        self.storage.crowds.join(file.name, self.files[..at].last().map(|before| before.name), self.ledger, portion)
    }

    /// The lowest entry that reaches what is sought, and its file.
    fn search(&self, from: Seek) -> Option<(usize, Slot)> {
        let query = Query { ledger: self.ledger, from, until: EntryId::FIRST, max_bytes: 0, max_entries: 1 };
        if self.held.out_of_order {
            let mut best: Option<(usize, Slot)> = None;
            for file in 0..self.files.len() {
                let Lookup::Found(slots) = self.lookup(file, &query) else { continue };
                best = best.filter(|(_, best)| best.id <= slots[0].id).or(Some((file, slots[0])));
                // One mended entry stretches an old ledger over every file since, and most reads need not try them all.
                if from == Seek::Entry(slots[0].id) || self.holds_predecessor(file, slots[0].id, query) {
                    break;
                }
            }
            return best;
        }
        // A binary search that steps over the files that have nothing of the ledger.
        let (mut low, mut high, mut best) = (0, self.files.len(), None);
        while low < high {
            let middle = low.midpoint(high);
            let mut lookups = (middle..high).map(|file| (file, self.lookup(file, &query)));
            match lookups.find(|(_, lookup)| *lookup != Lookup::Absent) {
                Some((file, Lookup::Before)) => low = file + 1,
                Some((file, Lookup::Found(slots))) => (high, best) = (middle, Some((file, slots[0]))),
                _ => high = middle,
            }
        }
        best
    }

    /// Whether the file has the entry before this one, if there is any.
    fn holds_predecessor(&self, file: usize, id: EntryId, query: Query) -> bool {
        id.previous().is_none_or(|before| {
            let found = self.lookup(file, &Query { from: Seek::Entry(before), ..query });
            matches!(found, Lookup::Found(slots) if slots[0].id == before)
        })
    }

    /// A file that cannot be searched shows nothing, which the checks on what is found make safe.
    fn lookup(&self, file: usize, query: &Query) -> Lookup {
        if !self.files[file].name.may_hold(self.ledger) {
            return Lookup::Absent;
        }
        self.files[file].lookup(self.storage, query).unwrap_or(Lookup::Absent)
    }

    /// Whether it is certain that no entry below `bound` reaches what is sought.
    fn comes_short(&self, bound: EntryId, seek: Seek) -> bool {
        let Some(last) = bound.previous() else { return true };
        self.search(Seek::Entry(last)).is_some_and(|(_, slot)| slot.id == last && !slot.reaches(seek))
    }

    /// Why no first match was found below `bound`: the bookie never had it, or cannot read what it had.
    fn explain(&self, seek: Seek, bound: EntryId) -> Refusal {
        match seek {
            Seek::Position(_) | Seek::Stamp(_) if self.comes_short(bound.min(self.held.entries.prefix()), seek) => {
                Refusal::Missing
            }
            _ => Refusal::Damaged,
        }
    }
}
