//! A Bookie's Secrets: its two authorities, and the certificate by which its servers know each other.
//!
//! This plan looks at neither the health of the pods nor the rest of the spec, so nothing that is wrong with those
//! holds up a renewal. Members all have the same rights, so they share one certificate.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::observed::Observed;
use super::{etcd, recovery};
use crate::control::{Finding, Reason};
use crate::pki::given::Given;
use crate::pki::{self, Authority, CA, Certificate, Files, Identity, Lifetimes, Purpose, Request};
use crate::resources::{Bookie, CHANGE_CA_ANNOTATION, CaFacts};
use crate::workload::{Change, Component, Group, secrets};

/// The further keys of the members' Secret: what listeners trust, and the files for an etcd that is given.
pub(crate) const CLIENTS_CA: &str = "clients-ca.crt";
pub(super) const ETCD_FILES: [(&str, &str); 3] = [("ca", "etcd-ca.crt"), ("cert", "etcd.crt"), ("key", "etcd.key")];

/// All but the members' own, which the pods' plan needs too.
#[derive(Clone, Default)]
pub(super) struct Secrets {
    pub(super) cluster_ca: Option<Arc<Secret>>,
    pub(super) clients_ca: Option<Arc<Secret>>,
    /// Those of the listeners of its Broker.
    pub(super) listeners: Vec<Arc<Secret>>,
    pub(super) etcd: Option<Given>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    pub(super) trouble: Option<Finding>,
    pub(super) cluster_ca: Option<CaFacts>,
    pub(super) clients_ca: Option<CaFacts>,
}

struct Planner<'a> {
    bookie: &'a Bookie,
    group: Group,
    lifetimes: &'a Lifetimes,
    secrets: &'a Secrets,
    observed: &'a Observed,
    plan: Plan,
}

pub(super) fn plan(bookie: &Bookie, lifetimes: &Lifetimes, secrets: &Secrets, observed: &Observed) -> Plan {
    let group = Group::of(bookie, Component::Bookie);
    let mut planner = Planner { bookie, group, lifetimes, secrets, observed, plan: Plan::default() };
    let cluster = planner.authority(Purpose::Cluster, secrets.cluster_ca.as_ref());
    let clients = planner.authority(Purpose::Clients, secrets.clients_ca.as_ref());
    planner.member(cluster.as_ref(), clients.as_ref());
    let mut plan = planner.plan;
    if let Some(member) = &observed.member {
        plan.changes.extend([&observed.etcd, &observed.bookies].iter().flat_map(|it| secrets::refresh(it, &[member])));
    }
    Plan {
        cluster_ca: cluster.map(|it| it.facts(lifetimes)),
        clients_ca: clients.map(|it| it.facts(lifetimes)),
        ..plan
    }
}

/// The members' Secret, if it has every file that a server of this Bookie is told to read.
pub(super) fn complete<'a>(bookie: &Bookie, observed: &'a Observed) -> Option<&'a Arc<Secret>> {
    let for_etcd = bookie.spec.etcd.tls.iter().flat_map(|_| ETCD_FILES.map(|(_, key)| key));
    let mut keys = [CA, pki::CERT, pki::KEY, CLIENTS_CA].into_iter().chain(for_etcd);
    observed.member.as_ref().filter(|member| keys.all(|key| pki::text(member, key).is_some()))
}

impl Planner<'_> {
    /// Plans what becomes of it, and gives it as it is stored now.
    fn authority(&mut self, purpose: Purpose, seen: Option<&Arc<Secret>>) -> Option<Authority> {
        let (name, now) = (purpose.secret_name(self.group.resource_name()), self.observed.bookies.now);
        let request = self.bookie.annotations().get(CHANGE_CA_ANNOTATION);
        let stored = seen.and_then(|secret| Authority::read(purpose, secret));
        let successor = match (seen, &stored) {
            (_, Some(stored)) => stored.successor(request, self.is_spread(purpose, stored), now, self.lifetimes),
            (None, None) => Some(Authority::replacing(purpose, self.in_use(purpose), request, now, self.lifetimes)),
            // It may hold the only copy of a key, so it is never overwritten.
            (Some(_), None) => {
                let step = "Restore it from a backup, or delete it to have a new CA made";
                let message = format!("Secret {name} is damaged, so its certificates cannot be renewed. {step}.");
                self.plan.trouble.get_or_insert(Finding::new(Reason::BadSecret, message));
                None
            }
        };
        if let Some((authority, news)) = successor {
            let metadata = self.group.ownerless_metadata(name);
            let note = news.map(|news| format!("The {} CA {news}.", purpose.name()));
            self.plan.changes.extend(secrets::put(metadata, authority.files(), seen, note));
        }
        stored
    }

    fn in_use(&self, purpose: Purpose) -> Option<&str> {
        pki::text(self.observed.member.as_ref()?, if purpose == Purpose::Cluster { CA } else { CLIENTS_CA })
    }

    /// Brokers and bookies read their files again by themselves, well within any overlap. etcd has to restart.
    fn is_spread(&self, purpose: Purpose, authority: &Authority) -> bool {
        let bundle = authority.bundle();
        let is_current = |secret: &Arc<Secret>| {
            let certificate = Identity::of(secret).and_then(|identity| identity.certificate().ok());
            pki::text(secret, CA) == Some(&bundle)
                && certificate.is_some_and(|it| authority.keeps(&it, self.observed.bookies.now))
        };
        self.in_use(purpose) == Some(&bundle)
            && (purpose == Purpose::Clients
                || self.observed.member.iter().chain(&self.secrets.listeners).all(is_current)
                    && self.observed.etcd.pods.values().all(|pod| etcd::trusts_just(pod, &bundle)))
    }

    /// A part that cannot be made stays as it is, and the others are still renewed.
    fn member(&mut self, cluster: Option<&Authority>, clients: Option<&Authority>) {
        let (seen, now) = (self.observed.member.as_ref(), self.observed.bookies.now);
        let mut files = seen.map(|secret| pki::files(secret)).unwrap_or_default();
        if let Some(cluster) = cluster {
            // Members check no names of each other. etcd does, and so does the command line in a pod.
            let hosts = etcd::hosts(self.bookie).chain(["localhost".into()]);
            let request = Request::peer(&format!("{} member", self.group.resource_name()), hosts);
            let existing = seen.and_then(|secret| Identity::of(secret));
            files.extend(cluster.certify(existing, &request, now, self.lifetimes.certificate).into_files());
            files.insert(CA.into(), cluster.bundle());
        }
        files.extend(clients.map(|clients| (CLIENTS_CA.into(), clients.bundle())));
        match self.secrets.etcd.as_ref().map(|given| self.etcd_files(given)) {
            Some(Ok(for_etcd)) => files.extend(for_etcd),
            Some(Err(finding)) => drop(self.plan.trouble.get_or_insert(finding)),
            // Those of an earlier spec stay, for pods that were started under it.
            None => {}
        }
        files.remove(recovery::CLUSTER_ID);
        files.extend(recovery::cluster_id(self.observed).map(|id| (recovery::CLUSTER_ID.into(), id.into())));
        if files.contains_key(CA) {
            let metadata = self.group.metadata(secrets::member_name(self.group.resource_name()));
            self.plan.changes.extend(secrets::put(metadata, files, seen, None));
        }
    }

    fn etcd_files(&self, given: &Given) -> Result<Files, Finding> {
        let Identity { cert, key } = given.identity(self.observed.bookies.now)?;
        let texts = [Certificate::bundle(&given.cas()?), cert, key];
        Ok(ETCD_FILES.map(|(_, key)| key.to_owned()).into_iter().zip(texts).collect())
    }
}
