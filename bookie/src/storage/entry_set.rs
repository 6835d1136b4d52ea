//! Which entries of a ledger a bookie has.

use std::collections::BTreeMap;
use std::ops::Range;

use daybook_ledger::EntryId;

/// A member has a gapless prefix. A spare, which recovery gives only the tail, has runs beyond that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct EntrySet {
    pub(super) prefix: EntryId,
    /// From the start of each run to its end. No run touches the prefix or another.
    pub(super) runs: BTreeMap<EntryId, EntryId>,
}

impl EntrySet {
    pub(crate) fn prefix(&self) -> EntryId {
        self.prefix
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = Range<EntryId>> {
        let beyond = self.runs.iter().map(|(start, end)| *start..*end);
        std::iter::once(EntryId::FIRST..self.prefix).filter(|run| !run.is_empty()).chain(beyond)
    }

    pub(crate) fn contains(&self, id: EntryId) -> bool {
        id < self.prefix || self.runs.range(..=id).next_back().is_some_and(|(_, end)| id < *end)
    }

    /// Whether it was new.
    pub(crate) fn insert(&mut self, id: EntryId) -> bool {
        if self.contains(id) {
            return false;
        }
        let end = self.runs.remove(&id.next()).unwrap_or(id.next());
        if id == self.prefix {
            self.prefix = end;
        } else if let Some((_, before)) = self.runs.range_mut(..id).next_back().filter(|(_, before)| **before == id) {
            *before = end;
        } else {
            self.runs.insert(id, end);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_in_any_order() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut set, mut plain) = (EntrySet::default(), BTreeSet::new());
            while plain.len() < 20 {
                let id = random.u32(..20);
                assert_eq!(set.insert(EntryId(id)), plain.insert(id), "seed {seed}");
                assert!((0..21).all(|id| set.contains(EntryId(id)) == plain.contains(&id)), "seed {seed}");
                assert_eq!(Some(set.prefix().0), (0..).find(|id| !plain.contains(id)), "seed {seed}");
            }
            assert!(set.runs.is_empty(), "seed {seed}");
        }
    }
}
