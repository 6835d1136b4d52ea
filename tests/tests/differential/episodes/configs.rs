//! Describing and changing the settings of a topic, and of the broker.

use serde_json::{Value, json};

use super::topic::Topic;
use crate::episode::{Episode, Step};

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const GROUP: i8 = 32;

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;
const UNKNOWN_OPERATION: i8 = 4;

const UNKNOWN_KEY: &str = "no.such.key";

/// A key, values that it takes, and values that it refuses.
type Setting = (&'static str, &'static [&'static str], &'static [&'static str]);

const TOPIC_SETTINGS: [Setting; 24] = [
    ("cleanup.policy", &["delete", "compact", "compact,delete", "delete, compact"], &["shred", "Compact"]),
    ("compression.gzip.level", &["1", "9", "-1"], &["0", "10"]),
    ("compression.type", &["producer", "uncompressed", "gzip", "zstd"], &["none", "brotli"]),
    ("compression.zstd.level", &["1", "-5"], &["23"]),
    ("delete.retention.ms", &["0", "1000"], &["-1"]),
    ("file.delete.delay.ms", &["0", "1000"], &["-1"]),
    ("flush.messages", &["1", "1000"], &["0"]),
    ("flush.ms", &["0", "1000"], &["-1"]),
    ("index.interval.bytes", &["0", "8192"], &["-1"]),
    ("max.compaction.lag.ms", &["1000", "9223372036854775807"], &["0"]),
    ("max.message.bytes", &["0", "2000000"], &["-1", "2147483648"]),
    ("message.timestamp.after.max.ms", &["0", "60000"], &["-1"]),
    ("message.timestamp.before.max.ms", &["0", "60000"], &["-1"]),
    ("message.timestamp.type", &["CreateTime", "LogAppendTime"], &["Now"]),
    ("min.cleanable.dirty.ratio", &["0", "0.01", "1"], &["1.5", "half"]),
    ("min.compaction.lag.ms", &["0", "5000"], &["-1"]),
    ("min.insync.replicas", &["1", "2"], &["0"]),
    ("preallocate", &["false", "FALSE"], &["no"]),
    ("retention.bytes", &["-1", "10000000000"], &["many"]),
    ("retention.ms", &["-1", "86400000", " 60000 "], &["-2", "1.5", "", "7d", "7d"]),
    ("segment.bytes", &["1048576", "2147483647"], &["1024"]),
    ("segment.index.bytes", &["1048576"], &["3"]),
    ("segment.ms", &["60000"], &["0"]),
    ("unclean.leader.election.enable", &["false", "true"], &["0"]),
];

const BROKER_SETTINGS: [Setting; 5] = [
    ("log.cleanup.policy", &["compact", "delete"], &["shred"]),
    ("compression.type", &["gzip", "producer"], &["brotli"]),
    ("log.message.timestamp.type", &["LogAppendTime"], &["Now"]),
    ("log.retention.ms", &["86400000", "-1"], &["soon"]),
    ("message.max.bytes", &["2000000"], &["-1"]),
];

pub(super) fn play_topic(e: &Episode) -> Step {
    let topic = Topic::create(e, "topic", 1, e.pick(&[&[][..], &[("retention.ms", "3600000")]]))?;
    let resource = || {
        let name = e.usually(topic.name.clone(), &[e.name("missing"), e.name("a b"), String::new()]);
        json!({"ResourceType": e.usually(TOPIC, &[TOPIC, TOPIC, 0, 3]), "ResourceName": name})
    };
    for _ in 0..30 {
        match e.within(0..=7) {
            0..=2 => alter(e, &resource, &TOPIC_SETTINGS),
            3..=5 => describe(e, &resource, e.flip().then(|| keys(e, &TOPIC_SETTINGS))),
            6 => {
                let group = json!({"ResourceType": GROUP, "ResourceName": e.name("group")});
                describe(e, &|| group.clone(), Some(vec!["consumer.session.timeout.ms"]))
            }
            _ => {
                let types = e.usually(e.distinct(2, || e.pick(&[TOPIC, BROKER])), &[vec![], vec![0], vec![TOPIC, 3]]);
                e.ask("ListConfigResources", json!({"ResourceTypes": types})).map(drop)
            }
        }?;
    }
    topic.delete(e)
}

pub(super) fn play_broker(e: &Episode) -> Step {
    let topic = Topic::create(e, "topic", 1, &[])?;
    let broker = |name: &str| json!({"ResourceType": BROKER, "ResourceName": name});
    let resource = || broker(e.usually(e.pick(&["1", ""]), &["2", "one"]));
    let played = (0..60).try_for_each(|_| match e.within(0..=3) {
        0 | 1 => alter(e, &resource, &BROKER_SETTINGS),
        2 => describe(e, &resource, Some(keys(e, &BROKER_SETTINGS))),
        _ => describe(e, &|| json!({"ResourceType": TOPIC, "ResourceName": topic.name}), None),
    });
    // Whatever happened, since other episodes depend on it.
    let deletions: Vec<_> = BROKER_SETTINGS
        .iter()
        .map(|(key, ..)| json!({"Name": key, "ConfigOperation": DELETE, "Value": null}))
        .collect();
    let resources = ["1", ""].map(|name| with(broker(name), "Configs", json!(deletions)));
    e.ask("IncrementalAlterConfigs", json!({"Resources": resources}))?;
    e.await_controller()?;
    played.and_then(|()| topic.delete(e))
}

/// For a new topic.
pub(super) fn settings(e: &Episode) -> Vec<Value> {
    let mut settings = e.several(2, || sound(e, &TOPIC_SETTINGS));
    if e.one_in(4) {
        settings[0] = unsound(e, &TOPIC_SETTINGS);
    }
    settings
}

fn sound(e: &Episode, table: &[Setting]) -> Value {
    let (key, good, _) = e.pick(table);
    json!({"Name": key, "Value": e.pick(good)})
}

fn unsound(e: &Episode, table: &[Setting]) -> Value {
    let (key, good, bad) = e.pick(table);
    let (key, value) = match e.within(0..=4) {
        0 => (UNKNOWN_KEY, Some(e.pick(good))),
        1 => (key, None),
        _ => (key, Some(e.pick(bad))),
    };
    json!({"Name": key, "Value": value})
}

fn keys(e: &Episode, table: &[Setting]) -> Vec<&'static str> {
    e.several(4, || e.usually(e.pick(table).0, &[UNKNOWN_KEY]))
}

/// A resource gets at most one faulty change, since of several faults a broker may name any.
fn alter(e: &Episode, resource: &dyn Fn() -> Value, table: &[Setting]) -> Step {
    let incremental = !e.one_in(3);
    let by = |change: Value, operations: &[i8]| {
        if incremental { with(change, "ConfigOperation", json!(e.pick(operations))) } else { change }
    };
    let sound_change = || match sound(e, table) {
        change if change["Name"] == "cleanup.policy" => by(change, &[SET, DELETE, APPEND, SUBTRACT]),
        change => by(change, &[SET, SET, DELETE]),
    };
    let alteration = || {
        let (resource, mut changes) = (resource(), e.several(2, sound_change));
        match e.within(0..=9) {
            _ if resource["ResourceType"] == TOPIC
                && [e.name("a b"), String::new()].map(Value::from).contains(&resource["ResourceName"]) => {}
            0..=2 => changes[0] = by(unsound(e, table), &[SET, SET, SET, DELETE]),
            // The first key of each table is its list.
            3 => changes[0] = by(sound(e, &table[1..]), &[APPEND, SUBTRACT, UNKNOWN_OPERATION]),
            _ => {}
        }
        with(resource, "Configs", json!(changes))
    };
    // Kafka never answers an AlterConfigs that names a resource twice.
    let resources = json!(e.several(if incremental { e.usually(1, &[2]) } else { 1 }, alteration));
    // Kafka would store it, and Daybook would not.
    let is_disputed = table == BROKER_SETTINGS && resources.to_string().contains(UNKNOWN_KEY);
    let api = if incremental { "IncrementalAlterConfigs" } else { "AlterConfigs" };
    e.ask(api, json!({"Resources": resources, "ValidateOnly": e.one_in(5) || is_disputed}))?;
    e.await_controller()
}

fn describe(e: &Episode, resource: &dyn Fn() -> Value, keys: Option<Vec<&str>>) -> Step {
    let resources = e.distinct(2, || with(resource(), "ConfigurationKeys", json!(keys)));
    let request = json!({"Resources": resources, "IncludeSynonyms": e.flip(), "IncludeDocumentation": e.one_in(4)});
    e.ask("DescribeConfigs", request).map(drop)
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}
