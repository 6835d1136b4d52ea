//! `daybook-cluster` hands its values on as they were written.

use serde_json::{Value, json};

use super::{assert_refused, documents, helm, in_repository, of_kind};

const CHART: &str = "daybook-cluster";

fn render(values: &str) -> Vec<Value> {
    documents(&helm(&["template", "main", "--namespace", "kafka"], CHART, values).unwrap())
}

#[test]
#[ignore = "needs helm"]
fn the_specs_of_the_examples_pass_through_word_for_word() {
    for example in ["examples/smallest.yaml", "examples/production.yaml"] {
        let mut resources = documents(&std::fs::read_to_string(in_repository(example)).unwrap());
        let [bookie, broker, topic] = &resources[..] else { panic!("{example} has one resource of each kind") };
        let topics = json!({topic["metadata"]["name"].as_str().unwrap(): topic["spec"]});
        let values = json!({"bookie": bookie["spec"], "broker": broker["spec"], "topics": topics});
        for resource in &mut resources {
            resource["metadata"]["namespace"] = "kafka".into();
        }
        assert_eq!(render(&values.to_string()), resources, "{example}");
    }
}

#[test]
#[ignore = "needs helm"]
fn references_default_to_the_release_and_the_number_of_brokers_is_left_to_an_autoscaler() {
    let resources = render("{topics: {orders: {}}, users: {app: {quotas: {producerByteRate: 10000000}}}}");
    assert_eq!(of_kind(&resources, "Broker")[0]["spec"], json!({"bookieRef": {"name": "main"}}));
    assert_eq!(of_kind(&resources, "Topic")[0]["spec"], json!({"brokerRef": {"name": "main"}}));
    let user = json!({"brokerRef": {"name": "main"}, "quotas": {"producerByteRate": 10_000_000}});
    assert_eq!(of_kind(&resources, "User")[0]["spec"], user);
}

#[test]
#[ignore = "needs helm"]
fn a_release_may_hold_topics_alone() {
    let resources = render("{bookie: null, broker: null, topics: {orders: {brokerRef: {name: a, namespace: b}}}}");
    let [topic] = &resources[..] else { panic!("{resources:?}") };
    assert_eq!(topic["spec"], json!({"brokerRef": {"name": "a", "namespace": "b"}}));
}

#[test]
#[ignore = "needs helm"]
fn a_large_number_stays_that_integer() {
    let config = json!({"a": 10_000_000_000_i64, "b": (1_i64 << 53) - 1, "c": i64::MAX, "d": -1, "e": 0.95});
    let spec = json!({"config": config});
    let resources = render(&json!({"bookie": spec, "broker": spec, "topics": {"orders": spec}}).to_string());
    assert_eq!(resources.iter().map(|resource| &resource["spec"]["config"]).collect::<Vec<_>>(), [&config; 3]);
}

#[test]
#[ignore = "needs helm"]
fn a_number_that_helm_would_round_is_refused() {
    for number in ["9007199254740993", "-9007199254740993", "1e30"] {
        let values = format!("topics: {{orders: {{config: {{retention.bytes: {number}}}}}}}");
        assert_refused(CHART, &values, r#""retention.bytes" is too large for Helm to keep exact. Put it in quotes."#);
    }
}

#[test]
#[ignore = "needs helm"]
fn text_stays_text() {
    let texts = [
        "0123",
        "1e3",
        "no",
        "null",
        "",
        " a: b #c ",
        "{{ fail 1 }}",
        "x\n---\nkind: Pod\n",
        "<no value>",
        "\u{85}\u{7f}é😀",
    ];
    let config: Value = texts.iter().map(|&text| (format!("key {text}"), text)).collect();
    let values = json!({"topics": {"007": {"config": config}}}).to_string();
    let resources = render(&values.replace("\u{85}\u{7f}", r"\u0085\u007f"));
    let topic = of_kind(&resources, "Topic")[0];
    assert_eq!((resources.len(), &topic["metadata"]["name"], &topic["spec"]["config"]), (3, &json!("007"), &config));
}

#[test]
#[ignore = "needs helm"]
fn values_that_would_have_no_effect_are_refused() {
    for (values, culprit) in [
        ("users: {app: {acl: []}}", "acl"),
        ("metrics: {enabled: true}", "metrics"),
        ("bookie: {storage: {sise: 1Gi}}", "sise"),
        ("broker: {listeners: [{name: a, port: 9092, ssl: {enabled: true}}]}", "ssl"),
        ("topics: {orders: {partitions: many}}", "partitions"),
        ("topics: {Orders_v1: {}}", "Orders_v1"),
        ("topics: {orders: null}", "orders"),
    ] {
        assert_refused(CHART, values, culprit);
    }
}
