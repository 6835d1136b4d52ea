//! The topics or users of each `Broker`: one listing that its resources share, kept in step with our changes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_admin::{CallError, Code, Server};
use kube::ResourceExt;
use tokio::time::Instant;

use super::{Claim, Found};
use crate::control::Context;
use crate::resources::{BROKER_HTTPS_PORT, Broker};

/// How long the outcome of a listing is used, whether or not it was a success.
const MAX_AGE: Duration = Duration::from_secs(2);
/// Listings fail for a moment when a broker dies or etcd elects. That is no reason to rewrite every resource's status.
const BRIEF_OUTAGE: Duration = Duration::from_secs(20);

pub(crate) struct Catalogs<K: Claim> {
    context: Arc<Context>,
    catalogs: Mutex<BTreeMap<Key, Catalog<K::Named>>>,
}

/// The namespace and name of a `Broker`.
type Key = (String, String);

/// Locked during a call for the list, so that callers share it, and so that it cannot overwrite a later change.
type Catalog<T> = Arc<tokio::sync::Mutex<Listing<T>>>;

struct Listing<T> {
    named: BTreeMap<String, T>,
    taken: Option<Instant>,
    failing_since: Option<Instant>,
}

/// A Service with an address of its own, which leads only to ready brokers and which no DNS cache can make stale.
pub(super) fn address(namespace: &str, broker: &str) -> String {
    format!("{broker}-bootstrap.{namespace}.svc:{BROKER_HTTPS_PORT}")
}

pub(crate) fn shows_an_old_listing(error: &CallError) -> bool {
    matches!(error.code(), Some(Code::TopicExists | Code::UnknownTopic))
}

impl<K: Claim> Catalogs<K> {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self { context, catalogs: Mutex::default() }
    }

    pub(crate) async fn look_up(&self, broker: &Broker, name: &str) -> Found<K::Named> {
        if broker.status.as_ref().is_none_or(|status| status.facts.ready_replicas == 0) {
            return Found::NoBrokerIsReady;
        }
        let catalog = self.of(broker);
        let mut listing = catalog.lock().await;
        if listing.taken.is_none_or(|taken| taken.elapsed() > MAX_AGE) {
            match async { K::list(&self.server(broker)?).await }.await {
                Ok(named) => (listing.named, listing.failing_since) = (named, None),
                Err(error) if listing.failing_since.is_none() => {
                    tracing::warn!(error = ?error.to_string(), "cannot list {}", K::PLURAL);
                    listing.failing_since = Some(Instant::now());
                }
                Err(_) => {}
            }
            listing.taken = Some(Instant::now());
        }
        match listing.failing_since {
            Some(since) => Found::NoAnswer { briefly: since.elapsed() < BRIEF_OUTAGE },
            None => Found::Listed(listing.named.get(name).cloned()),
        }
    }

    /// Makes a call that changes what has this name, and that gives it as it then is.
    pub(crate) async fn change<F>(
        &self,
        broker: &Broker,
        name: &str,
        call: impl FnOnce(Server) -> F,
    ) -> Result<Option<K::Named>, CallError>
    where
        F: Future<Output = Result<Option<K::Named>, CallError>>,
    {
        let outcome = call(self.server(broker)?).await;
        let catalog = self.of(broker);
        let mut listing = catalog.lock().await;
        match &outcome {
            Ok(Some(named)) => drop(listing.named.insert(name.into(), named.clone())),
            Ok(None) => drop(listing.named.remove(name)),
            Err(error) if shows_an_old_listing(error) => listing.taken = None,
            Err(_) => {}
        }
        outcome
    }

    pub(super) fn forget_those_gone(&self) {
        let brokers = &self.context.brokers;
        self.catalogs.lock().unwrap().retain(|(namespace, name), _| brokers.get(namespace, name).is_some());
    }

    fn server(&self, broker: &Broker) -> Result<Server, CallError> {
        let namespace = broker.namespace().unwrap_or_default();
        let address = address(&namespace, &broker.name_any());
        match self.context.admin(&namespace, &broker.spec.bookie_ref.name) {
            Some(client) => Ok(client.server(address)),
            None => Err(CallError::NoAnswer { address, reason: "the cluster has no CA yet".into(), unsure: false }),
        }
    }

    fn of(&self, broker: &Broker) -> Catalog<K::Named> {
        let key = (broker.namespace().unwrap_or_default(), broker.name_any());
        let new = || Arc::new(Listing { named: BTreeMap::new(), taken: None, failing_since: None }.into());
        self.catalogs.lock().unwrap().entry(key).or_insert_with(new).clone()
    }
}
