//! New producers that fence old ones, and producers that ask for their own next epoch.

use super::script::Script;

#[test]
fn a_new_producer_aborts_the_open_transaction_and_fences_its_producer() {
    Script::given("old starts, old adds t:0").play(
        "
        b starts
        < b waits for markers
        < log: PrepareAbort 1/1 [t:0]
        < markers: Abort 1/1 [t:0]
        old commits
        < old: ProducerFenced
        the markers land
        < log: CompleteAbort 1/1 []
        b starts
        < log: Empty 1/2 []
        < b: 1/2
        old adds t:0
        < old: ProducerFenced
        old verifies t:0
        < old: ProducerFenced
        old bumps
        < old: ProducerFenced
        old bumps as=1/1
        < old: ProducerFenced
        ",
    );
}

#[test]
fn a_new_producer_lets_a_decided_commit_stand() {
    Script::given("a starts, a adds t:0, a commits, b starts").play(
        "
        the markers land
        < log: CompleteCommit 1/1 []
        b starts
        < log: Empty 1/2 []
        < b: 1/2
        ",
    );
}

#[test]
fn a_retried_bump_gets_the_same_epoch_even_from_the_next_coordinator() {
    Script::given("a starts").play(
        "
        a bumps
        < log: Empty 1/1 []
        < a: 1/1
        the coordinator moves
        a bumps as=1/0
        < log: Empty 1/1 []
        < a: 1/1
        a bumps as=1/2
        < a: ProducerFenced
        a bumps as=7/1
        < a: ProducerFenced
        ",
    );
}

#[test]
fn a_bump_aborts_the_producers_own_transaction_but_not_a_strangers() {
    Script::given("a starts, a adds t:0").play(
        "
        b bumps as=7/0
        < b: ProducerFenced
        a bumps
        < a waits for markers
        < log: PrepareAbort 1/1 [t:0]
        < markers: Abort 1/1 [t:0]
        the markers land
        < log: CompleteAbort 1/1 []
        a bumps
        < log: Empty 1/1 []
        < a: 1/1
        ",
    );
}
