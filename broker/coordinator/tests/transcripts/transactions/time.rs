//! Transactions that outlive their timeout, and ids that nobody uses any more.

use super::script::Script;

#[test]
fn the_timeout_runs_from_the_first_partition_and_through_a_move() {
    Script::given("a starts timeout=30, 100s pass, a adds t:0, 20s pass, a adds t:1").play(
        "
        the coordinator moves
        9s pass
        1s passes
        < log: PrepareAbort 1/1 [t:0 t:1]
        < markers: Abort 1/1 [t:0 t:1]
        the markers land
        < log: CompleteAbort 1/1 []
        a commits
        < a: InvalidTxnState
        # Nobody has replaced the producer, so it may carry on.
        a aborts
        < a: 1/1
        ",
    );
}

#[test]
fn an_old_client_carries_on_after_a_timeout_with_a_bump() {
    Script::given("old starts, old adds t:0, 60s pass, the markers land, the coordinator moves").play(
        "
        old commits
        < old: ProducerFenced
        old bumps
        < log: Empty 1/1 []
        < old: 1/1
        ",
    );
}

#[test]
fn a_record_from_the_future_delays_the_abort_by_one_timeout_at_most() {
    Script::given("a starts, a adds t:0, the clock jumps -5000s, the coordinator moves").play(
        "
        59s pass
        1s passes
        < log: PrepareAbort 1/1 [t:0]
        < markers: Abort 1/1 [t:0]
        ",
    );
}

#[test]
fn an_idle_id_is_forgotten_and_its_producer_starts_afresh() {
    Script::given("a starts, 900s pass, a adds t:0, a commits, the markers land").play(
        "
        999s pass
        the coordinator moves
        1s passes
        < log: forgotten
        the coordinator moves
        a adds t:0
        < a: InvalidProducerIdMapping
        a bumps
        < log: Empty 2/0 []
        < a: 2/0
        ",
    );
}

#[test]
fn an_id_with_an_open_transaction_is_not_forgotten() {
    Script::given("a starts timeout=5000, a adds t:0").play(
        "
        4000s pass
        describe
        < Ongoing 1/0 [t:0], 1 open
        ",
    );
}
