//! Finding the aborted transactions that reach into a range of offsets.
//!
//! An abort is listed in the first note after its marker. So notes are read forward from the range's start, until no
//! transaction that began before its end is still open, or until memory knows the rest.

use std::collections::BTreeMap;
use std::ops::Range;

use daybook_ledger::Position;
use daybook_wire::Batch;

use crate::error::ReadError;
use crate::metrics;
use crate::note::{Abort, Open, Transactions};
use crate::partition::{Partition, offset};

const MAX_ENDINGS: usize = 1024;

/// How some long transactions ended, by their first offsets. Without it, each fetch from one of them would read every
/// note up to its end again.
#[derive(Default)]
pub(crate) struct Endings(BTreeMap<i64, Option<Abort>>);

impl Endings {
    fn remember(&mut self, first_offset: i64, abort: Option<Abort>) {
        if self.0.len() >= MAX_ENDINGS {
            // Readers move forward.
            self.0.pop_first();
        }
        self.0.insert(first_offset, abort);
    }
}

impl Partition {
    /// In the order of their markers. `range` must end at or before the last stable offset. The answer is void if a
    /// rewrite is swapped in meanwhile, and it may have aborts of which compaction has left no trace.
    pub(crate) async fn aborts_in(&self, range: Range<i64>) -> Result<Vec<Abort>, ReadError> {
        let rewrites = self.rewrites();
        let mut notes = self.log.notes(Position(range.start.cast_unsigned() + 1));
        let (mut found, by_marker) = (BTreeMap::new(), |abort: Abort| (abort.marker_offset, abort));
        let mut reached = range.start;
        // The transactions that outlast the range, and those of them that have yet to be seen to end.
        let (mut outlasting, mut unended) = (Vec::<Open>::new(), None::<Vec<Open>>);
        loop {
            {
                let mut log = self.log.lock();
                let undisturbed = log.rewrites() == rewrites;
                let state = log.machine();
                if let Some(unended) = &mut unended {
                    unended.retain(|open| {
                        let ending = state.endings.0.get(&open.first_offset);
                        found.extend(ending.copied().flatten().map(by_marker));
                        ending.is_none()
                    });
                }
                if unended.as_ref().is_some_and(Vec::is_empty) || state.transactions.knows_from(reached) {
                    found.extend(state.transactions.aborts_in(range.clone()).map(by_marker));
                    let first_unstable = state.transactions.first_unstable().unwrap_or(i64::MAX);
                    // By producer, since notes that compaction has written may differ on where a transaction starts.
                    let ended: BTreeMap<_, _> = found.range(range.end..).map(|(_, it)| (it.producer_id, *it)).collect();
                    for open in outlasting.iter().filter(|open| undisturbed && open.first_offset < first_unstable) {
                        state.endings.remember(open.first_offset, ended.get(&open.producer_id).copied());
                    }
                    return Ok(found.into_values().collect());
                }
            }

            // Memory forgets only what a committed note lists, so there is one, unless its loss has been accepted.
            let Some(note) = notes.next().await? else {
                reached = i64::MAX;
                continue;
            };
            metrics::NOTES_READ.inc();
            let Transactions { mut open, aborts } = Transactions::of_note(note.state)?;
            let within = |abort: &Abort| abort.first_offset < range.end && abort.marker_offset >= range.start;
            found.extend(aborts.into_iter().filter(within).map(by_marker));
            reached = offset(note.position);
            if reached >= range.end {
                open.retain(|open| open.first_offset < range.end);
                if unended.is_none() {
                    outlasting.clone_from(&open);
                }
                unended = Some(open);
            }
        }
    }
}

/// What a consumer that gets `batches` must be told of `aborts`: each once, in the order of their markers.
///
/// An abort whose marker compaction has removed is left out. A consumer that was told of it, and never met the marker,
/// would drop the producer's later records too.
pub fn aborts_among(batches: &[Batch], mut aborts: Vec<Abort>) -> Vec<Abort> {
    let Some(end) = batches.last().map(Batch::next_offset) else { return Vec::new() };
    let is_marker = |offset| {
        let found = batches.binary_search_by_key(&offset, Batch::base_offset);
        found.is_ok_and(|index| batches[index].is_control() && batches[index].record_count() > 0)
    };
    aborts.retain(|abort| abort.first_offset < end && (abort.marker_offset >= end || is_marker(abort.marker_offset)));
    aborts.sort_unstable_by_key(|abort| abort.marker_offset);
    aborts.dedup_by_key(|abort| abort.marker_offset);
    aborts
}
