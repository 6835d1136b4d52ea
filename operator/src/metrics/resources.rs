//! What the statuses of the resources say. It is read from the caches, which only the leader fills.

use std::fmt::Display;
use std::sync::Arc;

use daybook_service::metrics::{Family, Page, Source};
use kube::core::object::HasStatus;
use kube::{Resource, ResourceExt};

use crate::control::Context;
use crate::resources::{Bookie, Broker, ConditionStatus, Status, Topic, User};

pub(crate) struct Resources(pub(crate) Arc<Context>);

impl Source for Resources {
    fn write(&self, page: &mut Page) {
        let Context { bookies, brokers, topics, users, .. } = &*self.0;
        let (bookies, brokers) = (bookies.filter(|_| true), brokers.filter(|_| true));
        write(page, &bookies, &brokers, &topics.filter(|_| true), &users.filter(|_| true));
    }
}

pub(super) fn write(
    page: &mut Page,
    bookies: &[Arc<Bookie>],
    brokers: &[Arc<Broker>],
    topics: &[Arc<Topic>],
    users: &[Arc<User>],
) {
    let help = "1 if a condition of a resource is True, and 0 if it is False.";
    let mut family = page.gauge("daybook_operator_resource_condition", help);
    conditions(&mut family, bookies);
    conditions(&mut family, brokers);
    conditions(&mut family, topics);
    conditions(&mut family, users);

    let help = "When the last scheduled backup of a Bookie's metadata succeeded, or 0 before the first.";
    let mut family = page.gauge("daybook_operator_last_backup_timestamp_seconds", help);
    for bookie in bookies.iter().filter(|bookie| bookie.spec.etcd.backup.is_some()) {
        let last = bookie.status.as_ref().and_then(|status| status.facts.last_backup.as_ref());
        sample(&mut family, &**bookie, &[], last.map_or(0, |time| time.0.as_second()));
    }
}

fn conditions<K, Facts>(family: &mut Family<'_>, resources: &[Arc<K>])
where
    K: Resource<DynamicType = ()> + HasStatus<Status = Status<Facts>>,
{
    for resource in resources {
        for condition in resource.status().into_iter().flat_map(|status| &status.conditions) {
            let name = format!("{:?}", condition.r#type);
            let labels: [(_, &dyn Display); _] =
                [("kind", &K::kind(&())), ("condition", &name), ("reason", &condition.reason)];
            sample(family, &**resource, &labels, (condition.status == ConditionStatus::True).into());
        }
    }
}

/// A plain `namespace` would clash with the label that Prometheus gives to the operator's pod.
fn sample(family: &mut Family<'_>, resource: &impl ResourceExt, labels: &[(&str, &dyn Display)], value: i64) {
    let (namespace, name) = (resource.namespace().unwrap_or_default(), resource.name_any());
    let names: [(_, &dyn Display); _] = [("resource_namespace", &namespace), ("resource_name", &name)];
    family.sample(&[&names, labels].concat(), value);
}
