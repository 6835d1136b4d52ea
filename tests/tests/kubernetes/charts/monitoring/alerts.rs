//! Has promtool play the hours of `alerts.yaml`, and checks which alerts fire in each.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Monitoring, promtool};
use crate::harness::command::text;

/// A pod and a metric, and its value in each minute.
type Series = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hours {
    well: Series,
    cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    series: Series,
    fires: Vec<String>,
}

/// With the labels that the PodMonitors give.
fn scraped(series: &Series, namespace: &str, cluster: &str) -> Vec<Value> {
    let one = |(key, values): (&String, &String)| {
        let (pod, rest) = key.split_once(' ').unwrap();
        let (metric, labels) = rest.split_once(' ').unwrap_or((rest, ""));
        let target = match pod.split_once('-').unwrap().0 {
            "operator" => format!(r#"job="{namespace}-{cluster}/daybook-operator""#),
            component => format!(r#"namespace="{namespace}", daybook_cluster="{cluster}", component="{component}""#),
        };
        json!({"series": format!(r#"{metric}{{pod="{pod}", {target}, {labels}}}"#), "values": values})
    };
    series.iter().map(one).collect()
}

fn rule_files(releases: &[Monitoring; 2]) -> [(&'static str, &Value); 2] {
    let [cluster, operator] = releases.each_ref().map(|release| &release.object("PrometheusRule")["spec"]);
    [("cluster", cluster), ("operator", operator)]
}

fn releases() -> [Monitoring; 2] {
    [Monitoring::of_cluster("kafka", "main"), Monitoring::of_operator("kafka-main")]
}

#[test]
#[ignore = "needs helm and promtool"]
fn each_alert_fires_for_its_trouble_and_none_in_a_roll_or_a_drain() {
    let Hours { well, cases } = serde_yaml::from_str(include_str!("alerts.yaml")).unwrap();
    let releases = releases();
    let all: BTreeSet<_> = releases.iter().flat_map(Monitoring::alerts).map(|alert| text(&alert["alert"])).collect();
    assert_eq!(all, cases.values().flat_map(|case| &case.fires).map(String::as_str).collect());

    let test = |name: &str, ours: &Series, neighbours: &Series, fires: &[String]| {
        let series =
            [scraped(ours, "kafka", "main"), scraped(neighbours, "kafka", "b"), scraped(neighbours, "b", "main")];
        // promtool quotes the query of a check that fails, so that holds the name.
        let ever = format!(r#"group by (alertname) (last_over_time(ALERTS{{alertstate="firing"}}[2h])) # {name}"#);
        let fired = fires.iter().map(|alert| json!({"labels": format!(r#"{{alertname="{alert}"}}"#), "value": 1}));
        let check = json!({"expr": ever, "eval_time": "1h", "exp_samples": Value::from_iter(fired)});
        json!({"interval": "1m", "input_series": series.concat(), "promql_expr_test": [check]})
    };
    let mut tests = Vec::new();
    for (name, case) in cases {
        let troubled = well.clone().into_iter().chain(case.series).collect();
        tests.push(test(&name, &troubled, &well, &case.fires));
        if !case.fires.is_empty() {
            tests.push(test(&format!("{name}, next door"), &well, &troubled, &[]));
        }
    }
    let tests = json!({"rule_files": ["cluster", "operator"], "evaluation_interval": "1m", "tests": tests});
    let [cluster, operator] = rule_files(&releases);
    promtool("check rules --lint-fatal cluster operator", &[cluster, operator]);
    promtool("test rules tests", &[cluster, operator, ("tests", &tests)]);
}

#[test]
#[ignore = "needs helm and promtool"]
fn an_alert_says_whose_it_is_and_a_stalled_resource_links_to_its_reason() {
    let topic = r#"kind="Topic", resource_namespace="shop", resource_name="orders""#;
    let stalled = format!(r#"{topic}, condition="Stalled", reason="CannotShrink""#);
    let series = Series::from([
        (format!("operator-0 daybook_operator_resource_condition {stalled}"), "1x20".into()),
        ("bookie-1 daybook_bookie_disk_used_bytes".into(), "90x20".into()),
        ("bookie-1 daybook_bookie_disk_full_bytes".into(), "100x20".into()),
    ]);
    let check = |alert: &str, mut labels: Value, summary: &str, entry: &str| {
        labels["severity"] = "warning".into();
        let annotations = json!({"summary": summary, "runbook_url": format!("docs/runbook.md#{entry}")});
        let expected = json!({"exp_labels": labels, "exp_annotations": annotations});
        json!({"alertname": alert, "eval_time": "20m", "exp_alerts": [expected]})
    };
    let checks = [
        check(
            "DaybookResourceStalled",
            json!({
                "kind": "Topic", "resource_namespace": "shop", "resource_name": "orders", "reason": "CannotShrink",
                "namespace": "shop",
            }),
            "Topic orders is stalled: CannotShrink.",
            "cannotshrink",
        ),
        check(
            "DaybookDiskFilling",
            json!({"namespace": "kafka", "daybook_cluster": "main", "pod": "bookie-1"}),
            "Pod bookie-1 has used 90% of the room on a volume.",
            "daybookdiskfilling",
        ),
    ];
    let test = json!({"interval": "1m", "input_series": scraped(&series, "kafka", "main"), "alert_rule_test": checks});
    let tests = json!({"rule_files": ["cluster", "operator"], "tests": [test]});
    let releases = releases();
    let [cluster, operator] = rule_files(&releases);
    promtool("test rules tests", &[cluster, operator, ("tests", &tests)]);
}
