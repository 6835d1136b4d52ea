//! How partitions find their way to members, as members and topics come and go and the coordinator moves.

use daybook_coordinator::{Assignor, Config};

use super::script::{Script, two_members};

#[test]
fn a_partition_is_handed_over_only_once_its_owner_has_let_go() {
    Script::new().play(
        "a joins
         < epoch 1 [t:0,1,2,3]
         a acknowledges
         < epoch 1
         b joins
         < epoch 2 []
         describe
         < Reconciling in epoch 2: a@1[t:0,1,2,3]>[t:0,1] b@2[]>[t:2,3]
         a heartbeats
         < epoch 1 [t:0,1]
         # Being told is not letting go, and neither is saying nothing, or still reading them.
         b heartbeats
         < epoch 2
         a heartbeats
         < epoch 1
         a retries
         < epoch 1 [t:0,1]
         b heartbeats
         < epoch 2
         a acknowledges
         < epoch 2
         b heartbeats
         < epoch 2 [t:2,3]
         describe
         < Stable in epoch 2: a@2[t:0,1] b@2[t:2,3]",
    );
}

#[test]
fn a_steady_heartbeat_writes_nothing_whatever_happens_to_other_topics() {
    Script::new().given(two_members!("", "")).play(
        "a heartbeats
         < epoch 2
         topic other has 1
         b retries
         < epoch 2 [t:2,3]
         log
         < nothing",
    );
}

#[test]
fn a_leavers_partitions_are_shared_out_at_the_next_heartbeat() {
    Script::new().given(two_members!("", "")).play(
        "b leaves
         < epoch -1
         log
         < epoch -current -target -member
         describe
         < Assigning in epoch 3: a@2[t:0,1]
         a heartbeats
         < epoch 3 [t:0,1,2,3]
         log
         < target assignment-epoch current
         a leaves
         < epoch -1
         describe
         < Empty in epoch 4: nothing",
    );
}

#[test]
fn a_member_gets_back_what_it_gave_up_for_one_that_has_left() {
    Script::new().given("a joins \n a acknowledges \n b joins").play(
        "a heartbeats
         < epoch 1 [t:0,1]
         b leaves
         < epoch -1
         a acknowledges
         < epoch 3 [t:0,1,2,3]",
    );
}

#[test]
fn a_member_that_must_give_up_more_moves_on_by_one_epoch() {
    Script::new().given("a joins \n a acknowledges \n b joins \n a heartbeats \n c joins \n d joins").play(
        "a acknowledges
         < epoch 2 [t:0]
         a acknowledges
         < epoch 4",
    );
}

#[test]
fn the_group_follows_topics_that_appear_grow_and_go() {
    Script::new().play(
        "a joins topics=u
         < epoch 1 []
         topic u has 1
         a heartbeats
         < epoch 2 [u:0]
         topic u has 2
         a acknowledges
         < epoch 3 [u:0,1]
         topic u is deleted
         a acknowledges
         < epoch 3 []
         a acknowledges
         < epoch 4
         a heartbeats topics=t,u
         < epoch 5 [t:0,1,2,3]",
    );
}

#[test]
fn a_topic_that_is_made_again_between_two_heartbeats_is_another_topic() {
    Script::new().given("a joins \n a acknowledges \n topic t is deleted \n topic t has 4").play(
        "describe
         < Stable in epoch 1: a@1[deleted-t:0,1,2,3]
         a heartbeats
         < epoch 1 []
         a acknowledges
         < epoch 2 [t:0,1,2,3]",
    );
}

#[test]
fn a_heartbeat_that_was_overtaken_does_not_bring_back_older_topics() {
    let mut script = Script::new().given("a joins");
    let older = script.rig.topics.clone();
    script.play("topic t has 5 \n a heartbeats \n < epoch 2 [t:0,1,2,3,4]");
    script.rig.topics = older;
    script.play("a heartbeats \n < epoch 2");
}

#[test]
fn most_members_choose_the_assignor_and_the_settings_break_a_tie() {
    let mut script = Script::new();
    for (join, chosen) in [
        ("a joins", Assignor::Uniform),
        ("b joins assignor=range", Assignor::Range),
        ("c joins assignor=uniform", Assignor::Uniform),
        ("d joins assignor=range", Assignor::Range),
    ] {
        script.act(join);
        assert_eq!(script.rig.describe().unwrap().assignor, chosen, "after `{join}`");
    }
}

#[test]
fn a_stable_group_carries_on_when_its_coordinator_moves() {
    Script::new().given(two_members!("", "topics= pattern=t|u")).play(
        "40s pass
         the coordinator moves
         40s pass
         a heartbeats
         < epoch 2
         b heartbeats
         < epoch 2
         log
         < nothing
         # It notices what changed while the group had no coordinator.
         topic u has 1
         the coordinator moves
         b heartbeats
         < epoch 3 [t:2,3 u:0]",
    );
}

#[test]
fn a_hand_over_goes_on_where_it_was_when_the_coordinator_moves() {
    Script::new().given("a joins \n a acknowledges \n b joins \n a heartbeats").play(
        "the coordinator moves
         b heartbeats
         < epoch 2
         a acknowledges
         < epoch 2
         the coordinator moves
         b heartbeats
         < epoch 2 [t:2,3]",
    );
}

#[test]
fn a_change_takes_full_effect_wherever_the_log_ends_in_its_records() {
    for (change, retry, settled) in [
        ("b leaves \n a heartbeats unheard", "b leaves", "[t:0,1,2,3]"),
        ("topic t has 6 \n a heartbeats unheard", "b heartbeats", "[t:0,1,4]"),
        ("topic u has 1 \n a heartbeats topics=t,u unheard", "b heartbeats", "[t:0,1 u:0]"),
    ] {
        let stable = || Script::new().given(two_members!("", ""));
        for end in stable().rig.log.len()..=stable().given(change).rig.log.len() {
            let mut script = stable().given(change);
            script.rig.log.truncate(end);
            let answer = script.given("the coordinator moves").given(retry).act("a retries").unwrap();
            assert!(answer.ends_with(settled), "`{change}`, cut to {end} records, gave {answer}");
        }
    }
}

#[test]
fn a_group_may_be_far_larger_than_a_write() {
    let mut script = Script::with(Config { max_write_bytes: 300, ..crate::config() });
    for member in 0..40 {
        script.act(&format!("m{member} joins topics=u"));
    }
    // One heartbeat now writes a target for every member.
    script.act("topic u has 400");
    for member in 0..40 {
        assert!(script.act(&format!("m{member} heartbeats")).unwrap().starts_with("epoch 41 [u:"));
    }
    let before = script.rig.describe().unwrap();
    assert!(before.members.iter().all(|member| member.assigned.0.len() == 10));
    script.act("the coordinator moves");
    assert_eq!(script.rig.describe(), Some(before));
}

#[test]
fn a_member_that_is_too_large_for_a_write_is_refused() {
    Script::with(Config { max_write_bytes: 300, ..crate::config() }).play(&format!(
        "a joins topics={}
         < UnknownServerError
         list
         < nothing
         topic t has 100
         a joins topics=t
         < UnknownServerError
         # Two halves do fit.
         b joins
         < epoch 2 [t:{}]",
        "x".repeat(300),
        (1..100).step_by(2).map(|index| index.to_string()).collect::<Vec<_>>().join(","),
    ));
}
