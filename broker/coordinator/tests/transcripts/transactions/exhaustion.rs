//! What happens when a producer id runs out of epochs.

use super::script::Script;

const EXHAUSTED: &str = "a starts, the epoch leaps to 32766";

#[test]
fn a_commit_in_the_last_epoch_marks_under_the_old_id_and_hands_out_a_new_one() {
    Script::given(&format!("{EXHAUSTED}, a adds t:0")).play(
        "
        a commits
        < log: PrepareCommit 1/32767 [t:0]
        < a: 2/0
        < markers: Commit 1/32767 [t:0]
        a adds t:1
        < a waits for markers
        the coordinator moves
        < markers: Commit 1/32767 [t:0]
        the markers land
        < log: CompleteCommit 2/0 []
        the coordinator moves
        a commits as=1/32766
        < a: 2/0
        a adds t:1
        < log: Ongoing 2/0 [t:1]
        < a: ok
        late commits as=1/32766
        < late: InvalidProducerIdMapping
        ",
    );
}

#[test]
fn a_bump_in_the_last_epoch_gets_a_new_id_and_its_retry_the_same_one() {
    Script::given(EXHAUSTED).play(
        "
        a bumps
        < log: Empty 2/0 []
        < a: 2/0
        the coordinator moves
        a bumps as=1/32766
        < log: Empty 2/0 []
        < a: 2/0
        late bumps as=1/32765
        < late: ProducerFenced
        ",
    );
}

#[test]
fn a_new_producer_fences_one_in_the_last_epoch() {
    Script::given(&format!("{EXHAUSTED}, a adds t:0")).play(
        "
        b starts
        < b waits for markers
        < log: PrepareAbort 1/32767 [t:0]
        < markers: Abort 1/32767 [t:0]
        the markers land
        < log: CompleteAbort 1/32767 []
        b starts
        < log: Empty 2/0 []
        < b: 2/0
        a bumps
        < a: ProducerFenced
        ",
    );
}

#[test]
fn the_epoch_that_a_timeout_spends_is_never_used_or_given_out() {
    for (request, state) in [("aborts", "CompleteAbort"), ("bumps", "Empty")] {
        Script::given(&format!("{EXHAUSTED}, a adds t:0, 60s pass, the markers land")).play(&format!(
            "
            b adds t:0 as=1/32767
            < b: ProducerFenced
            b aborts as=1/32767
            < b: ProducerFenced
            a {request}
            < log: {state} 2/0 []
            < a: 2/0
            "
        ));
    }
}
