//! A topic's keys. Their defaults come from the broker's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Kind::{Bool, Choice, Choices, Fraction, Number, Replicas};
use crate::Unit::{Bytes, Count};
use crate::key::{INT, LONG, MS};
use crate::{Error, Errors, Given, Key, Problem, Table, Values, broker, kafka_only};

/// The most partitions in a topic, and the most that one request may add. Kafka has the same limit for a request.
pub const MAX_PARTITIONS: i32 = 10_000;

pub(crate) const CLEANUP_POLICIES: &[&str] = &["compact", "delete"];
pub(crate) const COMPRESSION_TYPES: &[&str] = &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"];
pub(crate) const TIMESTAMP_TYPES: &[&str] = &["CreateTime", "LogAppendTime"];
pub(crate) const GZIP_LEVELS: RangeInclusive<i64> = -1..=9;
pub(crate) const ZSTD_LEVELS: RangeInclusive<i64> = -131_072..=22;

pub static TOPIC_TABLE: Table = Table { keys: KEYS, foreign: kafka_only::TOPIC };

const ALWAYS_SYNCED: &str = "No effect: every write is synced before it is acknowledged.";
const NO_FILES: &str = "No effect: bookies lay out the files, and index them by themselves.";
pub(crate) const NO_FOLLOWERS: &str = "No effect: a reassignment copies nothing between brokers.";
const NO_TIERS: &str = "No effect, as in Kafka without remote.storage.enable.";

#[rustfmt::skip]
const KEYS: &[Key] = &[
    Key::optional("cleanup.policy", Choices(CLEANUP_POLICIES),
        "What becomes of old records: compact keeps the latest of each key, and delete applies the retention."),
    Key::optional("compression.gzip.level", Number(Count, GZIP_LEVELS),
        "The level at which the broker compresses with gzip, from 1 to 9, or -1 for the codec's default."),
    Key::optional("compression.type", Choice(COMPRESSION_TYPES),
        "The codec that batches are stored in, or producer to keep each as it arrives."),
    Key::optional("compression.zstd.level", Number(Count, ZSTD_LEVELS),
        "The level at which the broker compresses with zstd."),
    Key::optional("delete.retention.ms", Number(MS, 0..=LONG),
        "How long compaction keeps a tombstone, or the marker of a transaction whose records are gone."),
    Key::optional("max.compaction.lag.ms", Number(MS, 1..=LONG),
        "The age at which a record makes its partition due for compaction, however little of it is dirty."),
    Key::optional("max.message.bytes", Number(Bytes, 0..=INT),
        "The largest record batch, after compression."),
    Key::optional("message.timestamp.after.max.ms", Number(MS, 0..=LONG),
        "How far ahead of the broker's clock a record's CreateTime may be."),
    Key::optional("message.timestamp.before.max.ms", Number(MS, 0..=LONG),
        "How far behind the broker's clock a record's CreateTime may be."),
    Key::optional("message.timestamp.type", Choice(TIMESTAMP_TYPES),
        "Whether records keep the producer's time or take the broker's."),
    Key::optional("min.cleanable.dirty.ratio", Fraction,
        "The share of a partition that must be uncompacted for it to be due for compaction."),
    Key::optional("min.compaction.lag.ms", Number(MS, 0..=LONG),
        "The age below which compaction leaves a record alone."),
    Key::optional("min.insync.replicas", Number(Count, 1..=INT),
        "The fewest copies with which a write is accepted. It is capped at the replication factor."),
    Key::optional("retention.bytes", Number(Bytes, -1..=LONG),
        "The size above which a partition deletes its oldest ledgers, or -1 for no limit."),
    Key::optional("retention.ms", Number(MS, -1..=LONG),
        "The age after which a ledger is deleted, going by its newest record, or -1 for no limit."),
    Key::optional("segment.bytes", Number(Bytes, 1 << 20..=INT),
        "The size at which a partition starts a new ledger."),
    Key::optional("segment.ms", Number(MS, 1..=LONG),
        "The age at which a partition starts a new ledger."),

    // Those below have a default of their own, since no broker key stands behind them.
    Key::new("remote.storage.enable", Choice(&["false"]), "false",
        "It can only be false: there is no tiered storage, so set a retention that the bookies can hold."),

    // Tools send these as a matter of course, and nothing is lost by passing over them.
    Key::new("compression.lz4.level", Number(Count, 1..=17), "9",
        "No effect: the broker's LZ4 has one level."),
    Key::new("file.delete.delay.ms", Number(MS, 0..=LONG), "60000",
        "No effect: bookies collect deleted ledgers at their own pace."),
    Key::new("flush.messages", Number(Count, 1..=LONG), "9223372036854775807", ALWAYS_SYNCED),
    Key::new("flush.ms", Number(MS, 0..=LONG), "9223372036854775807", ALWAYS_SYNCED),
    Key::new("follower.replication.throttled.replicas", Replicas, "", NO_FOLLOWERS),
    Key::new("index.interval.bytes", Number(Bytes, 0..=INT), "4096", NO_FILES),
    Key::new("leader.replication.throttled.replicas", Replicas, "", NO_FOLLOWERS),
    Key::new("local.retention.bytes", Number(Bytes, -2..=LONG), "-2", NO_TIERS),
    Key::new("local.retention.ms", Number(MS, -2..=LONG), "-2", NO_TIERS),
    Key::new("preallocate", Bool, "false", NO_FILES),
    Key::new("remote.log.copy.disable", Bool, "false", NO_TIERS),
    Key::new("remote.log.delete.on.disable", Bool, "false", NO_TIERS),
    Key::new("segment.index.bytes", Number(Bytes, 4..=INT), "10485760", NO_FILES),
    Key::new("segment.jitter.ms", Number(MS, 0..=LONG), "0",
        "No effect: rolls for age are always spread out."),
    Key::new("unclean.leader.election.enable", Bool, "false",
        "No effect: any broker can lead, and a new leader always has every acknowledged record."),
];

/// Checks one setting, and gives its value in the plain form in which it is stored.
pub fn plain_value(name: &str, value: &str) -> Result<String, Problem> {
    Ok(TOPIC_TABLE.key(name)?.parse(value)?.to_string())
}

/// What no key's range can say. `values` are a topic's or a broker's, and `lags` their names for compaction's two.
pub fn check_together(values: &Values, lags: [&str; 2]) -> Result<(), Error> {
    const GZIP_LEVEL: &str = "compression.gzip.level";
    if values.signed(GZIP_LEVEL) == 0 {
        return Err(values.invalid(GZIP_LEVEL, "expected a level from 1 to 9, or -1"));
    }
    broker::check_ascending(values, &lags)
}

/// What a broker would say to these pairs, which stand in `field`. Gives them as it would store them.
pub fn check(
    field: &str,
    pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Result<BTreeMap<String, String>, Errors> {
    let (mut plain, mut errors) = (BTreeMap::new(), Vec::new());
    for Given { key, value, source } in Given::from_field(field, pairs) {
        match plain_value(&key, &value) {
            Ok(value) => drop(plain.insert(key, value)),
            Err(problem) => errors.push(Error { place: source, problem }),
        }
    }
    if errors.is_empty() { Ok(plain) } else { Err(Errors(errors)) }
}
