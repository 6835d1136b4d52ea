//! The address that clients use for a listener: the one that the spec gives, or else that of its Service.

use daybook_settings::Address;

use super::plan::Observed;
use super::services::{self, expand};
use crate::resources::{Broker, ExposeType, Listener};
use crate::workload::Group;

/// The broker fills it in when it reads its file.
const NODE_IP: &str = "[${env:NODE_IP}]";

/// The name of a Service that has yet to be given its address or its node port.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pending(pub(super) String);

/// The CRD checks the form of a pattern, but not what it expands to.
pub(super) fn check(broker: &Broker) -> Result<(), String> {
    for listener in &broker.spec.listeners {
        let Some(pattern) = listener.advertise.as_ref().and_then(|it| it.brokers.as_ref()) else { continue };
        for text in (0..broker.spec.replicas).map(|id| expand(pattern, id)) {
            if !Address::parse(&text, 0).is_ok_and(|address| address.port != 0 && !address.is_wildcard()) {
                let name = &listener.name;
                return Err(format!("Listener {name}: clients cannot connect to {text:?}. Change advertise.brokers."));
            }
        }
    }
    Ok(())
}

pub(super) fn of_broker(group: &Group, listener: &Listener, id: i32, observed: &Observed) -> Result<String, Pending> {
    match (listener.advertise.as_ref().and_then(|it| it.brokers.as_ref()), &listener.expose) {
        (Some(pattern), _) => Ok(expand(pattern, id)),
        (None, Some(expose)) => of_service(group, listener, expose.r#type, Some(id), Some(NODE_IP.into()), observed),
        (None, None) => Ok(format!("{}:{}", group.pod_host(&group.pod_name(id)), listener.port)),
    }
}

pub(super) fn of_bootstrap(group: &Group, listener: &Listener, observed: &Observed) -> Result<String, Pending> {
    match (listener.advertise.as_ref().and_then(|it| it.bootstrap.as_ref()), &listener.expose) {
        (Some(address), _) => Ok(address.clone()),
        (None, Some(expose)) => {
            // Every node has the port.
            let node = observed.brokers.pods.values().find_map(|pod| pod.status.as_ref()?.host_ip.as_deref());
            of_service(group, listener, expose.r#type, None, node.map(bracketed), observed)
        }
        (None, None) => Ok(format!("{}:{}", group.service_host(&services::bootstrap_name(group)), listener.port)),
    }
}

/// Every name and IP address at which clients are told to find the listener, as far as they are known.
pub(super) fn hosts(broker: &Broker, group: &Group, listener: &Listener, observed: &Observed) -> Vec<String> {
    let of_pod = |id| {
        let address = of_broker(group, listener, id, observed).ok()?;
        if !address.starts_with(NODE_IP) {
            return Some(address);
        }
        Some(bracketed(observed.brokers.pods.get(&group.pod_name(id))?.status.as_ref()?.host_ip.as_ref()?))
    };
    // One wildcard covers the pods' own names, so that scaling needs no new certificate.
    let is_elsewhere = listener.expose.is_some() || listener.advertise.is_some();
    let addresses = (0..broker.spec.replicas).filter(|_| is_elsewhere).filter_map(of_pod);
    let addresses = addresses.chain(of_bootstrap(group, listener, observed).ok());
    addresses.filter_map(|address| Some(Address::parse(&address, 0).ok()?.host)).collect()
}

fn of_service(
    group: &Group,
    listener: &Listener,
    kind: ExposeType,
    id: Option<i32>,
    node: Option<String>,
    observed: &Observed,
) -> Result<String, Pending> {
    let name = services::exposed_name(group, listener, id);
    let address = || match kind {
        ExposeType::ClusterIP => Some(format!("{}:{}", group.service_host(&name), listener.port)),
        ExposeType::NodePort => {
            let port = observed.services.get(&name)?.spec.as_ref()?.ports.as_ref()?.first()?.node_port?;
            Some(format!("{}:{port}", node?))
        }
        ExposeType::LoadBalancer => {
            let balancer = observed.services.get(&name)?.status.as_ref()?.load_balancer.as_ref()?;
            let hosts = balancer.ingress.iter().flatten().filter_map(|it| it.hostname.as_ref().or(it.ip.as_ref()));
            // The least, so that a list that is merely reordered restarts nothing.
            Some(format!("{}:{}", bracketed(hosts.min()?), listener.port))
        }
    };
    address().ok_or(Pending(name))
}

fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.into() }
}
