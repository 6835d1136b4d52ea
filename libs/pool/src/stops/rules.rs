//! What one ledger has to say against the stop of one bookie.
//!
//! - A ledger that lacks a copy which can come back blocks, though it would keep its minimum: a roll then never has two
//!   copies out at once.
//! - A ledger whose copy cannot come back by waiting blocks only if the stop would take it below its minimum.
//! - A ledger that could never keep its minimum through a stop only warns.

use std::collections::BTreeMap;

use daybook_admin::Hazard;
use daybook_ledger::record::{Record, State};
use daybook_ledger::{BookieId, EntryId};

/// The bookies that are not retired.
pub(super) type Roster = BTreeMap<BookieId, Member>;

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) condition: Condition,
    pub(super) is_draining: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Writable,
    Full,
    /// Or about to be.
    Away,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Blocks,
    Warns,
}

pub(super) struct Finding {
    pub(super) weight: Weight,
    pub(super) hazard: Hazard,
    /// Those that are the cause.
    pub(super) bookies: Vec<BookieId>,
}

/// The bookies from which a missing copy could come, by what stands in their way.
#[derive(Default)]
struct Prospects {
    catching_up: Vec<BookieId>,
    absent_holders: Vec<BookieId>,
    spare: Vec<BookieId>,
    absent: Vec<BookieId>,
    full: Vec<BookieId>,
    stalled: Vec<BookieId>,
}

/// `whole` are the holders that have all that is committed. It makes no difference whether `stopping` answers: it may
/// be serving others, and if it is not, its copy is no more needed than if it were.
pub(super) fn judge(stopping: BookieId, record: &Record, whole: &[BookieId], roster: &Roster) -> Option<Finding> {
    let found = |weight, hazard, bookies| Some(Finding { weight, hazard, bookies });
    let is_open = record.state == State::Open;
    if !(if is_open { &record.ensemble } else { whole }).contains(&stopping) {
        let is_lost = !is_open && !whole.iter().any(|holder| roster.contains_key(holder));
        return found(Weight::Warns, Hazard::Unreadable, Vec::new()).filter(|_| is_lost && record.is_kept_by(stopping));
    }
    let others = roster.iter().filter(|&(&id, _)| id != stopping);
    let is_sound = |&(id, member): &(&BookieId, &Member)| whole.contains(id) && member.condition != Condition::Away;
    let remaining = others.clone().filter(is_sound).count();
    let is_endangered = remaining < record.minimum_copies;
    if remaining + 1 >= record.copies {
        return found(Weight::Warns, Hazard::NoSpareCopy, Vec::new()).filter(|_| is_endangered);
    }

    let it = Prospects::among(others.filter(|other| !is_sound(other)), record);
    let under_way = if is_open { Hazard::Open } else { Hazard::Repairing };
    let could_be_safe = record.copies.min(roster.len()) > record.minimum_copies;
    let if_stuck = if is_endangered && could_be_safe { Weight::Blocks } else { Weight::Warns };
    match () {
        () if !it.catching_up.is_empty() => found(Weight::Blocks, under_way, Vec::new()),
        () if !it.absent_holders.is_empty() => found(Weight::Blocks, Hazard::BookieAway, it.absent_holders),
        () if !it.spare.is_empty() => found(Weight::Blocks, under_way, Vec::new()),
        () if !it.absent.is_empty() => found(Weight::Blocks, Hazard::BookieAway, it.absent),
        () if !it.full.is_empty() => found(if_stuck, Hazard::NoRoom, it.full),
        () if !it.stalled.is_empty() => found(if_stuck, Hazard::Stalled, it.stalled),
        () => found(Weight::Warns, Hazard::TooFewBookies, Vec::new()).filter(|_| is_endangered),
    }
}

impl Prospects {
    fn among<'a>(bookies: impl Iterator<Item = (&'a BookieId, &'a Member)>, record: &Record) -> Self {
        let mut it = Self::default();
        for (&id, member) in bookies {
            let is_holder = record.is_kept_by(id);
            let kind = match member.condition {
                // Writers fall back on a draining bookie, and repair does not.
                _ if member.is_draining && !is_holder && record.state != State::Open => continue,
                Condition::Away if is_holder => &mut it.absent_holders,
                Condition::Away => &mut it.absent,
                Condition::Full => &mut it.full,
                Condition::Writable if record.stalled.contains(&id) => &mut it.stalled,
                Condition::Writable if is_holder => &mut it.catching_up,
                Condition::Writable => &mut it.spare,
            };
            kind.push(id);
        }
        it
    }
}

/// How many of the entries that the members in `lengths` have may be committed. A silent member may have them all.
pub(super) fn committed_at_most(record: &Record, lengths: &BTreeMap<BookieId, EntryId>) -> EntryId {
    let mut longest_first: Vec<_> = lengths.values().copied().collect();
    longest_first.sort_by(|a, b| b.cmp(a));
    let silent = record.ensemble.len() - lengths.len();
    longest_first.get(record.quorum.saturating_sub(silent + 1)).copied().unwrap_or(EntryId::FIRST)
}
