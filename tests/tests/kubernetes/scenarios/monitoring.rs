//! The dashboard and the alerts ask for nothing that the pods do not serve.

use std::process::Command;

use serde_json::{Value, json};

use crate::charts::monitoring::Monitoring;
use crate::charts::monitoring::queries::{Labels, Matcher, Served, matchers};
use crate::harness::command::{Run, items, kubectl, name_of, text};
use crate::harness::install::Install;
use crate::harness::wait::await_eq;

pub(crate) fn every_metric_and_label_that_is_asked_for_is_served(install: &Install) {
    // A topic's and a group's series exist only once those have been used.
    install.create_topic("watched", json!({"partitions": 1}));
    install.inside().produce("watched", &["one"]);
    assert_eq!(install.inside().consume_in_group("watchers", "watched"), ["one"]);

    let releases = [Monitoring::of_cluster(install.home.0, "main"), Monitoring::of_operator(install.operator.0)];
    let queries: Vec<_> = releases.iter().flat_map(Monitoring::queries).collect();
    await_eq("all that the queries name", Vec::<String>::new(), || {
        let mut served = Served::new();
        releases.iter().for_each(|release| scrape(release.object("PodMonitor"), &mut served));
        queries.iter().flat_map(|query| query.lacks(&served)).collect::<Vec<_>>()
    });

    let monitor = releases[1].object("PodMonitor");
    for pod in pods_of(monitor) {
        Command::new("promtool").args(["check", "metrics"]).feed(&metrics_of(&pod, monitor).unwrap());
    }
}

fn pods_of(monitor: &Value) -> Vec<Value> {
    let selector = &monitor["spec"]["selector"];
    let equal =
        selector["matchLabels"].as_object().unwrap().iter().map(|(key, value)| format!("{key}={}", text(value)));
    let among = items(&selector["matchExpressions"]).iter().map(|term| {
        let values: Vec<_> = items(&term["values"]).iter().map(text).collect();
        format!("{} {} ({})", text(&term["key"]), text(&term["operator"]).to_lowercase(), values.join(","))
    });
    let mut get = kubectl(&format!("--namespace={} get pods --output=json", text(&monitor["metadata"]["namespace"])));
    items(&get.arg("--selector").arg(Vec::from_iter(equal.chain(among)).join(",")).json()["items"]).to_vec()
}

fn metrics_of(pod: &Value, monitor: &Value) -> Result<String, String> {
    let wanted = &monitor["spec"]["podMetricsEndpoints"][0]["port"];
    let port = items(&pod["spec"]["containers"][0]["ports"]).iter().find(|port| port["name"] == *wanted);
    let port = &port.expect("the pod has the PodMonitor's port")["containerPort"];
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), name_of(pod));
    kubectl(&format!("get --raw=/api/v1/namespaces/{namespace}/pods/{name}:{port}/proxy/metrics")).attempt("")
}

/// The labels that Prometheus gives a target: three of the Prometheus operator's, and those of the relabelings.
fn labels_of(pod: &Value, monitor: &Value) -> Labels {
    let namespace = text(&pod["metadata"]["namespace"]);
    let mut discovered = Labels::from([("__meta_kubernetes_pod_name".into(), name_of(pod).into())]);
    for (label, value) in pod["metadata"]["labels"].as_object().unwrap() {
        let label = label.replace(['.', '/', '-'], "_");
        discovered.insert(format!("__meta_kubernetes_pod_label_{label}"), text(value).into());
    }
    let relabeled = items(&monitor["spec"]["podMetricsEndpoints"][0]["relabelings"]).iter();
    let relabeled = relabeled.map(|rule| (text(&rule["targetLabel"]), &*discovered[text(&rule["sourceLabels"][0])]));
    let job = format!("{namespace}/{}", name_of(monitor));
    let all = [("namespace", namespace), ("pod", name_of(pod)), ("job", &job)].into_iter().chain(relabeled);
    all.map(|(label, value)| (label.into(), value.into())).collect()
}

fn scrape(monitor: &Value, served: &mut Served) {
    for pod in pods_of(monitor) {
        let (Ok(metrics), target) = (metrics_of(&pod, monitor), labels_of(&pod, monitor)) else { continue };
        for line in metrics.lines().filter(|line| !line.starts_with('#')).chain(["up 1"]) {
            let (metric, rest) = line.split_once(['{', ' ']).unwrap();
            let mut labels = target.clone();
            for Matcher { label, value, .. } in matchers(rest) {
                let hidden = labels.insert(label.into(), value.into());
                assert!(hidden.is_none(), "Prometheus would rename {label} in: {line}");
            }
            served.entry(metric.into()).or_default().push(labels);
        }
    }
}
