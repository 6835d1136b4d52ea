//! A namespace, and the objects in it.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use daybook_tests::{Authority, Issued};
use serde_json::{Value, json};

use super::command::{Run, condition, items, kubectl, name_of, text};
use super::wait::{await_eq, eventually};

pub(crate) const SUITE_LABEL: &str = "daybook.dev/test-suite";
const LOG_LINES_SHOWN: usize = 25;
const EVENTS_SHOWN: usize = 40;
/// A line for each resource.
const STATUSES: &str = concat!(
    "{range.items[*]}{.kind}/{.metadata.name},generation={.metadata.generation},observed={.status.observedGeneration}",
    r#"{range.status.conditions[*]}{"\t"}{.type}={.status}({.reason}){.message}{end}{"\n"}{end}"#,
);

#[derive(Clone, Copy)]
pub(crate) struct Namespace(pub(crate) &'static str);

/// One of Daybook's resources.
pub(crate) fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "daybook.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// As cert-manager writes one.
pub(crate) fn tls_secret(name: &str, authority: &Authority, issued: &Issued) -> Value {
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/tls",
        "stringData": {"ca.crt": read(&authority.ca_file()), "tls.crt": read(&issued.cert), "tls.key": read(&issued.key)},
    })
}

pub(crate) fn list_of(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// Deletes the suite's namespaces, other than those kept, whatever state a run has left them in.
pub(crate) fn sweep(kept: &[Namespace]) {
    let others: String = kept.iter().map(|kept| format!(",{SUITE_LABEL}!={}", kept.0)).collect();
    let selector = format!("--selector={SUITE_LABEL}{others}");
    delete_selected(&selector);
    await_eq("the end of the suite's namespaces", "", || selected(&selector));
}

/// Deletes just these, and does not wait for their end.
pub(crate) fn discard(namespaces: &[Namespace]) {
    let names: Vec<_> = namespaces.iter().map(|namespace| namespace.0).collect();
    delete_selected(&format!("--selector={SUITE_LABEL} in ({})", names.join(",")));
}

fn selected(selector: &str) -> String {
    kubectl("get namespaces --output=name").arg(selector).run()
}

fn delete_selected(selector: &str) {
    kubectl("delete namespaces,flowschemas --wait=false").arg(selector).run();
    // The operator that would release these is being deleted too. Without the CRDs, there are none.
    for namespace in selected(selector).lines().map(|line| line.trim_start_matches("namespace/")) {
        let all = kubectl(&format!("-n {namespace} get daybook --output=json")).attempt("");
        let all: Value = all.map_or(Value::Null, |list| serde_json::from_str(&list).unwrap());
        for held in items(&all["items"]).iter().filter(|each| each["metadata"]["finalizers"].is_array()) {
            let (kind, name) = (text(&held["kind"]).to_lowercase(), name_of(held));
            let mut patch = kubectl(&format!("-n {namespace} patch d{kind}/{name} --type=merge --patch"));
            let _ = patch.arg(json!({"metadata": {"finalizers": null}}).to_string()).attempt("");
        }
    }
}

impl Namespace {
    /// It admits only pods that meet the `restricted` Pod Security level.
    pub(crate) fn create(self) {
        let labels = json!({SUITE_LABEL: self.0, "pod-security.kubernetes.io/enforce": "restricted"});
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.0, "labels": labels}});
        // Not `apply`, which would take over somebody's namespace, and let a later manifest remove the label.
        kubectl("create --filename=-").feed(&namespace.to_string());
        // No pod is admitted until this exists.
        eventually("the default ServiceAccount", || self.kubectl("get serviceaccount/default").attempt(""));
    }

    #[track_caller]
    pub(crate) fn delete_all(self) {
        self.delete(&format!("namespace/{}", self.0));
    }

    pub(crate) fn kubectl(self, line: &str) -> Command {
        kubectl(&format!("--namespace={} {line}", self.0))
    }

    #[track_caller]
    pub(crate) fn apply(self, objects: &[Value]) -> String {
        self.kubectl("apply --filename=-").feed(&list_of(objects))
    }

    #[track_caller]
    pub(crate) fn get(self, object: &str) -> Value {
        self.kubectl(&format!("get {object} --output=json")).json()
    }

    #[track_caller]
    pub(crate) fn list(self, kinds: &str) -> Vec<Value> {
        items(&self.get(kinds)["items"]).to_vec()
    }

    #[track_caller]
    pub(crate) fn secret_text(self, secret: &str, key: &str) -> String {
        let template = format!(r#"--output=go-template={{{{index .data "{key}" | base64decode}}}}"#);
        self.kubectl(&format!("get secret/{secret}")).arg(template).run()
    }

    /// A merge patch: null removes a field, and a list is replaced whole.
    #[track_caller]
    pub(crate) fn patch(self, object: &str, patch: Value) {
        self.kubectl(&format!("patch {object} --type=merge --patch")).arg(patch.to_string()).run();
    }

    /// Returns once the objects are gone.
    #[track_caller]
    pub(crate) fn delete(self, objects: &str) {
        self.kubectl(&format!("delete {objects} --wait=false")).run();
        self.await_none(objects);
    }

    #[track_caller]
    pub(crate) fn await_none(self, objects: &str) {
        let find = || self.kubectl(&format!("get {objects} --ignore-not-found --output=name")).run();
        await_eq(&format!("the end of {objects} in {}", self.0), "", find);
    }

    /// Waits until a resource serves as its present spec asks, with nothing under way and nothing amiss.
    #[track_caller]
    pub(crate) fn await_settled(self, object: &str) -> Value {
        self.await_status(object, "to settle", |found| {
            [("Ready", "True"), ("Reconciling", "False"), ("Stalled", "False")]
                .iter()
                .all(|(kind, status)| condition(found, kind)["status"] == *status)
        })
    }

    /// Waits until a resource's present spec is stalled for this reason, and returns the message.
    #[track_caller]
    pub(crate) fn await_stalled(self, object: &str, reason: &str) -> String {
        let found = self.await_status(object, &format!("to stall with {reason}"), |found| {
            condition(found, "Stalled")["status"] == "True" && condition(found, "Stalled")["reason"] == reason
        });
        text(&condition(&found, "Stalled")["message"]).to_owned()
    }

    /// Waits until any condition gives this reason, and returns its message.
    #[track_caller]
    pub(crate) fn await_reason(self, object: &str, reason: &str) -> String {
        eventually(&format!("{object} in {} to say {reason}", self.0), || {
            let status = &self.get(object)["status"];
            let found = items(&status["conditions"]).iter().find(|condition| condition["reason"] == reason);
            found.map(|condition| text(&condition["message"]).to_owned()).ok_or_else(|| status.to_string())
        })
    }

    /// Waits for a status that is of the resource's present spec, and that `wanted` accepts.
    #[track_caller]
    pub(crate) fn await_status(self, object: &str, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{object} in {} {what}", self.0), || {
            let found = self.get(object);
            let current = found["status"]["observedGeneration"] == found["metadata"]["generation"];
            if current && wanted(&found) { Ok(found) } else { Err(found["status"].to_string()) }
        })
    }

    /// All that helps to explain a failure. It never fails itself.
    pub(crate) fn describe(self) -> String {
        let show = |line: &str| self.kubectl(line).attempt("").unwrap_or_else(|error| error);
        let mut report = format!("======== namespace {}\n", self.0);
        report += &show(&format!("get daybook --output=jsonpath={STATUSES}"));
        report += &show("get pods,statefulsets,services,persistentvolumeclaims,poddisruptionbudgets --output=wide");
        let events = show("events");
        let events: Vec<_> = events.lines().collect();
        writeln!(report, "{}", events[events.len().saturating_sub(EVENTS_SHOWN)..].join("\n")).unwrap();
        for pod in show("get pods --output=name").lines().filter(|line| line.starts_with("pod/")) {
            let log = show(&format!("logs {pod} --all-containers --tail={LOG_LINES_SHOWN} --request-timeout=10s"));
            write!(report, "-------- {pod}\n{log}").unwrap();
        }
        report
    }
}
