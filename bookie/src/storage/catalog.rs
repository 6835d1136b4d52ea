//! What one journal has promised: the ledgers that it holds, their entries and fences, and the horizon.
//!
//! This is what the journal's records add up to. A checkpoint saves it whole, and that keeps fences, deletions and the
//! horizon alive whatever becomes of the files in which they were journaled.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};
use daybook_ledger::{EntryId, LedgerId};

use super::EntrySet;
use crate::format::envelope::Unreadable;
use crate::format::group::Record;
use crate::format::{Sequence, Span};

const FENCED: u8 = 1;
const OUT_OF_ORDER: u8 = 2;
const HAS_FILES: u8 = 4;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Catalog {
    pub(crate) ledgers: BTreeMap<LedgerId, Held>,
    pub(crate) horizon: LedgerId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Held {
    pub(crate) entries: EntrySet,
    pub(crate) fenced: bool,
    /// Where its entries were journaled. What earlier files hold under its id belongs to a copy since deleted.
    pub(super) files: Option<Span>,
    /// Some entry came before one with a lower id, so a later file may hold earlier entries.
    pub(super) out_of_order: bool,
}

impl Catalog {
    /// Takes in a record of journal file `file`. Returns the files in which it has left dead entries.
    pub(crate) fn apply(&mut self, file: Sequence, record: &Record) -> Option<Span> {
        match record {
            Record::Entry(entry) => {
                let held = self.ledgers.entry(entry.header.ledger).or_default();
                held.out_of_order |= entry.header.id != held.entries.prefix();
                held.entries.insert(entry.header.id);
                held.files = Some(held.files.map_or(Span::only(file), |files| files.join(Span::only(file))));
            }
            Record::Create(ledger) => drop(self.ledgers.entry(*ledger).or_default()),
            Record::Fence(ledger) => self.ledgers.entry(*ledger).or_default().fenced = true,
            Record::Delete(ledger) => return self.ledgers.remove(ledger)?.files,
            Record::Horizon(horizon) => self.horizon = self.horizon.max(*horizon),
            Record::End(_) => {}
        }
        None
    }

    /// Whether entries of `ledger` in the file that covers `span` are still wanted.
    pub(crate) fn is_live(&self, ledger: LedgerId, span: Span) -> bool {
        self.ledgers.get(&ledger).is_some_and(|held| held.may_be_in(span))
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64_le(self.horizon.0);
        for (ledger, held) in &self.ledgers {
            let flags = [(held.fenced, FENCED), (held.out_of_order, OUT_OF_ORDER), (held.files.is_some(), HAS_FILES)];
            out.put_u64_le(ledger.0);
            out.put_u8(flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).sum());
            out.put_u32_le(held.entries.prefix.0);
            if let Some(files) = held.files {
                out.put_u64_le(files.first.0);
                out.put_u64_le(files.last.0);
            }
            out.put_u32_le(held.entries.runs.len() as u32);
            for (start, end) in &held.entries.runs {
                out.put_u32_le(start.0);
                out.put_u32_le(end.0);
            }
        }
    }

    pub(crate) fn decode(mut from: &[u8]) -> Result<Self, Unreadable> {
        let mut catalog = Self { horizon: LedgerId(from.try_get_u64_le()?), ledgers: BTreeMap::new() };
        while from.has_remaining() {
            let (ledger, flags) = (LedgerId(from.try_get_u64_le()?), from.try_get_u8()?);
            let mut held =
                Held { fenced: flags & FENCED != 0, out_of_order: flags & OUT_OF_ORDER != 0, ..Held::default() };
            held.entries.prefix = EntryId(from.try_get_u32_le()?);
            if flags & HAS_FILES != 0 {
                held.files =
                    Some(Span { first: Sequence(from.try_get_u64_le()?), last: Sequence(from.try_get_u64_le()?) });
            }
            for _ in 0..from.try_get_u32_le()? {
                held.entries.runs.insert(EntryId(from.try_get_u32_le()?), EntryId(from.try_get_u32_le()?));
            }
            if !held.is_in_order() {
                return Err(Unreadable::Damaged);
            }
            catalog.ledgers.insert(ledger, held);
        }
        Ok(catalog)
    }
}

impl Held {
    /// Whether no range runs backwards or into the next, which all that reads one takes for granted.
    fn is_in_order(&self) -> bool {
        let bounds = self.entries.runs.iter().flat_map(|(start, end)| [*start, *end]);
        std::iter::once(self.entries.prefix).chain(bounds).is_sorted_by(|before, bound| before < bound)
            && self.files.is_none_or(|files| files.first <= files.last)
    }

    pub(super) fn may_be_in(&self, span: Span) -> bool {
        self.files.is_some_and(|files| files.overlaps(span))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survives(prefix: u32, runs: &[(u32, u32)], [first, last]: [u64; 2]) -> bool {
        let runs = runs.iter().map(|&(start, end)| (EntryId(start), EntryId(end))).collect();
        let files = Some(Span { first: Sequence(first), last: Sequence(last) });
        let held = Held { entries: EntrySet { prefix: EntryId(prefix), runs }, files, ..Held::default() };
        let (catalog, mut bytes) =
            (Catalog { ledgers: [(LedgerId(1), held)].into(), ..Catalog::default() }, Vec::new());
        catalog.encode(&mut bytes);
        Catalog::decode(&bytes) == Ok(catalog)
    }

    #[test]
    fn ranges_that_run_backwards_or_overlap_are_damage() {
        assert!(survives(0, &[(1, 2), (3, 9)], [4, 4]));
        assert!(!survives(0, &[], [5, 4]));
        for runs in [&[(7, 0)][..], &[(7, 7)], &[(2, 9)], &[(5, 8), (7, 9)]] {
            assert!(!survives(3, runs, [4, 4]), "{runs:?}");
        }
    }
}
