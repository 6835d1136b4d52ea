//! What is wrong with one record, and the one step that brings it closer to right.

use std::hash::{DefaultHasher, Hash, Hasher};

use daybook_ledger::BookieId;
use daybook_ledger::audit::Obstacle;
use daybook_ledger::record::{Copy, Ledger, Record, State};
use daybook_ledger::registry::Service;

use super::roster::Roster;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Takes retired bookies off the record.
    Strike(Vec<BookieId>),
    Drop(Vec<BookieId>),
    /// Lists one of these as incomplete. They are equally good for the spread over zones.
    Add(Vec<BookieId>),
    /// Deletes an unlinked output that has lost a holder. Its inputs are being repaired and it is not, so an owner that
    /// has slept through that must not swap it in.
    Abandon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Problem {
    UnderReplicated,
    BadlyZoned,
    Unreadable,
    Blocks(BookieId, Obstacle),
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) step: Option<Step>,
    pub(super) problems: Vec<Problem>,
    /// Complete copies on connected bookies.
    pub(super) reachable: usize,
    /// It is deleted, or those copies are as many as it wants.
    pub(super) is_safe: bool,
    /// Incomplete holders that are not stalled.
    pub(super) pulling: Vec<BookieId>,
    pub(super) bytes_to_copy: u64,
}

pub(super) fn plan(ledger: &Ledger, roster: &Roster) -> Plan {
    let record = &ledger.record;
    let holders = Holders::sort(ledger, roster);
    let mut plan = match record.state {
        State::Open if record.is_unlinked() && !record.holders.keys().all(|&id| roster.get(id).is_expected()) => {
            Plan { step: Some(Step::Abandon), ..Plan::default() }
        }
        State::Open => Plan::default(),
        State::Deleted => Plan { step: holders.strike(), is_safe: true, ..Plan::default() },
        State::Closed(extent) => holders.plan_closed(extent.size),
    };
    for (&id, &copy) in record.holders.iter().filter(|&(&id, _)| roster.get(id).service == Service::Draining) {
        let obstacle = match () {
            () if record.state == State::Open => Some(Obstacle::Open),
            () if copy == Copy::Drop => (!roster.get(id).is_connected()).then_some(Obstacle::HolderAway),
            () if plan.problems.contains(&Problem::Unreadable) => Some(Obstacle::Unreadable),
            () if plan.step.is_some() => None,
            () if holders.staying.len() < record.copies => Some(Obstacle::NoTarget),
            () => holders.staying.iter().any(|&id| !roster.get(id).is_connected()).then_some(Obstacle::HolderAway),
        };
        plan.problems.extend(obstacle.map(|obstacle| Problem::Blocks(id, obstacle)));
    }
    plan
}

/// The holders of one ledger that are not told to drop it, by what they are good for.
struct Holders<'a> {
    ledger: &'a Ledger,
    record: &'a Record,
    roster: &'a Roster,
    /// Complete and connected.
    reachable: Vec<BookieId>,
    /// Those of them that are not draining.
    sound: Vec<BookieId>,
    /// Those that are sound, or can be expected to become so.
    staying: Vec<BookieId>,
    incomplete: Vec<BookieId>,
}

impl<'a> Holders<'a> {
    fn sort(ledger: &'a Ledger, roster: &'a Roster) -> Self {
        let record = &ledger.record;
        let [mut reachable, mut sound, mut staying, mut incomplete] = <[Vec<_>; 4]>::default();
        // A holder that stalls though a whole copy is on offer has trouble of its own, which another may be spared.
        let has_source =
            record.holders.iter().any(|(&id, &copy)| copy == Copy::Complete && roster.get(id).is_connected());
        for (id, copy) in record.keepers() {
            let (member, is_complete) = (roster.get(id), copy == Copy::Complete);
            let is_stuck = member.full || (has_source && record.stalled.contains(&id));
            let is_expected = member.is_expected() && (is_complete || !is_stuck);
            reachable.extend((is_complete && member.is_connected()).then_some(id));
            sound.extend((is_complete && member.is_connected() && member.is_active()).then_some(id));
            staying.extend((is_expected && member.is_active()).then_some(id));
            incomplete.extend((!is_complete).then_some(id));
        }
        Self { ledger, record, roster, reachable, sound, staying, incomplete }
    }

    fn plan_closed(&self, size: u64) -> Plan {
        let (copies, reachable) = (self.record.copies, self.reachable.len());
        let (stalled, pulling): (Vec<_>, Vec<_>) =
            self.incomplete.iter().partition(|id| self.record.stalled.contains(id));
        let zones = self.roster.spread(self.reachable.iter().copied()).len();
        let problems = [
            (reachable < copies, Problem::UnderReplicated),
            (zones < reachable.min(copies).min(self.roster.zones), Problem::BadlyZoned),
            (reachable == 0 || stalled.iter().any(|&id| self.roster.get(id).is_connected()), Problem::Unreadable),
        ];
        let under_way = self.incomplete.iter().filter(|id| self.staying.contains(id)).count();
        Plan {
            step: self.strike().or_else(|| self.drop_surplus()).or_else(|| self.add()),
            problems: problems.into_iter().filter_map(|(found, problem)| found.then_some(problem)).collect(),
            reachable,
            is_safe: reachable >= copies,
            pulling,
            bytes_to_copy: size.saturating_mul((under_way + copies.saturating_sub(self.staying.len())) as u64),
        }
    }

    fn strike(&self) -> Option<Step> {
        let listed = self.record.holders.keys().copied();
        let retired: Vec<_> = listed.filter(|&id| self.roster.get(id).service == Service::Retired).collect();
        (!retired.is_empty()).then_some(Step::Strike(retired))
    }

    /// Until enough copies are sound nothing is surplus, since even a damaged one may have entries that the rest lack.
    fn drop_surplus(&self) -> Option<Step> {
        if self.sound.len() < self.record.copies {
            return None;
        }
        let kept = self.best_of_sound();
        let zones = self.roster.spread(kept.iter().copied());
        let is_surplus = |id: BookieId, copy| match copy {
            Copy::Drop => false,
            Copy::Incomplete => {
                let widens = zones.len() < kept.len() && !zones.contains(&self.roster.zone(id));
                !(widens && self.staying.contains(&id))
            }
            // One that is out of reach costs nothing, and may be the better one to keep when it is back.
            Copy::Complete => !kept.contains(&id) && (self.sound.contains(&id) || !self.roster.get(id).is_active()),
        };
        let holders = self.record.holders.iter();
        let surplus: Vec<_> = holders.filter(|&(&id, &copy)| is_surplus(id, copy)).map(|(&id, _)| id).collect();
        (!surplus.is_empty()).then_some(Step::Drop(surplus))
    }

    /// Zones count first, then room. Members come next, so that a bookie that was thought lost keeps its share.
    fn best_of_sound(&self) -> Vec<BookieId> {
        let (mut kept, mut rest) = (Vec::new(), self.sound.clone());
        while kept.len() < self.record.copies {
            let rank = |&index: &usize| {
                let id = rest[index];
                (
                    self.neighbours(id, &kept),
                    self.roster.get(id).full,
                    !self.record.ensemble.contains(&id),
                    self.lot(id),
                )
            };
            let best = (0..rest.len()).min_by_key(rank).expect("enough are sound");
            kept.push(rest.swap_remove(best));
        }
        kept
    }

    /// Breaks ties differently for each ledger, so that a lowered number of copies relieves every bookie.
    fn lot(&self, id: BookieId) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.ledger.id, id).hash(&mut hasher);
        hasher.finish()
    }

    fn neighbours(&self, id: BookieId, among: &[BookieId]) -> usize {
        among.iter().filter(|&&other| self.roster.zone(other) == self.roster.zone(id)).count()
    }

    /// A copy is added for want of copies, or, once all else is in order, to stand in a zone that has none.
    fn add(&self) -> Option<Step> {
        let is_short = self.staying.len() < self.record.copies;
        let is_crowded = self.staying == self.sound
            && self.roster.spread(self.sound.iter().copied()).len() < self.record.copies.min(self.roster.zones);
        let has_source = self.reachable.iter().chain(&self.incomplete).any(|&id| self.roster.get(id).is_connected());
        if !(is_short || is_crowded) || !has_source {
            return None;
        }
        let able = self.roster.members().filter(|(_, it)| it.is_connected() && it.is_active() && !it.full);
        let mut targets: Vec<_> = able.map(|(id, _)| id).filter(|id| !self.record.holders.contains_key(id)).collect();
        let fewest = targets.iter().map(|&id| self.neighbours(id, &self.staying)).min()?;
        targets.retain(|&id| self.neighbours(id, &self.staying) == fewest);
        (is_short || fewest == 0).then_some(Step::Add(targets))
    }
}
