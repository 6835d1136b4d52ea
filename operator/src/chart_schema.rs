//! The values schema of the cluster chart, which is derived from the resources and checked here against its file.
//!
//! It holds only the shape of each spec, so that a misspelt field is refused even by a Helm that would let the API
//! server drop it. Bounds and rules are left to the API server, whose messages say what to do.

use std::fs;
use std::path::Path;

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use crate::resources::{Bookie, Broker, Topic, User};

fn shape(schema: &Value) -> Value {
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().expect("a schema is an object") {
        let value = match keyword.as_str() {
            "type" | "enum" | "required" => value.clone(),
            "items" | "additionalProperties" => shape(value),
            "properties" => {
                kept.insert("additionalProperties".into(), false.into());
                let fields = value.as_object().expect("properties are an object");
                fields.iter().map(|(name, field)| (name.clone(), shape(field))).collect()
            }
            _ => continue,
        };
        kept.insert(keyword.clone(), value);
    }
    kept.into()
}

/// The shape of a spec, in which the references that the chart fills in may be left out.
fn spec<K: CustomResourceExt>() -> Value {
    let mut spec = shape(&json!(K::crd().spec.versions[0].schema)["openAPIV3Schema"]["properties"]["spec"]);
    let required = spec["required"].as_array_mut().expect("every spec has a required field");
    required.retain(|field| field != "bookieRef" && field != "brokerRef");
    if required.is_empty() {
        spec.as_object_mut().expect("a schema is an object").remove("required");
    }
    spec
}

/// Specs, each under the name of its resource.
fn by_name<K: CustomResourceExt>() -> Value {
    json!({
        "type": "object",
        "propertyNames": {"maxLength": 253, "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"},
        "additionalProperties": spec::<K>(),
    })
}

fn closed(properties: Value) -> Value {
    json!({"type": "object", "additionalProperties": false, "properties": properties})
}

/// The operator's chart has the same `monitoring`, but for the dashboard.
fn monitoring() -> Value {
    let switch = json!({"type": "boolean"});
    let strings = json!({"type": "object", "additionalProperties": {"type": "string"}});
    // Prometheus reads an alert's labels and its link as templates, so neither may hold a brace.
    let labels = json!({
        "type": "object",
        "propertyNames": {
            "pattern": "^[a-zA-Z][a-zA-Z0-9_]*$",
            "not": {"enum": ["alertname", "severity", "namespace", "daybook_cluster"]},
        },
        "additionalProperties": {"type": "string", "pattern": "^[^{}]*$"},
    });
    let mut alerts = closed(json!({
        "enabled": switch,
        "runbookUrl": {"type": "string", "pattern": "^[^#{}\\s]+$"},
        "labels": labels,
        "without": {"type": "array", "items": {"type": "string"}},
    }));
    alerts["required"] = json!(["runbookUrl"]);
    let dashboard = closed(json!({"enabled": switch, "labels": strings, "annotations": strings}));
    let mut monitoring =
        closed(json!({"enabled": switch, "labels": strings, "alerts": alerts, "dashboard": dashboard}));
    monitoring["required"] = json!(["alerts", "dashboard"]);
    monitoring
}

fn values_schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Generated from the operator's resource types. Do not edit.",
        "type": "object",
        "additionalProperties": false,
        "required": ["monitoring"],
        "properties": {
            "bookie": spec::<Bookie>(),
            "broker": spec::<Broker>(),
            "topics": by_name::<Topic>(),
            "users": by_name::<User>(),
            "monitoring": monitoring(),
            "global": {"description": "Helm gives this to every subchart. It is not read.", "type": "object"},
        },
    })
}

#[test]
fn the_generated_values_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../charts/daybook-cluster/values.schema.json");
    let schema = values_schema();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let written: Value = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    assert!(written == schema, "{} is stale. Run: UPDATE_DOCS=1 cargo test -p daybook-operator", path.display());
}

#[test]
fn the_operator_s_chart_takes_the_same_monitoring_without_a_dashboard() {
    let mut expected = monitoring();
    expected["properties"].as_object_mut().unwrap().remove("dashboard");
    expected["required"] = json!(["alerts"]);
    let written: Value =
        serde_json::from_str(include_str!("../../charts/daybook-operator/values.schema.json")).unwrap();
    assert_eq!(written["properties"]["monitoring"], expected);
}
