//! The CRDs: the pieces of schema that the kinds share, and what is done to each once it is derived.

use kube::CustomResourceExt;
use kube::core::cel::{self, Rule};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Bookie, Broker, Topic, User};

pub(super) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

/// The CRD of each kind.
pub(crate) fn definitions() -> [Value; 4] {
    [definition::<Bookie>(), definition::<Broker>(), definition::<Topic>(), definition::<User>()]
}

fn definition<K: CustomResourceExt>() -> Value {
    let mut crd = json!(K::crd());
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"].as_array_mut().expect("every kind has columns").extend([
        json!({"name": "Ready", "type": "string", "jsonPath": r#".status.conditions[?(@.type=="Ready")].status"#}),
        json!({"name": "Reason", "type": "string", "jsonPath": r#".status.conditions[?(@.type=="Ready")].reason"#}),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
    ]);
    let schema = &mut version["schema"]["openAPIV3Schema"];
    // The defaults within a status apply only once there is a status.
    schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    tidy(schema);
    crd
}

fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Without this the API server drops a null, so that it means the same as leaving the field out.
    schema.remove("nullable");
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", inner) => tidy(inner),
            _ => {}
        }
    }
}

/// Adds a CEL rule. One that mentions `oldSelf` runs only if the value is there both before and after an update, so a
/// rule against adding or removing a field belongs on its parent.
pub(super) fn rule(expression: &str, message: &str) -> impl FnMut(&mut Schema) + use<> {
    let rule = Rule::new(expression).message(message);
    move |schema| cel::validate(schema, rule.clone()).expect("a rule is made of strings")
}

/// Changes the schema of a list's items.
pub(super) fn each(mut change: impl FnMut(&mut Schema)) -> impl FnMut(&mut Schema) {
    move |list| change(list.get_mut("items").and_then(|items| items.try_into().ok()).expect("a list has items"))
}

/// The longest name made from a resource's is `NAME-LISTENER-bootstrap`, and that of a Service has 63 characters at most.
pub(super) fn fits_children() -> Rule {
    Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')").message(
        "The name is part of the names of pods and Services. Start it with a letter, and use at most 36 lower-case \
         letters, digits and inner hyphens.",
    )
}

pub(super) fn secret_name(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"})
}

pub(super) fn volume_size(_: &mut SchemaGenerator) -> Schema {
    let mut schema = json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32});
    rule(
        "isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))",
        "Give a size of at least 1Mi, with a unit of Kubernetes, such as 10Gi.",
    )(&mut schema);
    schema
}

pub(super) fn quantities(_: &mut SchemaGenerator) -> Schema {
    let mut amount = json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 32});
    rule(
        "isQuantity(string(self)) && !string(self).startsWith('-')",
        "Give an amount as Kubernetes writes them, such as 2, 500m or 4Gi.",
    )(&mut amount);
    json_schema!({"type": "object", "maxProperties": 16, "additionalProperties": amount})
}
