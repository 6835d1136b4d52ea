//! The plan, from resources as a user would write them.

use std::sync::Arc;

use daybook_admin::{self as admin, CallError, Code, NewTopic, TopicChange};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::finalizer::FINALIZER;
use super::plan::{Observed, Plan, Step, plan};
use crate::resources::{PAUSED_ANNOTATION, Topic};
use crate::tenancy::{self, Found};

type Cluster = tenancy::Cluster<admin::Topic>;

const EARLIER: &str = "2030-01-01T00:00:00Z";
const LATER: &str = "2030-01-01T00:00:01Z";

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// A resource for the topic `shop.t` of the Broker `kafka/main`. `place` is its own namespace and name.
fn resource(place: &str, mut spec: Value) -> Topic {
    let (namespace, name) = place.split_once('/').unwrap();
    spec["brokerRef"] = json!({"name": "main", "namespace": "kafka"});
    spec["name"] = json!("shop.t");
    let metadata =
        json!({"namespace": namespace, "name": name, "uid": place, "generation": 1, "creationTimestamp": LATER});
    parse(json!({"metadata": metadata, "spec": spec}))
}

fn ours(spec: Value) -> Topic {
    resource("kafka/t", spec)
}

fn holding(mut resource: Topic, keys: &[&str]) -> Topic {
    let ready = json!({
        "type": "Ready", "status": "True", "reason": "", "message": "", "observedGeneration": 1, "lastTransitionTime": LATER,
    });
    let status = json!({"observedGeneration": 1, "conditions": [ready], "topic": "shop.t", "configKeys": keys});
    resource.status = Some(parse(status));
    resource
}

fn older(mut resource: Topic) -> Topic {
    resource.metadata.creation_timestamp = parse(json!(EARLIER));
    resource
}

fn deleted(mut resource: Topic) -> Topic {
    resource.metadata.deletion_timestamp = parse(json!(LATER));
    resource.metadata.finalizers = Some(vec![FINALIZER.into()]);
    resource
}

fn paused(mut resource: Topic) -> Topic {
    resource.metadata.annotations = parse(json!({PAUSED_ANNOTATION: "true"}));
    resource
}

fn deleting_policy() -> Value {
    json!({"deletionPolicy": "Delete", "partitions": 9})
}

fn topic(partitions: i32, config: Value) -> admin::Topic {
    let (name, id) = ("shop.t".into(), String::new());
    admin::Topic { name, id, internal: false, partitions, replication_factor: 3, config: parse(config) }
}

fn cluster(found: Found<admin::Topic>) -> Cluster {
    let allowed = json!([{"name": "shop", "prefixes": ["x", "shop."]}, {"name": "billing", "prefixes": ["billing."]}]);
    let metadata = json!({"namespace": "kafka", "name": "main", "generation": 1});
    let broker = json!({"metadata": metadata, "spec": {"bookieRef": {"name": "main"}, "allowedNamespaces": allowed}});
    let bookie =
        json!({"metadata": metadata, "spec": {"storage": {"size": "1Gi"}}, "status": {"observedGeneration": 1}});
    Cluster::Present { broker: parse(broker), bookie: parse(bookie), found }
}

fn empty() -> Cluster {
    cluster(Found::Listed(None))
}

fn with(partitions: i32, config: Value) -> Cluster {
    cluster(Found::Listed(Some(topic(partitions, config))))
}

/// The plan of each, when they were first seen in this order.
fn plans<const N: usize>(resources: [Topic; N], cluster: &Cluster) -> [Plan; N] {
    let claimants = resources.clone().map(Arc::new);
    resources.map(|resource| plan(&Observed { resource: &resource, claimants: &claimants, cluster }))
}

fn alone(resource: &Topic, cluster: &Cluster) -> Plan {
    let [plan] = plans([resource.clone()], cluster);
    plan
}

fn change(change: Value) -> Option<Step> {
    Some(Step::Change(parse::<TopicChange>(change)))
}

fn refusal(code: Code) -> Result<Option<admin::Topic>, CallError> {
    Err(CallError::Refused(admin::Error::new(code, "no", "Try this")))
}

fn summary(plan: &Plan) -> String {
    let serving = if plan.verdict.serving { "serving" } else { "not serving" };
    match (&plan.verdict.stalled, &plan.verdict.reconciling) {
        (Some(stalled), _) => format!("{serving}, stalled: {:?}", stalled.reason),
        (None, Some(reconciling)) => format!("{serving}, waiting: {:?}", reconciling.reason),
        (None, None) => serving.into(),
    }
}

#[track_caller]
fn assert_keeps_its_hands_off(plan: &Plan, reason: &str) {
    assert_eq!(summary(plan), format!("not serving, stalled: {reason}"));
    assert_eq!((&plan.step, plan.finalizer, &plan.facts.topic), (&None, false, &None));
}

#[test]
fn a_topic_is_created_with_plain_values_which_are_then_no_drift() {
    let resource = ours(json!({"partitions": 2, "config": {"retention.ms": "30d", "retention.bytes": 1e10}}));
    let plain = json!({"retention.ms": "2592000000", "retention.bytes": "10000000000"});
    let first = alone(&resource, &empty());
    assert_eq!(
        first.step,
        Some(Step::Create(parse::<NewTopic>(json!({"name": "shop.t", "partitions": 2, "config": plain}))))
    );
    assert!(!first.finalizer);

    let done = first.after(&resource, &Ok(Some(topic(2, plain.clone()))));
    assert_eq!(summary(&done), "serving");
    assert_eq!((done.facts.partitions, done.facts.replication_factor), (Some(2), Some(3)));
    assert_eq!(alone(&holding(resource, &["retention.bytes", "retention.ms"]), &with(2, plain)), done);
}

#[test]
fn a_topic_is_adopted_with_whatever_the_spec_leaves_out() {
    let plan = alone(&ours(json!({})), &with(7, json!({"retention.ms": "1"})));
    assert_eq!((summary(&plan).as_str(), plan.step, plan.facts.partitions), ("serving", None, Some(7)));
    assert!(plan.facts.topic.is_some() && plan.facts.config_keys.is_empty());
}

#[test]
fn only_keys_that_the_resource_has_set_are_reverted_or_reset() {
    let resource =
        holding(ours(json!({"partitions": 3, "config": {"segment.ms": 5}})), &["retention.ms", "segment.ms"]);
    let plan = alone(&resource, &with(2, json!({"retention.ms": "1", "segment.ms": "6", "retention.bytes": "7"})));
    assert_eq!(plan.step, change(json!({"partitions": 3, "config": {"retention.ms": null, "segment.ms": "5"}})));
    let done = plan.after(&resource, &Ok(Some(topic(3, json!({"segment.ms": "5", "retention.bytes": "7"})))));
    assert_eq!(done.facts.config_keys, ["segment.ms"]);
}

#[test]
fn a_key_is_on_record_before_it_is_set_and_a_hold_before_a_topic_that_is_to_be_deleted() {
    let resource = holding(ours(json!({"config": {"segment.ms": 5}})), &["retention.ms"]);
    let plan = alone(&resource, &with(1, json!({"retention.ms": "1"})));
    assert_eq!((summary(&plan).as_str(), plan.step), ("serving, waiting: Changing", None));
    assert_eq!(plan.facts.config_keys, ["retention.ms", "segment.ms"]);

    let plan = alone(&ours(deleting_policy()), &empty());
    assert!(plan.step.is_none() && plan.finalizer && plan.facts.topic.is_some(), "{plan:?}");
    assert!(matches!(alone(&holding(ours(deleting_policy()), &[]), &empty()).step, Some(Step::Create(_))));
}

#[test]
fn a_creation_that_may_have_been_made_leaves_its_keys_on_record() {
    let resource = ours(json!({"config": {"segment.ms": 5}}));
    let plan = alone(&resource, &empty()).after(&resource, &refusal(Code::Unavailable));
    assert_eq!(summary(&plan), "not serving, waiting: Retrying");
    assert_eq!(plan.facts.config_keys, ["segment.ms"]);
}

#[test]
fn a_misspelt_key_resets_nothing_creates_nothing_and_lets_the_topic_grow() {
    let resource = holding(ours(json!({"partitions": 2, "config": {"retention.mss": -1}})), &["retention.ms"]);
    let plan = alone(&resource, &with(1, json!({"retention.ms": "-1"})));
    assert_eq!(plan.step, change(json!({"partitions": 2})));
    let done = plan.after(&resource, &Ok(Some(topic(2, json!({"retention.ms": "-1"})))));
    assert_eq!(summary(&done), "serving, stalled: InvalidSpec");
    assert_eq!(done.facts.config_keys, ["retention.ms"]);
    assert!(done.verdict.stalled.unwrap().message.contains("Did you mean retention.ms?"));
    assert_eq!(alone(&resource, &empty()).step, None);
}

#[test]
fn a_number_that_cannot_be_had_holds_up_no_setting() {
    for (field, number, reason) in [("partitions", 1, "CannotShrink"), ("partitions", 10_001, "InvalidSpec")] {
        let resource = holding(ours(json!({field: number, "config": {"segment.ms": 5}})), &["segment.ms"]);
        let plan = alone(&resource, &with(2, json!({})));
        assert_eq!(summary(&plan), format!("serving, stalled: {reason}"));
        assert_eq!(plan.step, change(json!({"config": {"segment.ms": "5"}})));
    }
}

#[test]
fn a_new_replication_factor_comes_last_so_that_too_few_bookies_hold_up_nothing_else() {
    let resource = holding(ours(json!({"partitions": 2, "replicationFactor": 4})), &[]);
    let first = alone(&resource, &with(1, json!({})));
    assert_eq!(first.step, change(json!({"partitions": 2})));
    assert_eq!(summary(&first.after(&resource, &Ok(Some(topic(2, json!({})))))), "serving, waiting: Changing");

    let second = alone(&resource, &with(2, json!({})));
    assert_eq!(second.step, change(json!({"replicationFactor": 4})));
    let refused = second.clone().after(&resource, &refusal(Code::NotEnoughBookies));
    assert_eq!(summary(&refused), "serving, stalled: NotEnoughBookies");
    let done = second.after(&resource, &Ok(Some(admin::Topic { replication_factor: 4, ..topic(2, json!({})) })));
    assert_eq!((summary(&done).as_str(), done.facts.replication_factor), ("serving", Some(4)));
}

#[test]
fn too_few_bookies_need_a_person_only_once_no_more_are_coming() {
    let (resource, mut cluster) = (ours(json!({})), empty());
    let refused =
        |cluster: &Cluster| summary(&alone(&resource, cluster).after(&resource, &refusal(Code::NotEnoughBookies)));
    assert_eq!(refused(&cluster), "not serving, stalled: NotEnoughBookies");
    let Cluster::Present { bookie, .. } = &mut cluster else { unreachable!() };
    Arc::make_mut(bookie).metadata.generation = Some(2);
    assert_eq!(refused(&cluster), "not serving, waiting: NotEnoughBookies");
}

#[test]
fn the_holder_wins_then_the_oldest_then_the_first_seen() {
    let (a, z) = (resource("kafka/a", deleting_policy()), resource("shop/z", deleting_policy()));
    let [by_sight, to_sight] = plans([z.clone(), a.clone()], &empty());
    let [to_age, by_age] = plans([a.clone(), older(z.clone())], &empty());
    let [to_hold, by_hold] = plans([older(a), holding(z, &[])], &empty());
    for (winner, loser) in [(by_sight, to_sight), (by_age, to_age), (by_hold, to_hold)] {
        assert!(winner.facts.topic.is_some() && winner.finalizer);
        assert_keeps_its_hands_off(&loser, "Conflict");
        assert!(loser.verdict.stalled.unwrap().message.contains("shop/z"));
    }
}

#[test]
fn a_loser_takes_over_only_once_its_spec_changes_and_until_then_blocks_nobody() {
    let mut loser = older(resource("shop/loser", deleting_policy()));
    let stalled = json!({
        "type": "Stalled", "status": "True", "reason": "Conflict", "message": "Why.", "observedGeneration": 1,
        "lastTransitionTime": LATER,
    });
    loser.status = Some(parse(json!({"observedGeneration": 1, "conditions": [stalled]})));
    for cluster in [with(1, json!({})), Cluster::NoBroker] {
        assert_keeps_its_hands_off(&alone(&loser, &cluster), "Conflict");
    }
    let [_, applied_again] = plans([loser.clone(), ours(json!({}))], &with(1, json!({})));
    assert_eq!(summary(&applied_again), "serving");

    loser.metadata.generation = Some(2);
    assert!(alone(&loser, &with(1, json!({}))).facts.topic.is_some());
}

#[test]
fn a_loser_never_deletes_the_topic_even_if_the_holder_went_first() {
    let (loser, cluster) = (deleted(older(resource("shop/loser", deleting_policy()))), with(1, json!({})));
    let [beside_the_holder, _] = plans([loser.clone(), holding(ours(json!({})), &[])], &cluster);
    for plan in [beside_the_holder, alone(&loser, &cluster)] {
        assert_eq!((plan.step, plan.finalizer), (None, false));
    }
}

#[test]
fn another_namespace_needs_an_entry_and_a_prefix_and_without_them_blocks_nobody() {
    for stranger in ["billing/t", "elsewhere/t"] {
        let stranger = older(holding(resource(stranger, deleting_policy()), &[]));
        let [refused, allowed] = plans([stranger.clone(), resource("shop/t", json!({}))], &with(1, json!({})));
        assert_keeps_its_hands_off(&refused, "NotAllowed");
        assert_eq!(summary(&allowed), "serving");
        assert_keeps_its_hands_off(&alone(&deleted(stranger), &with(1, json!({}))), "NotAllowed");
    }
}

#[test]
fn a_retained_topic_stays_and_its_resource_loses_any_finalizer() {
    let plan = alone(&deleted(holding(ours(json!({})), &[])), &with(1, json!({})));
    assert_eq!((plan.step, plan.finalizer), (None, false));
}

#[test]
fn the_finalizer_goes_only_once_the_topic_has() {
    let resource = deleted(holding(ours(deleting_policy()), &[]));
    // A listing may be too old to show the topic.
    let plan = alone(&resource, &empty());
    assert_eq!((&plan.step, plan.finalizer), (&Some(Step::Delete), true));
    assert!(plan.clone().after(&resource, &refusal(Code::Unavailable)).finalizer);
    let forbidden = plan.clone().after(&resource, &refusal(Code::Forbidden));
    assert_eq!((summary(&forbidden).as_str(), forbidden.finalizer), ("not serving, stalled: NotAllowed", true));
    assert!(!plan.after(&resource, &Ok(None)).finalizer);

    let down = alone(&resource, &cluster(Found::NoBrokerIsReady));
    assert_eq!((summary(&down).as_str(), down.step, down.finalizer), ("not serving, waiting: Deleting", None, true));
}

#[test]
fn the_finalizer_lets_go_once_the_cluster_is_gone_but_the_hold_is_kept() {
    let resource = holding(ours(deleting_policy()), &["retention.ms"]);
    for gone in [Cluster::NoBroker, Cluster::NoBookie("main".into()), Cluster::Unwatched] {
        for resource in [resource.clone(), deleted(resource.clone()), paused(deleted(resource.clone()))] {
            let plan = alone(&resource, &gone);
            assert!(summary(&plan).ends_with("RefNotReady") && !plan.finalizer && plan.step.is_none(), "{plan:?}");
            assert_eq!(plan.facts, resource.status.unwrap().facts);
        }
    }
}

#[test]
fn a_pause_holds_back_every_step_and_a_new_finalizer() {
    let resource = paused(ours(deleting_policy()));
    for cluster in [empty(), with(1, json!({}))] {
        let plan = alone(&resource, &cluster);
        assert!(plan.step.is_none() && !plan.finalizer && plan.verdict.reconciling.is_some(), "{plan:?}");
    }
    let plan = alone(&deleted(holding(resource, &[])), &with(1, json!({})));
    assert_eq!((plan.step, plan.finalizer), (None, true));
}

#[test]
fn a_brief_outage_changes_no_status_that_was_well() {
    let (new, well) = (ours(json!({})), holding(ours(json!({})), &[]));
    for (resource, briefly, is_silent) in [(&well, true, true), (&well, false, false), (&new, true, false)] {
        let plan = alone(resource, &cluster(Found::NoAnswer { briefly }));
        assert_eq!(
            (summary(&plan).as_str(), plan.step, plan.is_silent),
            ("not serving, waiting: RefNotReady", None, is_silent)
        );
    }
}
