//! The settings that can change while a broker runs.
//!
//! - A broker's own value wins over the cluster's, and that over whatever the broker was started with.
//! - All are kept in metadata, but for `advertised.listeners`. A restart may come with other addresses, and a stale one
//!   could never be put right, since the tools that would do it are sent there too. So that key ends with the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use daybook_cluster::{Cluster, Scope};
use daybook_settings::broker::BROKER_TABLE;
use daybook_settings::topic::TOPIC_TABLE;
use daybook_settings::{Key, Problem, Values};

use super::{BrokerSettings, CleanerSettings, TopicDefaults, listeners, topic};

pub(crate) const ADVERTISED_LISTENERS: &str = "advertised.listeners";

/// Besides the defaults of the topic keys.
const OTHER_LIVE_KEYS: [&str; 7] = [
    ADVERTISED_LISTENERS,
    "follower.replication.throttled.rate",
    "leader.replication.throttled.rate",
    "log.cleaner.backoff.ms",
    "log.cleaner.dedupe.buffer.size",
    "log.cleaner.io.max.bytes.per.second",
    "producer.id.expiration.ms",
];

/// Values by key, in their plain form.
pub(crate) type Config = BTreeMap<String, String>;

/// What has been set for one broker since it was started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Overrides {
    pub(crate) cluster: Config,
    pub(crate) own: Config,
}

/// Every value that a broker has for its keys.
#[derive(Debug)]
pub(super) struct Layers {
    pub(super) at_start: Arc<Values>,
    pub(super) overrides: Overrides,
    pub(super) in_force: Values,
}

/// Whether this broker key can change while the broker runs.
pub fn is_live(name: &str) -> bool {
    overruled_by(name).is_some()
}

/// The keys whose place a live key takes, with itself first. As in Kafka, a time is live only in milliseconds.
fn overruled_by(name: &str) -> Option<&'static [&'static str]> {
    let others = OTHER_LIVE_KEYS.as_slice().chunks(1);
    TOPIC_TABLE.keys.iter().map(topic::broker_keys).chain(others).find(|names| names.first() == Some(&name))
}

/// The live key of this name.
pub(crate) fn live_key(name: &str) -> Result<&'static Key, Problem> {
    let key = BROKER_TABLE.key(name)?;
    if !is_live(name) {
        let reason = "it cannot change while a broker runs. Give it with --set, and restart the broker";
        return Err(Problem::Unsupported { key: name.into(), reason });
    }
    Ok(key)
}

impl BrokerSettings {
    /// These settings, which are those of the start, under `overrides`. Also gives the first value that it cannot take.
    pub(super) fn overridden(&self, overrides: Overrides) -> (Self, Option<Problem>) {
        let (at_start, mut problem) = (self.layers.at_start.clone(), None);
        let mut in_force = Values::clone(&at_start);
        // A key that only a later release can change leaves this one as it was started.
        for (name, value) in overrides.cluster.iter().chain(&overrides.own) {
            let Some(names) = overruled_by(name) else { continue };
            match in_force.key(name).parse(value) {
                Ok(value) => in_force.overrule(names, value),
                Err(unreadable) => problem = problem.or(Some(unreadable)),
            }
        }
        let mut settings = self.clone();
        if overrides.own.contains_key(ADVERTISED_LISTENERS) {
            let advertised = listeners::advertise(&in_force, &mut settings.listeners);
            problem = problem.or(advertised.err().map(|error| error.problem));
        }
        settings.log.producer_id_expiration = in_force.duration("producer.id.expiration.ms");
        settings.cleaner = CleanerSettings::new(&in_force);
        settings.layers = Arc::new(Layers { at_start, overrides, in_force });
        settings.topics = TopicDefaults::new(settings.layers.clone(), problem.clone());
        (settings, problem)
    }

    pub(crate) fn overrides(&self) -> &Overrides {
        &self.layers.overrides
    }
}

/// Gives the settings in force. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Live(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    at_start: Arc<BrokerSettings>,
    /// A change may have a part in metadata and a part in `latest`, so changes take turns.
    changing: tokio::sync::Mutex<()>,
    latest: Mutex<Latest>,
}

struct Latest {
    advertised: Option<String>,
    settings: Arc<BrokerSettings>,
}

impl Live {
    pub(crate) fn new(cluster: Cluster, at_start: Arc<BrokerSettings>) -> Self {
        let latest = Mutex::new(Latest { advertised: None, settings: at_start.clone() });
        Self(Arc::new(Shared { cluster, at_start, changing: Default::default(), latest }))
    }

    /// As of the cluster's view, so the caller must not be holding that.
    pub(crate) fn current(&self) -> Arc<BrokerSettings> {
        let Shared { cluster, at_start, latest, .. } = &*self.0;
        let mut latest = latest.lock().unwrap();
        let stored = |scope| cluster.view().settings(scope).cloned().unwrap_or_default();
        let mut overrides = Overrides { cluster: stored(Scope::Cluster), own: stored(Scope::Broker(cluster.id())) };
        overrides.own.extend(latest.advertised.clone().map(|value| (ADVERTISED_LISTENERS.into(), value)));
        if overrides != *latest.settings.overrides() {
            // Partitions report a value that cannot be read, since they are not served because of it.
            latest.settings = Arc::new(at_start.overridden(overrides).0);
        }
        latest.settings.clone()
    }

    /// Makes all that `edit` does to the cluster's settings or to this broker's, or none of it.
    pub(crate) async fn change<E: From<daybook_metadata::Error>>(
        &self,
        scope: Scope,
        validate_only: bool,
        edit: impl Fn(&mut Config) -> Result<(), E>,
        refuse: impl Fn(Problem) -> E,
    ) -> Result<(), E> {
        let Shared { cluster, at_start, changing, latest } = &*self.0;
        let _turn = changing.lock().await;
        let before = self.current();
        let mut advertised = before.overrides().own.get(ADVERTISED_LISTENERS).cloned();
        let advertised_before = advertised.clone();
        let check = |overrides| match at_start.overridden(overrides) {
            (_, Some(problem)) => Err(refuse(problem)),
            (after, None) => after.topics.check(&Config::new()).map_err(&refuse),
        };
        let mut change = |stored: &mut Config| {
            let mut overrides = before.overrides().clone();
            if scope == Scope::Cluster {
                edit(stored)?;
                if let Some(value) = stored.get(ADVERTISED_LISTENERS) {
                    let key = live_key(ADVERTISED_LISTENERS).map_err(&refuse)?;
                    return Err(refuse(key.invalid(value, "each broker has its own. Name one")));
                }
                // Other brokers lack this one's own values, which could hide a fault.
                check(Overrides { cluster: stored.clone(), own: Config::new() })?;
                overrides.cluster = stored.clone();
            } else {
                stored.extend(advertised_before.clone().map(|value| (ADVERTISED_LISTENERS.into(), value)));
                edit(stored)?;
                overrides.own = stored.clone();
                advertised = stored.remove(ADVERTISED_LISTENERS);
            }
            check(overrides)
        };
        if validate_only {
            let mut stored = cluster.view().settings(scope).cloned().unwrap_or_default();
            return change(&mut stored);
        }
        cluster.change_settings(scope, change).await?;
        if advertised != advertised_before {
            latest.lock().unwrap().advertised = advertised;
            cluster.advertise(self.current().advertised()).await;
        }
        Ok(())
    }
}
