//! What metadata says of one ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use daybook_metadata::{FormatError, Item, Revision, Txn, Value};
use serde::{Deserialize, Serialize};

use crate::entry::Header;
use crate::ids::{BookieId, EntryId, Epoch, Generation, LedgerId, LogId, Position, Stamp};

/// Every record lies under this, and bookies follow all of it.
pub const PREFIX: &str = "ledgers/";

pub fn prefix(log: &LogId) -> String {
    format!("{PREFIX}{log}/")
}

/// A key cannot hold the revision that creates it, so it holds the ledger's number within its log.
pub fn key(log: &LogId, number: u64) -> String {
    format!("{}{number:016x}", prefix(log))
}

/// The log and the number that make a key.
pub fn place(key: &str) -> Option<(LogId, u64)> {
    let (log, number) = key.strip_prefix(PREFIX)?.split_once('/')?;
    Some((LogId::new(log), u64::from_str_radix(number, 16).ok()?))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// With the revision that creates the record, this gives the ledger's id,
    pub generation: Generation,
    /// unless a restore has created the record again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<LedgerId>,
    /// The writer's epoch, or for an output that of its first input.
    pub epoch: Epoch,
    pub first: Position,
    /// The members. Only they acknowledge entries, and only they vote in a recovery.
    pub ensemble: Vec<BookieId>,
    /// How many members must sync an entry to commit it.
    pub quorum: usize,
    /// The copies that the log wants, and the fewest that it accepts.
    pub copies: usize,
    pub minimum_copies: usize,
    pub state: State,
    /// Every bookie that may have any of the ledger. A bookie is listed here before anything is sent to it.
    pub holders: BTreeMap<BookieId, Copy>,
    /// Incomplete holders that have found no other to serve the next entry that they lack, or whose journal is full.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub stalled: BTreeSet<BookieId>,
    /// Set if a rewrite made the ledger. While such a one is open, it is no part of its log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The numbers of the ledgers that were first written with its positions, through however many rewrites.
    pub replaces: RangeInclusive<u64>,
    pub rewritten: Rewritten,
}

/// What the application wants to remember of a rewrite, so that it need not read the output to know what is left to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewritten {
    /// The rewrite took account of the entries before this.
    pub through: Position,
    /// From then on, another would achieve more.
    pub due: Option<Stamp>,
}

impl Value for Record {
    const KIND: &'static str = "ledger record";
    const FORMAT: u32 = 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Closed(Extent),
    /// No longer part of its log. The record goes with its last holder.
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Copy {
    Incomplete,
    Complete,
    /// The holder is to delete its copy, then take itself off the record. This is final.
    Drop,
}

/// What a ledger holds up to its end or its commit point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub entries: EntryId,
    pub end: Position,
    /// The bytes of all payloads.
    pub size: u64,
    /// The largest stamp.
    pub stamp: Stamp,
    /// The latest note.
    pub note: EntryId,
}

impl Extent {
    pub fn empty(first: Position) -> Self {
        Self { entries: EntryId::FIRST, end: first, size: 0, stamp: Stamp::NONE, note: EntryId::FIRST }
    }

    pub fn through(last: &Header) -> Self {
        Self { entries: last.id.next(), end: last.end, size: last.size, stamp: last.stamp, note: last.note }
    }
}

impl Record {
    /// How many members must be fenced to leave the writer no quorum. As many always include one with every
    /// committed entry.
    pub fn blocking_minority(&self) -> usize {
        self.ensemble.len() - self.quorum + 1
    }

    /// Whether it is an output that has yet to be swapped in. Nothing is lost with such a one.
    pub fn is_unlinked(&self) -> bool {
        self.state == State::Open && self.output.is_some()
    }

    /// The holders that have not been told to drop their copies.
    pub fn keepers(&self) -> impl Iterator<Item = (BookieId, Copy)> {
        self.holders.iter().map(|(&holder, &copy)| (holder, copy)).filter(|&(_, copy)| copy != Copy::Drop)
    }

    /// Whether the bookie is among the [keepers](Self::keepers).
    pub fn is_kept_by(&self, bookie: BookieId) -> bool {
        self.holders.get(&bookie).is_some_and(|&copy| copy != Copy::Drop)
    }

    /// The places in its log of the ledger with this record and number.
    pub(crate) fn ranks(&self, number: u64) -> RangeInclusive<u64> {
        self.output.as_ref().map_or(number..=number, |output| output.replaces.clone())
    }

    /// Ends the ledger. One with no entries has no place in its log, so it is deleted.
    pub(crate) fn close(&mut self, extent: Extent, complete: impl IntoIterator<Item = BookieId>) {
        if extent.entries == EntryId::FIRST {
            return self.delete();
        }
        self.state = State::Closed(extent);
        for holder in complete {
            if let Some(copy @ Copy::Incomplete) = self.holders.get_mut(&holder) {
                *copy = Copy::Complete;
            }
        }
    }

    /// Takes the ledger out of its log, and tells every holder to drop it.
    pub fn delete(&mut self) {
        self.state = State::Deleted;
        self.holders.values_mut().for_each(|copy| *copy = Copy::Drop);
    }
}

/// A record as it was read, with what is needed to write it back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ledger {
    pub id: LedgerId,
    pub key: String,
    pub revision: Revision,
    pub record: Record,
}

impl Ledger {
    pub fn decode(item: &Item) -> Result<Self, FormatError> {
        let record = Record::decode(item)?.value;
        let id = record.id.unwrap_or(LedgerId::at(record.generation, item.created));
        Ok(Self { id, key: item.key.clone(), revision: item.modified, record })
    }

    /// Puts a log's ledgers in order. Ids and keys would not, since an output is younger than what follows it.
    pub fn rank(&self) -> u64 {
        *self.ranks().start()
    }

    pub(crate) fn ranks(&self) -> RangeInclusive<u64> {
        self.record.ranks(place(&self.key).map_or(0, |(_, number)| number))
    }

    /// Adds to `txn` the writing of `self.record`, on condition that nobody has written it since it was read.
    pub fn write(&self, txn: Txn) -> Txn {
        let txn = txn.if_unchanged(&self.key, self.revision);
        if self.record.state == State::Deleted && self.record.holders.is_empty() {
            txn.delete(&self.key)
        } else {
            txn.put(&self.key, &self.record)
        }
    }
}
