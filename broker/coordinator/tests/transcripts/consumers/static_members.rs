//! Members with an instance id, whose partitions wait for them while they restart.

use daybook_coordinator::Assignor;

use super::script::{Script, two_members};

#[test]
fn a_static_member_restarts_without_a_rebalance() {
    Script::new().given(two_members!("instance=one", "")).play(
        "a steps-out
         < epoch -2
         the coordinator moves
         b heartbeats
         < epoch 2
         describe
         < Reconciling in epoch 2: a@-2[t:0,1] b@2[t:2,3]
         a heartbeats epoch=2
         < FencedMemberEpoch
         z joins instance=one
         < epoch 2 [t:0,1]
         the coordinator moves
         describe
         < Stable in epoch 2: b@2[t:2,3] z@2[t:0,1]
         a heartbeats epoch=2
         < FencedInstanceId
         a leaves
         < FencedInstanceId",
    );
}

#[test]
fn an_instance_id_is_not_taken_from_a_member_that_is_running() {
    Script::new().given("a joins instance=one").play(
        "b joins instance=one
         < UnreleasedInstanceId
         c heartbeats instance=two epoch=1
         < UnknownMemberId
         45s pass
         b joins
         < epoch 3 [t:0,1,2,3]",
    );
}

#[test]
fn a_member_that_stays_away_loses_its_place_when_its_session_ends() {
    Script::new().given(two_members!("instance=one", "")).given("a steps-out \n 44s pass").play(
        "b heartbeats
         < epoch 2
         1s passes
         b heartbeats
         < epoch 3 [t:0,1,2,3]",
    );
}

#[test]
fn a_successor_has_a_session_of_its_own() {
    Script::new().given("a joins instance=one \n a steps-out \n 40s pass \n z joins instance=one \n 40s pass").play(
        "z heartbeats
         < epoch 1",
    );
}

#[test]
fn stepping_out_frees_what_the_member_was_giving_up() {
    let revoking = "a joins instance=one rebalance=5 \n a acknowledges \n b joins \n a heartbeats";
    Script::new().given(revoking).given("a steps-out \n 10s pass").play(
        "b heartbeats
         < epoch 2 [t:2,3]
         z joins instance=one
         < epoch 2 [t:0,1]",
    );
}

#[test]
fn a_successor_with_another_subscription_causes_a_rebalance() {
    Script::new().given(two_members!("instance=one", "")).given("topic u has 1 \n a steps-out").play(
        "z joins instance=one topics=u
         < epoch 3 [u:0]
         b heartbeats
         < epoch 3 [t:0,1,2,3]",
    );
}

#[test]
fn a_join_keeps_no_pattern_or_assignor_that_it_does_not_name() {
    for joiner in ["a steps-out \n z joins instance=one", "a forgets \n a joins instance=one"] {
        let script =
            Script::new().given("topic u has 1 \n a joins instance=one pattern=u assignor=range").given(joiner);
        let group = script.rig.describe().unwrap();
        assert_eq!((group.members[0].assigned.0.len(), group.assignor), (4, Assignor::Uniform), "after {joiner}");
    }
}

#[test]
fn range_orders_static_members_by_instance_id_and_before_the_others() {
    let joins = "a joins assignor=range \n b joins instance=two \n c joins instance=one \n c steps-out";
    Script::new().given(joins).given("z joins instance=one \n topic t has 5 \n z heartbeats").play(
        "describe
         < Reconciling in epoch 4: a@1[t:0,1,2,3]>[t:4] b@2[]>[t:2,3] z@4[]>[t:0,1]",
    );
}

#[test]
fn an_administrator_removes_a_member_by_either_of_its_ids() {
    Script::new().given(two_members!("instance=one", "")).play(
        "c sends-LeaveGroup instance=one
         < FencedInstanceId
         outsider sends-LeaveGroup instance=one
         < ok
         outsider sends-LeaveGroup instance=one
         < UnknownMemberId
         b sends-LeaveGroup
         < ok
         describe
         < Empty in epoch 4: nothing",
    );
}
