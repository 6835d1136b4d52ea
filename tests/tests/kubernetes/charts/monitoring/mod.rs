//! What `monitoring` adds to both charts: PodMonitors, alerts and a dashboard.

mod alerts;
mod dashboard;
pub(crate) mod queries;
mod runbook;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{assert_refused, documents, helm, of_kind};
use crate::harness::command::{Run, items, name_of, text};

const CLUSTER: &str = "daybook-cluster";
const OPERATOR: &str = "daybook-operator";
const ON: &str = "monitoring: {enabled: true}";

/// The objects of one release that `monitoring` makes.
pub(crate) struct Monitoring(Vec<Value>);

impl Monitoring {
    pub(crate) fn of_cluster(namespace: &str, name: &str) -> Self {
        Self::render(CLUSTER, namespace, name, ON)
    }

    pub(crate) fn of_operator(namespace: &str) -> Self {
        Self::render(OPERATOR, namespace, "any", ON)
    }

    fn render(chart: &str, namespace: &str, name: &str, values: &str) -> Self {
        let mut objects = documents(&helm(&["template", name, "--namespace", namespace], chart, values).unwrap());
        objects.retain(|object| ["PodMonitor", "PrometheusRule", "ConfigMap"].contains(&text(&object["kind"])));
        Self(objects)
    }

    pub(crate) fn object(&self, kind: &str) -> &Value {
        of_kind(&self.0, kind).first().copied().unwrap_or(&Value::Null)
    }

    fn alerts(&self) -> &[Value] {
        items(&self.object("PrometheusRule")["spec"]["groups"][0]["rules"])
    }

    fn has_alert(&self, name: &str) -> bool {
        self.alerts().iter().any(|alert| alert["alert"] == name)
    }

    /// Null if there is none.
    fn dashboard(&self) -> Value {
        let file = self.object("ConfigMap")["data"].as_object().and_then(|files| files.values().next());
        file.map_or(Value::Null, |file| serde_json::from_str(text(file)).unwrap())
    }
}

/// Runs promtool in a folder that has these files, and fails the test if it complains.
#[track_caller]
fn promtool(line: &str, files: &[(&str, &Value)]) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content.to_string()).unwrap();
    }
    Command::new("promtool").current_dir(&folder).args(line.split(' ')).run();
}

fn with(chart: &str, values: Value) -> Monitoring {
    Monitoring::render(chart, "kafka", "main", &values.to_string())
}

#[test]
#[ignore = "needs helm"]
fn it_is_off_by_default_and_each_part_can_be_left_out() {
    let kinds = |chart, monitoring: Value| {
        Value::from_iter(with(chart, json!({"monitoring": monitoring})).0.iter().map(|object| object["kind"].clone()))
    };
    let off = json!({"enabled": false});
    for chart in [CLUSTER, OPERATOR] {
        assert_eq!(kinds(chart, json!({})), json!([]));
        helm(&["lint", "--strict"], chart, ON).unwrap();
    }
    assert_eq!(kinds(CLUSTER, json!({"enabled": true, "alerts": off})), json!(["ConfigMap", "PodMonitor"]));
    assert_eq!(kinds(CLUSTER, json!({"enabled": true, "dashboard": off})), json!(["PodMonitor", "PrometheusRule"]));
    assert_eq!(kinds(OPERATOR, json!({"enabled": true, "alerts": off})), json!(["PodMonitor"]));
}

#[test]
#[ignore = "needs helm"]
fn labels_and_the_runbook_s_address_reach_every_alert_but_those_left_out() {
    let (labels, url) = (json!({"release": "007"}), "https://wiki.example.com/runbook?lang=en&a=%20");
    for (chart, unwanted) in [(CLUSTER, "DaybookPodDown"), (OPERATOR, "DaybookOperatorDown")] {
        let alerts = json!({"runbookUrl": url, "labels": {"team": "no: \"a\"\n"}, "without": [unwanted]});
        let all = with(chart, json!({"monitoring": {"enabled": true}}));
        let ours = with(chart, json!({"monitoring": {"enabled": true, "labels": labels, "alerts": alerts}}));
        for kind in ["PodMonitor", "PrometheusRule"] {
            assert_eq!(ours.object(kind)["metadata"]["labels"], labels);
        }
        assert!(!ours.has_alert(unwanted) && ours.alerts().len() == all.alerts().len() - 1);
        for alert in ours.alerts() {
            assert_eq!(alert["labels"]["team"], alerts["labels"]["team"]);
            assert!(text(&alert["annotations"]["runbook_url"]).starts_with(&format!("{url}#")), "{alert}");
        }
    }
}

#[test]
#[ignore = "needs helm"]
fn a_release_watches_only_the_kinds_of_pod_that_it_has() {
    let given_etcd = json!({"etcd": {"endpoints": ["http://etcd:2379"]}});
    for (mut values, components) in [
        (json!({"bookie": given_etcd}), &["broker", "bookie"][..]),
        (json!({"broker": null}), &["bookie", "etcd"]),
        (json!({"bookie": null, "broker": {"bookieRef": {"name": "pool"}}}), &["broker"]),
    ] {
        values["monitoring"] = json!({"enabled": true});
        let ours = with(CLUSTER, values);
        assert_eq!(ours.object("PodMonitor")["spec"]["selector"]["matchExpressions"][0]["values"], json!(components));
        let queries = ours.queries();
        for (component, prefix) in [("broker", "daybook_request_"), ("bookie", "daybook_bookie_"), ("etcd", "etcd_")] {
            let is_asked = queries.iter().any(|query| query.expression.contains(prefix));
            assert_eq!(is_asked, components.contains(&component), "{component} in {components:?}");
        }
        assert_eq!(ours.has_alert("DaybookBrokersDown"), components.contains(&"broker"));
        dashboard::assert_is_tiled(&ours.dashboard());
    }
}

#[test]
#[ignore = "needs helm"]
fn two_releases_share_no_name_and_no_series() {
    let longest = ["n".repeat(63), "r".repeat(53)];
    let releases = [("a", "b-c"), ("a-b", "c"), ("a", "c"), ("007", "1e3"), (&longest[0], &longest[1])];
    let mut names = Vec::new();
    for (namespace, name) in releases {
        let ours = Monitoring::of_cluster(namespace, name);
        assert!(ours.0.iter().all(|object| object["metadata"]["namespace"] == namespace));
        names.extend(ours.0.iter().map(|object| format!("{} {namespace}/{}", object["kind"], name_of(object))));
        names.extend(ours.object("ConfigMap")["data"].as_object().unwrap().keys().cloned());
        let dashboard = ours.dashboard();
        names.extend(["uid", "title"].map(|field| text(&dashboard[field]).to_owned()));
        assert!(text(&dashboard["uid"]).len() <= 40);

        assert_eq!(ours.object("PodMonitor")["spec"]["selector"]["matchLabels"], json!({"daybook.dev/name": name}));
        for selector in ours.queries().iter().flat_map(queries::Query::selectors) {
            let by =
                |of_namespace, of_name| selector.demands(of_namespace, namespace) && selector.demands(of_name, name);
            assert!(by("namespace", "daybook_cluster") || by("resource_namespace", "resource_name"), "{selector:?}");
        }
    }
    names.sort();
    assert!(names.is_sorted_by(|one, next| one != next), "{names:?}");
}

#[test]
#[ignore = "needs helm"]
fn values_that_would_have_no_effect_or_be_read_as_templates_are_refused() {
    for chart in [CLUSTER, OPERATOR] {
        for (alerts, culprit) in [
            ("{runbook: a}", "runbook"),
            ("{runbookUrl: ''}", "runbookUrl"),
            ("{runbookUrl: 'a#b'}", "runbookUrl"),
            ("{runbookUrl: '{{.}}'}", "runbookUrl"),
            ("{labels: {team: '{{ $value }}'}}", "team"),
            ("{labels: {severity: low}}", "severity"),
            ("{labels: {my-team: a}}", "my-team"),
            ("{without: [DiskFul]}", r#""DiskFul" is none of Daybook"#),
        ] {
            assert_refused(chart, &format!("monitoring: {{enabled: true, alerts: {alerts}}}"), culprit);
        }
    }
    assert_refused(CLUSTER, "{bookie: null, broker: null, monitoring: {enabled: true}}", "has no pods");
    assert_refused(OPERATOR, "monitoring: {dashboard: {enabled: true}}", "dashboard");
}
