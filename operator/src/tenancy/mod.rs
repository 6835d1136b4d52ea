//! What `Topic` and `User` have in common: each claims a name in a `Broker`, which may lie in another namespace.
//!
//! - A resource of another namespace gets only what the Broker's `allowedNamespaces` gives it.
//! - Of the resources that claim one name, the first holds it.
//! - What is as it should be costs no call of its own: all of a Broker's resources of one kind share one listing.

mod bounds;
mod catalog;
mod claims;
mod cluster;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use daybook_admin::{CallError, Server};
use kube::ResourceExt;
use kube::core::object::HasStatus;
use kube::runtime::Controller;
use kube::runtime::reflector::ObjectRef;

pub(crate) use self::bounds::Bounds;
use self::catalog::Catalogs;
pub(crate) use self::catalog::shows_an_old_listing;
use self::claims::Claims;
pub(crate) use self::claims::first;
pub(crate) use self::cluster::{Cluster, Found};
use crate::control::{Cache, Context, Object};
use crate::resources::ConditionType::{Ready, Reconciling, Stalled};
use crate::resources::{BrokerRef, Status};

/// Nothing tells us of a change that a Kafka client makes.
pub(crate) const DRIFT_INTERVAL: Duration = Duration::from_secs(30);
/// For a resource that waits for its cluster.
pub(crate) const WAITING_INTERVAL: Duration = Duration::from_secs(5);
/// After a plan that was made from an old view.
pub(crate) const REPLAN_DELAY: Duration = Duration::from_millis(250);

/// A kind of resource that claims a name in a Broker.
pub(crate) trait Claim: Object {
    /// What the brokers have under such a name.
    type Named: Clone + Send + Sync;
    /// The word for several of those.
    const PLURAL: &str;

    fn broker_ref(&self) -> &BrokerRef;

    /// The name, as the brokers know it.
    fn claimed(&self) -> String;

    fn list(server: &Server) -> impl Future<Output = Result<BTreeMap<String, Self::Named>, CallError>> + Send;

    fn own_namespace(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    fn broker_namespace(&self) -> &str {
        self.broker_ref().namespace.as_deref().unwrap_or(self.own_namespace())
    }

    /// As `NAMESPACE/NAME`.
    fn broker_path(&self) -> String {
        format!("{}/{}", self.broker_namespace(), self.broker_ref().name)
    }

    fn belongs_to(&self, broker: &impl ResourceExt) -> bool {
        let broker = broker.meta();
        Some(&self.broker_ref().name) == broker.name.as_ref()
            && Some(self.broker_namespace()) == broker.namespace.as_deref()
    }
}

/// The resources of one kind, and what their Brokers have under their names.
pub(crate) struct Tenancy<K: Claim> {
    context: Arc<Context>,
    resources: Cache<K>,
    pub(crate) claims: Claims<K>,
    pub(crate) catalogs: Catalogs<K>,
}

impl<K: Claim> Tenancy<K> {
    pub(crate) fn new(context: &Arc<Context>, resources: &Cache<K>) -> Arc<Self> {
        let (claims, catalogs) = (Claims::new(resources.clone()), Catalogs::new(context.clone()));
        Arc::new(Self { context: context.clone(), resources: resources.clone(), claims, catalogs })
    }

    /// It wakes a resource when that changes, or a rival does, or its Broker, or that Broker's Bookie.
    pub(crate) fn controller(self: &Arc<Self>) -> Controller<K> {
        let (for_rivals, for_brokers, for_bookies) = (self.clone(), self.clone(), self.clone());
        (self.resources.controller())
            .reconcile_on(self.resources.triggers(move |resource| for_rivals.claims.note(resource)))
            .reconcile_on(self.context.brokers.triggers(move |broker| {
                for_brokers.catalogs.forget_those_gone();
                for_brokers.resources_of(broker)
            }))
            .reconcile_on(self.context.bookies.triggers(move |bookie| {
                let brokers =
                    for_bookies.context.brokers_on(&bookie.namespace().unwrap_or_default(), &bookie.name_any());
                brokers.iter().flat_map(|broker| for_bookies.resources_of(&**broker)).collect()
            }))
    }

    pub(crate) async fn observe(&self, resource: &K) -> Cluster<K::Named> {
        let namespace = resource.broker_namespace();
        if !self.context.watches(namespace) {
            return Cluster::Unwatched;
        }
        let broker = self.context.brokers.get(namespace, &resource.broker_ref().name);
        let Some(broker) = broker.filter(|broker| !is_deleted(&**broker)) else { return Cluster::NoBroker };
        let Some(bookie) = self.context.bookie_of(&broker) else {
            return Cluster::NoBookie(broker.spec.bookie_ref.name.clone());
        };
        let found = self.catalogs.look_up(&broker, &resource.claimed()).await;
        Cluster::Present { broker, bookie, found }
    }

    fn resources_of(&self, broker: &impl ResourceExt) -> Vec<ObjectRef<K>> {
        let resources = self.resources.filter(|resource| resource.belongs_to(broker));
        resources.iter().map(|resource| ObjectRef::from_obj(&**resource)).collect()
    }
}

pub(crate) fn is_deleted(resource: &impl ResourceExt) -> bool {
    resource.meta().deletion_timestamp.is_some()
}

/// The status, if it is of this very spec.
pub(crate) fn current_status<K, Facts>(resource: &K) -> Option<&Status<Facts>>
where
    K: Object + HasStatus<Status = Status<Facts>>,
{
    resource.status().filter(|status| Some(status.observed_generation) == resource.meta().generation)
}

/// Whether all was as this very spec asks when the resource was last looked at.
pub(crate) fn was_well<K, Facts>(resource: &K) -> bool
where
    K: Object + HasStatus<Status = Status<Facts>>,
{
    current_status(resource).is_some_and(|status| status.is(Ready) && !status.is(Reconciling) && !status.is(Stalled))
}
