//! What the charts render. These tests need `helm`, but no cluster.

mod cluster;
pub(crate) mod monitoring;
mod operator;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Runs Helm on a chart, with these values in a file. Gives its output, or else its complaint.
fn helm(verb: &[&str], chart: &str, values: &str) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values).unwrap();
    let mut helm = Command::new("helm");
    helm.args(verb).arg(in_repository("charts").join(chart)).arg("--values").arg(file.path());
    let output = helm.output().expect("helm is on the PATH");
    let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml).map(|document| Value::deserialize(document).unwrap()).collect()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

#[track_caller]
fn assert_refused(chart: &str, values: &str, culprit: &str) {
    let complaint = helm(&["template", "main"], chart, values).expect_err(values);
    assert!(complaint.contains(culprit), "{values}: {complaint}");
}

#[test]
#[ignore = "needs helm"]
fn both_charts_pass_a_strict_lint_and_have_the_version_of_the_programs() {
    for chart in ["daybook-operator", "daybook-cluster"] {
        helm(&["lint", "--strict"], chart, "").unwrap();
        let about = std::fs::read_to_string(in_repository(&format!("charts/{chart}/Chart.yaml"))).unwrap();
        assert_eq!(documents(&about)[0]["appVersion"], env!("CARGO_PKG_VERSION"), "{chart}");
    }
}
