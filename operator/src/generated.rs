//! Keeps `crds/`, the chart's copy and the tables of `docs/resources.md` as the types have them.
//! With `UPDATE_DOCS=1`, the tests rewrite them.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::resources::definitions;
use crate::yaml;

/// `kubectl apply` keeps a copy of what it applied in an annotation, and those may hold 256 KiB in all.
const SIZE_LIMIT: usize = 64 * 1024;

fn keep_current(path: &str, current: impl FnOnce(&str) -> String) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path);
    let found = fs::read_to_string(&file).unwrap_or_default();
    let current = current(&found);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(file, current).unwrap();
    } else {
        assert!(found == current, "{path} is stale. Run: UPDATE_DOCS=1 cargo test -p daybook-operator");
    }
}

fn schema(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// Every field at any depth, with its path and whether its parent requires it.
fn fields<'a>(prefix: &str, schema: &'a Value) -> Vec<(String, bool, &'a Value)> {
    let mut all = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|required| required.contains(&name.as_str().into()));
        all.push((format!("{prefix}{name}"), required, field));
        all.extend(fields(&format!("{prefix}{name}."), field));
        all.extend(fields(&format!("{prefix}{name}[]."), &field["items"]));
    }
    all
}

#[test]
fn the_crd_files_are_current() {
    for crd in definitions() {
        let header = "# Generated from operator/src/resources by: UPDATE_DOCS=1 cargo test -p daybook-operator\n";
        // A chart can read only its own files.
        for folder in ["crds", "charts/daybook-operator/definitions"] {
            let path = format!("{folder}/{}.yaml", crd["metadata"]["name"].as_str().unwrap());
            keep_current(&path, |_| format!("{header}{}", yaml::document(&crd)));
        }
    }
}

#[test]
fn every_field_has_a_description() {
    for crd in definitions() {
        for (path, _, field) in fields("", schema(&crd)) {
            let description = field["description"].as_str().unwrap_or_default();
            assert!(description.ends_with('.') || path == "metadata", "{} {path}", crd["spec"]["names"]["kind"]);
        }
    }
}

#[test]
fn each_crd_is_far_below_what_kubectl_apply_can_hold() {
    for crd in definitions() {
        assert!(crd.to_string().len() < SIZE_LIMIT, "{}", crd["metadata"]["name"]);
    }
}

#[test]
fn the_tables_of_fields_in_the_manual_are_current() {
    keep_current("docs/resources.md", |page| {
        definitions().iter().fold(page.into(), |page: String, crd| {
            let start = format!("<!-- fields of {} -->\n", crd["spec"]["names"]["kind"].as_str().unwrap());
            let (before, rest) = page.split_once(&start).expect("the page marks where each table starts");
            let (_, after) = rest.split_once("<!-- end -->").expect("the page marks where each table ends");
            format!("{before}{start}{}<!-- end -->{after}", table(crd))
        })
    });
}

fn table(crd: &Value) -> String {
    let mut table = String::from("| field | default | meaning |\n| --- | --- | --- |\n");
    for (path, required, field) in fields("", schema(crd)) {
        // The page describes the parts that all kinds share once.
        let shared = ["status.conditions", "status.observedGeneration"].iter().any(|part| path.starts_with(part));
        if shared || !path.contains('.') {
            continue;
        }
        let default = match &field["default"] {
            _ if path.starts_with("status.") => String::new(),
            Value::Null if required => "required".into(),
            Value::Null | Value::Object(_) => String::new(),
            default => format!("`{}`", default.to_string().replace('"', "").replace(':', ": ").replace(',', ", ")),
        };
        table += &format!("| `{path}` | {default} | {} |\n", field["description"].as_str().unwrap_or_default());
    }
    table
}

#[test]
fn the_manual_explains_every_reason() {
    let (_, reasons) = include_str!("control/verdict.rs").split_once("enum Reason {").unwrap();
    let (reasons, _) = reasons.split_once('}').unwrap();
    for reason in reasons.split_whitespace().filter_map(|word| word.strip_suffix(',')) {
        assert!(include_str!("../../docs/resources.md").contains(&format!("| `{reason}` |")), "{reason}");
    }
}
