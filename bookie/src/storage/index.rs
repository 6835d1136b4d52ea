//! Where the entries of one log file lie: in memory while the file is written, and in [pages](super::paged) after.

use std::collections::BTreeMap;
use std::convert::Infallible;

use daybook_ledger::protocol::Seek;
use daybook_ledger::{EntryId, LedgerId, Position, Stamp};

use super::fetch::Wanted;
use super::losses::Run;
use crate::disk::BLOCK_BYTES;
use crate::format::group::Record;

/// More than this between two entries is not just the padding of a group and the header of the next.
const MAX_PADDING_BYTES: u64 = 2 * BLOCK_BYTES as u64;
/// Pieces of this size read about as fast as a sorted file does.
const AMPLE_PIECE_BYTES: u64 = 512 << 10;
/// Sorting is worth a second write if it joins at least this many pieces into one.
const MIN_JOINED_PIECES: usize = 3;

/// One entry. Within a ledger, `end` and `stamp` never fall as `id` rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub(super) id: EntryId,
    /// Of the entry, header and payload.
    pub(super) length: u32,
    pub(super) offset: u64,
    pub(super) end: Position,
    pub(super) stamp: Stamp,
}

impl Slot {
    /// Whether the entry is the one sought, or comes after it. A slot alone cannot say whether it is a note's.
    pub(super) fn reaches(&self, seek: Seek) -> bool {
        match seek {
            Seek::Entry(id) | Seek::Note(id) => self.id >= id,
            Seek::Position(position) => self.end > position,
            Seek::Stamp(stamp) => self.stamp >= stamp,
        }
    }

    /// The offset of the byte that follows the entry.
    pub(super) fn after(&self) -> u64 {
        self.offset + u64::from(self.length)
    }

    /// What the entry takes up in a file.
    pub(super) fn record_bytes(&self) -> u64 {
        Record::ENTRY_OFFSET + u64::from(self.length)
    }
}

/// Asks for the first slot that reaches `from`, and as many consecutive ones after it as the limits allow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Query {
    pub(super) ledger: LedgerId,
    pub(super) from: Seek,
    pub(super) until: EntryId,
    pub(super) max_bytes: usize,
    pub(super) max_entries: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Lookup {
    /// The file has nothing of the ledger.
    Absent,
    /// All that it has comes before what is sought.
    Before,
    /// At least one, which alone may lie past `until`.
    Found(Vec<Slot>),
}

impl Query {
    /// Answers from a ledger's `count` slots, which are in order.
    pub(super) fn run<E>(&self, count: u64, mut slot: impl FnMut(u64) -> Result<Slot, E>) -> Result<Lookup, E> {
        let first = search(count, |index| Ok(slot(index)?.reaches(self.from)))?;
        let (mut found, mut bytes) = (Vec::<Slot>::new(), 0);
        for index in first..count {
            let next = slot(index)?;
            if found.last().is_some_and(|last| next.id != last.id.next() || next.id >= self.until) {
                break;
            }
            found.push(next);
            bytes += next.length as usize;
            if bytes >= self.max_bytes || found.len() >= self.max_entries {
                break;
            }
        }
        Ok(if found.is_empty() { Lookup::Before } else { Lookup::Found(found) })
    }
}

/// The first index below `count` from which on `reached` holds, or else `count`.
pub(super) fn search<E>(count: u64, mut reached: impl FnMut(u64) -> Result<bool, E>) -> Result<u64, E> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        if reached(middle)? { high = middle } else { low = middle + 1 }
    }
    Ok(low)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryIndex {
    pub(super) ledgers: BTreeMap<LedgerId, Vec<Slot>>,
    /// Deleted ones too.
    entries: usize,
    live_bytes: u64,
    pub(super) has_dead: bool,
    /// Of the last record.
    pub(super) end: u64,
    /// Replay has met a bad payload.
    pub(crate) suspect: bool,
}

/// The runs of consecutive ids among one ledger's slots.
pub(super) fn runs(ledger: LedgerId, slots: &[Slot]) -> impl Iterator<Item = Run> {
    let chunks = slots.chunk_by(|before, slot| before.id.next() == slot.id);
    chunks.map(move |chunk| (ledger, chunk[0].id..chunk[chunk.len() - 1].id.next()))
}

impl MemoryIndex {
    /// Takes in the record that lies at `offset`.
    pub(crate) fn apply(&mut self, offset: u64, record: &Record) {
        self.end = offset + record.encoded_length() as u64;
        match record {
            Record::Entry(entry) => {
                let (header, length) = (&entry.header, entry.encoded_length() as u32);
                let offset = offset + Record::ENTRY_OFFSET;
                let slot = Slot { id: header.id, length, offset, end: header.end, stamp: header.stamp };
                let slots = self.ledgers.entry(header.ledger).or_default();
                match slots.last() {
                    Some(last) if last.id >= slot.id => match slots.binary_search_by_key(&slot.id, |slot| slot.id) {
                        // It has been mended in the very file in which it rotted.
                        Ok(at) => self.live_bytes -= std::mem::replace(&mut slots[at], slot).record_bytes(),
                        Err(at) => slots.insert(at, slot),
                    },
                    _ => slots.push(slot),
                }
                self.entries += 1;
                self.live_bytes += slot.record_bytes();
            }
            // The ledger may be copied here anew before the file ends, and the two copies must not mix.
            Record::Delete(ledger) => {
                self.has_dead |= self.ledgers.contains_key(ledger);
                self.live_bytes -= self.ledgers.remove(ledger).iter().flatten().map(Slot::record_bytes).sum::<u64>();
            }
            Record::Create(_) | Record::Fence(_) | Record::Horizon(_) | Record::End(_) => {}
        }
    }

    /// Adds slots of entries that it lacks.
    pub(super) fn extend(&mut self, slots: impl IntoIterator<Item = Wanted>) {
        for (ledger, slot) in slots {
            self.ledgers.entry(ledger).or_default().push(slot);
            self.entries += 1;
            self.live_bytes += slot.record_bytes();
        }
        self.ledgers.values_mut().for_each(|slots| slots.sort_by_key(|slot| slot.id));
    }

    pub(super) fn retain(&mut self, keep: impl Fn(LedgerId, &Slot) -> bool) {
        self.ledgers.retain(|ledger, slots| {
            self.live_bytes -=
                slots.extract_if(.., |slot| !keep(*ledger, slot)).map(|slot| slot.record_bytes()).sum::<u64>();
            !slots.is_empty()
        });
    }

    pub(super) fn has(&self, ledger: LedgerId, id: EntryId) -> bool {
        self.ledgers.get(&ledger).is_some_and(|slots| slots.binary_search_by_key(&id, |slot| slot.id).is_ok())
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = Wanted> {
        self.ledgers.iter().flat_map(|(ledger, slots)| slots.iter().map(|slot| (*ledger, *slot)))
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = Run> {
        self.ledgers.iter().flat_map(|(ledger, slots)| runs(*ledger, slots))
    }

    /// Whether the ledgers lie in so many small pieces that any one of them would read much faster if they were sorted.
    pub(super) fn is_interleaved(&self) -> bool {
        let adjoin = |before: &Slot, slot: &Slot| slot.offset.abs_diff(before.after()) <= MAX_PADDING_BYTES;
        let pieces: usize = self.ledgers.values().map(|slots| slots.chunk_by(adjoin).count()).sum();
        pieces >= MIN_JOINED_PIECES * self.ledgers.len() && self.live_bytes < AMPLE_PIECE_BYTES * pieces as u64
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage { entries: self.entries, live_bytes: self.live_bytes, has_dead: self.has_dead }
    }

    pub(super) fn lookup(&self, query: &Query) -> Lookup {
        let Some(slots) = self.ledgers.get(&query.ledger) else { return Lookup::Absent };
        let Ok(lookup) = query.run(slots.len() as u64, |index| Ok::<_, Infallible>(slots[index as usize]));
        lookup
    }
}

/// How much a file that is being written holds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) entries: usize,
    pub(crate) live_bytes: u64,
    /// It holds entries that were deleted while it was written, and that its index no longer lists.
    pub(crate) has_dead: bool,
}
