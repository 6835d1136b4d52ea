//! The part of a partition that lives under its log's lock, and moves with its commit point.

use std::collections::VecDeque;

use bytes::Bytes;
use daybook_ledger::{AsOf, Machine};
use daybook_wire::{Batch, BatchError, Marker};
use tokio::sync::oneshot;

use crate::note::Note;
use crate::partition::PartitionConfig;
use crate::producers::{Gaps, Producers, TurnedAway, Undo};
use crate::tail::{Origin, Tail};
use crate::transactions::{Effect, Endings, Guards, Tracker};
use crate::watcher::Watchers;

pub(crate) struct State {
    pub(crate) config: PartitionConfig,
    /// Where a committed note says that deletion has reached,
    pub(crate) start: i64,
    /// and where the next note will.
    pub(crate) next_start: i64,
    /// Counting the uncommitted batches, against which new ones must be checked too.
    pub(crate) producers: Producers,
    pub(crate) turned_away: TurnedAway,
    pub(crate) gaps: Gaps,
    pub(crate) transactions: Tracker,
    pub(crate) guards: Guards,
    pub(crate) endings: Endings,
    uncommitted: VecDeque<Uncommitted>,
    pub(crate) tail: Tail,
    pub(crate) watchers: Watchers,
}

struct Uncommitted {
    batch: Batch,
    origin: Origin,
    undo: Option<Undo>,
    effect: Option<Effect>,
    /// Dropping these tells a producer that the outcome is unknown.
    reply: oneshot::Sender<()>,
    duplicates: Vec<oneshot::Sender<()>>,
}

impl State {
    pub(crate) fn new(config: PartitionConfig, note: Note, producers: Producers, tail: Tail) -> Self {
        let (turned_away, gaps, guards, endings, uncommitted, watchers) = Default::default();
        let (start, next_start, transactions) = (note.start, note.start, Tracker::new(note));
        Self {
            config,
            start,
            next_start,
            producers,
            turned_away,
            gaps,
            transactions,
            guards,
            endings,
            uncommitted,
            tail,
            watchers,
        }
    }

    /// Counts a batch that an earlier owner has committed.
    pub(crate) fn replay(&mut self, batch: &Batch, now_ms: i64) -> Result<(), BatchError> {
        if let (_, Some(effect)) = self.record(batch, batch.marker()?.as_ref(), now_ms) {
            self.transactions.commit(effect);
        }
        Ok(())
    }

    /// Counts a batch that is about to be appended.
    pub(crate) fn expect(
        &mut self,
        batch: Batch,
        marker: Option<&Marker>,
        origin: Origin,
        now_ms: i64,
    ) -> oneshot::Receiver<()> {
        let (reply, committed) = oneshot::channel();
        let (undo, effect) = self.record(&batch, marker, now_ms);
        self.uncommitted.push_back(Uncommitted { batch, origin, undo, effect, reply, duplicates: Vec::new() });
        committed
    }

    fn record(&mut self, batch: &Batch, marker: Option<&Marker>, now_ms: i64) -> (Option<Undo>, Option<Effect>) {
        let undo = self.producers.record(batch, marker, now_ms, |id| self.transactions.first_offset(id).is_some());
        (undo, self.transactions.record(batch, marker))
    }

    /// Waits for the batch at `base_offset`, unless it is committed already.
    pub(crate) fn await_again(&mut self, base_offset: i64) -> Option<oneshot::Receiver<()>> {
        let index = self.uncommitted.binary_search_by_key(&base_offset, |it| it.batch.base_offset()).ok()?;
        let (reply, committed) = oneshot::channel();
        let duplicates = &mut self.uncommitted[index].duplicates;
        duplicates.retain(|earlier| !earlier.is_closed());
        duplicates.push(reply);
        Some(committed)
    }
}

impl Machine for State {
    fn commit(&mut self) {
        let committed = self.uncommitted.pop_front().expect("each append is expected");
        if let Some(effect) = committed.effect {
            self.transactions.commit(effect);
        }
        self.tail.push(committed.batch, committed.origin);
        for reply in std::iter::once(committed.reply).chain(committed.duplicates) {
            let _ = reply.send(());
        }
        self.watchers.wake();
    }

    fn noted(&mut self, state: &[u8]) {
        self.transactions.noted();
        let start = Note::start_in(state).expect("this partition wrote the note");
        if start > self.start {
            self.start = start;
            self.watchers.wake();
        }
    }

    fn note(&mut self, as_of: AsOf) -> Bytes {
        let note = self.transactions.note(as_of, if as_of == AsOf::Appended { self.next_start } else { self.start });
        if as_of == AsOf::Appended || self.uncommitted.is_empty() {
            return note.encode(&self.producers);
        }
        let mut producers = self.producers.clone();
        self.uncommitted.iter().rev().filter_map(|it| it.undo.as_ref()).for_each(|undo| producers.undo(undo));
        note.encode(&producers)
    }

    fn trimmed(&mut self) {
        self.watchers.wake();
    }

    fn closing(&mut self) {
        self.watchers.wake();
    }

    fn end(&mut self) {
        self.uncommitted.clear();
        self.watchers.wake();
    }
}
