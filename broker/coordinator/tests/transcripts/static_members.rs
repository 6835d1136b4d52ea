//! Members with a `group.instance.id`.

use crate::script::{Script, two_members};

fn two_static_members() -> Script {
    Script::new().given(two_members!("instance=one", "instance=two"))
}

#[test]
fn a_static_member_needs_no_id_first() {
    Script::new().play(
        "a joins instance=one id-first
         < a: generation 1 on range, led by a, of [a]",
    );
}

#[test]
fn a_restarted_follower_takes_its_old_place_and_fences_its_old_self() {
    two_static_members().play(
        "b2 joins instance=two
         < log: group
         < b2: generation 2 on range, led by a
         b2 syncs
         < b2: assigned [1]
         a heartbeats
         < a: ok
         b heartbeats
         < b: FencedInstanceId
         b commits t/1=5
         < b: FencedInstanceId
         b syncs
         < b: FencedInstanceId
         b joins
         < b: FencedInstanceId
         b leaves
         < b: FencedInstanceId
         describe
         < Stable [a=0 b2=1]",
    );
}

#[test]
fn a_restarted_leader_is_told_not_to_assign() {
    two_static_members().play(
        "a2 joins instance=one
         < log: group
         < a2: generation 2 on range, led by a2, of [a2 b], not to assign
         a2 syncs
         < a2: assigned [0]
         # It does lead, so it can still ask for a rebalance.
         a2 joins
         b heartbeats
         < b: RebalanceInProgress",
    );
}

#[test]
fn a_restarted_leader_too_old_to_skip_is_not_told_that_it_leads() {
    two_static_members().play(
        "a2 joins instance=one old-client
         < log: group
         < a2: generation 2 on range, led by a
         a2 syncs
         < a2: assigned [0]",
    );
}

#[test]
fn a_restart_that_changes_the_protocol_rebalances() {
    Script::new().given(two_members!("protocols=sticky,range", "instance=two")).play(
        "b2 joins instance=two protocols=sticky,range
         a joins
         < a: generation 3 on sticky, led by a, of [a b2]
         < b2: generation 3 on sticky, led by a",
    );
}

#[test]
fn a_restart_in_mid_rebalance_fences_the_request_that_waits() {
    two_static_members().play(
        "b joins says=changed
         b2 joins instance=two
         < b: FencedInstanceId
         a joins
         < a: generation 3 on range, led by a, of [a b2]
         < b2: generation 3 on range, led by a
         b2 syncs
         b3 joins instance=two
         < b2: FencedInstanceId
         # The leader was about to assign to an id that is gone.
         a syncs a=0 b2=1
         < a: RebalanceInProgress",
    );
}

#[test]
fn an_absent_static_member_keeps_its_place_but_not_the_lead() {
    Script::new().given(two_members!("instance=one session=100", "instance=two")).play(
        "b joins says=changed
         60s pass
         < b: generation 3 on range, led by b, of [a changed]
         b syncs a=0 b=1
         < log: group
         < b: assigned [1]
         a heartbeats
         < a: IllegalGeneration
         a2 joins instance=one
         < log: group
         < a2: generation 3 on range, led by b
         a2 syncs
         < a2: assigned [0]",
    );
}

#[test]
fn a_rebalance_with_only_absent_static_members_waits_for_one_of_them() {
    Script::new().given(two_members!("instance=one session=200", "")).play(
        "b leaves
         < b: ok
         150s pass
         describe
         < PreparingRebalance [a=0]
         a joins
         < a: generation 3 on range, led by a, of [a]",
    );
}

#[test]
fn a_static_member_goes_when_its_session_ends_or_an_administrator_says_so() {
    two_static_members().play(
        "admin removes two three
         < admin: ok UnknownMemberId
         b heartbeats
         < b: UnknownMemberId
         10s pass
         < log: group
         describe
         < Empty []",
    );
}
