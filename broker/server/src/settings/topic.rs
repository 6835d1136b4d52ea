//! The settings in force for a topic. Each key that has an effect falls back on a broker key.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use daybook_settings::Kind::Number;
use daybook_settings::topic::{TOPIC_TABLE, check_together};
use daybook_settings::{Key, Problem, Unit, Value, Values};
use daybook_wire::Codec;

use super::describe::{self, ConfigSource, Description, Synonym};
use super::live::Layers;

/// The broker keys behind a topic key, in Kafka's order of precedence.
pub(super) fn broker_keys(key: &'static Key) -> &'static [&'static str] {
    match key.name {
        "cleanup.policy" => &["log.cleanup.policy"],
        "delete.retention.ms" => &["log.cleaner.delete.retention.ms"],
        "max.compaction.lag.ms" => &["log.cleaner.max.compaction.lag.ms"],
        "min.cleanable.dirty.ratio" => &["log.cleaner.min.cleanable.ratio"],
        "min.compaction.lag.ms" => &["log.cleaner.min.compaction.lag.ms"],
        "max.message.bytes" => &["message.max.bytes"],
        "message.timestamp.after.max.ms" => &["log.message.timestamp.after.max.ms"],
        "message.timestamp.before.max.ms" => &["log.message.timestamp.before.max.ms"],
        "message.timestamp.type" => &["log.message.timestamp.type"],
        "retention.bytes" => &["log.retention.bytes"],
        "retention.ms" => &["log.retention.ms", "log.retention.minutes", "log.retention.hours"],
        "segment.bytes" => &["log.segment.bytes"],
        "segment.ms" => &["log.roll.ms", "log.roll.hours"],
        _ if key.default.is_some() => &[],
        _ => std::slice::from_ref(&key.name),
    }
}

/// The settings in force for one topic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TopicSettings {
    /// `cleanup.policy` has `compact`.
    pub(crate) compact: bool,
    /// `cleanup.policy` has `delete`. Without it, `retention` and `retention_bytes` do not apply.
    pub(crate) delete: bool,
    pub(crate) delete_retention: Duration,
    pub(crate) min_compaction_lag: Duration,
    pub(crate) max_compaction_lag: Duration,
    pub(crate) min_cleanable_dirty_ratio: f64,
    /// `None` keeps each batch as its producer sent it.
    pub(crate) compression: Option<Codec>,
    /// -1 stands for the codec's default.
    pub(crate) gzip_level: i32,
    pub(crate) zstd_level: i32,
    pub(crate) max_message_bytes: usize,
    /// `message.timestamp.type` is `LogAppendTime`.
    pub(crate) log_append_time: bool,
    pub(crate) timestamp_before_max: Duration,
    pub(crate) timestamp_after_max: Duration,
    /// Not yet capped at the replication factor.
    pub(crate) min_insync_replicas: usize,
    pub(crate) retention: Option<Duration>,
    pub(crate) retention_bytes: Option<u64>,
    pub(crate) segment_bytes: u64,
    pub(crate) segment_age: Duration,
}

/// What this broker gives a topic for the keys that the topic does not set. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct TopicDefaults {
    broker: Arc<Layers>,
    /// The topic table, with the broker's values as its defaults.
    topic: Arc<Values>,
    /// A live value that a later release stored.
    unreadable: Option<Problem>,
}

impl TopicDefaults {
    pub(super) fn new(layers: Arc<Layers>, unreadable: Option<Problem>) -> Self {
        let broker = &layers.in_force;
        let mut topic = Values::resolve(&[&TOPIC_TABLE], []).expect("nothing was given");
        for key in TOPIC_TABLE.keys.iter().filter(|key| key.default.is_none()) {
            let name = || broker.deciding(broker_keys(key));
            let value = match key.kind {
                Number(Unit::MILLISECONDS, _) => {
                    Value::Number(broker.optional_duration(name()).map_or(-1, |time| time.as_millis() as i64))
                }
                _ => broker.get(name()).expect("every topic key has a default").clone(),
            };
            topic.set_default(key.name, value);
        }
        Self { broker: layers, topic: Arc::new(topic), unreadable }
    }

    /// The settings of a topic that has these of its own. It fails only on one that a later release stored, which is
    /// not passed over: it might be what keeps the records from being deleted.
    pub(crate) fn resolve(&self, own: &BTreeMap<String, String>) -> Result<TopicSettings, Problem> {
        let values = self.values(own)?;
        let compression = match values.text("compression.type") {
            Some("uncompressed") => Some(Codec::None),
            Some("gzip") => Some(Codec::Gzip),
            Some("snappy") => Some(Codec::Snappy),
            Some("lz4") => Some(Codec::Lz4),
            Some("zstd") => Some(Codec::Zstd),
            _ => None,
        };
        Ok(TopicSettings {
            compact: values.list("cleanup.policy").any(|policy| policy == "compact"),
            delete: values.list("cleanup.policy").any(|policy| policy == "delete"),
            delete_retention: values.duration("delete.retention.ms"),
            min_compaction_lag: values.duration("min.compaction.lag.ms"),
            max_compaction_lag: values.duration("max.compaction.lag.ms"),
            min_cleanable_dirty_ratio: values.fraction("min.cleanable.dirty.ratio"),
            compression,
            gzip_level: values.signed("compression.gzip.level"),
            zstd_level: values.signed("compression.zstd.level"),
            max_message_bytes: values.number("max.message.bytes"),
            log_append_time: values.text("message.timestamp.type") == Some("LogAppendTime"),
            timestamp_before_max: values.duration("message.timestamp.before.max.ms"),
            timestamp_after_max: values.duration("message.timestamp.after.max.ms"),
            min_insync_replicas: values.number("min.insync.replicas"),
            retention: values.optional_duration("retention.ms"),
            retention_bytes: values.optional_number("retention.bytes"),
            segment_bytes: values.number("segment.bytes"),
            segment_age: values.duration("segment.ms"),
        })
    }

    /// Whether a topic may have these settings of its own together.
    pub(crate) fn check(&self, own: &BTreeMap<String, String>) -> Result<(), Problem> {
        check_together(&self.values(own)?, ["min.compaction.lag.ms", "max.compaction.lag.ms"]).map_err(|it| it.problem)
    }

    fn values(&self, own: &BTreeMap<String, String>) -> Result<Values, Problem> {
        self.unreadable.clone().map_or(Ok(()), Err)?;
        let mut values = Values::clone(&self.topic);
        for (name, value) in own {
            values.set_default(name, TOPIC_TABLE.key(name)?.parse(value)?);
        }
        Ok(values)
    }

    /// Every topic key in order of name, for a topic that has these settings of its own.
    pub(crate) fn describe(&self, own: &BTreeMap<String, String>) -> Vec<Description> {
        let describe = |key: &'static Key| {
            let mut synonyms = describe::synonyms(&self.broker, broker_keys(key));
            let Some(value) = own.get(key.name) else {
                return Description::new(key, self.topic.get(key.name), synonyms, false);
            };
            synonyms.insert(0, Synonym { name: key.name, value: value.clone(), source: ConfigSource::Topic });
            Description::new(key, Some(&Value::Text(value.clone())), synonyms, false)
        };
        self.topic.names().map(|name| describe(self.topic.key(name))).collect()
    }
}
