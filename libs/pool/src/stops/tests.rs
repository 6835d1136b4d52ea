//! Bookie 0 is the one that would stop. A pool and a ledger each have a letter for every bookie.

use daybook_admin::Hazard::{self, *};
use daybook_ledger::record::{Copy, Extent, Record, State};
use daybook_ledger::{BookieId, EntryId, Position};

use super::rules::Weight::{self, Blocks, Warns};
use super::rules::{Condition, Member, committed_at_most, judge};

type Verdict = Option<(Weight, Hazard, Vec<u64>)>;

fn marked(letters: &str, wanted: &str) -> Vec<BookieId> {
    (0..).zip(letters.chars()).filter(|&(_, letter)| wanted.contains(letter)).map(|(id, _)| BookieId(id)).collect()
}

/// A copy is `w`hole, `p`artial, `s`talled or being `d`ropped.
fn record(state: State, held: &str, (copies, minimum_copies): (usize, usize)) -> Record {
    let (generation, id, epoch, first, output) = Default::default();
    let (ensemble, stalled) = (marked(held, "wps"), marked(held, "s").into_iter().collect());
    let kinds = [("w", Copy::Complete), ("ps", Copy::Incomplete), ("d", Copy::Drop)];
    let holders = kinds.iter().flat_map(|&(kind, copy)| marked(held, kind).into_iter().map(move |id| (id, copy)));
    let (holders, quorum) = (holders.collect(), minimum_copies.max(ensemble.len() / 2 + 1));
    Record { generation, id, epoch, first, ensemble, quorum, copies, minimum_copies, state, holders, stalled, output }
}

/// A bookie is `u`p, `f`ull, `a`way, `d`raining or `r`etired.
fn verdict(state: State, pool: &str, held: &str, copies: (usize, usize)) -> Verdict {
    let member = |letter| {
        let condition = match letter {
            'f' => Condition::Full,
            'a' => Condition::Away,
            _ => Condition::Writable,
        };
        Member { condition, is_draining: letter == 'd' }
    };
    let serving = (0..).zip(pool.chars()).filter(|&(_, letter)| letter != 'r');
    let roster = serving.map(|(id, letter)| (BookieId(id), member(letter))).collect();
    let finding = judge(BookieId(0), &record(state, held, copies), &marked(held, "w"), &roster)?;
    Some((finding.weight, finding.hazard, finding.bookies.iter().map(|id| id.0).collect()))
}

fn closed(pool: &str, held: &str, copies: (usize, usize)) -> Verdict {
    verdict(State::Closed(Extent::empty(Position(0))), pool, held, copies)
}

fn open(pool: &str, held: &str, copies: (usize, usize)) -> Verdict {
    verdict(State::Open, pool, held, copies)
}

#[test]
fn a_ledger_with_all_its_copies_has_nothing_to_say_whatever_else_is_wrong_with_the_pool() {
    for pool in ["uuu", "fff", "udu", "uuua", "auu"] {
        assert_eq!((closed(pool, "www", (3, 2)), open(pool, "www", (3, 2))), (None, None), "{pool}");
    }
}

#[test]
fn a_stop_waits_through_every_stage_of_the_last_one() {
    assert_eq!(closed("uua", "www", (3, 2)), Some((Blocks, BookieAway, vec![2])));
    assert_eq!(open("uua", "ww", (3, 2)), Some((Blocks, BookieAway, vec![2])));
    assert_eq!(open("uuu", "ww", (3, 2)), Some((Blocks, Open, vec![])));
    assert_eq!(open("uuu", "wwp", (3, 2)), Some((Blocks, Open, vec![])));
    for held in ["ww", "wwp", "wwd"] {
        assert_eq!(closed("uuu", held, (3, 2)), Some((Blocks, Repairing, vec![])), "{held}");
    }
}

#[test]
fn it_waits_for_a_copy_that_can_come_back_though_the_minimum_is_safe() {
    assert_eq!(closed("uuu", "wwp", (3, 1)), Some((Blocks, Repairing, vec![])));
    assert_eq!(closed("uua", "www", (3, 1)), Some((Blocks, BookieAway, vec![2])));
}

#[test]
fn the_bookie_that_lacks_the_copy_may_stop_again_unless_another_lacks_it_too() {
    assert_eq!(
        [closed("auu", "pww", (3, 2)), closed("auu", "-ww", (3, 2)), open("auu", "pww", (3, 2))],
        [None, None, None]
    );
    assert_eq!(open("auu", "ppw", (3, 2)), Some((Blocks, Open, vec![])));
}

#[test]
fn a_bookie_that_is_gone_is_named_until_its_copies_are_made_elsewhere() {
    assert_eq!(closed("uuau", "www", (3, 2)), Some((Blocks, BookieAway, vec![2])));
    assert_eq!(closed("uuau", "wwwp", (3, 2)), Some((Blocks, Repairing, vec![])));
    assert_eq!(closed("uuau", "wwww", (3, 2)), None);
    assert_eq!(closed("uuru", "www", (3, 2)), Some((Blocks, Repairing, vec![])));
}

#[test]
fn a_ledger_that_can_never_keep_its_minimum_only_warns() {
    assert_eq!(closed("uuu", "w", (1, 1)), Some((Warns, NoSpareCopy, vec![])));
    assert_eq!(open("uuu", "www", (3, 3)), Some((Warns, NoSpareCopy, vec![])));
    assert_eq!(open("uu", "ww", (3, 2)), Some((Warns, TooFewBookies, vec![])));
    assert_eq!(closed("uur", "www", (3, 2)), Some((Warns, TooFewBookies, vec![])));
    assert_eq!(closed("uud", "ww", (3, 2)), Some((Warns, TooFewBookies, vec![])));
    assert_eq!(closed("uf", "w", (2, 2)), Some((Warns, NoRoom, vec![1])));
    assert_eq!(closed("uu", "ww", (3, 1)), None);
}

#[test]
fn such_a_ledger_still_waits_for_the_copies_that_it_can_have() {
    assert_eq!(closed("ua", "ww", (2, 2)), Some((Blocks, BookieAway, vec![1])));
    assert_eq!(open("uud", "ww", (3, 2)), Some((Blocks, Open, vec![])));
}

#[test]
fn a_copy_that_waiting_cannot_bring_back_blocks_only_for_the_minimum() {
    assert_eq!(closed("uuf", "wwp", (3, 2)), Some((Blocks, NoRoom, vec![2])));
    assert_eq!(closed("uuf", "wwp", (3, 1)), Some((Warns, NoRoom, vec![2])));
    assert_eq!(closed("uuu", "wws", (3, 2)), Some((Blocks, Stalled, vec![2])));
    assert_eq!(closed("uuu", "wws", (3, 1)), Some((Warns, Stalled, vec![2])));
    assert_eq!(closed("uuuu", "wws", (3, 2)), Some((Blocks, Repairing, vec![])));
}

#[test]
fn a_ledger_that_nobody_has_whole_only_warns() {
    assert_eq!(closed("uuu", "sss", (3, 2)), Some((Warns, Unreadable, vec![])));
    assert_eq!(closed("uur", "ssw", (3, 2)), Some((Warns, Unreadable, vec![])));
    assert_eq!(closed("uuu", "dss", (3, 2)), None);
}

#[test]
fn an_entry_may_be_committed_if_a_quorum_may_have_it() {
    let committed = |lengths: &[u32]| {
        let lengths = (0..).zip(lengths).map(|(id, &length)| (BookieId(id), EntryId(length))).collect();
        committed_at_most(&record(State::Open, "www", (3, 2)), &lengths).0
    };
    assert_eq!([&[5, 9, 7][..], &[5, 9], &[5], &[]].map(committed), [7, 9, 5, 0]);
}
