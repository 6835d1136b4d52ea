//! The Secret of a Broker's listeners: a certificate for its addresses, and copies of the Secrets that its spec names.
//!
//! That certificate is for servers only, so it cannot be shown to a bookie or to etcd as a member's.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::config_map::Files;
use super::plan::{Backing, Observed};
use super::{addresses, services};
use crate::bookie::CLIENTS_CA;
use crate::control::{Context, Finding};
use crate::pki::given::Given;
use crate::pki::{self, Authority, CA, CERT, Certificate, Identity, KEY, Lifetimes, Request};
use crate::resources::{Broker, Listener};
use crate::workload::{Change, Component, Group, secrets};

pub(super) const MOUNT: &str = "/etc/daybook-listeners";
/// What nearly every cluster has. Clients elsewhere leave the domain out, as the brokers' own addresses do.
const USUAL_DOMAIN: &str = "cluster.local";

/// What the Secret is made from.
#[derive(Clone, Default)]
pub(super) struct Sources {
    pub(super) authority: Option<Authority>,
    /// By name.
    pub(super) given: BTreeMap<String, Given>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    pub(super) trouble: Option<Finding>,
}

pub(super) fn secret_name(broker: &str) -> String {
    format!("{broker}-listeners-tls")
}

pub(super) fn stored(context: &Context, broker: &Broker) -> Option<Arc<Secret>> {
    let name = broker.name_any();
    context.secrets.child(&broker.namespace()?, Component::Broker.name(), &name, &secret_name(&name))
}

/// The CAs by which clients know this listener, as PEM. `None` if its own Secret names none.
pub(crate) fn listener_ca(context: &Context, broker: &Broker, listener: &Listener) -> Option<String> {
    pki::text(&*stored(context, broker)?, &presented(listener, CA)).map(Into::into)
}

/// The paths of the certificate and key that it presents.
pub(super) fn identity_paths(listener: &Listener) -> [String; 2] {
    [CERT, KEY].map(|key| format!("{MOUNT}/{}", presented(listener, key)))
}

pub(super) fn clients_ca_path(listener: &Listener) -> String {
    match listener.ca_secret() {
        Some(_) => format!("{MOUNT}/{}", copied(listener, CLIENTS_CA)),
        None => secrets::member_file(CLIENTS_CA),
    }
}

/// Whether a broker that opened this listener now would find its files.
pub(super) fn has_files(listener: &Listener, observed: &Observed) -> bool {
    let mut keys = [CERT.into(), presented(listener, CERT)]
        .into_iter()
        .chain(listener.ca_secret().map(|_| copied(listener, CLIENTS_CA)));
    observed.secret.as_ref().is_some_and(|secret| keys.all(|key| pki::text(secret, &key).is_some()))
}

/// It goes on whatever else is wrong with the spec or the Bookie, so that nothing holds up a renewal.
pub(super) fn plan(broker: &Broker, lifetimes: &Lifetimes, sources: &Sources, observed: &Observed) -> Plan {
    let (Some(authority), Backing::Pool(_) | Backing::Refused) = (&sources.authority, &observed.backing) else {
        return Plan::default();
    };
    let (group, now) = (Group::of(broker, Component::Broker), observed.brokers.now);
    let config = Files::stored(observed);
    let is_rolling = config.next(broker, &group, observed).has_outdated_pods();
    let before = observed.secret.as_deref().map(pki::files).unwrap_or_default();
    let mut files = before.clone();
    files.retain(|key, _| is_rolling || config.names(&format!("{MOUNT}/{key}")));

    let existing = observed.secret.as_deref().and_then(Identity::of);
    let mut hosts = hosts(broker, &group, observed);
    // A pod that has yet to restart still gives out its old address.
    if let Some(Ok(old)) = existing.as_ref().filter(|_| is_rolling).map(Identity::certificate) {
        hosts.extend(old.hosts());
    }
    let request = Request::server(&format!("{} brokers", group.resource_name()), hosts);
    files.extend(authority.certify(existing, &request, now, lifetimes.certificate).into_files());
    files.insert(CA.into(), authority.bundle());

    let mut trouble = None;
    let mut copy = |listener: &Listener, keys: &[&str], texts: Result<Vec<Option<String>>, Finding>| {
        let keys: Vec<_> = keys.iter().map(|key| copied(listener, key)).collect();
        let texts = texts.unwrap_or_else(|finding| {
            let message = format!("Listener {}: {}", listener.name, finding.message);
            trouble.get_or_insert(Finding { message, ..finding });
            keys.iter().map(|key| before.get(key).cloned()).collect()
        });
        for (key, text) in keys.into_iter().zip(texts) {
            files.remove(&key);
            files.extend(text.map(|text| (key, text)));
        }
    };
    for listener in &broker.spec.listeners {
        if let Some(given) = listener.tls_secret().map(|name| &sources.given[name]) {
            let texts = given.identity(now).and_then(|Identity { cert, key }| {
                Ok(vec![Some(cert), Some(key), given.cas_if_any()?.as_deref().map(Certificate::bundle)])
            });
            copy(listener, &[CERT, KEY, CA], texts);
        }
        if let Some(given) = listener.ca_secret().map(|name| &sources.given[name]) {
            copy(listener, &[CLIENTS_CA], clients_ca(given, authority).map(|text| vec![Some(text)]));
        }
    }

    let metadata = group.metadata(secret_name(group.resource_name()));
    let mut changes = Vec::from_iter(secrets::put(metadata, files, observed.secret.as_ref(), None));
    if let (Some(member), Some(own)) = (&observed.member, &observed.secret) {
        changes.extend(secrets::refresh(&observed.brokers, &[member, own]));
    }
    Plan { changes, trouble }
}

fn clients_ca(given: &Given, cluster: &Authority) -> Result<String, Finding> {
    let cas = given.cas()?;
    if cluster.shares_a_ca_with(&cas) {
        return Err(given.fault("holds the cluster's own CA, which vouches for no application. Name another"));
    }
    Ok(Certificate::bundle(&cas))
}

/// The names of the Services and pods, which the HTTP API needs too, and the addresses of the listeners that use it.
fn hosts(broker: &Broker, group: &Group, observed: &Observed) -> Vec<String> {
    let bootstrap = services::bootstrap_name(group);
    let inside = [group.service_host(&bootstrap), group.pod_host("*")];
    let mut hosts = vec!["localhost".into(), format!("{bootstrap}.{}", group.namespace), bootstrap];
    hosts.extend(inside.into_iter().flat_map(|host| [format!("{host}.{USUAL_DOMAIN}"), host]));
    for listener in broker.spec.listeners.iter().filter(|it| it.is_encrypted() && it.tls_secret().is_none()) {
        hosts.extend(addresses::hosts(broker, group, listener, observed));
    }
    hosts
}

fn presented(listener: &Listener, key: &str) -> String {
    if listener.tls_secret().is_some() { copied(listener, key) } else { key.into() }
}

fn copied(listener: &Listener, key: &str) -> String {
    format!("{}.{key}", listener.name)
}
