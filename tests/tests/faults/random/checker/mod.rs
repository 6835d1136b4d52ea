//! Reads what the clients did and saw, and says what no correct cluster could have shown them.
//!
//! They all append to one file, so the order of its lines is an order in time, and no clock is needed.

mod commits;
mod event;
mod records;
mod tests;

use std::collections::BTreeMap;

use self::commits::Commits;
use self::event::{Event, Offset, Partition, Record, RecordId};
use self::records::Records;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Violation {
    /// It was acknowledged or read, and is not stored.
    Lost(Record),
    Doubled(Record),
    /// It is stored after one that its producer sent later.
    Reordered {
        record: Record,
        after: RecordId,
    },
    /// Nobody sent this content to this partition.
    Phantom(Record),
    OffsetChanged {
        record: Record,
        was: Offset,
        now: Offset,
    },
    /// A reader was given another offset than the next.
    Jump {
        record: Record,
        offset: Offset,
        expected: Offset,
    },
    /// It is stored, and the group passed over it.
    Unread(Record),
    LostCommit {
        partition: Partition,
        acknowledged: Offset,
        found: Offset,
    },
    PhantomCommit {
        partition: Partition,
        found: Offset,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    pub(super) acknowledged: BTreeMap<Partition, usize>,
    pub(super) read: BTreeMap<Partition, usize>,
    pub(super) stored: usize,
    pub(super) commits: usize,
    pub(super) fetches: usize,
}

#[derive(Default)]
pub(super) struct Checker {
    lines: usize,
    records: Records,
    commits: Commits,
    pub(super) counts: Counts,
}

impl Checker {
    /// Takes the history's next line.
    pub(super) fn check(&mut self, line: &str) -> Result<(), Violation> {
        self.lines += 1;
        match Event::parse(line).unwrap_or_else(|| panic!("line {} of the history is {line:?}", self.lines)) {
            Event::Sent(record) => self.records.sent(record),
            Event::Acknowledged(id, offset) => {
                *self.counts.acknowledged.entry(self.records.acknowledged(id, offset)?).or_default() += 1;
            }
            Event::Read(consumer, record, offset) => {
                *self.counts.read.entry(record.partition).or_default() += 1;
                self.records.read(consumer, record, offset)?;
            }
            Event::Rebalanced(consumer) => self.records.rebalanced(consumer),
            Event::Committing(consumer, offsets) => self.commits.committing(consumer, offsets, self.lines),
            Event::Committed { consumer, slowly } => {
                self.counts.commits += 1;
                self.commits.committed(consumer, slowly, self.lines);
            }
            Event::Fetching(consumer) => self.commits.fetching(consumer),
            Event::Fetched(consumer, offsets) => {
                self.counts.fetches += 1;
                offsets.into_iter().try_for_each(|(partition, at)| self.commits.fetched(consumer, partition, at))?;
            }
            Event::Stored(record, offset) => {
                self.counts.stored += 1;
                self.records.stored(record, offset)?;
            }
            Event::Remark => {}
        }
        Ok(())
    }

    pub(super) fn lines(&self) -> usize {
        self.lines
    }

    /// How many records have been acknowledged, but not yet read by the group.
    pub(super) fn unread(&self) -> usize {
        self.records.unread()
    }

    /// After the last line.
    pub(super) fn finish(&self) -> Result<(), Violation> {
        self.records.missing().next().map_or(Ok(()), Err)
    }
}
