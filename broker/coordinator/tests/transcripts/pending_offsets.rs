//! Offsets in transactions. A client `pends` them, and its coordinator's marker `completes` or `aborts` them.

use crate::script::{Script, two_members};

fn script() -> Script {
    Script::new().given("p uses producer=1 \n q uses producer=2")
}

#[test]
fn offsets_count_only_once_their_commit_marker_is_durable() {
    script().given("a commits t/0=1").play(
        "p pends t/0=5 t/1=7
         < log: pending offset offset
         < p: ok ok
         the coordinator moves
         a fetches
         < a: offsets [t/0=1], pending [t/0=5 t/1=7]
         the log stalls
         p completes
         a fetches
         the log catches up
         < log: Commit marker
         < a: offsets [t/0=5 t/1=7]
         < p: ok
         the coordinator moves
         a fetches
         < a: offsets [t/0=5 t/1=7]",
    );
}

#[test]
fn an_abort_drops_the_offsets_of_its_own_producer_in_every_group() {
    script().given("p pends t/0=5 \n q pends t/1=6 \n p uses group=other \n p pends t/0=7 \n p aborts").play(
        "q fetches
         < q: offsets [], pending [t/1=6]
         p fetches
         < p: offsets []
         # A later transaction does not bring them back.
         p completes
         < log: Commit marker
         < p: ok
         the coordinator moves
         q fetches
         < q: offsets [], pending [t/1=6]
         p fetches
         < p: offsets []",
    );
}

#[test]
fn the_commit_that_is_later_in_the_log_wins_whenever_the_markers_come() {
    let commits = "a commits t/0=1 \n p pends t/0=2 t/1=2 t/2=2 \n a commits t/1=3 \n q pends t/2=4";
    for reload in ["a fetches", "the coordinator moves"] {
        script().given(commits).given("q completes").given(reload).given("p completes").play(
            "a fetches
             < a: offsets [t/0=2 t/1=3 t/2=4]
             the coordinator moves
             a fetches
             < a: offsets [t/0=2 t/1=3 t/2=4]
             the log is compacted
             the coordinator moves
             a fetches
             < a: offsets [t/0=2 t/1=3 t/2=4]",
        );
    }
}

#[test]
fn records_share_a_write_only_with_others_of_their_own_transaction() {
    script().given("the log stalls \n p pends t/0=1 \n p pends t/1=1 \n q pends t/2=1 \n a commits t/3=1").play(
        "p completes
         the log catches up
         < log: pending offset offset
         < log: pending offset
         < log: offset
         < log: Commit marker
         < a: ok
         < p: ok
         < p: ok
         < p: ok
         < q: ok",
    );
}

#[test]
fn only_a_transactions_first_write_is_checked_with_its_coordinator() {
    script().play(
        "p asks
         < p: is checked
         p pends t/0=5:far-too-much-metadata
         < p: OffsetMetadataTooLarge
         p asks
         < p: is checked
         p pends t/0=5
         < log: pending offset
         < p: ok
         the coordinator moves
         p asks
         < p: is known
         p completes
         < log: Commit marker
         < p: ok
         p asks
         < p: is checked",
    );
}

#[test]
fn a_marker_between_the_check_and_the_write_refuses_the_write() {
    for earlier in ["q pends t/1=1", "p pends t/1=1"] {
        script().given(earlier).given("p asks \n p aborts").play(
            "p pends t/0=5
             < p: InvalidTxnState
             p fetches t/0
             < p: offsets []",
        );
    }
    script().given("p asks \n q aborts").play(
        "p pends t/0=5
         < log: pending offset
         < p: ok",
    );
}

#[test]
fn an_old_epoch_of_a_producer_or_of_its_coordinator_is_fenced() {
    script().given("p pends t/0=5 \n p asks \n new uses producer=1 epoch=1 coordinator=3 \n new aborts").play(
        "p pends t/0=6
         < p: InvalidProducerEpoch
         new pends t/0=7
         < log: pending offset
         < new: ok
         the coordinator moves
         p asks
         < p: InvalidProducerEpoch
         p completes
         < p: InvalidProducerEpoch
         new uses coordinator=2
         new completes
         < new: TransactionCoordinatorFenced
         new fetches
         < new: offsets [], pending [t/0=7]",
    );
}

#[test]
fn a_late_copy_of_a_marker_that_raised_the_epoch_leaves_the_next_transaction_open() {
    let ended = "p pends t/0=5 \n p uses epoch=1 raising \n p completes";
    script().given(ended).given("p pends t/0=6 \n the coordinator moves \n p completes").play(
        "p fetches
         < p: offsets [t/0=5], pending [t/0=6]",
    );
}

#[test]
fn a_producer_is_forgotten_a_day_after_its_last_marker_unless_its_transaction_is_open() {
    let fenced = "p uses epoch=1 \n q uses epoch=1 \n p aborts \n q aborts \n q pends t/0=1 \n p uses epoch=0";
    script().given(fenced).given("86399s pass \n the sweep runs").play(
        "p asks
         < p: InvalidProducerEpoch
         1s passes
         the sweep runs
         p asks
         < p: is checked
         q asks
         < q: is known",
    );
}

#[test]
fn a_transaction_that_names_a_member_commits_only_in_its_generation() {
    script().given(two_members!("producer=3", "producer=4")).given("b leaves \n c joins").play(
        "b pends t/0=5
         < b: UnknownMemberId
         a pends t/0=5
         < log: pending offset
         < a: ok
         # Producers from before there were member ids in this request name nobody.
         p pends t/1=5
         < log: pending offset
         < p: ok
         a uses group=unknown
         a pends t/0=5
         < a: IllegalGeneration
         p uses group=
         p pends t/0=5
         < p: InvalidGroupId",
    );
}

#[test]
fn memory_the_log_and_the_compacted_log_agree_after_any_history() {
    for seed in 0..50 {
        let (mut rng, mut steady, mut restless) = (fastrand::Rng::with_seed(seed), script(), script());
        for offset in 0..40 {
            let (who, partition) = (rng.choice(["p", "q"]).unwrap(), rng.u8(0..2));
            let action = match rng.u8(0..12) {
                0..4 => format!("{who} pends t/{partition}={offset}"),
                4..6 => format!("{who} completes"),
                6..8 => format!("{who} aborts"),
                8..10 => format!("{who} commits t/{partition}={offset}"),
                10 => format!("{who} deletes t/{partition}"),
                _ => format!("{who} deletes the group"),
            };
            steady.act(&action);
            restless.act(&action);
            let compaction = format!("the log is compacted but for {}", rng.usize(..6));
            restless.act(if rng.bool() { &compaction } else { "the coordinator moves" });
            assert_eq!(restless.act("a fetches"), steady.act("a fetches"), "seed {seed}, after `{action}`");
        }
    }
}
