//! The CRDs: how they are installed, and what they fill in. No operator watches this namespace.

use std::fs;
use std::path::Path;

use daybook_tests::repository;
use serde_json::{Value, json};

use crate::harness::command::{Run, helm, kubectl};
use crate::harness::environment::ENVIRONMENT;
use crate::harness::manifest_route::await_crds;
use crate::harness::namespace::{Namespace, resource};
use crate::harness::wait::eventually;

const HOME: Namespace = Namespace("daybook-test-definitions");
pub(crate) const NAMESPACES: &[Namespace] = &[HOME];

pub(crate) fn namespace() -> Namespace {
    HOME.create();
    HOME
}

/// The older chart is today's, with one field under another name.
pub(crate) fn a_helm_upgrade_adds_a_field_and_an_uninstall_keeps_the_resources(home: &Namespace) {
    kubectl("delete --filename=crds --ignore-not-found").run();
    let older = tempfile::tempdir().unwrap();
    let chart = repository().join("charts/daybook-operator");
    copy_with(&chart, older.path(), &|text| text.replace("replicationFactor", "formerName"));
    let release = |verb: &str, chart: &Path| {
        let values = json!({"image": ENVIRONMENT.image, "replicas": 0, "watchNamespaces": [home.0]});
        helm(&format!("{verb} --namespace={} --values=- operator", home.0)).arg(chart).feed(&values.to_string());
    };
    let topic = resource("Topic", "upgraded", json!({"brokerRef": {"name": "main"}, "replicationFactor": 3}));
    let apply = || home.kubectl("apply --filename=-").attempt(&topic.to_string());

    release("install", older.path());
    await_crds();
    eventually("the older definition to refuse the field", || match apply() {
        Ok(applied) => panic!("{applied}"),
        Err(error) if error.contains(r#"unknown field "spec.replicationFactor""#) => Ok(()),
        Err(error) => Err(error),
    });
    release("upgrade", &chart);
    eventually("the newer definition to take it", apply);

    helm(&format!("uninstall operator --namespace={}", home.0)).run();
    let definition = home.get("crd/topics.daybook.dev");
    assert!(definition["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(home.get("dtopic/upgraded")["spec"]["replicationFactor"], 3);
    // So that the other route starts from nothing too.
    kubectl("delete --filename=crds").run();
}

fn copy_with(from: &Path, to: &Path, edit: &dyn Fn(String) -> String) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_with(&from, &to, edit);
        } else {
            fs::write(to, edit(fs::read_to_string(from).unwrap())).unwrap();
        }
    }
}

/// Flux takes a resource with no `observedGeneration` to be healthy.
pub(crate) fn a_resource_that_no_operator_has_seen_says_so(home: &Namespace) {
    let resources = valid_resources("unseen");
    home.apply(&resources);
    for object in ["dbookie/unseen", "dbroker/unseen", "dtopic/unseen", "duser/unseen"] {
        assert_eq!(home.get(object)["status"]["observedGeneration"], -1, "{object}");
    }
    let listed = home.kubectl("get daybook --field-selector=metadata.name=unseen --output=name").run();
    assert_eq!(listed.lines().count(), resources.len());
}

pub(crate) fn the_examples_are_accepted(home: &Namespace) {
    for example in ["smallest", "production", "tenant"] {
        let yaml = fs::read_to_string(repository().join(format!("examples/{example}.yaml"))).unwrap();
        let documents = serde_yaml::Deserializer::from_str(&yaml);
        let objects = documents.map(|document| serde::Deserialize::deserialize(document).unwrap());
        let ours = objects.filter(|object: &Value| object["apiVersion"] == "daybook.dev/v1alpha1");
        for mut object in ours {
            object["metadata"]["namespace"] = json!(home.0);
            home.kubectl("create --dry-run=server --filename=-").feed(&object.to_string());
        }
    }
}

fn valid_resources(name: &str) -> [Value; 4] {
    [
        resource("Bookie", name, json!({"replicas": 3, "zones": ["a", "b", "c"], "storage": {"size": "1Gi"}})),
        resource("Broker", name, json!({"bookieRef": {"name": name}})),
        resource("Topic", name, json!({"brokerRef": {"name": name}, "partitions": 6})),
        resource("User", name, json!({"brokerRef": {"name": name}})),
    ]
}
