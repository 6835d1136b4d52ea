//! Fewer replicas, and other zones.

use daybook_admin::Service;
use kube::ResourceExt;
use serde_json::json;

use super::super::place::{DRAINED_ANNOTATION, ID_ANNOTATION};
use super::world::{NO_SUCH_ZONE, World, at_every_pace};
use crate::control::Reason;
use crate::resources::ZONE_LABEL;
use crate::workload::fixture::assert_says;

const CLAIMS_OF_THE_LAST: [&str; 2] = ["journal-main-bookie-3", "ledgers-0-main-bookie-3"];

fn lowered_from_four() -> World {
    let mut world = World::running(json!({"replicas": 4}));
    world.edit(json!({"replicas": 3}));
    world
}

fn has_stopped_the_last(world: &World) -> bool {
    !world.pods().contains(&"3")
}

#[test]
fn a_bookie_is_drained_stopped_and_retired_before_its_claims_go() {
    at_every_pace(json!({"replicas": 4}), |mut world| {
        world.edit(json!({"replicas": 3})).finish();
        let deletions = ["delete claim ledgers-0-main-bookie-3", "delete claim journal-main-bookie-3"];
        assert_eq!(world.done, [["drain bookie id3", "retire bookie id3"], deletions].concat());
    });
}

#[test]
fn five_to_three_to_five_gives_fresh_bookies_and_the_status_never_rests_between() {
    at_every_pace(json!({"replicas": 5}), |mut world| {
        world.edit(json!({"replicas": 3})).run_until(|world| {
            let plan = world.plan();
            assert_eq!((plan.verdict.stalled, plan.verdict.degraded, plan.pool.unwrap().bookies), (None, None, 3));
            plan.verdict.reconciling.is_none()
        });
        assert_eq!((world.pods(), world.observed.removal.claims.len()), (vec!["0", "1", "2"], 6));
        world.edit(json!({"replicas": 5})).finish();
        assert_eq!(["0", "3", "4"].map(|pod| world.id_in(pod)), ["id0", "id5", "id6"]);
    });
}

#[test]
fn raising_the_number_after_any_write_cancels_the_removal_or_finishes_it() {
    let mut world = lowered_from_four();
    let mut outcomes = Vec::new();
    while world.plan().verdict.reconciling.is_some() {
        let mut raised = world.clone();
        raised.edit(json!({"replicas": 4})).finish();
        outcomes.push((raised.id_in("3"), raised.has_done("cancel"), raised.has_done("delete claim")));
        world.pass(1);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [("id3".into(), false, false), ("id3".into(), true, false), ("id4".into(), false, true)]);
}

#[test]
fn a_drain_that_a_person_began_is_used_but_never_cancelled() {
    let mut world = World::running(json!({"replicas": 4}));
    (world.copies, world.entry("id3").service) = (4, Service::Draining);
    world.observe();
    world.edit(json!({"replicas": 3})).settle();
    world.edit(json!({"replicas": 4})).settle();
    assert_eq!((world.done.len(), world.roster["id3"].service), (0, Service::Draining));
    world.copies = 3;
    world.edit(json!({"replicas": 3})).finish();
}

#[test]
fn a_drain_with_no_target_names_its_partitions_and_ends_when_it_can() {
    let mut world = World::running(json!({"replicas": 3}));
    world.edit(json!({"replicas": 2})).run_until(|world| !world.roster["id2"].blocked_by.is_empty());
    assert_says(&world.settle().stalled, Reason::Draining, "its copies of orders:0. Lower the replication factor");
    assert_eq!(world.done, ["drain bookie id2"]);
    world.copies = 2;
    world.finish();
}

#[test]
fn new_bookies_come_before_those_of_a_removed_zone_are_drained() {
    at_every_pace(json!({"replicas": 4, "zones": ["a", "b", "c"]}), |mut world| {
        world.unwelcome.insert("main-bookie-b-1".into());
        world.edit(json!({"zones": ["a", "b"]})).settle();
        assert_eq!(world.done, [""; 0]);
        world.unwelcome.clear();
        world.finish();
        assert_eq!((world.pods(), world.observed.bookies.sets.len()), (vec!["a-0", "a-1", "b-0", "b-1"], 2));
        assert_eq!(world.fewest, 4);
    });
}

#[test]
fn bookies_of_several_zones_stop_in_turn() {
    at_every_pace(json!({"replicas": 6, "zones": ["a", "b", "c"]}), |mut world| {
        world.edit(json!({"replicas": 3})).finish();
        assert_eq!(world.pods(), ["a-0", "b-0", "c-0"]);
    });
}

#[test]
fn a_pool_that_is_applied_again_with_fewer_starts_them_all_and_drains() {
    at_every_pace(json!({"replicas": 5}), |mut world| {
        world.observed.bookies.sets.clear();
        world.observed.bookies.pods.clear();
        world.observe();
        world.edit(json!({"replicas": 3})).finish();
        assert!(world.has_done("drain bookie id3") && world.has_done("drain bookie id4"));
    });
}

#[test]
fn claims_that_never_got_a_volume_go_with_no_drain() {
    at_every_pace(json!({"replicas": 4, "zones": ["a", NO_SUCH_ZONE]}), |mut world| {
        world.edit(json!({"zones": ["a", "b"]})).finish();
        assert_eq!(world.pods(), ["a-0", "a-1", "b-0", "b-1"]);
        assert!(!world.has_done("drain"));
    });
}

#[test]
fn a_label_or_a_note_that_lies_deletes_nothing() {
    let mut world = World::running(json!({"replicas": 4}));
    world.entry("id0").service = Service::Draining;
    world.settle();
    for name in CLAIMS_OF_THE_LAST {
        let claim = world.claim(name);
        claim.labels_mut().insert(ZONE_LABEL.into(), "gone".into());
        claim.annotations_mut().extend([ID_ANNOTATION, DRAINED_ANNOTATION].map(|key| (key.into(), "id0".into())));
    }
    // With no pod to put the note right, only the id that is missing gives it away.
    let mut silent = world.clone();
    silent.observed.bookies.pods.remove("main-bookie-3");
    silent.observe();
    for mut world in [world, silent] {
        world.settle();
        assert_eq!((world.done.len(), world.id_in("3"), world.pods().len()), (0, "id3".into(), 4));
    }
}

#[test]
fn a_pod_whose_claims_cannot_be_seen_is_not_stopped() {
    let mut world = lowered_from_four();
    world.observed.removal.claims.retain(|claim| !CLAIMS_OF_THE_LAST.contains(&&*claim.name_any()));
    assert_eq!(super::super::shares(&world.bookie, &world.observed)[&None], 4);
    assert_says(&world.plan().verdict.stalled, Reason::Conflict, "main-bookie-3 have lost their labels");
}

#[test]
fn a_bookie_that_took_a_new_id_as_it_stopped_is_started_and_drained_again() {
    let mut world = lowered_from_four();
    world.run_until(has_stopped_the_last);
    let id = world.change_id_in("3");
    world.finish();
    assert!(world.has_done(&format!("drain bookie {id}")), "{:?}", world.done);
}

#[test]
fn a_bookie_whose_drain_a_person_cancelled_as_it_stopped_is_drained_again() {
    let mut world = lowered_from_four();
    world.run_until(has_stopped_the_last);
    world.entry("id3").service = Service::Active;
    world.observe();
    world.finish();
    assert_eq!(world.done[..2], ["drain bookie id3"; 2]);
}

#[test]
fn a_stopped_bookie_that_a_restored_etcd_lacks_is_started_again() {
    let mut world = lowered_from_four();
    world.run_until(has_stopped_the_last);
    world.observed.removal.roster.as_mut().unwrap().retain(|entry| entry.id != "id3");
    world.pass(1);
    assert_eq!(super::super::shares(&world.bookie, &world.observed)[&None], 4);
}

#[test]
fn nothing_is_retired_or_deleted_while_metadata_is_frozen() {
    let mut world = lowered_from_four();
    world.run_until(has_stopped_the_last);
    world.is_frozen = true;
    world.observe();
    world.settle();
    assert_eq!(world.done, ["drain bookie id3"]);
}

#[test]
fn a_lost_bookie_that_is_to_go_waits_for_the_annotation() {
    at_every_pace(json!({"replicas": 4}), |mut world| {
        world.lose_node_of("3");
        assert_says(&world.edit(json!({"replicas": 3})).settle().stalled, Reason::VolumeLost, "replace=id3");
        assert!(!world.has_done("delete"));
        world.replace("id3").finish();
        assert_eq!(world.pods(), ["0", "1", "2"]);
    });
}

#[test]
fn a_lost_bookie_holds_up_the_removal_of_no_other() {
    let mut world = World::running(json!({"replicas": 5}));
    world.lose_node_of("0");
    world.edit(json!({"replicas": 4})).settle();
    assert_eq!((world.pods().len(), world.observed.removal.claims.len()), (4, 8));
}
