//! How much of a partition's front has outlived its retention. As with Kafka's segments, ledgers go whole.

use std::time::Duration;

use daybook_ledger::{Position, Segment};

use crate::partition::PartitionConfig;

pub(crate) fn before(now_ms: i64, age: Duration) -> i64 {
    now_ms.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX))
}

pub(crate) fn after(now_ms: i64, age: Duration) -> i64 {
    now_ms.saturating_add(age.as_millis().try_into().unwrap_or(i64::MAX))
}

/// A ledger goes when its newest record is too old, or when the ledgers after it are large enough by themselves.
pub(crate) fn expired_until(segments: &[Segment], config: &PartitionConfig, now_ms: i64) -> Option<Position> {
    let mut rest: u64 = segments.iter().map(|segment| segment.extent.size).sum();
    let expired = segments.iter().map(|segment| segment.extent).take_while(|extent| {
        rest -= extent.size;
        config.retention.is_some_and(|age| extent.stamp.0 < before(now_ms, age))
            || config.retention_bytes.is_some_and(|bytes| rest >= bytes)
    });
    expired.last().map(|extent| extent.end)
}

#[cfg(test)]
mod tests {
    use daybook_ledger::record::Extent;
    use daybook_ledger::{Epoch, Policy, Stamp};

    use super::*;

    /// Ledgers of ten offsets and a hundred bytes, with these largest timestamps, at time 1000.
    fn expired(stamps: &[i64], retention_ms: Option<u64>, retention_bytes: Option<u64>) -> Option<u64> {
        let segment = |(n, &stamp): (u64, &i64)| Segment {
            ledger: daybook_ledger::LedgerId(n),
            rewritten: None,
            first: Position(n * 10),
            epoch: Epoch(0),
            extent: Extent { end: Position(n * 10 + 10), size: 100, stamp: Stamp(stamp), ..Extent::empty(Position(0)) },
        };
        let config = PartitionConfig {
            policy: Policy { copies: 1, minimum_copies: 1, roll_bytes: 1, roll_age: Duration::MAX, essential: false },
            retention: retention_ms.map(Duration::from_millis),
            retention_bytes,
            compaction: None,
            producer_expiration: Duration::MAX,
        };
        expired_until(&(0..).zip(stamps).map(segment).collect::<Vec<_>>(), &config, 1000).map(|position| position.0)
    }

    #[test]
    fn time_takes_old_ledgers_from_the_front_only() {
        assert_eq!(expired(&[100, 499, 500, 100], Some(500), None), Some(20));
        assert_eq!(expired(&[100, 200], Some(500), None), Some(20));
        assert_eq!(expired(&[900, 100], Some(500), None), None);
        assert_eq!(expired(&[0], Some(u64::MAX), None), None);
    }

    #[test]
    fn size_never_leaves_less_than_the_limit() {
        assert_eq!(expired(&[900; 4], None, Some(200)), Some(20));
        assert_eq!(expired(&[900; 4], None, Some(201)), Some(10));
        assert_eq!(expired(&[900; 4], None, Some(301)), None);
        assert_eq!(expired(&[0; 4], None, None), None);
    }
}
