//! The part of a partition that lives under its log's lock, and moves with its commit point.

use std::collections::VecDeque;

use bytes::Bytes;
use daybook_ledger::{AsOf, Machine};
use daybook_wire::Batch;
use tokio::sync::oneshot;

use crate::partition::PartitionConfig;
use crate::producers::{Gaps, Producers, TurnedAway, Undo};
use crate::tail::{Origin, Tail};
use crate::watcher::Watchers;

pub(crate) struct State {
    pub(crate) config: PartitionConfig,
    /// Counting the uncommitted batches, against which new ones must be checked too.
    pub(crate) producers: Producers,
    pub(crate) turned_away: TurnedAway,
    pub(crate) gaps: Gaps,
    uncommitted: VecDeque<Uncommitted>,
    pub(crate) tail: Tail,
    pub(crate) watchers: Watchers,
}

struct Uncommitted {
    batch: Batch,
    origin: Origin,
    undo: Option<Undo>,
    /// Dropping these tells a producer that the outcome is unknown.
    reply: oneshot::Sender<()>,
    duplicates: Vec<oneshot::Sender<()>>,
}

impl State {
    pub(crate) fn new(config: PartitionConfig, producers: Producers, tail: Tail) -> Self {
        let (turned_away, gaps, uncommitted, watchers) = Default::default();
        Self { config, producers, turned_away, gaps, uncommitted, tail, watchers }
    }

    /// Counts a batch that is about to be appended.
    pub(crate) fn expect(&mut self, batch: Batch, origin: Origin, now_ms: i64) -> oneshot::Receiver<()> {
        let (reply, committed) = oneshot::channel();
        let undo = self.producers.record(&batch, now_ms);
        self.uncommitted.push_back(Uncommitted { batch, origin, undo, reply, duplicates: Vec::new() });
        committed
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
        self.tail.push(committed.batch, committed.origin);
        for reply in std::iter::once(committed.reply).chain(committed.duplicates) {
            let _ = reply.send(());
        }
        self.watchers.wake();
    }

    fn noted(&mut self) {}

    fn note(&self, as_of: AsOf) -> Bytes {
        if as_of == AsOf::Appended || self.uncommitted.is_empty() {
            return self.producers.encode();
        }
        let mut producers = self.producers.clone();
        self.uncommitted.iter().rev().filter_map(|it| it.undo.as_ref()).for_each(|undo| producers.undo(undo));
        producers.encode()
    }

    fn end(&mut self) {
        self.uncommitted.clear();
        self.watchers.wake();
    }
}
