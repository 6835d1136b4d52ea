//! Founding, replacing, growing and starting anew.

use std::sync::Arc;

use daybook_etcd::{Member, MemberId};
use kube::ResourceExt;
use serde_json::json;

use super::super::charter::Admission;
use super::super::{Survey, care, hosts};
use super::model::Model;
use super::{NOTHING, bookie, replacing};
use crate::bookie::plan;
use crate::control::Reason;
use crate::resources::RESTART_ANNOTATION;
use crate::workload::fixture::{assert_says, defaults};
use crate::workload::typed;

fn joining(ordinal: i32) -> Vec<String> {
    let pod = format!("main-etcd-{ordinal}");
    vec![format!("add {pod} as a learner"), format!("stop pod {pod}"), format!("promote {pod}")]
}

fn replacement(ordinal: i32) -> Vec<String> {
    let pod = format!("main-etcd-{ordinal}");
    let leaving =
        [format!("remove the member {pod}"), format!("delete claim data-{pod}"), format!("delete pod {pod} by force")];
    [leaving.into(), joining(ordinal)].concat()
}

#[test]
fn a_member_whose_node_is_gone_waits_to_be_replaced_and_no_other_pod_restarts() {
    let mut model = Model::running(3);
    model.lose_node(0);
    assert_eq!(model.settle(&bookie(3)), NOTHING);
    assert_says(&model.plan(&bookie(3)).verdict.stalled, Reason::PodsNotReady, "set daybook.dev/replace=main-etcd-0.");

    let asked = replacing("main-etcd-0");
    let mut done = Vec::new();
    while done.len() < replacement(0).len() {
        let verdict = model.plan(&asked).verdict;
        assert!(verdict.serving && verdict.stalled.is_none() && verdict.reconciling.is_some(), "{verdict:?}");
        done.extend(model.round(&asked));
        assert!(model.observed.etcd.now < "2030-01-01T01:00:00Z".parse().unwrap(), "it is stuck after {done:?}");
    }
    assert_eq!(done, replacement(0));
    assert_eq!(model.settle(&asked), NOTHING);
    model.assert_whole(&asked);
}

#[test]
fn a_leader_hands_over_before_it_is_replaced_and_only_once_no_bookie_is_restarting() {
    let (mut model, asked) = (Model::running(3), replacing("main-etcd-0"));
    let mut restarting = model.clone();
    restarting.observed.bookies.edit_pod("main-bookie-0").status = None;
    assert_eq!(restarting.settle(&asked), NOTHING);
    assert_eq!(model.settle(&asked), [vec!["make main-etcd-1 the leader".into()], replacement(0)].concat());
}

#[test]
fn a_value_acts_once_through_reverts_a_new_bookie_and_a_lost_charter() {
    let mut model = Model::running(3);
    assert_eq!(model.settle(&replacing("main-etcd-1")), replacement(1));
    assert_eq!(model.settle(&replacing("main-etcd-2")), replacement(2));
    assert_eq!(model.settle(&bookie(3)), NOTHING);
    assert_eq!(model.settle(&replacing("main-etcd-1")), NOTHING);

    model.wipe(1);
    let stalled = model.plan(&replacing("main-etcd-1")).verdict.stalled;
    assert_says(&stalled, Reason::VolumeLost, "Set daybook.dev/replace=main-etcd-1/2.");
    assert_eq!(model.settle(&replacing("main-etcd-1/2")), replacement(1));
    assert_eq!(model.settle(&replacing("main-etcd-1")), NOTHING);

    model.delete_resource();
    assert_eq!(model.settle(&replacing("main-etcd-1/2")), NOTHING);
    model.observed.members.charter = None;
    assert_eq!(model.settle(&replacing("main-etcd-1/2")), NOTHING);
    model.assert_whole(&bookie(3));
    assert_eq!(model.foundings, 1);
}

#[test]
fn a_replacement_that_would_cost_the_quorum_is_refused() {
    let faults: [fn(&mut Model); 3] = [|it| it.lose_node(2), |it| it.wipe(2), |it| it.behind.extend([2])];
    for fault in faults {
        let (mut model, asked) = (Model::running(3), replacing("main-etcd-1"));
        fault(&mut model);
        assert_eq!(model.settle(&asked), NOTHING);
        assert_says(&model.plan(&asked).verdict.stalled, Reason::NotAllowed, "while main-etcd-2 is not a healthy");
    }
    let (mut model, mut asked) = (Model::running(1), replacing("main-etcd-0"));
    asked.spec = bookie(1).spec;
    assert_eq!(model.settle(&asked), NOTHING);
    assert_says(&model.plan(&asked).verdict.stalled, Reason::NotAllowed, "it is the only member");
}

#[test]
fn a_second_replacement_waits_for_the_first_at_whatever_step_it_is_asked_for() {
    for rounds in 0..12 {
        let mut model = Model::running(3);
        let mut done: Vec<_> = (0..rounds).flat_map(|_| model.round(&replacing("main-etcd-1"))).collect();
        let is_on_record = model.charter().last_replacement(1) == 1;
        done.extend(model.settle(&replacing("main-etcd-2")));
        if rounds > 0 && !is_on_record {
            // It was removed, but the annotation went before its volume did, which is then not the operator's to take.
            assert_eq!(done, ["remove the member main-etcd-1", "add main-etcd-1 as a learner"]);
            model.settle(&replacing("main-etcd-1"));
            model.settle(&replacing("main-etcd-2"));
        } else {
            assert_eq!(done, [if rounds == 0 { Vec::new() } else { replacement(1) }, replacement(2)].concat());
        }
        model.assert_whole(&bookie(3));
    }
}

#[test]
fn a_successor_that_is_wiped_at_any_step_never_comes_back_under_its_id() {
    for rounds in 0..12 {
        let mut model = Model::running(3);
        (0..rounds).for_each(|_| drop(model.round(&replacing("main-etcd-1"))));
        // While it is admitted it is a learner, and has no vote to forget.
        if !model.charter().admits(1) {
            model.wipe(1);
        }
        model.settle(&replacing("main-etcd-1"));
        model.settle(&replacing("main-etcd-1/2"));
        model.assert_whole(&bookie(3));
    }
}

#[test]
fn a_value_that_names_no_member_is_refused() {
    let mut model = Model::running(3);
    for (value, words) in [
        ("main-etcd-3", "Name a pod of the etcd"),
        ("main-etcd-01", "Name a pod of the etcd"),
        ("main-etcd-1/0", "main-etcd-1/2 for its second"),
        ("main-etcd-1/again", "main-etcd-1/2 for its second"),
    ] {
        assert_eq!(model.settle(&replacing(value)), NOTHING);
        assert_says(&model.plan(&replacing(value)).verdict.stalled, Reason::InvalidSpec, words);
    }
}

#[test]
fn empty_volumes_found_nothing_until_a_restore_asks_and_then_once() {
    for (members, wiped, names) in [(3, &[1, 2][..], "main-etcd-1 and main-etcd-2"), (1, &[0], "main-etcd-0")] {
        let (mut model, bookie) = (Model::running(members), bookie(members));
        let token = model.charter().token;
        wiped.iter().for_each(|&ordinal| model.wipe(ordinal));
        assert_eq!(model.settle(&bookie), NOTHING);
        model.observed.members.charter = None;
        assert_eq!(model.settle(&bookie), NOTHING);
        assert!(care(&bookie, &model.observed).lost.unwrap().ends_with(names));
        assert_eq!(model.foundings, 1);

        model.observed.members.restore = Some("first".into());
        let deleted = model.settle(&bookie).iter().filter(|it| it.starts_with("delete claim")).count();
        assert_eq!((deleted as i32, model.foundings), (members, 2));
        assert_ne!(model.charter().token, token);
        model.assert_whole(&bookie);
        wiped.iter().for_each(|&ordinal| model.wipe(ordinal));
        assert_eq!(model.settle(&bookie), NOTHING);
    }
}

#[test]
fn an_etcd_with_a_quorum_is_not_emptied() {
    let mut model = Model::running(3);
    model.wipe(2);
    model.observed.members.restore = Some("first".into());
    assert_eq!(model.settle(&bookie(3)), NOTHING);
    assert_eq!(care(&bookie(3), &model.observed).lost, None);
}

#[test]
fn a_quorum_that_returns_stops_the_emptying_unless_a_claim_has_been_deleted() {
    for (rounds, foundings) in [(1, 1), (2, 2)] {
        let mut model = Model::running(3);
        [1, 2].into_iter().for_each(|ordinal| model.lose_node(ordinal));
        model.observed.members.restore = Some("first".into());
        (0..rounds).for_each(|_| drop(model.round(&bookie(3))));
        model.on_dead_nodes.clear();
        model.run();
        assert!(!care(&bookie(3), &model.observed).has_quorum);
        model.settle(&bookie(3));
        assert_eq!(model.foundings, foundings);
        model.assert_whole(&bookie(3));
    }
}

#[test]
fn a_founder_that_is_late_is_the_only_one_still_admitted() {
    let mut model = Model::empty();
    model.unschedulable.insert(2);
    model.settle(&bookie(3));
    assert_eq!(model.charter().admission, Admission::Joiner { ordinal: 2, members: [0, 1, 2].into() });
    model.unschedulable.clear();
    assert_eq!(model.settle(&bookie(3)), NOTHING);
    model.assert_whole(&bookie(3));
}

#[test]
fn a_bookie_whose_volumes_were_all_deleted_with_it_is_founded_anew() {
    let mut model = Model::running(3);
    model.delete_resource();
    model.observed.members.claims.clear();
    model.volumes.clear();
    model.run();
    assert_eq!(model.settle(&replacing("main-etcd-1")), NOTHING);
    model.assert_whole(&bookie(3));
    assert_eq!(model.foundings, 2);
}

#[test]
fn one_member_grows_to_three_a_learner_at_a_time_and_the_bookies_are_told_afterwards() {
    let mut model = Model::running(1);
    assert!(hosts(&bookie(1)).eq(hosts(&bookie(3))), "the certificate names them beforehand");
    let mut done = Vec::new();
    for _ in 0..30 {
        let verdict = model.plan(&bookie(3)).verdict;
        assert!(verdict.serving && verdict.stalled.is_none(), "{verdict:?}");
        done.extend(model.round(&bookie(3)));
    }
    assert_eq!(done, [joining(1), joining(2), vec!["restart pod main-bookie-0".into()]].concat());
    assert!(model.observed.bookies.pod_spec("main-bookie-0").to_string().contains("main-etcd-2.main-etcd.kafka.svc"));
    model.assert_whole(&bookie(3));
}

#[test]
fn a_second_voter_waits_until_the_third_has_a_node() {
    let mut model = Model::running(1);
    model.unschedulable.insert(2);
    model.settle(&bookie(3));
    assert!(model.members[&1].is_learner);
    assert_says(&model.plan(&bookie(3)).verdict.stalled, Reason::Unschedulable, "main-etcd-2");
    model.unschedulable.clear();
    model.settle(&bookie(3));
    model.assert_whole(&bookie(3));
}

#[test]
fn a_roll_waits_for_a_member_that_is_ready_but_behind() {
    let (mut model, mut bookie) = (Model::running(3), bookie(3));
    bookie.annotations_mut().insert(RESTART_ANNOTATION.into(), "now".into());
    model.behind.insert(1);
    assert_eq!(model.settle(&bookie), NOTHING);
    assert_says(&model.plan(&bookie).verdict.reconciling, Reason::Rolling, "main-etcd-1 to catch up");
    model.behind.clear();
    let pods = ["etcd-2", "etcd-1", "etcd-0", "bookie-0"];
    assert_eq!(model.settle(&bookie), pods.map(|pod| format!("restart pod main-{pod}")));
}

#[test]
fn an_etcd_out_of_reach_is_reported_and_its_founding_still_ends() {
    let mut model = Model::empty();
    // One round writes the charter, and the next starts the pods.
    model.round(&bookie(3));
    model.round(&bookie(3));
    assert_eq!(model.charter().admission, Admission::Founders);
    model.observed.members.survey = Some(Survey { answers: [(0, None), (1, None), (2, None)].into(), roster: None });
    let plan = plan::plan(&bookie(3), &defaults(), &model.observed);
    assert!(plan.changes.iter().any(|change| change.to_string() == "write ConfigMap main-etcd"));
    assert_says(&care(&bookie(3), &model.observed).verdict.degraded, Reason::Retrying, "main-etcd-0 does not answer");
}

#[test]
fn members_are_left_alone_beside_a_stranger_or_under_a_charter_that_cannot_be_read() {
    let (mut model, asked) = (Model::running(3), replacing("main-etcd-1"));
    let mut damaged = model.clone();
    let stranger = Member { id: MemberId(255), peer_url: "https://a:1".into(), is_learner: false, has_started: true };
    model.members.insert(9, stranger);
    assert_eq!(model.settle(&asked), NOTHING);
    assert_says(&model.plan(&asked).verdict.stalled, Reason::Conflict, "etcdctl member remove ff");

    Arc::make_mut(damaged.observed.members.charter.as_mut().unwrap()).data = typed(json!({"record.v2": "{}"}));
    assert_eq!(damaged.settle(&asked), NOTHING);
    assert_says(&damaged.plan(&asked).verdict.stalled, Reason::Conflict, "ConfigMap main-etcd cannot be read");
}
