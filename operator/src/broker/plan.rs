//! From a Broker and what exists, to the changes to make and the status to report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use daybook_admin::BrokerStatus;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Container, PodTemplateSpec, Secret, Service};
use kube::ResourceExt;

use super::config_map::Files;
use super::{addresses, certificates, services, stateful_set, status, stopping};
use crate::bookie::Pool;
use crate::control::{Defaults, Finding, Reason, Verdict};
use crate::resources::{Broker, BrokerFacts};
use crate::workload::member::Member;
use crate::workload::{self, Change, Component, Group, Roll};

#[derive(Clone)]
pub(super) struct Observed {
    pub(super) backing: Backing,
    pub(super) brokers: workload::Observed,
    pub(super) services: BTreeMap<String, Arc<Service>>,
    pub(super) config_map: Option<Arc<ConfigMap>>,
    /// The Secrets that the pods mount: the Bookie's, and that of the listeners.
    pub(super) member: Option<Arc<Secret>>,
    pub(super) secret: Option<Arc<Secret>>,
    /// What a Ready broker says, or the name of one that does not answer. `None` if none is Ready.
    pub(super) cluster: Option<Result<Cluster, String>>,
}

#[derive(Clone)]
pub(super) struct Cluster {
    pub(super) status: BrokerStatus,
    /// The brokers that are registered, and not leaving.
    pub(super) joined: BTreeSet<i32>,
    /// One of those that takes no partitions yet.
    pub(super) warming: Option<i32>,
}

impl Observed {
    pub(super) fn all_have(&self, flags: &[String]) -> bool {
        self.servers().all(|server| flags.iter().all(|flag| server.args.iter().flatten().any(|it| it == flag)))
    }

    fn servers(&self) -> impl Iterator<Item = &Container> {
        let containers = self.brokers.pods.values().flat_map(|pod| &pod.spec).flat_map(|spec| &spec.containers);
        containers.filter(|it| it.name == Component::Broker.name())
    }
}

/// What `bookieRef` leads to.
#[derive(Clone, Debug)]
pub(super) enum Backing {
    Pool(Pool),
    Missing,
    /// Its spec does not fit its volumes.
    Refused,
    /// With the sentence that says by whom.
    Taken(String),
}

pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    pub(super) facts: BrokerFacts,
    pub(super) verdict: Verdict,
}

pub(super) fn plan(broker: &Broker, defaults: &Defaults, observed: &Observed) -> Plan {
    let group = Group::of(broker, Component::Broker).keeping_restart(&observed.brokers);
    let (changes, roll, refusal) = match validate(broker, &group, defaults, &observed.backing) {
        Ok((pool, template)) => {
            let hold = hold(pool, stateful_set::image(broker, defaults), observed);
            let (mut changes, roll) = converge(broker, &group, &template, hold, observed);
            // No pod is told to read a file that is not there. Addresses may take a while, so they are asked for.
            if !pool.has_certificates || !broker.spec.listeners.iter().all(|it| certificates::has_files(it, observed)) {
                changes.retain(|change| matches!(change, Change::ApplyService(_)));
            }
            (changes, roll, None)
        }
        // What runs is left as it is, and reported as it is.
        Err(refusal) => (Vec::new(), roll(&observed.brokers.sets, &group, observed), Some(refusal)),
    };
    let changes = [roll.budgets(&group), changes].concat();
    let facts = status::facts(broker, &group, &roll, observed);
    Plan { changes, facts, verdict: status::verdict(broker, &group, &roll, refusal, observed) }
}

fn roll<'a>(sets: &[Arc<StatefulSet>], group: &Group, observed: &'a Observed) -> Roll<'a> {
    let mut roll = Roll::new(sets, &observed.brokers);
    if let Some(objection) = stopping::objection(group, observed) {
        roll.object(objection);
    }
    roll
}

fn validate<'a>(
    broker: &Broker,
    group: &Group,
    defaults: &Defaults,
    backing: &'a Backing,
) -> Result<(&'a Pool, PodTemplateSpec), Finding> {
    let bookie = &broker.spec.bookie_ref.name;
    let (reason, message) = match backing {
        Backing::Pool(pool) => {
            match addresses::check(broker).and_then(|()| stateful_set::template(broker, group, defaults, pool)) {
                Ok(template) => return Ok((pool, template)),
                Err(why) => (Reason::InvalidSpec, why),
            }
        }
        Backing::Missing => {
            (Reason::RefNotReady, format!("There is no Bookie {bookie:?} in this namespace. Create it."))
        }
        Backing::Refused => (Reason::RefNotReady, status::see_bookie(bookie)),
        Backing::Taken(why) => (Reason::Conflict, why.clone()),
    };
    Err(Finding::new(reason, message))
}

/// Bookies that are stuck hold back only what they must be first to try: a new image, or other etcd endpoints.
fn hold(pool: &Pool, image: &str, observed: &Observed) -> Option<String> {
    // By its end, since admission may have put a mirror in front.
    let has_image = |server: &Container| server.image.as_ref().is_some_and(|running| running.ends_with(image));
    let runs_ahead = !observed.servers().all(has_image) || !observed.all_have(&pool.metadata_flags);
    let is_held = !pool.has_quorum || pool.is_advancing || (pool.is_unfinished && runs_ahead);
    is_held.then(|| "the Bookie's pods are up to date and Ready".into())
}

fn converge<'a>(
    broker: &Broker,
    group: &Group,
    template: &PodTemplateSpec,
    hold: Option<String>,
    observed: &'a Observed,
) -> (Vec<Change>, Roll<'a>) {
    let stored = Files::stored(observed);
    let files = stored.next(broker, group, observed);
    let existing = observed.brokers.set(&group.set_name());
    // A new pod is asked for only once its file is seen to be there.
    let running = existing.map_or(0, |set| workload::stateful_set::replicas(set));
    let replicas = broker.spec.replicas.min(running.max(stored.count(group)));
    let set = Arc::new(workload::stateful_set::build(group, replicas, template, &[]));

    let mut roll = roll(std::slice::from_ref(&set), group, observed);
    for member in &mut roll.members {
        member.is_outdated |= observed.brokers.pods.get(&member.name).is_some_and(|pod| files.is_outdated(&**pod));
    }
    roll.hold = hold;

    let services = services::all(broker, group);
    let unused = unused_services(broker, &services, &roll.members, &files, observed);
    let mut changes: Vec<_> = services.into_iter().map(|service| Change::ApplyService(Arc::new(service))).collect();
    changes.extend(unused);
    if files.count(group) > 0 {
        changes.push(Change::ApplyConfigMap(Arc::new(files.config_map(group))));
    }
    if replicas > 0 {
        changes.push(Change::ApplySet(set, existing.and_then(|set| set.metadata.generation)));
    }
    // Or the new pod could start from the old file.
    if files == stored {
        changes.extend(roll.replacement());
    }
    (changes, roll)
}

fn unused_services(
    broker: &Broker,
    wanted: &[Service],
    staying: &[Member],
    files: &Files,
    observed: &Observed,
) -> Vec<Change> {
    let wanted: BTreeSet<_> = wanted.iter().map(ResourceExt::name_any).collect();
    let staying: BTreeSet<_> = staying.iter().map(|member| &member.name).collect();
    let pods = &observed.brokers.pods;
    // A last listener stays open until one that replaces it has an address.
    let lingers = |name: &str| broker.spec.listeners.iter().all(|it| it.name != name) && files.opens(name);
    let is_in_use = |service| {
        let (listener, pod) = services::purpose(service);
        listener.is_some_and(lingers)
            || match pod {
                Some(name) => pods.get(name).is_some_and(|pod| !staying.contains(name) || files.is_outdated(&**pod)),
                None => pods.values().any(|pod| files.is_outdated(&**pod)),
            }
    };
    let unused = observed.services.iter().filter(|(name, service)| !wanted.contains(*name) && !is_in_use(&***service));
    unused.map(|(_, service)| Change::DeleteService(service.clone())).collect()
}
