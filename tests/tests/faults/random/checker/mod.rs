//! Reads what the clients did and saw, and says what no correct cluster could have shown them.
//!
//! They all append to one file, so the order of its lines is an order in time, and no clock is needed.

mod commits;
mod event;
mod records;
mod tests;
mod transactions;

use std::collections::BTreeMap;

use self::commits::Commits;
use self::event::{Event, Key, Offset, Partition, Record, RecordId, Stage, TransactionId};
use self::records::Records;
use self::transactions::Transactions;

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
    /// A reader of committed records was given one of a transaction whose commit nobody had asked for.
    AbortedRead(TransactionId),
    /// It is committed, and has not exactly the results that were written in it.
    Torn {
        id: TransactionId,
        written: usize,
        found: usize,
    },
    LostResult(Stage, RecordId),
    DoubledResult(Stage, RecordId),
    /// A compacted topic ends with another value for a key than the last one committed.
    NotLatest {
        key: Key,
        expected: Option<Offset>,
        found: Option<Offset>,
    },
}

#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    pub(super) acknowledged: BTreeMap<Partition, usize>,
    pub(super) read: BTreeMap<Partition, usize>,
    pub(super) stored: usize,
    pub(super) commits: usize,
    pub(super) fetches: usize,
    /// Commits that were acknowledged, in each stage.
    pub(super) transactions: [usize; 2],
    /// What compaction has left of the latest values.
    pub(super) latest: usize,
}

#[derive(Default)]
pub(super) struct Checker {
    lines: usize,
    records: Records,
    commits: Commits,
    transactions: Transactions,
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
            Event::Proposed { id, stage, results, values } => self.transactions.proposed(id, stage, results, values),
            Event::Decided(id) => self.counts.transactions[self.transactions.committed(id)?] += 1,
            Event::Seen(id) => _ = self.transactions.committed(id)?,
            Event::Result(id, record) => self.transactions.result(id, record)?,
            Event::Latest(id, key, value) => {
                self.counts.latest += 1;
                self.transactions.latest(id, key, value)?;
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

    /// How many records have been acknowledged, but have not yet come through the pipeline.
    pub(super) fn unfinished(&self) -> usize {
        self.counts.acknowledged.values().sum::<usize>().saturating_sub(self.transactions.finished())
    }

    /// After the last line.
    pub(super) fn finish(&self) -> Result<(), Violation> {
        self.finish_records()?;
        self.finish_pipeline()
    }

    fn finish_records(&self) -> Result<(), Violation> {
        self.records.missing().next().map_or(Ok(()), Err)
    }

    fn finish_pipeline(&self) -> Result<(), Violation> {
        self.transactions.finish(self.records.all_stored())
    }
}
