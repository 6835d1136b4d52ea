//! A group has one protocol at a time, and its offsets outlast either.

use super::script::Script;

#[test]
fn a_group_with_members_refuses_the_other_protocol() {
    Script::new().play(
        "outsider sends-JoinGroup
         < ok
         a joins
         < GroupIdNotFound
         describe
         < no such group",
    );
    let mut script = Script::new().given("a joins");
    script.play(
        "outsider sends-JoinGroup
         < InconsistentGroupProtocol
         a sends-Heartbeat
         < UnknownMemberId
         list
         < Consumer(Stable)",
    );
    assert_eq!(script.rig.coordinator.describe(&"g".into()), None);
}

#[test]
fn an_empty_group_changes_protocol_either_way_and_keeps_its_offsets() {
    Script::new().given("outsider commits epoch=-1 \n outsider sends-JoinGroup \n 10s pass \n log").play(
        "# A join that is refused changes nothing.
         b joins pattern=(
         < InvalidRegularExpression
         list
         < Classic(Empty)
         a joins
         < epoch 1 [t:0,1,2,3]
         log
         < -classic epoch member target assignment-epoch current
         the coordinator moves
         a fetches
         < offset Some(7)
         a leaves
         < epoch -1
         a sends-JoinGroup
         < UnknownMemberId
         log
         < epoch -current -target -member
         outsider sends-JoinGroup
         < ok
         log
         < -assignment-epoch -epoch
         the coordinator moves
         list
         < Classic(Empty)
         outsider fetches epoch=-1
         < offset Some(7)",
    );
}

#[test]
fn the_offsets_of_topics_that_are_named_or_matched_cannot_be_deleted() {
    Script::new().given("topic u has 1 \n topic v has 1 \n a joins pattern=u.*").play(
        "outsider deletes-offsets of=t
         < GroupSubscribedToTopic
         outsider deletes-offsets of=u
         < GroupSubscribedToTopic
         outsider deletes-offsets of=v
         < ok
         # Until a heartbeat, the new coordinator has not matched the pattern.
         the coordinator moves
         outsider deletes-offsets of=u
         < GroupSubscribedToTopic",
    );
}

#[test]
fn a_deleted_group_leaves_nothing_in_a_compacted_log() {
    let mut script = Script::new().given("a joins instance=one \n a steps-out \n z joins instance=one \n z commits");
    script.play("delete \n < Err(NonEmptyGroup) \n z leaves \n < epoch -1 \n delete \n < Ok(()) \n list \n < nothing");
    script.rig.compact();
    assert_eq!(script.rig.log, []);
}
