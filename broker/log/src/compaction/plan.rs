//! What a partition needs of the cleaner, judged from its ledgers' records alone.

use std::ops::Range;
use std::time::Duration;

use daybook_ledger::{MAX_REWRITTEN, Position, Segment, Stamp};

use super::Compaction;
use crate::partition::PartitionConfig;
use crate::retention::before;

/// Ledgers are merged up to this size, or up to `segment.bytes` if that is less. A larger one would be written again
/// and again for the sake of its small neighbours.
const MAX_MERGED_BYTES: u64 = 16 << 20;
/// Merging is a chore of its own once it would do away with this many ledgers.
const SURPLUS_LEDGERS: usize = 8;
/// A ledger is as young as its latest record, so one that kept taking in its successors would never come of age. Where
/// age matters, ledgers are merged only within periods that are this many times shorter than that age.
const PERIODS: u32 = 8;

/// How much a partition needs the cleaner. What is greater comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Tombstones or markers have reached their horizon.
    Expired,
    /// This many thousandths of what may be compacted have not been.
    Dirty(u16),
    /// A record has waited for `max.compaction.lag.ms`.
    Overdue,
    /// Small ledgers have piled up. This chore and the next are quick.
    Crowded,
    /// The latest ledger has been closed and has had its time, but no other follows it.
    Unsettled,
}

/// A partition at one moment.
pub(super) struct Survey {
    pub(super) segments: Vec<Segment>,
    /// How many of them, from the front, may be rewritten.
    pub(super) rewritable: usize,
    pub(super) last_stable: Position,
    /// No ledger is open.
    pub(super) idle: bool,
    pub(super) config: PartitionConfig,
    pub(super) compaction: Compaction,
    pub(super) now_ms: i64,
}

impl Survey {
    pub(super) fn need(&self) -> Option<Need> {
        let (dirty, latest) = (self.dirty(), self.segments.len().checked_sub(1)?);
        let has_had_its_time =
            self.segments[latest].extent.stamp.0 < before(self.now_ms, self.config.log_policy().roll_age);
        if self.idle && has_records(&self.segments[latest]) && (has_had_its_time || self.is_overdue(latest)) {
            return Some(Need::Unsettled);
        }
        if self.segments[dirty.clone()].iter().any(has_records) {
            let share = size(&self.segments[dirty.clone()]) as f64 / size(&self.segments[..dirty.end]) as f64;
            if self.is_overdue(dirty.start) {
                return Some(Need::Overdue);
            } else if share >= self.compaction.min_dirty_ratio {
                return Some(Need::Dirty((share * 1000.0) as u16));
            }
        }
        if self.segments[..self.rewritable].iter().any(|segment| self.has_expired(segment)) {
            return Some(Need::Expired);
        }
        let merged = self.runs(self.rewritable).into_iter().filter(|run| self.is_worth_merging(run));
        (merged.map(|run| run.len() - 1).sum::<usize>() >= SURPLUS_LEDGERS).then_some(Need::Crowded)
    }

    /// No key has two records before this.
    pub(super) fn clean(&self) -> Position {
        let start = self.segments.first().map_or(Position(0), |segment| segment.first);
        self.segments.iter().filter_map(|segment| Some(segment.rewritten?.through)).fold(start, Position::max)
    }

    pub(super) fn end(&self) -> Position {
        self.segments.last().map_or(Position(0), |segment| segment.extent.end)
    }

    /// The ledgers that are not wholly clean, as far as they are stable and old enough.
    pub(super) fn dirty(&self) -> Range<usize> {
        let (clean, rewritable) = (self.clean(), &self.segments[..self.rewritable]);
        let first = rewritable.partition_point(|segment| segment.extent.end <= clean);
        let ready = |segment: &&Segment| segment.extent.end <= self.last_stable && !self.is_young(segment.extent.stamp);
        first..first + rewritable[first..].iter().take_while(ready).count()
    }

    /// Divides the first `count` ledgers into runs, each of which would be rewritten as one.
    pub(super) fn runs(&self, count: usize) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let (mut latest, mut period, mut bytes) = (Stamp::NONE, None, 0);
        for (index, segment) in self.segments[..count].iter().enumerate() {
            latest = latest.max(segment.extent.stamp);
            let own_period = (latest != Stamp::NONE).then(|| self.period(latest));
            let fits = bytes + segment.extent.size <= self.max_merged_bytes()
                && period.is_none_or(|it| Some(it) == own_period);
            match runs.last_mut() {
                Some(run) if run.len() < MAX_REWRITTEN && (fits || !has_records(segment)) => run.end += 1,
                _ => {
                    runs.push(index..index + 1);
                    bytes = 0;
                }
            }
            (period, bytes) = (own_period, bytes + segment.extent.size);
        }
        runs
    }

    /// Whether a run is to be rewritten even if it loses no record.
    pub(super) fn is_worth_merging(&self, run: &Range<usize>) -> bool {
        let with_records = self.segments[run.clone()].iter().filter(|segment| has_records(segment));
        let is_small = with_records.map(|segment| segment.extent.size).sum::<u64>() <= self.max_merged_bytes();
        run.len() > if is_small { 1 } else { SURPLUS_LEDGERS }
    }

    pub(super) fn has_expired(&self, segment: &Segment) -> bool {
        segment.rewritten.and_then(|rewritten| rewritten.due).is_some_and(|due| due.0 <= self.now_ms)
    }

    /// A record has only its ledger's largest stamp, so the oldest batch is taken to be as old as what came before it.
    fn is_overdue(&self, index: usize) -> bool {
        let earlier = self.segments[..index].iter().map(|segment| segment.extent.stamp).fold(Stamp::NONE, Stamp::max);
        let own = self.segments[index..].iter().find(|segment| has_records(segment)).map(|it| it.extent.stamp);
        let oldest = own.map_or(earlier, |own| own.min(earlier));
        self.compaction.max_lag.is_some_and(|lag| oldest == Stamp::NONE || oldest.0 <= before(self.now_ms, lag))
    }

    fn is_young(&self, stamp: Stamp) -> bool {
        !self.compaction.min_lag.is_zero() && stamp.0 > before(self.now_ms, self.compaction.min_lag)
    }

    fn period(&self, stamp: Stamp) -> [Option<i128>; 2] {
        let period = |age: Duration| i128::from(stamp.0) / ((age / PERIODS).as_millis() as i128).max(1);
        [self.is_young(stamp).then(|| period(self.compaction.min_lag)), self.config.retention.map(period)]
    }

    fn max_merged_bytes(&self) -> u64 {
        self.config.policy.roll_bytes.min(MAX_MERGED_BYTES)
    }
}

fn has_records(segment: &Segment) -> bool {
    segment.first < segment.extent.end
}

fn size(segments: &[Segment]) -> u64 {
    segments.iter().map(|segment| segment.extent.size).sum()
}
