//! All that a reconciler can see, and the watches that keep it current.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::Client;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{Cache, admin};
use crate::pki::Lifetimes;
use crate::resources::{Bookie, Broker, Topic, User};

/// How long namespaces that have been listed wait for the rest. One that was deleted, with our Role, never will be.
const LISTING_LIMIT: Duration = Duration::from_secs(15);

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(super) admin_clients: admin::Clients,
    pub(crate) defaults: Defaults,
    /// Empty for all of them.
    namespaces: Vec<String>,
    pub(crate) bookies: Cache<Bookie>,
    pub(crate) brokers: Cache<Broker>,
    pub(crate) topics: Cache<Topic>,
    pub(crate) users: Cache<User>,
    pub(crate) stateful_sets: Cache<StatefulSet>,
    pub(crate) pods: Cache<Pod>,
    pub(crate) services: Cache<Service>,
    pub(crate) config_maps: Cache<ConfigMap>,
    pub(crate) claims: Cache<PersistentVolumeClaim>,
    pub(crate) secrets: Cache<Secret>,
    pub(crate) budgets: Cache<PodDisruptionBudget>,
    pub(crate) cron_jobs: Cache<CronJob>,
    pub(crate) jobs: Cache<Job>,
}

/// What pods get from the operator's flags.
#[derive(Clone, Debug)]
pub(crate) struct Defaults {
    pub(crate) image: String,
    pub(crate) etcd_image: String,
    pub(crate) image_pull_secrets: Vec<String>,
    pub(crate) lifetimes: Lifetimes,
}

impl Context {
    pub(crate) fn new(client: Client, defaults: Defaults, mut namespaces: Vec<String>) -> Self {
        namespaces.sort();
        namespaces.dedup();
        Self {
            bookies: Cache::of_resources(&client),
            brokers: Cache::of_resources(&client),
            topics: Cache::of_resources(&client),
            users: Cache::of_resources(&client),
            stateful_sets: Cache::of_children(&client),
            pods: Cache::of_children(&client),
            services: Cache::of_children(&client),
            config_maps: Cache::of_children(&client),
            claims: Cache::of_children(&client),
            secrets: Cache::of_children(&client),
            budgets: Cache::of_children(&client),
            cron_jobs: Cache::of_children(&client),
            jobs: Cache::of_children(&client),
            client,
            admin_clients: admin::Clients::default(),
            defaults,
            namespaces,
        }
    }

    pub(crate) fn watches(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|watched| watched == namespace)
    }

    /// Every Broker that names this Bookie, though it serves only one.
    pub(crate) fn brokers_on(&self, namespace: &str, bookie: &str) -> Vec<Arc<Broker>> {
        self.brokers
            .filter(|it| it.metadata.namespace.as_deref() == Some(namespace) && it.spec.bookie_ref.name == bookie)
    }

    /// One that is being deleted counts as absent.
    pub(crate) fn bookie_of(&self, broker: &Broker) -> Option<Arc<Bookie>> {
        let bookie = self.bookies.get(broker.metadata.namespace.as_ref()?, &broker.spec.bookie_ref.name);
        bookie.filter(|bookie| bookie.metadata.deletion_timestamp.is_none())
    }

    /// Fills the caches, and then runs `work` while it keeps them current.
    pub(crate) async fn watch_during(&self, work: impl Future<Output = ()>) {
        let scopes = match &self.namespaces[..] {
            [] => vec![None],
            namespaces => namespaces.iter().map(|namespace| Some(namespace.as_str())).collect(),
        };
        let listed = Semaphore::new(0);
        let watches = join_all(scopes.iter().map(async |&scope| {
            // Each kind comes after those that it depends on, so no resource is seen while its children seem missing.
            let _children = tokio::join!(
                self.stateful_sets.watch(scope),
                self.pods.watch(scope),
                self.services.watch(scope),
                self.config_maps.watch(scope),
                self.claims.watch(scope),
                self.secrets.watch(scope),
                self.budgets.watch(scope),
                self.cron_jobs.watch(scope),
                self.jobs.watch(scope),
            );
            let _bookies = self.bookies.watch(scope).await;
            let _brokers = self.brokers.watch(scope).await;
            let _claimants = tokio::join!(self.topics.watch(scope), self.users.watch(scope));
            listed.add_permits(1);
            std::future::pending::<()>().await
        }));
        let work = async {
            if timeout(LISTING_LIMIT, listed.acquire_many(scopes.len() as u32)).await.is_err() {
                tracing::warn!("not everything can be listed yet: check the CRDs and the operator's roles");
            }
            work.await
        };
        tokio::select! {
            _ = watches => {}
            () = work => {}
        }
    }
}
