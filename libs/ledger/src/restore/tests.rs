//! Plans, from surveys that are made up.

use std::collections::{BTreeMap, BTreeSet};

use daybook_metadata::Revision;

use super::survey::{Found, Survey};
use super::{Harm, Plan};
use crate::ids::{BookieId, EntryId, Epoch, Generation, LedgerId, LogId, Position};
use crate::log::note::{Description, Previous};
use crate::record::{self, Copy, Extent, Ledger, Record, State};

const A: BookieId = BookieId(1);
const B: BookieId = BookieId(2);
const C: BookieId = BookieId(3);

fn log() -> LogId {
    LogId::new("log")
}

fn extent(entries: u32, end: u64) -> Extent {
    Extent { entries: EntryId(entries), ..Extent::empty(Position(end)) }
}

fn opened(first: u64) -> Record {
    Record {
        generation: Generation(0),
        id: None,
        epoch: Epoch(4),
        first: Position(first),
        ensemble: vec![A, B, C],
        quorum: 2,
        copies: 3,
        minimum_copies: 2,
        state: State::Open,
        holders: [A, B, C].map(|member| (member, Copy::Incomplete)).into(),
        stalled: BTreeSet::new(),
        output: None,
    }
}

impl Survey {
    fn of(heard: &[BookieId]) -> Self {
        Self { heard: heard.iter().copied().collect(), generation: Generation(1), ..Self::default() }
    }

    /// Puts a ledger on the disks. `previous` is an id, with that ledger's number of entries.
    fn hold(&mut self, id: u64, number: u64, first: u64, previous: Option<(u64, u32)>, copies: &[(BookieId, u32)]) {
        let previous = previous.map(|(id, entries)| Previous { ledger: LedgerId(id), extent: extent(entries, first) });
        let (name, key) = ("name".into(), record::key(&log(), number));
        let description = Some(Description { name, key, record: opened(first), previous });
        let copies = copies.iter().map(|&(bookie, entries)| (bookie, EntryId(entries))).collect();
        self.found.insert(LedgerId(id), Found { copies, description, ..Found::default() });
    }

    fn record(&mut self, id: u64, number: u64, record: Record) {
        self.records.push(Ledger {
            id: LedgerId(id),
            key: record::key(&log(), number),
            revision: Revision(id),
            record,
        });
    }

    /// The store once it has had the first `count` of the plan's changes to records.
    fn after(&self, plan: &Plan, count: usize) -> Self {
        let mut records: BTreeMap<_, _> = self.records.iter().map(|it| (it.key.clone(), it.clone())).collect();
        for (key, record) in plan.records.iter().take(count) {
            records.remove(key);
            records.extend(record.clone().map(|record| {
                (key.clone(), Ledger { id: record.id.unwrap(), key: key.clone(), revision: Revision(1), record })
            }));
        }
        Self { records: records.into_values().collect(), ..self.clone() }
    }

    /// The log's ledgers after the restore, and its harms. A run that follows half of another must come to the same.
    fn restored(&self) -> (Vec<(u64, Record)>, Vec<Harm>) {
        let outcome = |survey: &Self| -> Vec<_> {
            let records = survey.after(&Plan::new(survey), usize::MAX).records;
            for (id, found) in &survey.found {
                let holders = &records.iter().find(|ledger| ledger.id == *id).unwrap().record.holders;
                assert!(found.copies.keys().chain(&found.impostors).all(|bookie| holders.contains_key(bookie)));
            }
            let kept = records.into_iter().filter(|ledger| ledger.record.state != State::Deleted);
            kept.map(|ledger| (ledger.id.0, Record { id: None, ..ledger.record })).collect()
        };
        let (plan, whole) = (Plan::new(self), outcome(self));
        for count in 0..=plan.records.len() {
            assert_eq!(outcome(&self.after(&plan, count)), whole, "after {count} writes");
        }
        (whole, plan.logs.get(&log()).map(|log| log.harms.clone()).unwrap_or_default())
    }
}

fn states(ledgers: &[(u64, Record)]) -> Vec<(u64, State)> {
    ledgers.iter().map(|(id, record)| (*id, record.state)).collect()
}

#[test]
fn each_ledger_ends_where_its_successor_says_and_its_holders_are_those_that_have_it() {
    let mut survey = Survey::of(&[A, B, C]);
    survey.record(10, 0, opened(0));
    survey.hold(10, 0, 0, None, &[(A, 9), (B, 4)]);
    survey.hold(20, 1, 4, Some((10, 5)), &[(A, 3), (B, 3), (C, 2)]);
    let (ledgers, harms) = survey.restored();
    assert_eq!((states(&ledgers), harms), (vec![(10, State::Closed(extent(5, 4))), (20, State::Open)], vec![]));
    assert_eq!(ledgers[0].1.holders, [(A, Copy::Complete), (B, Copy::Incomplete), (C, Copy::Drop)].into());
    assert_eq!(ledgers[1].1, opened(4));

    let (_, chain) = Plan::new(&survey).chains().map(|(log, chain)| (log.clone(), chain)).next().unwrap();
    assert_eq!((chain.end, chain.ledgers, chain.owner), (Position(4), 2, None));
    assert!(chain.epoch > Epoch(4 + 60_000));
}

#[test]
fn a_ledger_that_no_successor_names_displaces_none_that_is_named() {
    // One was closed empty, and the others were written after the store had gone back.
    for (id, number) in [(25, 2), (15, 1), (99, 1)] {
        let mut survey = Survey::of(&[A, B, C]);
        survey.hold(10, 0, 0, None, &[(A, 5)]);
        survey.hold(20, 1, 4, Some((10, 5)), &[(A, 3)]);
        survey.hold(30, 3, 6, Some((20, 3)), &[(A, 1)]);
        survey.hold(id, number, 4, Some((10, 5)), &[(B, 2)]);
        survey.found.get_mut(&LedgerId(id)).unwrap().committed = Some(extent(1, 4));
        if number == 1 {
            survey.record(id, number, opened(4));
        }
        let (ledgers, harms) = survey.restored();
        assert_eq!(ledgers.iter().map(|(id, _)| *id).collect::<Vec<_>>(), [10, 20, 30]);
        assert_eq!(harms, [Harm::Displaced { ledger: LedgerId(id), first: Position(4), entries: EntryId(2) }]);
    }
}

#[test]
fn the_line_goes_on_behind_a_gap_as_far_as_is_known_to_be_committed() {
    let mut survey = Survey::of(&[A]);
    survey.hold(10, 0, 0, None, &[(A, 9)]);
    survey.found.get_mut(&LedgerId(10)).unwrap().committed = Some(extent(4, 3));
    survey.hold(30, 2, 8, Some((20, 5)), &[(A, 2)]);
    let (ledgers, harms) = survey.restored();
    assert_eq!(states(&ledgers), [(10, State::Closed(extent(4, 3))), (30, State::Open)]);
    assert_eq!(harms, [Harm::Tail { from: Position(8) }, Harm::Gap { from: Position(3), until: Position(8) }]);
}

#[test]
fn a_record_that_nobody_holds_is_a_loss_only_if_a_holder_was_not_heard() {
    let lost = vec![Harm::Gap { from: Position(0), until: Position(4) }];
    for (heard, expected) in [(&[A, B, C][..], vec![]), (&[A, B], lost)] {
        let mut survey = Survey::of(heard);
        survey.record(10, 0, Record { state: State::Closed(extent(5, 4)), ..opened(0) });
        survey.hold(20, 1, 4, Some((10, 5)), &[(A, 2), (B, 2)]);
        let (ledgers, harms) = survey.restored();
        assert_eq!((states(&ledgers), harms), (vec![(20, State::Open)], expected));
    }
}

#[test]
fn what_the_store_has_deleted_stays_deleted() {
    let (mut survey, mut deleted) = (Survey::of(&[A, B, C]), opened(0));
    deleted.delete();
    survey.record(10, 0, deleted);
    survey.hold(10, 0, 0, None, &[(A, 5)]);
    assert_eq!(survey.restored(), (vec![], vec![]));
    assert!(Plan::new(&survey).logs.is_empty());
}

#[test]
fn an_old_order_to_drop_stands_only_if_the_copy_can_be_spared() {
    for (copies, expected) in [(&[(A, 5), (B, 5), (C, 5)][..], Copy::Drop), (&[(A, 5), (B, 5)], Copy::Complete)] {
        let (mut survey, mut record) = (Survey::of(&[A, B, C]), opened(0));
        record.close(extent(5, 4), [B, C]);
        record.holders.insert(A, Copy::Drop);
        survey.record(10, 0, record);
        survey.hold(10, 0, 0, None, copies);
        assert_eq!(survey.restored().0[0].1.holders[&A], expected);
    }
}

#[test]
fn the_record_of_another_ledger_with_the_same_id_gives_way_to_the_disks() {
    let mut survey = Survey::of(&[A, B, C]);
    survey.record(10, 7, opened(50));
    survey.hold(10, 0, 0, None, &[(A, 5), (B, 5)]);
    survey.found.get_mut(&LedgerId(10)).unwrap().impostors.insert(C);
    let (_, record) = survey.restored().0.remove(0);
    assert_eq!((record.first, record.holders[&C], record.ensemble), (Position(0), Copy::Drop, vec![A, B]));
}

#[test]
fn a_ledger_without_a_first_note_is_named_only_if_it_has_entries() {
    let mut survey = Survey::of(&[A]);
    for (id, entries) in [(10, 0), (20, 3)] {
        survey.found.insert(LedgerId(id), Found { copies: [(A, EntryId(entries))].into(), ..Found::default() });
    }
    assert_eq!((survey.restored().0, Plan::new(&survey).undescribed), (vec![], vec![LedgerId(20)]));
}

#[test]
fn a_ledger_that_loses_its_id_to_another_is_named_once_whichever_is_heard_first() {
    let note = |name: &str, first| Description {
        name: name.into(),
        key: record::key(&LogId::new(name), 0),
        record: opened(first),
        previous: None,
    };
    let copies = [(A, 5, note("log", 0)), (B, 3, note("fork", 7)), (C, 4, note("fork", 7))];
    for order in [[0, 1, 2], [1, 0, 2], [2, 1, 0]] {
        let (mut survey, mut found) = (Survey::of(&[A, B, C]), Found::default());
        let Description { key, record, .. } = note("fork", 7);
        survey.records.push(Ledger { id: LedgerId(10), key, revision: Revision(10), record });
        for (bookie, entries, note) in order.map(|at| copies[at].clone()) {
            found.add(bookie, EntryId(entries), Some(note), survey.records.first());
        }
        survey.found.insert(LedgerId(10), found);
        let harm = Harm::Displaced { ledger: LedgerId(10), first: Position(7), entries: EntryId(4) };
        assert_eq!(Plan::new(&survey).rivals, [("fork".into(), harm)]);
        assert_eq!(survey.restored().0[0].1.ensemble, [A]);
    }
}
