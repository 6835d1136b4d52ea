//! Transactions as one partition sees them: which are open, and which were aborted.
//!
//! - Writers are checked against all that has been appended. Readers see only what is committed, so the last stable
//!   offset passes a transaction when its marker is committed, and no sooner.
//! - Every abort is in memory until a committed note lists it. The latest stay longer, for readers near the tail.

mod gather;
mod guards;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use daybook_ledger::AsOf;
use daybook_wire::{Batch, Marker, Outcome};

pub(crate) use self::gather::Endings;
pub use self::gather::aborts_among;
pub use self::guards::Guard;
pub(crate) use self::guards::Guards;
use crate::note::{Abort, Note, Open, Transactions};

/// How many aborts stay in memory though notes list them.
const KEPT_ABORTS: usize = 1024;

/// What a batch does for readers once it is committed.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Opens(Open),
    Ends { first_offset: i64, marker_offset: i64 },
}

pub(crate) struct Tracker {
    /// Each open transaction's first offset by its producer, counting uncommitted batches.
    open: BTreeMap<i64, i64>,
    /// Each open transaction's producer by its first offset, counting only committed batches.
    unstable: BTreeMap<i64, i64>,
    /// Every abort whose marker is at `known_from` or later, in the order of the markers.
    aborts: VecDeque<Abort>,
    known_from: i64,
    /// The markers before this are committed,
    committed_until: i64,
    /// the aborts before this are in committed notes,
    noted_until: i64,
    /// and those before this are in notes that will be committed before any later one is.
    listed_until: i64,
}

impl Tracker {
    pub(crate) fn new(Note { complete_from, transactions: Transactions { open, aborts }, .. }: Note) -> Self {
        let until = aborts.last().map_or(complete_from, |abort| abort.marker_offset + 1);
        Self {
            open: open.iter().map(|open| (open.producer_id, open.first_offset)).collect(),
            unstable: open.iter().map(|open| (open.first_offset, open.producer_id)).collect(),
            aborts: aborts.into(),
            known_from: complete_from,
            committed_until: until,
            noted_until: until,
            listed_until: until,
        }
    }

    /// Where the producer's open transaction starts.
    pub(crate) fn first_offset(&self, producer_id: i64) -> Option<i64> {
        self.open.get(&producer_id).copied()
    }

    pub(crate) fn open_count(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn first_unstable(&self) -> Option<i64> {
        self.unstable.keys().next().copied()
    }

    /// Counts a batch that has been given its offsets.
    pub(crate) fn record(&mut self, batch: &Batch, marker: Option<&Marker>) -> Option<Effect> {
        let (producer_id, offset) = (batch.producer_id(), batch.base_offset());
        if let Some(marker) = marker {
            let first_offset = self.open.remove(&producer_id)?;
            if marker.outcome == Outcome::Abort {
                self.aborts.push_back(Abort { producer_id, first_offset, marker_offset: offset });
            }
            return Some(Effect::Ends { first_offset, marker_offset: offset });
        }
        let opens = batch.is_transactional() && producer_id >= 0 && !self.open.contains_key(&producer_id);
        opens.then(|| {
            self.open.insert(producer_id, offset);
            Effect::Opens(Open { producer_id, first_offset: offset })
        })
    }

    pub(crate) fn commit(&mut self, effect: Effect) {
        match effect {
            Effect::Opens(open) => drop(self.unstable.insert(open.first_offset, open.producer_id)),
            Effect::Ends { first_offset, marker_offset } => {
                self.unstable.remove(&first_offset);
                self.committed_until = marker_offset + 1;
            }
        }
    }

    /// How many aborts the next note would list.
    pub(crate) fn unlisted(&self) -> usize {
        self.aborts.len() - self.index_of(self.listed_until)
    }

    pub(crate) fn note(&mut self, as_of: AsOf, start: i64) -> Note {
        let open = |(producer_id, first_offset)| Open { producer_id, first_offset };
        let (open, listed): (_, Range<usize>) = match as_of {
            AsOf::Committed => (
                self.unstable.iter().map(|(&first, &producer)| open((producer, first))).collect(),
                self.index_of(self.noted_until)..self.index_of(self.committed_until),
            ),
            AsOf::Appended => {
                let listed = self.index_of(self.listed_until)..self.aborts.len();
                self.listed_until = self.end_of(listed.end).max(self.listed_until);
                (self.open.iter().map(|(&producer, &first)| open((producer, first))).collect(), listed)
            }
        };
        let complete_from = self.end_of(listed.start);
        Note {
            start,
            complete_from,
            transactions: Transactions { open, aborts: self.aborts.range(listed).copied().collect() },
        }
    }

    /// A note is committed, after every marker that is.
    pub(crate) fn noted(&mut self) {
        self.noted_until = self.committed_until;
        self.listed_until = self.listed_until.max(self.noted_until);
        let forgotten = self.index_of(self.noted_until).saturating_sub(KEPT_ABORTS);
        self.known_from = self.end_of(forgotten);
        self.aborts.drain(..forgotten);
    }

    /// Whether memory has every abort whose marker is at `offset` or later.
    pub(crate) fn knows_from(&self, offset: i64) -> bool {
        self.known_from <= offset
    }

    /// The committed aborts that are in memory, of transactions that reach into `range`.
    pub(crate) fn aborts_in(&self, range: Range<i64>) -> impl Iterator<Item = Abort> {
        let later = self.aborts.range(self.index_of(range.start)..);
        let committed = later.take_while(|abort| abort.marker_offset < self.committed_until);
        committed.filter(move |abort| abort.first_offset < range.end).copied()
    }

    fn index_of(&self, offset: i64) -> usize {
        self.aborts.partition_point(|abort| abort.marker_offset < offset)
    }

    /// The offset after the markers of the first `count` aborts in memory, and of all that came before them.
    fn end_of(&self, count: usize) -> i64 {
        count.checked_sub(1).map_or(self.known_from, |last| self.aborts[last].marker_offset + 1)
    }
}
