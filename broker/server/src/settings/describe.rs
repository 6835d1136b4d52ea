//! Settings as DescribeConfigs shows them.

use daybook_settings::{Key, Kind, Value};

use super::live::Layers;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: ConfigSource,
    pub config_type: ConfigType,
    pub read_only: bool,
    pub doc: &'static str,
    /// Every value that could apply, from the one that does down to the default.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: String,
    pub source: ConfigSource,
}

/// With Kafka's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ConfigSource {
    Topic = 1,
    LiveBroker = 2,
    LiveCluster = 3,
    StaticBroker = 4,
    Default = 5,
}

/// With Kafka's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ConfigType {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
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
