//! How offsets and groups go: by request, or by a sweep. Offsets are retained for 100 s here.

use crate::script::Script;

/// A stable group whose one member reads the topic `t`.
const READING: &str = "a joins reads=t session=1800 \n a syncs a=0 \n a commits t/0=5 u/0=6";

#[test]
fn a_group_is_deleted_with_its_offsets_once_it_has_no_members() {
    Script::new().given(READING).play(
        "tool deletes the group
         < tool: NonEmptyGroup
         a leaves
         < log: group
         < a: ok
         the log stalls
         tool deletes the group
         the log catches up
         < log: no-offset no-offset no-group
         < tool: ok
         list
         the coordinator moves
         tool deletes the group
         < tool: GroupIdNotFound
         b joins
         < b: generation 1 on range, led by b, of [b]",
    );
}

#[test]
fn offsets_are_deleted_only_for_topics_that_no_member_reads() {
    Script::new().given(READING).play(
        "tool deletes t/0 u/0 u/1
         < log: no-offset
         < tool: GroupSubscribedToTopic ok ok
         the coordinator moves
         tool fetches
         < tool: offsets [t/0=5]
         tool uses group=unknown
         tool deletes t/0
         < tool: GroupIdNotFound",
    );
    Script::new().given("a joins type=connect \n a syncs a=0 \n a commits u/0=6").play(
        "tool deletes u/0
         < tool: NonEmptyGroup",
    );
}

#[test]
fn a_deletion_takes_pending_offsets_too_and_their_marker_does_not_bring_them_back() {
    for deletion in ["p deletes t/0", "p deletes the group"] {
        for reload in ["p fetches", "the coordinator moves"] {
            Script::new().given("p uses producer=1 \n p pends t/0=5").given(deletion).given(reload).play(
                "p completes
                 < log: Commit marker
                 < p: ok
                 p fetches
                 < p: offsets []",
            );
        }
    }
}

#[test]
fn an_outsiders_offsets_expire_one_by_one_and_the_group_goes_with_the_last() {
    Script::new().given("a commits t/0=5 t/1=5 \n 50s pass \n a commits t/1=6 \n the coordinator moves").play(
        "49s pass
         the sweep runs
         1s passes
         the sweep runs
         < log: no-offset
         a fetches
         < a: offsets [t/1=6]
         50s pass
         the sweep runs
         < log: no-offset no-group
         list
         the coordinator moves
         list",
    );
}

#[test]
fn offsets_last_while_their_topic_is_read_and_then_from_when_the_last_member_left() {
    Script::new().given(READING).play(
        "500s pass
         the sweep runs
         < log: no-offset
         a fetches
         < a: offsets [t/0=5]
         a leaves
         < log: group
         < a: ok
         99s pass
         the coordinator moves
         the sweep runs
         1s passes
         the sweep runs
         < log: no-offset no-group",
    );
}

#[test]
fn nothing_expires_during_a_rebalance_or_under_members_whose_topics_are_unknown() {
    let rebalancing = [READING, "b joins reads=t session=1800 rebalance=1000"].join("\n");
    for group in [&rebalancing, "a joins type=connect session=1800 \n a syncs a=0 \n a commits u/0=6"] {
        Script::new().given(group).play("200s pass \n the sweep runs");
    }
}

#[test]
fn an_offset_does_not_expire_under_an_open_transaction() {
    Script::new().given("p uses producer=1 \n p commits t/0=5 \n p pends t/0=6 t/1=6 \n 500s pass").play(
        "the sweep runs
         p aborts
         < log: Abort marker
         < p: ok
         p fetches
         < p: offsets [t/0=5]
         the sweep runs
         < log: no-offset no-group",
    );
}

#[test]
fn a_commits_own_retention_time_takes_the_place_of_the_brokers() {
    let commits = "a uses retention=10 \n a commits t/0=5 \n a uses retention=200 \n a commits t/1=6";
    Script::new().given(commits).given("the coordinator moves").play(
        "10s pass
         the sweep runs
         < log: no-offset
         189s pass
         the sweep runs
         1s passes
         the sweep runs
         < log: no-offset no-group",
    );
}

#[test]
fn a_deleted_topics_offsets_go_but_not_those_of_its_namesake() {
    let commits = "a commits t/1=5 t'/2=5 t/3=5 \n p uses producer=1 \n p pends t'/3=6 t/4=6";
    Script::new().given(READING).given(commits).play(
        "the sweep runs without t
         < log: no-offset no-offset no-offset
         the coordinator moves
         a fetches
         < a: offsets [t/2=5 t/3=5 u/0=6], pending [t/3=6]",
    );
}

#[test]
fn a_sweep_reaches_every_group_however_many_steps_it_takes() {
    let mut script = Script::new();
    for group in 0..600 {
        script = script.given(&format!("a uses group={group} \n a commits t/0=5"));
    }
    script.given("100s pass \n the sweep runs").play("list \n the coordinator moves \n list");
}

#[test]
fn a_deletion_too_large_for_the_outbox_goes_on_where_it_stopped() {
    let mut script = Script::new().given(&format!("a uses group={}", "g".repeat(30_000)));
    for partition in 0..200 {
        script = script.given(&format!("a commits t/{partition}=5"));
    }
    assert_eq!(script.act("a deletes the group").last().unwrap(), "a: CoordinatorNotAvailable");
    assert_eq!(script.act("a deletes the group").last().unwrap(), "a: ok");
    script.play("the coordinator moves \n list");
}
