//! All that a reconciler can see, and the watches that keep it current.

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

pub struct Context {
    pub client: Client,
    pub(super) admin_clients: admin::Clients,
    pub defaults: Defaults,
    /// Empty for all of them.
    namespaces: Vec<String>,
    pub bookies: Cache<Bookie>,
    pub brokers: Cache<Broker>,
    pub topics: Cache<Topic>,
    pub users: Cache<User>,
    pub stateful_sets: Cache<StatefulSet>,
    pub pods: Cache<Pod>,
    pub services: Cache<Service>,
    pub config_maps: Cache<ConfigMap>,
    pub claims: Cache<PersistentVolumeClaim>,
    pub secrets: Cache<Secret>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub cron_jobs: Cache<CronJob>,
    pub jobs: Cache<Job>,
}

/// What pods get from the operator's flags.
#[derive(Clone, Debug)]
pub struct Defaults {
    pub image: String,
    pub etcd_image: String,
    pub image_pull_secrets: Vec<String>,
    pub lifetimes: Lifetimes,
}

impl Context {
    pub fn new(client: Client, defaults: Defaults, mut namespaces: Vec<String>) -> Self {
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

    pub fn watches(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|watched| watched == namespace)
    }

    /// Fills the caches, and then runs `work` while it keeps them current.
    pub async fn watch_during(&self, work: impl Future<Output = ()>) {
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
