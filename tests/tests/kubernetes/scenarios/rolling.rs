//! When the operator restarts pods, and when it must not.

use serde_json::json;

use crate::harness::command::{Run, name_of, text};
use crate::harness::environment::ENVIRONMENT;
use crate::harness::install::{BOOKIE, BROKER, BROKERS, Install};
use crate::harness::load::under_load;
use crate::harness::pods::{SERVERS, Watch, replace, restarts_of};
use crate::harness::wait::{await_eq, eventually};

/// A topic with one copy cannot keep it through any restart, and must not hold this one up.
pub(crate) fn a_restart_takes_one_pod_at_a_time_and_brokers_last(install: &Install) {
    let home = install.home;
    let mut pods: Vec<_> = home.list(SERVERS).iter().map(|pod| name_of(pod).to_owned()).collect();
    install.create_topic("one-copy", json!({"partitions": 1, "replicationFactor": 1, "deletionPolicy": "Delete"}));
    install.inside().round_trip("one-copy", 1);
    let watch = Watch::start(home);
    under_load(install, "restarted", |load| {
        home.kubectl(&format!("annotate {BOOKIE} daybook.dev/restart=once")).run();
        home.await_reason(BOOKIE, "Rolling");
        home.kubectl(&format!("annotate {BROKER} daybook.dev/restart=once")).run();
        for count in 1..=pods.len() {
            await_eq(&format!("restart {count}"), true, || watch.so_far().deleted.len() >= count);
        }
        install.await_settled();
        load.await_writes("after the restart");
    });

    let mut history = watch.catch_up();
    assert_eq!(history.most_down, 1, "in the order {:?}", history.deleted);
    let turn = |pod: &String| ["-etcd-", "-bookie-", "-broker-"].iter().position(|kind| pod.contains(kind));
    assert!(history.deleted.is_sorted_by_key(turn), "{:?}", history.deleted);
    history.deleted.sort();
    pods.sort();
    assert_eq!(history.deleted, pods, "each pod restarts once");

    let warnings = home.list("events --field-selector=type=Warning,reason=BelowMinimumCopies");
    assert!(warnings.iter().any(|event| text(&event["message"]).contains("one-copy:0")), "{warnings:?}");
    home.delete("dtopic/one-copy");
}

/// The client's image stands in for a bad one: the nodes have it, and it holds no `daybook`.
pub(crate) fn a_bad_image_takes_one_pod_and_a_revert_brings_it_back(install: &Install) {
    let home = install.home;
    let watch = Watch::start(home);
    home.patch(BROKER, json!({"spec": {"image": ENVIRONMENT.kcat_image}}));
    let victim = eventually("a pod that cannot start", || {
        let pods = home.list(SERVERS);
        let mut bad = pods.iter().filter(|pod| pod["spec"]["containers"][0]["image"] == ENVIRONMENT.kcat_image);
        Ok(name_of(bad.find(|pod| restarts_of(pod) > 0).ok_or("there is none")?).to_owned())
    });
    home.await_status(BROKER, "to name the pod", |found| found["status"]["conditions"].to_string().contains(&victim));
    install.assert_serves(&install.inside(), "during-a-bad-image");

    home.patch(BROKER, json!({"spec": {"image": null}}));
    install.await_settled();
    let history = watch.catch_up();
    assert_eq!(history.deleted, [victim.as_str(); 2]);
    assert_eq!(history.most_down, 1);
}

pub(crate) fn what_admission_changes_in_a_pod_restarts_nothing(install: &Install) {
    let home = install.home;
    home.apply(&[json!({
        "apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "defaults"},
        "spec": {"limits": [{"type": "Container", "defaultRequest": {"ephemeral-storage": "1Mi"}}]},
    })]);
    let watch = Watch::start(home);
    replace(home, &["main-broker-0"]);
    let pod = home.get("pod/main-broker-0");
    assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["ephemeral-storage"], "1Mi");

    // An edit that concerns no pod, by which to know that the operator has looked again.
    let mut allowed = home.get(BROKER)["spec"]["allowedNamespaces"].take();
    allowed[0]["prefixes"].as_array_mut().unwrap().push(json!("store."));
    home.patch(BROKER, json!({"spec": {"allowedNamespaces": allowed}}));
    install.await_settled();
    assert_eq!(watch.catch_up().deleted, ["main-broker-0"]);

    home.patch(BROKER, json!({"spec": {"config": {"num.partitions": 3}}}));
    install.await_settled();
    let mut history = watch.catch_up();
    history.deleted.sort();
    assert_eq!(history.deleted, ["main-broker-0", "main-broker-0", "main-broker-1"], "a change rolls each pod once");
    assert_eq!(history.most_down, 1);
    install.create_topic("by-the-new-default", json!({}));
    assert_eq!(install.admin().metadata(&["by-the-new-default"]).topics[0].partitions.len(), 3);
    home.delete("limitrange/defaults");
}

pub(crate) fn a_paused_broker_is_left_alone(install: &Install) {
    let home = install.home;
    let wanted_pods = || home.get("statefulset/main-broker")["spec"]["replicas"].take();
    home.patch(BROKER, json!({"metadata": {"annotations": {"daybook.dev/paused": "true"}}, "spec": {"replicas": 1}}));
    home.await_reason(BROKER, "Paused");
    assert_eq!(wanted_pods(), BROKERS);

    home.kubectl(&format!("annotate {BROKER} daybook.dev/paused-")).run();
    await_eq("the edit to take effect", 1, wanted_pods);
    home.patch(BROKER, json!({"spec": {"replicas": BROKERS}}));
    install.await_settled();
}
