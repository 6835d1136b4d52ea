//! Topics, for a person.

use bytesize::ByteSize;
use daybook_admin::{PartitionState, Placement, Topic};
use daybook_settings::topic::TOPIC_TABLE;
use daybook_settings::{Kind, Unit};

use crate::client::words::{listed, or_dash};
use crate::terminal::table;

const SIZES: [(u64, &str); 4] = [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
/// In milliseconds.
const TIMES: [(u64, &str); 4] = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];

pub(super) fn list(topics: &[Topic]) -> Vec<String> {
    let rows = topics.iter().map(|topic| {
        [topic.name.clone(), topic.partitions.to_string(), topic.replication_factor.to_string(), settings(topic)]
    });
    table(["TOPIC", "PARTITIONS", "COPIES", "SETTINGS"], rows)
}

pub(super) fn summary(topic: &Topic) -> Vec<String> {
    vec![
        format!("Topic:       {}{}", topic.name, if topic.internal { " (internal)" } else { "" }),
        format!("Partitions:  {}", topic.partitions),
        format!("Copies:      {}", topic.replication_factor),
        format!("Settings:    {}", settings(topic)),
    ]
}

pub(super) fn partitions(partitions: &[PartitionState]) -> Vec<String> {
    let rows = partitions.iter().map(|PartitionState { partition, leader, start, end, bytes, copies, .. }| {
        let whole = copies.as_ref().and_then(|copies| Some(format!("{}/{}", copies.fewest?, copies.wanted)));
        let (size, bookies) = (or_dash(bytes.map(ByteSize)), or_dash(copies.as_ref().and_then(holders)));
        [partition.to_string(), or_dash(*leader), or_dash(*start), or_dash(*end), size, or_dash(whole), bookies]
    });
    let mut lines = table(["PARTITION", "LEADER", "START", "END", "SIZE", "COPIES", "BOOKIES"], rows);
    lines.extend(
        partitions.iter().filter_map(|it| Some(format!("Partition {}: {}", it.partition, it.problem.as_ref()?))),
    );
    lines
}

/// A plain value in a unit that says it exactly, as `--set` would take it.
pub(super) fn with_unit(key: &str, value: &str) -> String {
    let (Ok(key), Ok(number @ 1..)) = (TOPIC_TABLE.key(key), value.parse::<u64>()) else { return value.into() };
    let units = match key.kind {
        Kind::Number(Unit::Bytes, _) => SIZES,
        Kind::Number(unit, _) if unit == Unit::MILLISECONDS => TIMES,
        _ => return value.into(),
    };
    let exact = units.into_iter().find(|(size, _)| number % size == 0);
    exact.map_or(value.into(), |(size, unit)| format!("{}{unit}", number / size))
}

fn settings(topic: &Topic) -> String {
    let settings: Vec<_> = topic.config.iter().map(|(key, value)| format!("{key}={}", with_unit(key, value))).collect();
    or_dash((!settings.is_empty()).then(|| settings.join(" ")))
}

fn holders(copies: &Placement) -> Option<String> {
    let named = copies.bookies.iter().map(|it| format!("{}{}", it.id, if it.connected { "" } else { " (away)" }));
    (!copies.bookies.is_empty()).then(|| listed(&named.collect::<Vec<_>>()))
}
