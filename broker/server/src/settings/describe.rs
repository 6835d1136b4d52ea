//! Settings as DescribeConfigs shows them.

use daybook_settings::broker::BROKER_TABLE;
use daybook_settings::topic::TOPIC_TABLE;
use daybook_settings::{Address, Key, Kind, Value};

use super::live::Layers;
use super::{BrokerSettings, Listener, is_live, topic};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Description {
    pub(crate) name: &'static str,
    pub(crate) value: Option<String>,
    pub(crate) source: ConfigSource,
    pub(crate) config_type: ConfigType,
    pub(crate) read_only: bool,
    pub(crate) doc: &'static str,
    /// Every value that could apply, from the one that does down to the default.
    pub(crate) synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Synonym {
    pub(crate) name: &'static str,
    pub(crate) value: String,
    pub(crate) source: ConfigSource,
}

/// With Kafka's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub(crate) enum ConfigSource {
    Topic = 1,
    LiveBroker = 2,
    LiveCluster = 3,
    StaticBroker = 4,
    Default = 5,
}

/// With Kafka's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub(crate) enum ConfigType {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
}

impl BrokerSettings {
    /// Every broker key.
    pub(crate) fn describe(&self) -> Vec<Description> {
        // Flags and older keys may have set these, and tools expect Kafka's full form.
        let in_full = |address: fn(&Listener) -> &Address| {
            let items = self.listeners.iter().map(|listener| format!("{}://{}", listener.name, address(listener)));
            Some(Value::Text(items.collect::<Vec<_>>().join(",")))
        };
        let describe = |key: &Key| {
            let value = match key.name {
                "listeners" => in_full(|listener| &listener.bind),
                "advertised.listeners" => in_full(|listener| &listener.advertised),
                name => self.layers.in_force.get(name).cloned(),
            };
            // A key that is set shows those that it overrides, as log.retention.ms does log.retention.hours.
            let mut families = TOPIC_TABLE.keys.iter().map(topic::broker_keys);
            let family = families.find(|names| value.is_some() && names.first() == Some(&key.name));
            let synonyms = synonyms(&self.layers, family.unwrap_or(&[key.name]));
            Description::new(key, value.as_ref(), synonyms, !is_live(key.name))
        };
        BROKER_TABLE.keys.iter().map(describe).collect()
    }

    /// Only what has been set for all brokers while they ran.
    pub(crate) fn describe_cluster(&self) -> Vec<Description> {
        let describe = |(name, value): (&String, &String)| {
            let key = BROKER_TABLE.key(name).ok()?;
            let synonym = Synonym { name: key.name, value: value.clone(), source: ConfigSource::LiveCluster };
            Some(Description::new(key, Some(&Value::Text(value.clone())), vec![synonym], !is_live(name)))
        };
        self.overrides().cluster.iter().filter_map(describe).collect()
    }

    /// What Kafka lets each group set for itself. Here all groups have the broker's values.
    pub(crate) fn describe_group(&self) -> Vec<Description> {
        let describe = |name: &'static str| {
            let (values, synonyms) = (&self.layers.in_force, synonyms(&self.layers, &[name]));
            let own_name = name.trim_start_matches("group.");
            Description { name: own_name, ..Description::new(values.key(name), values.get(name), synonyms, true) }
        };
        ["group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms"].map(describe).into()
    }
}

impl Description {
    pub(super) fn new(key: &Key, value: Option<&Value>, synonyms: Vec<Synonym>, read_only: bool) -> Self {
        let config_type = match &key.kind {
            Kind::Bool | Kind::Choice(["false"]) => ConfigType::Boolean,
            Kind::Number(..)
                if matches!(
                    key.name,
                    "offsets.topic.replication.factor" | "transaction.state.log.replication.factor"
                ) =>
            {
                ConfigType::Short
            }
            Kind::Number(_, range) if *range.end() <= i32::MAX.into() => ConfigType::Int,
            Kind::Number(..) => ConfigType::Long,
            Kind::Fraction => ConfigType::Double,
            Kind::Choices(_) | Kind::Replicas => ConfigType::List,
            Kind::Choice(_) | Kind::Text => ConfigType::String,
        };
        let source = synonyms.first().map_or(ConfigSource::Default, |synonym| synonym.source);
        let value = value.map(Value::to_string);
        Self { name: key.name, value, source, config_type, read_only, doc: key.doc, synonyms }
    }
}

/// The values of broker keys that set one thing: the live ones, those that were given at the start, then the defaults.
pub(super) fn synonyms(layers: &Layers, names: &[&'static str]) -> Vec<Synonym> {
    let (Layers { at_start: values, overrides, .. }, Some(&first)) = (layers, names.first()) else { return Vec::new() };
    let live = [(&overrides.own, ConfigSource::LiveBroker), (&overrides.cluster, ConfigSource::LiveCluster)];
    let live = live.map(|(config, source)| Some(Synonym { name: first, value: config.get(first)?.clone(), source }));
    let mut sorted = names.to_vec();
    sorted.sort_by_key(|&name| name != values.deciding(names));
    let synonym = |name, value: Option<&Value>, source| Some(Synonym { name, value: value?.to_string(), source });
    let given = sorted.iter().filter_map(|&name| synonym(name, values.given(name), ConfigSource::StaticBroker));
    let mut synonyms: Vec<_> = live.into_iter().flatten().chain(given).collect();
    // Kafka shows a default that is in another unit only behind a value that overrides it.
    let with_defaults = if synonyms.is_empty() { &names[..1] } else { names };
    synonyms
        .extend(with_defaults.iter().filter_map(|&name| synonym(name, values.default(name), ConfigSource::Default)));
    synonyms
}
