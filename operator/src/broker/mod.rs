//! The reconciler of `Broker`: the brokers, and the Services and addresses by which clients reach them.
//!
//! - A broker's id is its pod's ordinal. All that differs between brokers is in a file for each, so that scaling
//!   leaves the pod template alone, and restarts nothing.
//! - A Service stays for as long as a pod may be sending clients to it.
//! - A change reaches the Bookie's pods before it reaches the brokers.

mod addresses;
mod certificates;
mod claim;
mod config_map;
mod internal_topics;
mod plan;
mod services;
mod stateful_set;
mod status;
mod stopping;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use daybook_admin::Server;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;

use crate::bookie;
use crate::control::{self, Context, Error};
use crate::pki::given::Given;
use crate::pki::{Authority, Purpose};
use crate::resources::{BROKER_HTTPS_PORT, Bookie, Broker, NAME_LABEL, is_paused};
use crate::workload::member::State;
use crate::workload::{self, Component, Group};

use certificates::Sources;
pub(crate) use certificates::listener_ca;
use claim::Claimant;
use plan::{Backing, Cluster, Observed};

const CONCURRENCY: u16 = 4;
/// Any broker knows the whole cluster. A second is asked in case the first has just died.
const MAX_BROKERS_ASKED: usize = 2;

pub(crate) async fn run(context: Arc<Context>) {
    const COMPONENTS: &[&str] = &[Component::Broker.name()];
    let wake = |context: &Context, namespace: Option<String>, bookie: &str| {
        let brokers = context.brokers_on(&namespace.unwrap_or_default(), bookie);
        brokers.iter().map(|broker| ObjectRef::from_obj(&**broker)).collect()
    };
    let (for_bookies, for_rivals, for_secrets) = (context.clone(), context.clone(), context.clone());
    let of_bookie = move |bookie: &Bookie| wake(&for_bookies, bookie.namespace(), &bookie.name_any());
    let of_rival = move |rival: &Broker| wake(&for_rivals, rival.namespace(), &rival.spec.bookie_ref.name);
    let of_bookie_s_secret = move |secret: &Secret| {
        secret.labels().get(NAME_LABEL).map_or_else(Vec::new, |bookie| wake(&for_secrets, secret.namespace(), bookie))
    };
    let controller = (context.brokers.controller())
        .reconcile_on(context.bookies.triggers(of_bookie))
        .reconcile_on(context.brokers.triggers(of_rival))
        .reconcile_on(context.secrets.triggers(of_bookie_s_secret))
        .reconcile_on(context.secrets.owners(COMPONENTS))
        .reconcile_on(context.stateful_sets.owners(COMPONENTS))
        .reconcile_on(context.pods.owners(COMPONENTS))
        .reconcile_on(context.budgets.owners(COMPONENTS))
        .reconcile_on(context.services.owners(COMPONENTS))
        .reconcile_on(context.config_maps.owners(COMPONENTS));
    control::run(controller, CONCURRENCY, move |broker| reconcile(broker, context.clone())).await;
}

async fn reconcile(broker: Arc<Broker>, context: Arc<Context>) -> Result<Action, Error> {
    if broker.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let namespace = broker.namespace().expect("a Broker is namespaced");
    let given = given_secrets(&context, &namespace, &broker).await;
    let observed = observe(&context, &broker).await;
    // Last, so that no certificate seems to be newer than its authority.
    let authority = Authority::stored(&context.secrets, &namespace, &broker.spec.bookie_ref.name, Purpose::Cluster);
    let certificates =
        certificates::plan(&broker, &context.defaults.lifetimes, &Sources { authority, given }, &observed);
    let plan = plan::plan(&broker, &context.defaults, &observed);
    let changes = if is_paused(&*broker) { Vec::new() } else { [certificates.changes, plan.changes].concat() };
    let mut failures = workload::apply(&context, &*broker, &changes).await;
    internal_topics::follow(&context, &broker, &observed, &mut failures).await;
    let verdict = plan.verdict.with_secret(certificates.trouble);
    let next_look = workload::next_look(&verdict, &[&observed.brokers], Duration::ZERO, &context.defaults.lifetimes);
    context.report(&*broker, plan.facts, verdict.with(&failures)).await?;
    failures.into_result().map(|()| next_look)
}

/// Those of the Brokers on this Bookie, which a change of its CA has to reach.
pub(crate) fn listener_secrets(context: &Context, namespace: &str, bookie: &str) -> Vec<Arc<Secret>> {
    context.brokers_on(namespace, bookie).iter().filter_map(|broker| certificates::stored(context, broker)).collect()
}

async fn given_secrets(context: &Context, namespace: &str, broker: &Broker) -> BTreeMap<String, Given> {
    let mut given = BTreeMap::new();
    for listener in &broker.spec.listeners {
        for name in [listener.tls_secret(), listener.ca_secret()].into_iter().flatten() {
            given.insert(name.into(), Given::read(context, namespace, name).await);
        }
    }
    given
}

async fn observe(context: &Context, broker: &Broker) -> Observed {
    let group = Group::of(broker, Component::Broker);
    let namespace = &group.namespace;
    // First, since it may take seconds, and the rest must be fresh when it is acted on.
    let cluster = ask_a_broker(context, &group, broker).await;
    let backing = backing(context, broker, namespace).await;
    Observed {
        cluster,
        backing,
        brokers: workload::Observed::read(context, &group).await,
        services: group.children(&context.services).into_iter().map(|it| (it.name_any(), it)).collect(),
        config_map: context.config_maps.get(namespace, &group.name()),
        member: bookie::member_secret(context, namespace, &broker.spec.bookie_ref.name),
        secret: certificates::stored(context, broker),
    }
}

async fn backing(context: &Context, broker: &Broker, namespace: &str) -> Backing {
    let claimant = |broker: Arc<Broker>| {
        let group = Group::of(&*broker, Component::Broker);
        let is_running =
            !group.children(&context.stateful_sets).is_empty() || !group.children(&context.services).is_empty();
        Claimant { broker, is_running }
    };
    let claimants: Vec<_> =
        context.brokers_on(namespace, &broker.spec.bookie_ref.name).into_iter().map(claimant).collect();
    if let Some(why) = claim::conflict(broker, &claimants) {
        return Backing::Taken(why);
    }
    match context.bookie_of(broker) {
        Some(bookie) => bookie::pool(context, &bookie).await.map_or(Backing::Refused, Backing::Pool),
        None => Backing::Missing,
    }
}

async fn ask_a_broker(context: &Context, group: &Group, broker: &Broker) -> Option<Result<Cluster, String>> {
    let pods = group.children(&context.pods);
    let mut silent = None;
    for pod in pods.iter().filter(|pod| State::of(pod) == State::Ready).take(MAX_BROKERS_ASKED) {
        let server = broker_in(context, broker, pod)?;
        match tokio::try_join!(server.broker_status(), server.brokers()) {
            Ok((status, brokers)) => {
                let joined = brokers.iter().filter(|broker| !broker.leaving).map(|broker| broker.id).collect();
                let warming = brokers.iter().find(|broker| broker.warming).map(|broker| broker.id);
                return Some(Ok(Cluster { status, joined, warming }));
            }
            Err(error) => tracing::debug!(pod = pod.name_any(), %error, "a broker does not give its status"),
        }
        silent = Some(pod.name_any());
    }
    silent.map(Err)
}

/// The API of the broker in this pod.
fn broker_in(context: &Context, broker: &Broker, pod: &Pod) -> Option<Server> {
    context.server_in(pod, BROKER_HTTPS_PORT, &broker.spec.bookie_ref.name)
}
