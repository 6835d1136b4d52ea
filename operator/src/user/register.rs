//! Which resource each of the operator's users belongs to: a ConfigMap in the Broker's namespace, out of tenants' reach.
//!
//! Like the users themselves it goes with the data, so it is named after the Bookie and outlives every resource.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::secret::{is_ours, metadata};
use crate::control::{Context, Error};
use crate::metrics;
use crate::resources::{Broker, SUBJECT_PREFIX, User};
use crate::tenancy::Claim;

/// So many of the longest entries still fit into a ConfigMap.
pub(super) const MAX_NAMES: usize = 5000;
/// So that one tenant cannot fill it.
pub(super) const MAX_NAMES_OF_A_TENANT: usize = 1000;
/// We know of our own writes at once. This is for those of a person.
const MAX_AGE: Duration = Duration::from_secs(10);
/// A key cannot hold the `=` of a subject.
const CERTIFICATE_KEY: &str = "certificate.";
const PASSWORD_KEY: &str = "password.";
/// No certificate that a user has been given is valid after this time, whatever the lifetime was when it was signed.
const LAST_EXPIRY_KEY: &str = "last-expiry";

/// By the name that the brokers know.
pub(super) type Entries = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Entry {
    /// The user may have a password and rights, which this resource gave it.
    Held { namespace: String, name: String },
    /// It has neither, but this namespace may still have a certificate that bears its name.
    Reserved { namespace: String, until: Timestamp },
}

pub(super) struct Register {
    namespace: String,
    bookie: String,
    /// Locked during a call, so that writes do not overtake each other.
    known: Mutex<Option<Version>>,
}

#[derive(Clone)]
struct Version {
    /// `None` while there is no ConfigMap.
    resource_version: Option<String>,
    entries: Arc<Entries>,
    last_expiry: Option<Timestamp>,
    taken: Instant,
}

impl Entry {
    pub(super) fn held_by(resource: &User) -> Self {
        Self::Held { namespace: resource.own_namespace().into(), name: resource.name_any() }
    }

    pub(super) fn namespace(&self) -> &str {
        let (Self::Held { namespace, .. } | Self::Reserved { namespace, .. }) = self;
        namespace
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((namespace, until)) = text.split_once(" until ") {
            return Some(Self::Reserved { namespace: namespace.into(), until: until.trim().parse().ok()? });
        }
        let (namespace, name) = text.trim().split_once('/')?;
        Some(Self::Held { namespace: namespace.into(), name: name.into() })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held { namespace, name } => write!(f, "{namespace}/{name}"),
            Self::Reserved { namespace, until } => write!(f, "{namespace} until {until:.0}"),
        }
    }
}

impl Register {
    pub(super) fn of(broker: &Broker) -> Self {
        let (namespace, bookie) = (broker.namespace().unwrap_or_default(), broker.spec.bookie_ref.name.clone());
        Self { namespace, bookie, known: Mutex::default() }
    }

    pub(super) async fn read(&self, context: &Context) -> Result<Arc<Entries>, Error> {
        Ok(self.current(context, &mut *self.known.lock().await).await?.entries)
    }

    /// Says whether it did. It does not if the user's entry is no longer the one that was `seen`.
    pub(super) async fn enter(&self, context: &Context, resource: &User, seen: Option<&Entry>) -> Result<bool, Error> {
        let (user, mut known) = (resource.principal(), self.known.lock().await);
        if self.current(context, &mut known).await?.entries.get(&user) != seen {
            return Ok(false);
        }
        self.write(context, &mut known, [(key(&user), Some(Entry::held_by(resource).to_string()))]).await.map(|()| true)
    }

    /// `None` takes a user out.
    pub(super) async fn change(&self, context: &Context, changes: &[(String, Option<Entry>)]) -> Result<(), Error> {
        let data = changes.iter().map(|(user, entry)| (key(user), entry.as_ref().map(Entry::to_string)));
        self.write(context, &mut *self.known.lock().await, Vec::from_iter(data)).await
    }

    pub(super) async fn last_expiry(&self, context: &Context) -> Result<Option<Timestamp>, Error> {
        Ok(self.current(context, &mut *self.known.lock().await).await?.last_expiry)
    }

    /// This comes before a certificate is handed over.
    pub(super) async fn note_expiry(&self, context: &Context, expiry: Timestamp) -> Result<(), Error> {
        let mut known = self.known.lock().await;
        if self.current(context, &mut known).await?.last_expiry >= Some(expiry) {
            return Ok(());
        }
        self.write(context, &mut known, [(LAST_EXPIRY_KEY.into(), Some(expiry.to_string()))]).await
    }

    async fn current(&self, context: &Context, known: &mut Option<Version>) -> Result<Version, Error> {
        if let Some(version) = known.as_ref().filter(|version| version.taken.elapsed() < MAX_AGE) {
            return Ok(version.clone());
        }
        // Not from the cache, which may be behind our last write.
        let live = context.config_maps.api(&self.namespace).get_opt(&name(&self.bookie)).await?;
        if live.as_ref().is_some_and(|live| !is_ours(live, &self.bookie)) {
            return Err(Error::Taken { kind: "ConfigMap".into(), name: name(&self.bookie) });
        }
        Ok(known.insert(Version::of(live.unwrap_or_default())).clone())
    }

    async fn write(
        &self,
        context: &Context,
        known: &mut Option<Version>,
        data: impl IntoIterator<Item = (String, Option<String>)>,
    ) -> Result<(), Error> {
        let resource_version = self.current(context, known).await?.resource_version;
        // Whatever becomes of the call, this may be out of date.
        *known = None;
        let (api, name) = (context.config_maps.api(&self.namespace), name(&self.bookie));
        metrics::count_write::<ConfigMap>("register");
        let written = if resource_version.is_some() {
            let data = BTreeMap::from_iter(data);
            let patch = json!({"metadata": {"resourceVersion": resource_version}, "data": data});
            api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await?
        } else {
            let data = Some(data.into_iter().filter_map(|(key, entry)| Some((key, entry?))).collect());
            let metadata = metadata(&self.namespace, name, &self.bookie);
            api.create(&PostParams::default(), &ConfigMap { metadata, data, ..ConfigMap::default() }).await?
        };
        *known = Some(Version::of(written));
        Ok(())
    }
}

impl Version {
    fn of(ConfigMap { metadata, data, .. }: ConfigMap) -> Self {
        let entries = data.iter().flatten().filter_map(|(key, entry)| Some((user_of(key)?, Entry::parse(entry)?)));
        Self {
            resource_version: metadata.resource_version,
            entries: Arc::new(entries.collect()),
            last_expiry: data.as_ref().and_then(|data| data.get(LAST_EXPIRY_KEY)?.trim().parse().ok()),
            taken: Instant::now(),
        }
    }
}

pub(super) fn name(bookie: &str) -> String {
    format!("{bookie}-users")
}

fn key(user: &str) -> String {
    match user.strip_prefix(SUBJECT_PREFIX) {
        Some(name) => format!("{CERTIFICATE_KEY}{name}"),
        None => format!("{PASSWORD_KEY}{user}"),
    }
}

fn user_of(key: &str) -> Option<String> {
    let with_certificate = key.strip_prefix(CERTIFICATE_KEY).map(|name| format!("{SUBJECT_PREFIX}{name}"));
    with_certificate.or_else(|| key.strip_prefix(PASSWORD_KEY).map(String::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_read_back_as_they_were_written() {
        let held = Entry::Held { namespace: "shop".into(), name: "a.b".into() };
        let reserved = Entry::Reserved { namespace: "shop".into(), until: Timestamp::from_second(1 << 31).unwrap() };
        let entries = Entries::from(
            [("x", &held), ("certificate.x", &held), ("CN=x", &reserved)].map(|(user, it)| (user.into(), it.clone())),
        );
        let data = entries.iter().map(|(user, entry)| (key(user), entry.to_string()));
        let data = Some(data.chain([(LAST_EXPIRY_KEY.into(), Timestamp::UNIX_EPOCH.to_string())]).collect());
        let version = Version::of(ConfigMap { data, ..ConfigMap::default() });
        assert_eq!((&*version.entries, version.last_expiry), (&entries, Some(Timestamp::UNIX_EPOCH)));
    }

    #[test]
    fn a_full_register_fits_into_a_config_map() {
        let longest = Entry::Held { namespace: "n".repeat(63), name: "n".repeat(63) }.to_string();
        assert!(MAX_NAMES * (key(&format!("CN={}", "n".repeat(64))).len() + longest.len()) < 1 << 20);
    }
}
