//! The plans for single records, what they add up to, and where they lead from any start.

use std::time::Duration;

use daybook_ledger::audit::{Obstacle, Reach};
use daybook_ledger::protocol::{Health, Room};
use daybook_ledger::record::{self, Copy, Extent, Ledger, Record, State};
use daybook_ledger::registry::{Registration, Service};
use daybook_ledger::{BookieId, LedgerId, LogId, Position, Presence};
use daybook_metadata::Revision;
use tokio::time::Instant;

use super::census::{Census, MAX_PULLING, MAX_STEPS};
use super::plan::{Problem, Step, plan};
use super::roster::{Member, Roster, Sight};

/// A word for each bookie, from id 0: its zone, or `-` for none, then whatever is the matter with it.
fn roster(text: &str) -> Roster {
    let member = |word: &str| {
        let has = |matter| word.contains(matter);
        let reaches =
            [("away", Reach::Away), ("lost", Reach::Lost), ("retired", Reach::Lost), ("superseded", Reach::Superseded)];
        let services = [("draining", Service::Draining), ("retired", Service::Retired)];
        Member {
            zone: Some(word[..1].to_owned()).filter(|zone| zone != "-"),
            service: services.into_iter().find(|it| has(it.0)).map_or(Service::Active, |it| it.1),
            reach: reaches.into_iter().find(|it| has(it.0)).map_or(Reach::Connected, |it| it.1),
            full: has("full"),
        }
    };
    Roster::new((0..).map(BookieId).zip(text.split(' ').map(member)).collect())
}

/// A letter for each bookie: its copy is `C`omplete, `I`ncomplete, `S`talled or to be `D`ropped, or it has none. The
/// first three are the members.
fn closed(copies: usize, letters: &str) -> Ledger {
    let listed = (0..).map(BookieId).zip(letters.chars()).filter(|&(_, letter)| letter != '.');
    let copy = |letter| match letter {
        'C' => Copy::Complete,
        'D' => Copy::Drop,
        _ => Copy::Incomplete,
    };
    let record = Record {
        generation: Default::default(),
        id: None,
        epoch: Default::default(),
        first: Position(0),
        ensemble: ids([0, 1, 2]),
        quorum: 2,
        copies,
        minimum_copies: 1,
        state: State::Closed(Extent { size: 100, ..Extent::empty(Position(0)) }),
        holders: listed.clone().map(|(id, letter)| (id, copy(letter))).collect(),
        stalled: listed.filter(|&(_, letter)| letter == 'S').map(|(id, _)| id).collect(),
        output: None,
    };
    Ledger { id: LedgerId(1), key: record::key(&LogId::new("log"), 0), revision: Revision(1), record }
}

fn numbered(log: &str, number: u64, ledger: Ledger) -> Ledger {
    Ledger { id: LedgerId(number), key: record::key(&LogId::new(log), number), ..ledger }
}

fn ids<const N: usize>(numbers: [u64; N]) -> Vec<BookieId> {
    numbers.map(BookieId).into()
}

fn step(bookies: &str, copies: usize, letters: &str) -> Option<Step> {
    plan(&closed(copies, letters), &roster(bookies)).step
}

async fn census(bookies: &str, ledgers: impl IntoIterator<Item = Ledger>) -> Census {
    let mut census = Census::default();
    census.plan_all(roster(bookies)).await;
    ledgers.into_iter().for_each(|ledger| census.put(ledger));
    census
}

#[test]
fn a_copy_is_added_for_a_holder_that_will_not_do_and_not_for_one_that_is_expected() {
    for matter in ["lost", "superseded", "draining"] {
        assert_eq!(step(&format!("- - -{matter} -"), 3, "CCC."), Some(Step::Add(ids([3]))), "{matter}");
        assert_eq!(step(&format!("- - -{matter} -"), 3, "CCI."), Some(Step::Add(ids([3]))), "{matter}");
    }
    assert_eq!(step("- - -full -", 3, "CCI."), Some(Step::Add(ids([3]))));
    assert_eq!(step("- - - -", 3, "CCS."), Some(Step::Add(ids([3]))));
    assert_eq!(step("- - - -", 3, "CC.."), Some(Step::Add(ids([2, 3]))));
    for (bookies, letters) in
        [("- - -away -", "CCC."), ("- - -away -", "CCI."), ("- - -full -", "CCC."), ("- - - -", "SSS.")]
    {
        assert_eq!(step(bookies, 3, letters), None, "{bookies}, {letters}");
    }
}

#[test]
fn nothing_is_added_without_a_source_or_on_a_bookie_that_cannot_take_it() {
    assert_eq!(step("-lost -lost -", 2, "CC."), None);
    assert_eq!(step("- -full -away -draining -retired", 2, "C...."), None);
    assert_eq!(step("- -", 2, "CD"), None, "a drop is final");
}

#[test]
fn a_copy_is_dropped_only_while_enough_are_complete_connected_and_staying() {
    assert_eq!(step("-draining - - -", 3, "CCCC"), Some(Step::Drop(ids([0]))));
    assert_eq!(step("- - - -", 3, "CCCC"), Some(Step::Drop(ids([3]))));
    assert_eq!(step("- - - -", 3, "CCCI"), Some(Step::Drop(ids([3]))));
    assert_eq!(step("-full - - -", 3, "CCCC"), Some(Step::Drop(ids([0]))));
    assert_eq!(step("-draining - - -", 3, "CCCI"), None);
    assert_eq!(step("-draining -away - -", 3, "CCCC"), None);
    assert_eq!(step("- - -away -", 3, "CCCC"), None);
    assert_eq!(step("- - -lost -", 3, "CCCC"), None);
}

#[test]
fn fewer_copies_relieve_every_bookie() {
    let dropped = |number| plan(&numbered("log", number, closed(2, "CCC")), &roster("- - -")).step;
    for bookie in 0..3 {
        let share = (0..300).filter(|&number| dropped(number) == Some(Step::Drop(ids([bookie])))).count();
        assert!((70..130).contains(&share), "bookie {bookie} drops {share} of 300");
    }
}

#[test]
fn zones_are_put_right_by_adding_first() {
    let problems = |bookies, letters| plan(&closed(3, letters), &roster(bookies)).problems;
    assert_eq!(step("a b c a b c", 3, "CC...."), Some(Step::Add(ids([2, 5]))));
    assert_eq!(step("a b c:lost a", 3, "CC.C"), None);
    assert_eq!(problems("a b c:lost a", "CC.C"), [Problem::BadlyZoned]);
    assert_eq!(step("a b c a", 3, "CC.C"), Some(Step::Add(ids([2]))));
    assert_eq!(step("a b c a", 3, "CCIC"), None);
    assert_eq!(step("a b c a", 3, "CCCC"), Some(Step::Drop(ids([3]))));
    assert_eq!((step("a b a b", 3, "CCC."), problems("a b a b", "CCC.")), (None, vec![]));
}

#[test]
fn only_retired_ids_are_taken_off_records_and_never_off_an_open_one() {
    let in_state = |state| {
        let mut ledger = closed(2, "CDD.C");
        ledger.record.state = state;
        plan(&ledger, &roster("- -retired -lost")).step
    };
    assert_eq!(in_state(closed(2, "").record.state), Some(Step::Strike(ids([1]))));
    assert_eq!(in_state(State::Deleted), Some(Step::Strike(ids([1]))));
    assert_eq!(in_state(State::Open), None);
}

#[test]
fn an_unlinked_output_is_abandoned_once_a_holder_is_not_expected_back() {
    let mut output = closed(3, "III");
    let rewritten = record::Rewritten { through: Position(0), due: None };
    (output.record.state, output.record.output) = (State::Open, Some(record::Output { replaces: 0..=1, rewritten }));
    let steps = ["- - -away", "- - -lost", "- - -retired"].map(|bookies| plan(&output, &roster(bookies)).step);
    assert_eq!(steps, [None, Some(Step::Abandon), Some(Step::Abandon)]);
}

#[test]
fn what_blocks_a_drain_is_named() {
    for (bookies, letters, expected) in [
        ("-draining - -", "CC.", None),
        ("-draining - -", "CCI", None),
        ("-draining - -", "DCC", None),
        ("-draining - -full", "CC.", Some(Obstacle::NoTarget)),
        ("-draining - -", "CCS", Some(Obstacle::Unreadable)),
        ("-draining:away - -", "C..", Some(Obstacle::Unreadable)),
        ("-draining -away -", "CCC", Some(Obstacle::HolderAway)),
        ("-draining:away - -", "DCC", Some(Obstacle::HolderAway)),
    ] {
        let found =
            plan(&closed(2, letters), &roster(bookies)).problems.into_iter().find_map(|problem| match problem {
                Problem::Blocks(BookieId(0), obstacle) => Some(obstacle),
                _ => None,
            });
        assert_eq!(found, expected, "{bookies}, {letters}");
    }
}

#[test]
fn an_absence_counts_only_for_as_long_as_it_has_been_watched() {
    let start = Instant::now();
    let registration = |id, address: &str| Registration {
        id: BookieId(id),
        address: address.into(),
        zone: None,
        service: Service::Active,
    };
    let registry =
        [registration(0, "me"), registration(1, "silent"), registration(2, "wiped"), registration(3, "wiped")];
    let connected = Presence::Connected(Health { room: Room::Plenty, free_bytes: 1, leaving: false });
    let reaches = |watched_from, now| {
        let presences = (0..).map(BookieId).zip([Presence::Away(start); 3].into_iter().chain([connected])).collect();
        let [watching_since, now] = [watched_from, now].map(|seconds| start + Duration::from_secs(seconds));
        let sight = Sight { me: BookieId(0), presences, watching_since, now };
        let roster = Roster::take(registry.iter(), &sight, Duration::from_secs(600));
        [0, 1, 2].map(|id| roster.get(BookieId(id)).reach)
    };
    assert_eq!(reaches(0, 5), [Reach::Connected, Reach::Away, Reach::Away]);
    assert_eq!(reaches(0, 600), [Reach::Connected, Reach::Lost, Reach::Superseded]);
    assert_eq!(reaches(500, 600), [Reach::Connected, Reach::Away, Reach::Superseded]);
}

#[tokio::test]
async fn a_bookie_is_handed_a_bounded_number_of_copies_and_the_most_endangered_first() {
    let safer = (0..100).map(|number| numbered("a-safer", number, closed(3, "CCC.")));
    let endangered = (0..5).map(|number| numbered("b-endangered", number, closed(2, ".CC.")));
    let stalled = (0..100).map(|number| numbered("c-stalled", number, closed(2, "C..S")));
    let mut census = census("- - -lost -", safer.chain(endangered).chain(stalled)).await;
    let to_the_empty_one = |targets: &[BookieId]| targets.contains(&BookieId(3)).then_some(BookieId(3));

    let steps = census.next_steps(to_the_empty_one);
    assert_eq!(steps.len(), MAX_STEPS.min(MAX_PULLING as usize));
    assert!(steps[..5].iter().all(|(_, ledger)| ledger.key.contains("endangered")));
    steps.into_iter().for_each(|(_, ledger)| census.put(Ledger { revision: Revision(2), ..ledger }));
    assert_eq!(census.next_steps(to_the_empty_one), []);

    census.put(Ledger { revision: Revision(3), ..numbered("a-safer", 0, closed(3, "CCCC")) });
    assert_eq!(census.next_steps(to_the_empty_one).len(), 1);
}

#[tokio::test]
async fn a_superseded_id_is_retired_only_once_nothing_depends_on_it() {
    let mut open = numbered("open", 0, closed(2, "III"));
    open.record.state = State::Open;
    let ledgers = [open, numbered("single", 0, closed(1, "C..")), numbered("repaired", 0, closed(2, "CCC"))];
    let mut census = census("-superseded - -", ledgers.clone()).await;
    for ledger in &ledgers[..2] {
        assert_eq!(census.to_retire().count(), 0);
        census.remove(&ledger.key);
    }
    assert_eq!(census.to_retire().collect::<Vec<_>>(), ids([0]));
}

/// Holders do at once what they are told, if they can.
#[tokio::test]
async fn from_any_start_the_steps_end_and_cost_no_wanted_copy_and_the_sums_stay_true() {
    const MATTERS: [&str; 9] = ["", "", "", "", ":away", ":lost", ":draining", ":retired", ":full"];
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut word =
            || format!("{}{}", random.choice(["a", "b", "c", "-"]).unwrap(), random.choice(MATTERS).unwrap());
        let bookies = [(); 6].map(|()| word()).join(" ");
        let letters: String = (0..6).map(|_| random.choice(['C', 'C', 'I', 'D', '.', '.']).unwrap()).collect();
        let (roster, mut ledger) = (roster(&bookies), closed(random.usize(1..5), &letters));
        let case = format!("seed {seed}: {bookies}, {letters}");
        let mut kept = census(&bookies, [ledger.clone()]).await;
        for round in 0.. {
            assert!(round < 20, "{case}: it does not end");
            let before = ledger.clone();
            if let Some((_, stepped)) = kept.next_steps(|targets| random.choice(targets).copied()).pop() {
                let reachable = |ledger| plan(ledger, &roster).reachable.min(before.record.copies);
                assert_eq!(reachable(&stepped), reachable(&before), "{case}");
                let was_dropped = |id| before.record.holders.get(id) == Some(&Copy::Drop);
                assert!(stepped.record.holders.iter().all(|(id, &it)| it == Copy::Drop || !was_dropped(id)), "{case}");
                ledger = stepped;
            } else {
                ledger.record.holders.retain(|&id, copy| {
                    let member = roster.get(id);
                    if *copy == Copy::Incomplete && member.is_connected() && !member.full {
                        *copy = Copy::Complete;
                    }
                    *copy != Copy::Drop || !member.is_connected()
                });
            }
            if ledger == before {
                break;
            }
            ledger.revision.0 += 1;
            kept.put(ledger.clone());
        }
        assert_eq!(kept.report(BookieId(0)), census(&bookies, [ledger]).await.report(BookieId(0)), "{case}");
    }
}
