//! The operator's metrics: here those that count its work, and in [`Resources`] those that name a resource.

mod resources;

use std::sync::LazyLock;

use kube::Resource;
use prometheus::{
    HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, register_histogram_vec, register_int_counter_vec,
    register_int_gauge, register_int_gauge_vec,
};

pub(crate) use self::resources::Resources;

pub(crate) static LEADER: LazyLock<IntGauge> =
    LazyLock::new(|| register_int_gauge!("daybook_operator_leader", "1 while this operator holds the lease.").unwrap());

pub(crate) static OBJECTS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!("daybook_operator_objects", "Resources and children being watched.", &["kind"]).unwrap()
});

pub(crate) static WATCH_ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("daybook_operator_watch_errors_total", "Lists and watches that failed.", &["kind"])
        .unwrap()
});

pub(crate) static RECONCILES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Reconciles, by result: ok, error, or stale if the resource changed meanwhile.";
    register_int_counter_vec!("daybook_operator_reconciles_total", help, &["kind", "result"]).unwrap()
});

pub(crate) static RECONCILE_SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    register_histogram_vec!("daybook_operator_reconcile_seconds", "How long reconciles took.", &["kind"]).unwrap()
});

static WRITES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Writes sent to Kubernetes, other than those of the lease.";
    register_int_counter_vec!("daybook_operator_writes_total", help, &["kind", "action"]).unwrap()
});

pub(crate) fn count_write<K: Resource<DynamicType = ()>>(action: &str) {
    WRITES.with_label_values(&[&*K::kind(&()), action]).inc();
}

/// Makes the series that an alert may watch appear at zero. Prometheus sees no increase in one that is born at 1.
pub(crate) fn register() {
    LEADER.set(0);
    for kind in ["Bookie", "Broker", "Topic", "User"] {
        OBJECTS.with_label_values(&[kind]);
        WATCH_ERRORS.with_label_values(&[kind]);
        RECONCILE_SECONDS.with_label_values(&[kind]);
        WRITES.with_label_values(&[kind, "status"]);
        for result in ["ok", "stale", "error"] {
            RECONCILES.with_label_values(&[kind, result]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use daybook_service::metrics::Page;
    use kube::api::ObjectMeta;
    use serde_json::json;

    use super::*;
    use crate::resources::Topic;

    #[test]
    fn the_manual_lists_exactly_the_operators_metrics() {
        register();
        let mut page = Page::default();
        resources::write(&mut page, &[], &[], &[], &[]);
        let written = page.text().lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
        let registered = prometheus::gather();
        let all = registered.iter().map(|family| family.name()).chain(written);
        let served: BTreeSet<_> = all.filter(|name| name.starts_with("daybook_operator_")).collect();

        let manual = include_str!("../../../docs/metrics.md").lines();
        let rows = manual.filter_map(|row| row.strip_prefix("| `")?.split(['`', '{']).next());
        assert_eq!(served, rows.filter(|name| name.starts_with("daybook_operator_")).collect());
    }

    #[test]
    fn each_condition_is_a_series_with_its_reason() {
        let condition = |name, status, reason| {
            json!({"type": name, "status": status, "reason": reason, "message": "", "observedGeneration": 1,
                "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        let conditions = [condition("Ready", "False", "Refused"), condition("Stalled", "True", "Refused")];
        let topic = Topic {
            metadata: ObjectMeta { namespace: Some("shop".into()), name: Some("orders".into()), ..Default::default() },
            spec: serde_json::from_value(json!({"brokerRef": {"name": "main"}})).unwrap(),
            status: serde_json::from_value(json!({"conditions": conditions})).unwrap(),
        };
        let mut page = Page::default();
        resources::write(&mut page, &[], &[], &[topic.into()], &[]);
        let labels = r#"resource_namespace="shop",resource_name="orders",kind="Topic""#;
        let series = |name, value| {
            format!(r#"daybook_operator_resource_condition{{{labels},condition="{name}",reason="Refused"}} {value}"#)
        };
        let samples: Vec<_> = page.text().lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(samples, [series("Ready", 0), series("Stalled", 1)]);
    }
}
