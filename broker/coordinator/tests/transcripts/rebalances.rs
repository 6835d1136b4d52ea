//! How a group gets from one generation to the next.

use std::time::Duration;

use daybook_coordinator::Config;

use crate::script::{Script, two_members};

fn with_initial_delay() -> Script {
    Script::with(Config { initial_rebalance_delay: Duration::from_secs(3), ..crate::config() })
}

#[test]
fn a_newcomer_starts_a_rebalance_that_waits_for_everyone() {
    Script::new().given(two_members!("", "")).play(
        "c joins
         a heartbeats
         < a: RebalanceInProgress
         a syncs
         < a: RebalanceInProgress
         a joins
         b joins
         < a: generation 3 on range, led by a, of [a b c]
         < b: generation 3 on range, led by a
         < c: generation 3 on range, led by a
         b syncs b=everything
         a syncs a=0 b=1
         < log: group
         < a: assigned [0]
         < b: assigned [1]
         c syncs
         < c: assigned []",
    );
}

#[test]
fn a_rebalance_completes_at_once_when_its_last_absentee_leaves() {
    Script::new().given(two_members!("", "")).play(
        "c joins
         b joins
         a leaves
         < a: ok
         < b: generation 3 on range, led by c
         < c: generation 3 on range, led by c, of [b c]",
    );
}

#[test]
fn a_rebalance_completes_at_once_when_the_holder_of_an_unused_id_leaves() {
    Script::new().given(two_members!("", "")).play(
        "c joins id-first
         < c: MemberIdRequired
         a joins
         b joins
         c leaves
         < a: generation 3 on range, led by a, of [a b]
         < b: generation 3 on range, led by a
         < c: ok",
    );
}

#[test]
fn a_member_that_does_not_join_in_time_is_dropped_and_those_who_wait_do_not_expire() {
    Script::new().given(two_members!("", "session=100")).play(
        "a joins
         59s pass
         b heartbeats
         < b: RebalanceInProgress
         1s passes
         < a: generation 3 on range, led by a, of [a]
         b heartbeats
         < b: UnknownMemberId
         # The answer started a's session again.
         10s pass
         < log: group
         describe
         < Empty []",
    );
}

#[test]
fn a_newcomer_does_not_wait_for_ever() {
    Script::new().given("a joins session=1000 rebalance=900 \n a syncs").play(
        "b joins
         299s pass
         1s passes
         < b: UnknownMemberId",
    );
}

#[test]
fn a_leader_that_never_assigns_is_replaced() {
    Script::new().given("a joins session=100 \n b joins \n a joins").play(
        "b syncs
         59s pass
         a heartbeats
         < a: ok
         1s passes
         < b: RebalanceInProgress
         b joins
         < b: generation 3 on range, led by b, of [b]",
    );
}

#[test]
fn a_follower_that_never_asks_for_its_share_is_removed() {
    Script::new().given("a joins session=100 \n b joins session=100 \n a joins \n a syncs a=0 b=1").play(
        "60s pass
         describe
         < PreparingRebalance [a=0]",
    );
}

#[test]
fn a_change_while_assignments_are_awaited_starts_over() {
    Script::new().given("a joins \n b joins \n a joins").play(
        "b syncs
         c joins
         < b: RebalanceInProgress
         a syncs a=0 b=1
         < a: RebalanceInProgress",
    );
}

#[test]
fn a_repeated_request_is_harmless_and_each_one_is_answered() {
    Script::new().given(two_members!("", "")).play(
        "b joins
         < b: generation 2 on range, led by a
         a joins
         a joins
         < a: RebalanceInProgress
         b joins
         < a: generation 3 on range, led by a, of [a b]
         < b: generation 3 on range, led by a
         a joins
         < a: generation 3 on range, led by a, of [a b]
         b syncs
         b syncs
         < b: RebalanceInProgress
         a syncs a=1 b=0
         < log: group
         < a: assigned [1]
         < b: assigned [0]
         a syncs a=changed
         < a: assigned [1]",
    );
}

#[test]
fn a_sync_for_another_protocol_is_refused() {
    Script::new().given("a joins claims=sticky").play(
        "a syncs
         < a: InconsistentGroupProtocol",
    );
}

#[test]
fn cooperative_members_commit_throughout_and_rebalance_a_second_time() {
    Script::new().given("a joins protocols=cooperative says=a:0,1 \n a syncs a=0,1").play(
        "b joins protocols=cooperative
         a commits t/0=5 t/1=7
         < log: offset offset
         < a: ok ok
         a joins
         < a: generation 2 on cooperative, led by a, of [a:0,1 b]
         < b: generation 2 on cooperative, led by a
         b syncs
         a syncs a=0
         < log: group
         < a: assigned [0]
         < b: assigned []
         a commits t/1=8
         < log: offset
         < a: ok
         a joins says=a:0
         b joins
         < a: generation 3 on cooperative, led by a, of [a:0 b]
         < b: generation 3 on cooperative, led by a
         a syncs a=0 b=1
         < log: group
         < a: assigned [0]
         b syncs
         < b: assigned [1]
         # A follower can start one too.
         b joins says=b:1
         a heartbeats
         < a: RebalanceInProgress",
    );
}

#[test]
fn the_protocol_is_the_favourite_of_most_among_those_that_all_support() {
    with_initial_delay().play(
        "a joins protocols=range,sticky,range
         b joins protocols=rare,sticky,range
         c joins protocols=rare,sticky,range
         6s pass
         < a: generation 1 on sticky, led by a, of [a b c]
         < b: generation 1 on sticky, led by a
         < c: generation 1 on sticky, led by a
         # The leader breaks a tie.
         c leaves
         < c: ok
         a joins
         b joins
         < a: generation 2 on range, led by a, of [a b]
         < b: generation 2 on range, led by a",
    );
}

#[test]
fn an_empty_group_waits_for_the_initial_delay() {
    with_initial_delay().play(
        "a joins
         2s pass
         1s passes
         < a: generation 1 on range, led by a, of [a]
         # A group that has members does not.
         b joins
         a joins
         < a: generation 2 on range, led by a, of [a b]
         < b: generation 2 on range, led by a",
    );
}

#[test]
fn newcomers_extend_the_initial_delay_up_to_the_rebalance_timeout() {
    with_initial_delay().play(
        "a joins rebalance=7
         2s pass
         b joins
         3s pass
         c joins
         1s passes
         d joins
         1s passes
         < a: generation 1 on range, led by a, of [a b c d]
         < b: generation 1 on range, led by a
         < c: generation 1 on range, led by a
         < d: generation 1 on range, led by a",
    );
}

#[test]
fn assignments_too_large_to_store_are_neither_handed_out_nor_kept() {
    let mut script = Script::with(Config { max_write_bytes: 500, ..crate::config() }).given("a joins");
    script.play(&format!(
        "a syncs a={}
         < a: UnknownServerError
         describe
         < PreparingRebalance [a=]",
        "x".repeat(500)
    ));
    assert_eq!(script.assignments_kept(), 0);
}

#[test]
fn a_join_too_large_to_store_is_refused() {
    Script::with(Config { max_write_bytes: 500, ..crate::config() }).play(&format!(
        "a joins protocols=range,sticky says={}
         < a: InvalidRequest
         describe
         < no such group",
        "x".repeat(250)
    ));
}
