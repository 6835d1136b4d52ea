//! What the CRDs accept and refuse, as `rules.yaml` lists it. It needs no operator.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::command::{Run, kubectl, text};
use crate::harness::namespace::{Namespace, resource};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    kind: String,
    name: String,
    spec: Value,
    refusal: Option<String>,
    #[serde(default)]
    accepted: Vec<Value>,
    #[serde(default)]
    refused: BTreeMap<String, Vec<Value>>,
}

pub(crate) fn every_rule_refuses_with_its_sentence(home: &Namespace) {
    let mut refusals = String::new();
    let mut expect_refusal = |words: &str, what: &Value, outcome: Result<String, String>| {
        let refusal = outcome.expect_err(&format!("{what} is accepted"));
        assert!(refusal.contains(words), "{what} is refused without {words:?}: {refusal}");
        refusals += &refusal;
    };
    for case in serde_yaml::from_str::<Vec<Case>>(include_str!("rules.yaml")).unwrap() {
        let object = resource(&case.kind, &case.name, case.spec);
        let created = home.kubectl("create --filename=-").attempt(&object.to_string());
        if let Some(words) = &case.refusal {
            expect_refusal(words, &object, created);
            continue;
        }
        created.unwrap();
        let patch = |spec: &Value| {
            let line = format!("patch d{}/{} --dry-run=server --type=merge", case.kind.to_lowercase(), case.name);
            home.kubectl(&line).arg(format!("--patch={}", json!({"spec": spec}))).attempt("")
        };
        for spec in &case.accepted {
            patch(spec).unwrap();
        }
        for (words, specs) in &case.refused {
            specs.iter().for_each(|spec| expect_refusal(words, spec, patch(spec)));
        }
    }
    for kind in ["bookies", "brokers", "topics", "users"] {
        let definition = kubectl(&format!("get crd/{kind}.daybook.dev --output=json")).json();
        for message in messages(&definition["spec"]) {
            assert!(refusals.contains(message), "no case tries the rule that says: {message}");
        }
    }
}

fn messages(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(fields) if fields.contains_key("rule") => vec![text(&schema["message"])],
        Value::Object(fields) => fields.values().flat_map(messages).collect(),
        Value::Array(items) => items.iter().flat_map(messages).collect(),
        _ => Vec::new(),
    }
}
