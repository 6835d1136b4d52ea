//! Which of the ledgers that claim a place in one log belong to it, and where each ends.
//!
//! The line is traced back from the newest ledger. A first note names the ledger before it and that one's end, which
//! outweighs both an old record and the length of any copy: holders may keep entries past the end, and whole ledgers
//! that were closed empty.

use std::collections::BTreeSet;

use super::outputs;
use super::survey::Found;
use crate::ids::{BookieId, EntryId, LedgerId, Position};
use crate::record::{Copy, Extent, Record, State};

/// What a restore gives up in one log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Harm {
    /// No bookie has these positions, and readers will skip them. Retention may have deleted them since the backup.
    Gap { from: Position, until: Position },
    /// Whatever was acknowledged from here on is only on bookies that are gone, and the positions are used again.
    Tail { from: Position },
    /// A ledger that the line passes by is deleted. It holds acknowledged entries only if the log has forked.
    Displaced { ledger: LedgerId, first: Position, entries: EntryId },
}

/// A ledger that is not deleted, as its record has it or else its first note.
pub(super) struct Candidate<'a> {
    pub(super) id: LedgerId,
    pub(super) number: u64,
    pub(super) record: &'a Record,
    pub(super) found: &'a Found,
}

pub(super) struct Lineage<'a> {
    /// Newest first, each with the record that it is to have.
    pub(super) kept: Vec<(Candidate<'a>, Record)>,
    pub(super) harms: Vec<Harm>,
}

pub(super) fn trace<'a>(mut candidates: Vec<Candidate<'a>>, heard: &BTreeSet<BookieId>) -> Lineage<'a> {
    // Within one history, numbers and ids rise together. Of two, the one that a restore made wins, and then the longer.
    candidates.sort_by_key(|candidate| (candidate.id.generation(), candidate.number, candidate.id));
    let candidates = outputs::substitute(candidates);
    let held = |candidate: &&Candidate<'_>| candidate.found.longest() > EntryId::FIRST;
    let present: BTreeSet<_> = candidates.iter().filter(held).map(|candidate| candidate.id).collect();
    let (mut kept, mut harms) = (Vec::<(Candidate<'_>, Record)>::new(), Vec::new());
    // The lowest position that is accounted for so far.
    let mut reached = None;
    for candidate in candidates.into_iter().rev() {
        let (first, longest) = (candidate.record.first, candidate.found.longest());
        let state = match kept.last() {
            _ if longest == EntryId::FIRST => None,
            None if candidate.record.state == State::Open && candidate.record.output.is_none() => Some(State::Open),
            None => candidate.end(None).map(State::Closed),
            Some((successor, _)) => successor.place_before(&candidate, &present).map(State::Closed),
        };
        let Some(state) = state else {
            let lost_holder = candidate.record.holders.keys().any(|holder| !heard.contains(holder));
            match reached {
                // Its first note alone is no loss.
                _ if longest > EntryId::FIRST.next() => {
                    harms.push(Harm::Displaced { ledger: candidate.id, first, entries: longest });
                }
                // With all of its holders heard, it was deleted on purpose or never written.
                _ if !lost_holder => {}
                None => reached = Some(candidate.lose_all(&mut harms)),
                Some(until) if first < until => {
                    harms.push(Harm::Gap { from: first, until });
                    reached = Some(first);
                }
                Some(_) => {}
            }
            continue;
        };
        let end = |state| if let State::Closed(Extent { end, .. }) = state { Some(end) } else { None };
        match end(state).zip(reached.or(end(candidate.record.state))) {
            Some((from, until)) if from < until => harms.push(Harm::Gap { from, until }),
            None if reached.is_none() && candidate.may_end_elsewhere(heard) => {
                harms.push(Harm::Tail { from: candidate.found.committed.map_or(first, |extent| extent.end) });
            }
            _ => {}
        }
        reached = Some(first);
        let record = candidate.settle(state, heard);
        kept.push((candidate, record));
    }
    Lineage { kept, harms }
}

impl Candidate<'_> {
    pub(super) fn rank(&self) -> u64 {
        *self.record.ranks(self.number).start()
    }

    /// Where `earlier` ends, if it is the next in line before this one.
    fn place_before(&self, earlier: &Self, present: &BTreeSet<LedgerId>) -> Option<Extent> {
        let end = match self.found.description.as_ref().and_then(|description| description.previous) {
            Some(named) if named.ledger == earlier.id => earlier.end(Some(named.extent)),
            Some(named) if present.contains(&named.ledger) && named.ledger < self.id => None,
            // The one that was named is gone, and the line goes on behind the gap.
            _ => earlier.end(None),
        };
        end.filter(|end| earlier.rank() < self.rank() && end.end <= self.record.first)
    }

    /// The best-founded end that some copy reaches.
    fn end(&self, named: Option<Extent>) -> Option<Extent> {
        let recorded = if let State::Closed(extent) = self.record.state { Some(extent) } else { None };
        [named, recorded, self.found.committed].into_iter().flatten().find(|end| end.entries <= self.found.longest())
    }

    fn lose_all(&self, harms: &mut Vec<Harm>) -> Position {
        let from = self.record.first;
        harms.push(match self.record.state {
            State::Closed(extent) => Harm::Gap { from, until: extent.end },
            _ => Harm::Tail { from },
        });
        from
    }

    /// Whether a whole quorum is among the members that are gone.
    fn may_end_elsewhere(&self, heard: &BTreeSet<BookieId>) -> bool {
        let Record { ensemble, quorum, .. } = self.found.description.as_ref().map_or(self.record, |it| &it.record);
        ensemble.iter().filter(|member| !heard.contains(member)).count() >= *quorum
    }

    /// The record, with the holders that the ledger really has.
    fn settle(&self, state: State, heard: &BTreeSet<BookieId>) -> Record {
        let mut record = Record { state, stalled: BTreeSet::new(), ..self.record.clone() };
        let copies = &self.found.copies;
        let needed = if let State::Closed(extent) = state { extent.entries } else { self.found.longest() };
        let told_to_drop = |holder| self.record.holders.get(holder) == Some(&Copy::Drop);
        // An order to drop may be under way. But it may also be older than a repair that has made the copy count again.
        let staying = copies.iter().filter(|&(holder, &entries)| entries >= needed && !told_to_drop(holder)).count();
        let drops_stand = staying >= record.minimum_copies.max(1);
        let copy = |holder, entries| match state {
            _ if drops_stand && told_to_drop(holder) => Copy::Drop,
            State::Closed(_) if entries >= needed => Copy::Complete,
            _ => Copy::Incomplete,
        };
        record.holders = copies.iter().map(|(holder, &entries)| (*holder, copy(holder, entries))).collect();

        // A recovery asks only the members, and believes those that say they have nothing. That is wrong for a ledger
        // that was closed and moved after the backup. Every copy is fenced by now, so the longest can stand in for
        // them.
        let has_some = |member| heard.contains(member) && copies.get(member).is_some_and(|&it| it > EntryId::FIRST);
        let unmoved = record.ensemble.iter().all(has_some) && copies.len() == record.ensemble.len();
        if state == State::Open && !unmoved {
            let whole =
                copies.iter().filter(|&(holder, &entries)| entries == needed && record.holders[holder] != Copy::Drop);
            record.ensemble = whole.map(|(holder, _)| *holder).collect();
            record.quorum = record.ensemble.len();
        }
        record
    }
}
