//! Counts an operator's writes where they arrive, so that even one which changes nothing is seen.

use serde_json::json;

use super::command::{Run, kubectl};
use super::namespace::{Namespace, SUITE_LABEL};

/// The API server counts the requests that each FlowSchema matches. This one leaves out only the Lease.
pub(crate) fn count_writes(operator: Namespace) {
    operator.apply(&[json!({
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema",
        "metadata": {"name": operator.0, "labels": {SUITE_LABEL: operator.0}},
        "spec": {
            "matchingPrecedence": 500,
            "priorityLevelConfiguration": {"name": "workload-low"},
            "rules": [{
                "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": operator.0, "name": "*"}}],
                "resourceRules": [{
                    "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                    "apiGroups": ["", "apps", "batch", "daybook.dev", "events.k8s.io", "policy"],
                    "resources": ["*"],
                    "namespaces": ["*"],
                    "clusterScope": true,
                }],
            }],
        },
    })]);
}

pub(crate) fn writes_of(operator: Namespace) -> u64 {
    let metrics = kubectl("get --raw=/metrics").run();
    sum(&metrics, "apiserver_flowcontrol_dispatched_requests_total", &format!(r#"flow_schema="{}""#, operator.0))
}

/// The sum of a counter's series that have this label.
pub(crate) fn sum(metrics: &str, counter: &str, label: &str) -> u64 {
    let series = metrics.lines().filter(|line| line.starts_with(&format!("{counter}{{")) && line.contains(label));
    series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap() as u64).sum()
}
