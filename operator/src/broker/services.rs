//! The Services of a Broker.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Service;
use serde_json::json;

use super::stateful_set::PORTS;
use crate::resources::{BROKER_HTTP_PORT, BROKER_HTTPS_PORT, Broker, Expose, Listener};
use crate::workload::{Group, service, typed};

/// By which a Service selects one pod. Kubernetes sets it.
const POD_LABEL: &str = "statefulset.kubernetes.io/pod-name";

pub(super) fn bootstrap_name(group: &Group) -> String {
    format!("{}-bootstrap", group.resource_name())
}

/// Of an exposed listener's Service for the broker `id`, or else of its bootstrap Service.
pub(super) fn exposed_name(group: &Group, listener: &Listener, id: Option<i32>) -> String {
    let suffix = id.map_or("bootstrap".into(), |id| id.to_string());
    format!("{}-{}-{suffix}", group.resource_name(), listener.name)
}

pub(super) fn all(broker: &Broker, group: &Group) -> Vec<Service> {
    let mut services = vec![service::headless(group, PORTS), bootstrap(broker, group)];
    for listener in &broker.spec.listeners {
        if let Some(expose) = &listener.expose {
            let ids = (0..broker.spec.replicas).map(Some);
            services.extend([None].into_iter().chain(ids).map(|id| exposed(group, listener, expose, id)));
        }
    }
    services
}

/// It has the HTTP ports too, for those that need any broker that is Ready.
fn bootstrap(broker: &Broker, group: &Group) -> Service {
    let listeners = broker.spec.listeners.iter().map(|listener| (&*listener.name, listener.port));
    let ports = listeners.chain([("http", BROKER_HTTP_PORT.into()), ("https", BROKER_HTTPS_PORT.into())]);
    let ports: Vec<_> = ports.map(|(name, port)| json!({"name": name, "port": port})).collect();
    typed(json!({
        "metadata": group.metadata(bootstrap_name(group)),
        "spec": {"selector": group.selector(), "ports": ports},
    }))
}

fn exposed(group: &Group, listener: &Listener, expose: &Expose, id: Option<i32>) -> Service {
    let mut selector = group.selector();
    let (annotations, node_port): (BTreeMap<_, _>, _) = match id {
        None => (expose.bootstrap.annotations.clone(), expose.bootstrap.node_port),
        Some(id) => {
            selector.insert(POD_LABEL.into(), group.pod_name(id));
            let annotations = expose.brokers.annotations.iter().map(|(key, value)| (key.clone(), expand(value, id)));
            (annotations.collect(), expose.brokers.first_node_port.map(|first| first + id))
        }
    };
    let mut metadata = group.metadata(exposed_name(group, listener, id));
    metadata.annotations = (!annotations.is_empty()).then_some(annotations);
    let ranges = &expose.load_balancer_source_ranges;
    typed(json!({
        "metadata": metadata,
        "spec": {
            "type": expose.r#type,
            "selector": selector,
            "ports": [{"name": listener.name, "port": listener.port, "nodePort": node_port}],
            // A broker leads partitions a moment before it is Ready, and while it hands them over.
            "publishNotReadyAddresses": id.map(|_| true),
            "loadBalancerClass": expose.load_balancer_class,
            "loadBalancerSourceRanges": (!ranges.is_empty()).then_some(ranges),
        },
    }))
}

/// The listener that an exposed Service is for, and the pod, if it is for one.
pub(super) fn purpose(service: &Service) -> (Option<&str>, Option<&String>) {
    let spec = service.spec.as_ref();
    let listener = spec.and_then(|spec| spec.ports.as_ref()?.first()?.name.as_deref());
    (listener, spec.and_then(|spec| spec.selector.as_ref()?.get(POD_LABEL)))
}

pub(super) fn expand(pattern: &str, id: i32) -> String {
    pattern.replace("{id}", &id.to_string())
}
