//! What a person is shown before a topic loses records.

use bytesize::ByteSize;
use daybook_admin::{Cut, PartitionState, Topic, TopicChange, Trimmed};

use super::tables::with_unit;
use crate::client::words::counted;
use crate::terminal::table;

pub(super) fn of_deleting(name: &str, partitions: &[PartitionState]) -> Vec<String> {
    let offsets: Option<i64> = partitions.iter().map(|it| Some(it.end? - it.start?)).sum();
    let bytes: Option<u64> = partitions.iter().map(|it| it.bytes).sum();
    // Markers and compaction leave some offsets without a record.
    let records = match offsets {
        None => "an unknown number of records".into(),
        Some(0) => "no records".into(),
        Some(offsets) => format!("up to {}", counted(offsets, "record")),
    };
    let size = bytes.filter(|&bytes| bytes > 0).map(|bytes| format!(" ({})", ByteSize(bytes))).unwrap_or_default();
    let partitions = counted(partitions.len(), "partition");
    vec![format!("Topic {name} will be deleted for ever. It has {records}{size} in {partitions}.")]
}

pub(super) fn of_trimming(name: &str, trimmed: &Trimmed) -> Vec<String> {
    let rows = trimmed.partitions.iter().filter(|cut| cut.to > cut.from).map(|&Cut { partition, from, to, end }| {
        [partition.to_string(), format!("{from} to {}", to - 1), (end - to).to_string()]
    });
    let mut lines = vec![format!("Up to {} of {name} will be deleted for ever:", counted(trimmed.offsets(), "record"))];
    lines.extend(table(["PARTITION", "OFFSETS DELETED", "LEFT"], rows));
    lines
}

/// `None` if the topic will surely keep all that it keeps now.
pub(super) fn of_altering(topic: &Topic, change: &TopicChange) -> Option<Vec<String>> {
    let mut lines = vec![format!("Topic {} may delete records that it now keeps, since this changes:", topic.name)];
    for (key, new) in &change.config {
        let (old, new) = (topic.config.get(key).map(String::as_str), new.as_deref());
        if may_keep_less(key, old, new) {
            let shown = |value: Option<&str>| value.map_or("the broker's default".into(), |it| with_unit(key, it));
            lines.push(format!("  {key}, from {} to {}", shown(old), shown(new)));
        }
    }
    (lines.len() > 1).then_some(lines)
}

/// `None` is the broker's default, which may be anything.
fn may_keep_less(key: &str, old: Option<&str>, new: Option<&str>) -> bool {
    let limit = |value: &str| value.parse().unwrap_or(u64::MAX);
    match (key, old, new) {
        _ if old == new => false,
        ("retention.ms" | "retention.bytes", ..) => new.map_or(0, limit) < old.map_or(u64::MAX, limit),
        ("cleanup.policy", Some(old), Some(new)) => new.split(',').any(|policy| !old.contains(policy)),
        ("cleanup.policy", ..) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::may_keep_less;

    #[test]
    fn only_a_change_that_surely_keeps_as_much_goes_unasked() {
        for (key, old, new, asks) in [
            ("retention.ms", Some("20"), Some("100"), false),
            ("retention.ms", Some("100"), Some("20"), true),
            ("retention.ms", Some("-1"), Some("20"), true),
            ("retention.ms", None, Some("-1"), false),
            ("retention.ms", None, None, false),
            ("retention.bytes", None, Some("20"), true),
            ("retention.bytes", Some("-1"), None, true),
            ("cleanup.policy", Some("compact,delete"), Some("compact"), false),
            ("cleanup.policy", Some("compact"), Some("delete"), true),
            ("cleanup.policy", None, Some("compact"), true),
            ("segment.ms", Some("100"), Some("20"), false),
        ] {
            assert_eq!(may_keep_less(key, old, new), asks, "{key} from {old:?} to {new:?}");
        }
    }
}
