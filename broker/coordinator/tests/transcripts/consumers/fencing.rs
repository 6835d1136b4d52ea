//! Who is refused: stale epochs, silent and slow members, full groups and malformed requests.

use daybook_coordinator::{Assignor, ConsumerHeartbeat, Epoch};
use daybook_wire::ResponseError;
use uuid::Uuid;

use super::rig::{Rig, bare_heartbeat};
use super::script::{Script, two_members};

#[test]
fn a_member_that_missed_an_answer_is_told_again() {
    Script::new().given(two_members!("", "")).given("b leaves").play(
        "a heartbeats unheard
         < epoch 3 [t:0,1,2,3]
         the coordinator moves
         # It has to say what it reads.
         a heartbeats
         < FencedMemberEpoch
         a retries
         < epoch 3 [t:0,1,2,3]",
    );
}

#[test]
fn a_member_that_is_behind_and_reads_what_is_not_its_own_is_fenced() {
    Script::new().given("a joins \n a acknowledges \n b joins \n a heartbeats \n c joins \n d joins").play(
        "a acknowledges unheard
         < epoch 2 [t:0]
         a retries
         < FencedMemberEpoch
         a heartbeats epoch=3
         < FencedMemberEpoch
         # It lets go of everything, and need not wait for its session to end.
         a joins
         < epoch 4 [t:0]",
    );
}

#[test]
fn a_join_that_is_sent_again_changes_nothing() {
    Script::new().given("a joins instance=one unheard \n log").play(
        "a joins
         < epoch 1 [t:0,1,2,3]
         log
         < nothing",
    );
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    Script::new().given(two_members!("", "")).play(
        "44s pass
         a heartbeats
         < epoch 2
         1s passes
         a heartbeats
         < epoch 3 [t:0,1,2,3]
         b heartbeats
         < UnknownMemberId
         b leaves
         < UnknownMemberId",
    );
}

#[test]
fn a_member_that_keeps_partitions_past_its_rebalance_timeout_is_removed() {
    let revoking = "a joins rebalance=20 \n a acknowledges \n b joins \n a heartbeats";
    for start in ["0s pass", "15s pass \n the coordinator moves"] {
        Script::new().given(revoking).given(start).play(
            "19s pass
             a heartbeats
             < epoch 1
             1s passes
             a acknowledges
             < UnknownMemberId
             b heartbeats
             < epoch 3 [t:0,1,2,3]",
        );
    }
    Script::new().given(revoking).given("19s pass \n a acknowledges \n 20s pass").play("a heartbeats \n < epoch 2");
}

#[test]
fn a_full_group_takes_no_more() {
    let mut config = crate::config();
    config.consumers.max_size = 2;
    Script::with(config).given(two_members!("", "")).play(
        "c joins
         < GroupMaxSizeReached
         b joins
         < epoch 2 [t:2,3]
         b leaves
         < epoch -1
         c joins
         < epoch 4 [t:2,3]",
    );
}

#[test]
fn only_a_join_makes_a_group() {
    Script::new().play(
        "a heartbeats epoch=1
         < GroupIdNotFound
         a leaves
         < GroupIdNotFound
         list
         < nothing",
    );
}

#[test]
fn commits_and_fetches_are_checked_by_the_members_own_epoch() {
    Script::new().given("a joins \n a acknowledges \n b joins \n a heartbeats").play(
        "# The group is in epoch 2. `a` commits for what it is giving up.
         a commits
         < ok
         a acknowledges
         < epoch 2
         a commits epoch=1
         < StaleMemberEpoch
         a commits-in-a-transaction epoch=1
         < IllegalGeneration
         a commits-in-a-transaction
         < ok
         a commits-by-an-old-version
         < UnsupportedVersion
         b fetches
         < offset Some(7)
         b fetches epoch=1
         < StaleMemberEpoch
         c fetches epoch=2
         < UnknownMemberId
         c commits epoch=2
         < UnknownMemberId
         outsider commits epoch=-1
         < UnknownMemberId
         outsider commits-in-a-transaction epoch=-1
         < ok
         outsider fetches epoch=-1
         < offset Some(7)
         45s pass
         outsider commits epoch=-1
         < ok",
    );
}

fn join() -> ConsumerHeartbeat {
    let join = bare_heartbeat("a", None, Epoch::JOIN);
    ConsumerHeartbeat { rebalance_timeout_ms: Some(1), topics: Some([].into()), owned: Some(Vec::new()), ..join }
}

fn send(rig: &mut Rig, heartbeat: &ConsumerHeartbeat) -> Result<String, ResponseError> {
    let held = rig.coordinator.consumer_heartbeat(rig.now, &rig.topics, heartbeat);
    rig.release(held).map(|answer| answer.member.as_str().into()).map_err(|refusal| refusal.error)
}

#[test]
fn a_malformed_heartbeat_is_refused() {
    let mut config = crate::config();
    config.consumers.assignors = vec![Assignor::Range];
    let mut rig = Rig::new(config);
    let faults: [fn(&mut ConsumerHeartbeat); 12] = [
        |it| it.group = " ".into(),
        |it| it.group = "g".repeat(1 << 15).as_str().into(),
        |it| it.sender.member = "".into(),
        |it| it.sender.member = "m".repeat(1 << 15).as_str().into(),
        |it| it.sender.instance = Some("".into()),
        |it| it.rack = Some("".into()),
        |it| it.rebalance_timeout_ms = None,
        |it| it.topics = None,
        |it| it.owned = None,
        |it| it.owned = Some(vec![(Uuid::nil(), vec![0])]),
        |it| it.epoch = Epoch::STEP_OUT,
        |it| it.epoch = Epoch(-3),
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        let mut heartbeat = join();
        fault(&mut heartbeat);
        assert_eq!(send(&mut rig, &heartbeat), Err(ResponseError::InvalidRequest), "fault {number}");
    }
    let uniform = ConsumerHeartbeat { assignor: Some("uniform".into()), ..join() };
    assert_eq!(send(&mut rig, &uniform), Err(ResponseError::UnsupportedAssignor));
    assert_eq!(rig.log, []);
    assert_eq!(send(&mut rig, &join()), Ok("a".into()));
}

#[test]
fn while_the_log_is_behind_heartbeats_are_refused_but_sessions_go_on() {
    let mut script = Script::new().given("a joins \n 40s pass");
    let rig = &mut script.rig;
    let large = ConsumerHeartbeat { group: "other".into(), ..join() };
    for letter in ["p", "q", "r", "s", "t"] {
        let large = ConsumerHeartbeat { rack: Some(letter.repeat(1_000_000)), ..large.clone() };
        _ = rig.coordinator.consumer_heartbeat(rig.now, &rig.topics, &large);
    }
    script.play("a heartbeats \n < CoordinatorNotAvailable \n 40s pass \n a heartbeats \n < epoch 1");
}
