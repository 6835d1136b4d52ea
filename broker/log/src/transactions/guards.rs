//! A transaction's first batch is appended only once its coordinator has said that the transaction includes the
//! partition. If a marker landed meanwhile, the batch would open a transaction that nobody will ever end. So a guard is
//! taken before asking, and a marker voids it.

use std::collections::BTreeMap;

use daybook_wire::Batch;

use crate::error::AppendError;
use crate::producers::MAX_PRODUCERS;

/// Far longer than a coordinator is waited for, or than a client goes on retrying one batch.
const LIFETIME_MS: i64 = 15 * 60 * 1000;

/// Lets one producer's batches in, until that producer's next marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard(Option<u64>);

impl Guard {
    /// For a transaction that is open here already. It is good for as long as one is.
    pub(crate) const OPEN: Self = Self(None);

    /// Whether the coordinator must be asked before the guard is used.
    pub fn needs_asking(self) -> bool {
        self.0.is_some()
    }
}

struct Waiting {
    guard: Guard,
    epoch: i16,
    /// Of the batches that have asked. One may have been told to try again, and a later one must not overtake it.
    lowest_sequence: i32,
    /// Each of the producer's transactions has its own epoch, so its sequence numbers start again.
    restarts: bool,
    asked_ms: i64,
}

#[derive(Default)]
pub(crate) struct Guards {
    waiting: BTreeMap<i64, Waiting>,
    issued: u64,
}

impl Guards {
    pub(crate) fn issue(&mut self, batch: &Batch, restarts: bool, now_ms: i64) -> Guard {
        let (id, epoch, sequence) = (batch.producer_id(), batch.producer_epoch(), batch.base_sequence());
        if self.waiting.len() >= MAX_PRODUCERS && !self.waiting.contains_key(&id) {
            self.waiting.pop_first();
        }
        self.issued += 1;
        let guard = Guard(Some(self.issued));
        let new = Waiting { guard, epoch, lowest_sequence: sequence, restarts, asked_ms: now_ms };
        let waiting = self.waiting.entry(id).or_insert(new);
        if epoch > waiting.epoch || (epoch == waiting.epoch && sequence < waiting.lowest_sequence) {
            (waiting.epoch, waiting.lowest_sequence) = (epoch, sequence);
        }
        waiting.asked_ms = now_ms;
        waiting.guard
    }

    /// Checks a batch that would open a transaction. `known` says whether any batch of its producer is remembered.
    pub(crate) fn check(&self, batch: &Batch, guard: Guard, known: bool) -> Result<(), AppendError> {
        let waiting = self.waiting.get(&batch.producer_id()).filter(|waiting| waiting.guard == guard);
        let waiting = waiting.ok_or(AppendError::NotInTransaction)?;
        let (sent, expected) =
            (batch.base_sequence(), if waiting.restarts && !known { 0 } else { waiting.lowest_sequence });
        if sent > expected { Err(AppendError::OutOfOrder { sent, expected }) } else { Ok(()) }
    }

    /// Voids the producer's guard, unless only an epoch after `epoch` has asked for it.
    pub(crate) fn void(&mut self, producer_id: i64, epoch: i16) {
        if self.waiting.get(&producer_id).is_some_and(|waiting| waiting.epoch <= epoch) {
            self.waiting.remove(&producer_id);
        }
    }

    pub(crate) fn expire(&mut self, now_ms: i64) {
        self.waiting.retain(|_, waiting| now_ms.saturating_sub(waiting.asked_ms) < LIFETIME_MS);
    }
}
