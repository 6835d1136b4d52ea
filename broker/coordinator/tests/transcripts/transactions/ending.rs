//! Commits and aborts in both versions, with their retries, and what the log and a move do to them.

use super::script::Script;

#[test]
fn an_old_client_adds_its_partitions_and_keeps_its_epoch() {
    Script::new().play(
        "
        old starts
        < log: Empty 1/0 []
        < old: 1/0
        old commits
        < old: InvalidTxnState
        old adds t:0 t:1
        < log: Ongoing 1/0 [t:0 t:1]
        < old: ok
        old adds t:1
        < old: ok
        old verifies t:1 u:0
        < old: [t:1]
        old commits
        < log: PrepareCommit 1/0 [t:0 t:1]
        < old: 1/0
        < markers: Commit 1/0 [t:0 t:1]
        a marker lands in t:0
        describe
        < PrepareCommit 1/0 [t:1], 1 open
        a marker lands in t:1
        < log: CompleteCommit 1/0 []
        old verifies t:1
        < old: []
        old commits
        < old: 1/0
        old aborts
        < old: InvalidTxnState
        describe
        < CompleteCommit 1/0 [], 0 open
        ",
    );
}

#[test]
fn the_second_version_raises_the_epoch_so_late_requests_miss_the_next_transaction() {
    Script::given("a starts, a adds t:0").play(
        "
        a commits
        < log: PrepareCommit 1/1 [t:0]
        < a: 1/1
        < markers: Commit 1/1 [t:0]
        the markers land
        < log: CompleteCommit 1/1 []
        late adds t:1 as=1/0
        < late: ProducerFenced
        a adds t:1
        < log: Ongoing 1/1 [t:1]
        < a: ok
        late commits as=1/0
        < late: ProducerFenced
        late aborts as=1/0
        < late: ProducerFenced
        ",
    );
}

#[test]
fn the_second_version_judges_an_end_by_the_state_and_the_epoch() {
    let empty = "a starts, a bumps";
    let (committed, aborted) =
        ("a starts, a adds t:0, a commits, the markers land", "a starts, a adds t:0, a aborts, the markers land");
    // Each history leaves the producer at 1/1.
    for (history, retried_abort, retried_commit) in [
        (empty, "ProducerFenced", "ProducerFenced"),
        (committed, "InvalidTxnState", "1/1"),
        (aborted, "1/1", "InvalidTxnState"),
    ] {
        Script::given(history).play(&format!(
            "
            a aborts as=1/0
            < a: {retried_abort}
            a commits as=1/0
            < a: {retried_commit}
            a commits as=1/1
            < a: InvalidTxnState
            a aborts as=1/2
            < a: ProducerFenced
            a aborts as=2/1
            < a: InvalidProducerIdMapping
            a aborts as=1/1
            < log: PrepareAbort 1/2 []
            < a: 1/2
            < markers: Abort 1/2 []
            the markers land
            < log: CompleteAbort 1/2 []
            "
        ));
    }
}

#[test]
fn nothing_changes_an_id_while_its_markers_are_under_way() {
    Script::given("a starts, a adds t:0, a commits").play(
        "
        a adds t:1
        < a waits for markers
        a verifies t:0
        < a waits for markers
        a aborts
        < a waits for markers
        b starts
        < b waits for markers
        2000s pass
        the markers land
        < log: CompleteCommit 1/1 []
        ",
    );
}

#[test]
fn an_old_clients_repeated_end_is_answered_at_once_lest_it_end_the_next_transaction() {
    Script::given("old starts, old adds t:0, old commits").play(
        "
        old commits
        < old: 1/0
        old aborts
        < old: InvalidTxnState
        ",
    );
}

#[test]
fn neither_markers_nor_answers_leave_before_the_decision_is_durable() {
    Script::given("old starts, old adds t:0").play(
        "
        the log stalls
        old commits
        old commits
        the log catches up
        < log: PrepareCommit 1/0 [t:0]
        < old: 1/0
        < markers: Commit 1/0 [t:0]
        < old: 1/0
        ",
    );
}

#[test]
fn a_decision_that_never_reached_the_log_may_go_the_other_way() {
    Script::given("a starts, a adds t:0").play(
        "
        the log stalls
        a commits
        the coordinator moves
        a aborts
        < log: PrepareAbort 1/1 [t:0]
        < a: 1/1
        < markers: Abort 1/1 [t:0]
        ",
    );
}

#[test]
fn the_next_coordinator_sends_every_marker_again_and_knows_the_retry() {
    Script::given("a starts, a adds t:0 t:1, a commits, a marker lands in t:0").play(
        "
        the coordinator moves
        < markers: Commit 1/1 [t:0 t:1]
        the markers land
        < log: CompleteCommit 1/1 []
        a commits as=1/0
        < a: 1/1
        ",
    );
}

#[test]
fn an_unknown_id_has_no_producer() {
    for request in ["adds t:0", "verifies t:0", "commits", "aborts"] {
        Script::new().play(&format!("a {request} as=1/0 \n < a: InvalidProducerIdMapping"));
    }
}
