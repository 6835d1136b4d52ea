//! The annotation that gives a bookie new volumes.

use daybook_admin::{Reach, Service};
use kube::ResourceExt;
use serde_json::json;

use super::world::{World, at_every_pace};
use crate::control::Reason;
use crate::resources::REPLACE_ANNOTATION;
use crate::workload::Change;
use crate::workload::fixture::assert_says;

const COMMAND: &str = "kubectl annotate dbookie main -n kafka --overwrite daybook.dev/replace=id1";

fn deletes_a_claim(world: &World) -> bool {
    world.plan().changes.iter().any(|change| matches!(change, Change::DeleteClaim(_)))
}

fn with_a_lost_node(replicas: i32) -> World {
    let mut world = World::running(json!({"replicas": replicas}));
    world.lose_node_of("1");
    world
}

#[test]
fn a_bookie_that_lives_is_drained_and_gets_volumes_of_the_present_class_once() {
    at_every_pace(json!({"replicas": 4}), |mut world| {
        world.edit(json!({"storage": {"size": "1Gi", "storageClassName": "ssd"}})).replace("id1").finish();
        world.done.retain(|done| !done.contains("StatefulSet"));
        let deletions = ["delete claim ledgers-0-main-bookie-1", "delete claim journal-main-bookie-1"];
        let expected = [&["drain bookie id1"][..], &deletions, &["stop pod main-bookie-1", "retire bookie id1"]];
        assert_eq!(
            (world.done.clone(), world.id_in("1")),
            (expected.concat().iter().map(|it| it.to_string()).collect(), "id4".into())
        );
        assert_eq!(
            world.claim("ledgers-0-main-bookie-1").spec.as_ref().unwrap().storage_class_name,
            Some("ssd".into())
        );
    });
}

#[test]
fn where_every_bookie_has_a_copy_a_spare_keeps_up_their_number() {
    for (spec, copies) in
        [(json!({"zones": ["a", "b", "c"]}), 3), (json!({"replicas": 1}), 1), (json!({"replicas": 4}), 4)]
    {
        at_every_pace(spec, |mut world| {
            let (pods, claims) = (world.pods().join(" "), world.observed.removal.claims.clone());
            world.copies = copies;
            world.replace("id0").finish();
            assert_eq!(world.pods().join(" "), pods);
            let kept = claims.iter().filter(|old| world.observed.removal.claims.iter().any(|it| it.uid() == old.uid()));
            assert_eq!(kept.count(), claims.len() - 2);
            // Only a pool of more than the default number of copies has to find out that it needs one.
            assert!(world.fewest >= copies.min(3));
        });
    }
}

#[test]
fn a_spare_that_fits_no_node_can_be_done_without() {
    let mut world = World::running(json!({}));
    world.unwelcome.extend(["main-bookie-3".into(), "main-bookie-1".into()]);
    assert_says(&world.replace("id1").settle().stalled, Reason::Unschedulable, "cordon the node of main-bookie-1");
    assert_eq!(world.done, [""; 0]);
    world.stop_pod("main-bookie-1");
    world.settle();
    world.unwelcome.remove("main-bookie-1");
    world.finish();
    assert_eq!((world.pods(), world.id_in("1")), (vec!["0", "1", "2"], "id3".into()));
}

#[test]
fn taking_the_annotation_off_after_any_write_cancels_the_replacement_or_finishes_it() {
    let mut world = World::running(json!({"replicas": 4}));
    world.replace("id1").observe();
    let mut ids = Vec::new();
    while world.plan().verdict.reconciling.is_some() {
        let mut reverted = world.clone();
        reverted.bookie.annotations_mut().remove(REPLACE_ANNOTATION);
        reverted.finish();
        ids.push(reverted.id_in("1"));
        world.pass(1);
    }
    ids.dedup();
    assert_eq!(ids, ["id1", "id4"]);
}

#[test]
fn a_view_that_lags_behind_the_deletion_of_a_claim_cancels_no_drain() {
    let mut world = World::running(json!({"replicas": 4}));
    world.replace("id1").run_until(deletes_a_claim);
    world.bookie.annotations_mut().remove(REPLACE_ANNOTATION);
    assert_eq!(world.plan().calls, []);
}

#[test]
fn the_volumes_on_a_lost_node_wait_for_the_annotation_that_the_status_gives() {
    let silent: fn(&mut World) = |_| {};
    let stuck_stopping: fn(&mut World) = |world| world.stop_pod("main-bookie-1");
    let pending: fn(&mut World) = |world| drop(world.observed.bookies.pods.remove("main-bookie-1"));
    for (fate, reason) in
        [(silent, Reason::VolumeLost), (stuck_stopping, Reason::VolumeLost), (pending, Reason::Unschedulable)]
    {
        at_every_pace(json!({}), |mut world| {
            world.lose_node_of("1");
            fate(&mut world);
            assert_says(&world.settle().stalled, reason, COMMAND);
            assert_eq!(world.done, [""; 0]);
            world.edit(json!({"journal": {"size": "1Gi", "storageClassName": "ssd"}})).replace("id1").finish();
            assert_eq!((world.pods(), world.id_in("1")), (vec!["0", "1", "2"], "id3".into()));
            assert_eq!(
                world.claim("journal-main-bookie-1").spec.as_ref().unwrap().storage_class_name,
                Some("ssd".into())
            );
        });
    }
}

#[test]
fn no_claim_goes_while_its_successor_would_be_of_the_old_class() {
    let mut world = with_a_lost_node(3);
    world.replace("id1").run_until(|world| world.has_done("retire"));
    assert!(deletes_a_claim(&world));
    assert!(!deletes_a_claim(world.edit(json!({"storage": {"size": "1Gi", "storageClassName": "ssd"}}))));
}

#[test]
fn a_bookie_that_only_restarts_is_waited_for_and_drained() {
    let mut world = World::running(json!({"replicas": 4}));
    world.stop_pod("main-bookie-1");
    world.replace("id1").observe();
    world.finish();
    assert_eq!(world.done[0], "drain bookie id1");
}

#[test]
fn a_last_copy_is_given_up_only_by_a_person() {
    let mut world = with_a_lost_node(3);
    world.last_copies.insert("id1".into());
    let stalled = world.replace("id1").settle().stalled;
    assert_says(&stalled, Reason::VolumeLost, "last copy of records in orders:0");
    assert_says(&stalled, Reason::VolumeLost, "daybook cluster retire id1");
    assert_eq!(world.done, [""; 0]);
    world.entry("id1").service = Service::Retired;
    world.finish();
}

#[test]
fn the_copies_on_another_bookie_that_is_away_are_not_counted_on() {
    let mut world = with_a_lost_node(5);
    world.lose_node_of("2");
    world.replace("id1").settle();
    assert_eq!(world.done, [""; 0]);
    world.entry("id2").reach = Some(Reach::Lost);
    world.settle();
    world.replace("id2").finish();
}

#[test]
fn a_retired_bookie_that_comes_back_under_a_new_id_keeps_its_volumes() {
    let mut world = with_a_lost_node(3);
    world.replace("id1").run_until(|world| world.has_done("retire"));
    let id = world.change_id_in("1");
    assert_says(&world.settle().stalled, Reason::VolumeLost, &format!("no pod says that it is bookie {id}"));
    assert_eq!(world.done, ["retire bookie id1"]);
}

#[test]
fn an_id_that_has_no_volumes_left_is_only_retired() {
    let mut world = World::running(json!({"replicas": 4}));
    let id = world.change_id_in("1");
    world.replace("id1").finish();
    assert_eq!((world.done.clone(), world.id_in("1")), (vec!["retire bookie id1".into()], id));
}

#[test]
fn a_value_that_names_nothing_is_refused_and_holds_up_nothing() {
    let mut world = World::running(json!({"replicas": 4}));
    let stalled = world.replace("main-bookie-1").edit(json!({"replicas": 3})).settle().stalled;
    assert_says(&stalled, Reason::InvalidSpec, r#"is "main-bookie-1", which is no bookie of this pool"#);
    assert_eq!(world.pods(), ["0", "1", "2"]);
}
