//! What a Broker's status says.

use super::addresses::{self, Pending};
use super::certificates;
use super::plan::{Backing, Observed};
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{BROKER_HTTPS_PORT, Broker, BrokerFacts, ExposeType, Listener, ListenerAddress};
use crate::workload::{Group, Roll};

pub(super) fn facts(broker: &Broker, group: &Group, roll: &Roll, observed: &Observed) -> BrokerFacts {
    let bootstrap = |listener| addresses::of_bootstrap(group, listener, observed).ok();
    let listeners = broker
        .spec
        .listeners
        .iter()
        .filter(|it| !observed.services.is_empty() && certificates::has_files(it, observed));
    let version = match &observed.cluster {
        Some(Ok(cluster)) => Some(cluster.status.version.clone()),
        _ => broker.status.as_ref().and_then(|status| status.facts.version.clone()),
    };
    BrokerFacts {
        brokers: Some(format!("{}/{}", roll.ready(), broker.spec.replicas)),
        replicas: observed.brokers.pods.len() as i32,
        ready_replicas: roll.ready() as i32,
        selector: Some(group.selector_text()),
        bootstrap: listeners.clone().next().and_then(bootstrap),
        listeners: listeners
            .filter_map(|it| Some(ListenerAddress { name: it.name.clone(), bootstrap: bootstrap(it)? }))
            .collect(),
        version,
    }
}

pub(super) fn verdict(
    broker: &Broker,
    group: &Group,
    roll: &Roll,
    refusal: Option<Finding>,
    observed: &Observed,
) -> Verdict {
    let (before, spec) = (broker.status.as_ref(), &broker.spec);
    let has_bookies = matches!(&observed.backing, Backing::Pool(pool) if pool.is_serving);
    let is_reachable =
        spec.listeners.iter().any(|it| pending(group, it, roll.members.len() as i32, observed).is_none());
    let serving = has_bookies && is_reachable && roll.serves(1, before);
    let of_pods = roll.verdict(before);
    let degraded = of_cluster(observed).or(of_pods.degraded).filter(|_| serving);
    match (refusal, &observed.backing) {
        (None, _) => {}
        // Resources may be applied in any order, and Flux takes one that is stalled to have failed.
        (reconciling, Backing::Missing) => return Verdict { serving, stalled: None, reconciling, degraded },
        (stalled, _) => return Verdict { serving, stalled, reconciling: None, degraded },
    }
    let waits_for_bookies =
        (!has_bookies).then(|| Finding::new(Reason::RefNotReady, see_bookie(&spec.bookie_ref.name)));
    let waits_for_address = spec.listeners.iter().find_map(|listener| {
        let Pending(service) = pending(group, listener, spec.replicas, observed)?;
        let step = match listener.expose.as_ref()?.r#type {
            ExposeType::LoadBalancer => "If that lasts, check that the cluster makes load balancers, or set advertise.",
            ExposeType::NodePort | ExposeType::ClusterIP => "If that lasts, check that its node port is free.",
        };
        Some(Finding::new(Reason::AddressPending, format!("Service {service} has no address yet. {step}")))
    });
    let is_scaled = [roll.members.len(), observed.brokers.pods.len()] == [spec.replicas as usize; 2];
    let scaling = (!is_scaled).then(|| Finding::new(Reason::Scaling, format!("Going to {} brokers.", spec.replicas)));
    let scaling = scaling.filter(|_| of_pods.stalled.is_none());
    let reconciling = waits_for_bookies.or(waits_for_address).or(of_pods.reconciling).or(scaling);
    Verdict { serving, stalled: of_pods.stalled, reconciling, degraded }
}

pub(super) fn see_bookie(name: &str) -> String {
    format!("Bookie {name} is not Ready. See kubectl describe dbookie {name}.")
}

/// The first Service that the listener's clients need, to reach this many brokers, and that has no address.
fn pending(group: &Group, listener: &Listener, brokers: i32, observed: &Observed) -> Option<Pending> {
    let of_brokers = (0..brokers).find_map(|id| addresses::of_broker(group, listener, id, observed).err());
    of_brokers.or_else(|| addresses::of_bootstrap(group, listener, observed).err())
}

fn of_cluster(observed: &Observed) -> Option<Finding> {
    let (reason, message) = match observed.cluster.as_ref()?.as_ref().map(|cluster| &cluster.status) {
        Err(pod) => {
            let step = "Let the operator reach that port, if a network policy is in the way.";
            (Reason::Retrying, format!("Pod {pod} does not give its status on port {BROKER_HTTPS_PORT}. {step}"))
        }
        Ok(cluster) if !cluster.metadata_available => {
            (Reason::RefNotReady, format!("Broker {} cannot reach etcd. Check that etcd has a leader.", cluster.id))
        }
        Ok(cluster) if let Some(first) = cluster.partitions.unavailable_examples.first() => {
            let step = "Run daybook status in a broker's pod to see why, and what else cannot.";
            (Reason::PartitionsOffline, format!("Partition {} cannot be opened. {step}", first.partition))
        }
        Ok(cluster) => {
            let (count, first) = (cluster.partitions.offline, cluster.partitions.offline_examples.first()?);
            let others = if count > 1 { format!(", nor have {} others", count - 1) } else { String::new() };
            let partition = format!("Partition {} of topic {:?}", first.partition, first.topic);
            (Reason::PartitionsOffline, format!("{partition} has no leader{others}. See the brokers' logs."))
        }
    };
    Some(Finding::new(reason, message))
}
