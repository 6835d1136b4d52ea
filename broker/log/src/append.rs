//! Appending to a partition. Every call gives its batch its offsets before it returns, so the order of calls is the
//! order in the log.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use daybook_ledger::{Locked, Payload, Stamp, Unwritable};
use daybook_wire::{Batch, Marker, MarkerEpoch};
use tokio::sync::oneshot;

use crate::error::AppendError;
use crate::partition::{Partition, offset};
use crate::producers::{MAX_PRODUCERS, Remembered};
use crate::state::State;
use crate::tail::Origin;
use crate::transactions::Guard;

/// Their producers are never forgotten, so there must be room for others beside them.
const MAX_OPEN_TRANSACTIONS: usize = MAX_PRODUCERS / 2;
/// A note follows this many aborts, or one for each producer if that is more. Left to the log, which spaces notes by
/// their size, each note of a run of aborts would be longer than the last.
const ABORTS_PER_NOTE: usize = 1024;

impl Partition {
    /// Appends a producer's batch. `origin` stands for the buffer that its records are a slice of. If it is
    /// transactional, it is taken on trust that a coordinator will end its transaction.
    pub fn append(&self, batch: Batch, origin: &Origin, now_ms: i64) -> Result<Appending, AppendError> {
        self.append_guarded(batch, None, origin, now_ms)
    }

    /// The first step in appending a transactional batch. `restarts` says that its producer starts each transaction
    /// with a new epoch, and so at sequence number 0.
    pub fn guard(&self, batch: &Batch, restarts: bool, now_ms: i64) -> Result<Guard, AppendError> {
        let mut log = self.serving()?;
        let state = log.machine();
        state.producers.check_epoch(batch.producer_id(), batch.producer_epoch())?;
        Ok(if state.continues(batch) { Guard::OPEN } else { state.guards.issue(batch, restarts, now_ms) })
    }

    /// As [`Self::append`], but a batch with a guard is refused if its transaction has ended since that was taken.
    pub fn append_guarded(
        &self,
        batch: Batch,
        guard: Option<Guard>,
        origin: &Origin,
        now_ms: i64,
    ) -> Result<Appending, AppendError> {
        let mut log = self.serving()?;
        let state = log.machine();
        let verdict = state.turned_away.check(&batch).and_then(|()| state.judge(&batch, guard));
        if let Some(earlier) = state.gaps.review(&batch, verdict)? {
            let appended = Appended { base_offset: earlier.base_offset, max_timestamp: earlier.max_timestamp };
            return Ok(Appending { appended, committed: state.await_again(earlier.base_offset) });
        }
        if let Err(refusal) = log.admits(batch.size()) {
            let State { turned_away, producers, .. } = log.machine();
            if refusal != Unwritable::TooLarge {
                turned_away.remember(&batch, producers);
            }
            return Err(refusal.into());
        }
        if batch.is_transactional() {
            log.machine().guards.void(batch.producer_id(), batch.producer_epoch());
        }
        Ok(self.push(&mut log, batch, None, origin, now_ms))
    }

    /// Ends the producer's transaction. A marker that finds none open is appended all the same, and ends nothing.
    pub fn append_marker(&self, marker: Marker, epoch: MarkerEpoch, now_ms: i64) -> Result<Appending, AppendError> {
        let batch = marker.to_batch(now_ms);
        let mut log = self.serving()?;
        let state = log.machine();
        state.producers.check_marker(&marker)?;
        if epoch == MarkerEpoch::Later && state.continues(&batch) {
            return Err(AppendError::LateMarker);
        }
        log.admits(batch.size())?;
        let ended_epoch = match epoch {
            MarkerEpoch::SameOrLater => i16::MAX,
            MarkerEpoch::Later => marker.producer_epoch.saturating_sub(1),
        };
        log.machine().guards.void(marker.producer_id, ended_epoch);
        let origin = Origin::new(batch.size());
        Ok(self.push(&mut log, batch, Some(marker), &origin, now_ms))
    }

    /// Appends a batch of any kind for a coordinator, which has made its own checks of producers and their epochs.
    pub fn append_own(&self, batch: Batch, origin: &Origin, now_ms: i64) -> Result<Appending, AppendError> {
        let marker = batch.marker().expect("the broker's own markers are well formed");
        let mut log = self.log.lock();
        log.admits(batch.size())?;
        Ok(self.push(&mut log, batch, marker, origin, now_ms))
    }

    fn serving(&self) -> Result<Locked<'_, State>, Unwritable> {
        Some(self.log.lock()).filter(Locked::is_serving).ok_or(Unwritable::Ended)
    }

    fn push(
        &self,
        log: &mut Locked<'_, State>,
        mut batch: Batch,
        marker: Option<Marker>,
        origin: &Origin,
        now_ms: i64,
    ) -> Appending {
        batch.place(offset(log.next()), self.epoch());
        let appended = Appended { base_offset: batch.base_offset(), max_timestamp: batch.max_timestamp() };
        let length = (batch.next_offset() - batch.base_offset()).cast_unsigned();
        // Records without timestamps age from their arrival, or retention would delete them at once.
        let stamp = Stamp(if batch.max_timestamp() < 0 { now_ms } else { batch.max_timestamp() });
        let committed = log.machine().expect(batch.clone(), marker.as_ref(), origin.clone(), now_ms);
        log.append(Payload(batch.into_parts()), length, stamp);

        let State { transactions, producers, .. } = log.machine();
        if marker.is_some() && transactions.unlisted() >= ABORTS_PER_NOTE.max(producers.len()) {
            drop(log.write_note());
        }
        Appending { appended, committed: Some(committed) }
    }
}

impl State {
    /// Whether the batch's producer has a transaction open here, under the batch's epoch.
    fn continues(&self, batch: &Batch) -> bool {
        let id = batch.producer_id();
        self.transactions.first_offset(id).is_some() && self.producers.epoch(id) == Some(batch.producer_epoch())
    }

    /// Returns the earlier copy, if the batch is a duplicate. Of several faults, it names the one that Kafka would.
    fn judge(&self, batch: &Batch, guard: Option<Guard>) -> Result<Option<Remembered>, AppendError> {
        let verdict = self.producers.check(batch);
        if matches!(verdict, Ok(Some(_)) | Err(AppendError::StaleEpoch { .. })) {
            return verdict;
        }
        if let Some(guard) = guard.filter(|_| !self.continues(batch)) {
            self.guards.check(batch, guard, self.producers.has_batches(batch.producer_id()))?;
        }
        verdict?;
        match (batch.is_transactional(), self.transactions.first_offset(batch.producer_id())) {
            (false, Some(_)) => Err(AppendError::InTransaction),
            (true, None) if self.transactions.open_count() >= MAX_OPEN_TRANSACTIONS => {
                Err(AppendError::TooManyTransactions(MAX_OPEN_TRANSACTIONS))
            }
            _ => Ok(None),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    pub max_timestamp: i64,
}

/// Resolves when the batch is committed. Dropping it takes nothing back.
pub struct Appending {
    appended: Appended,
    committed: Option<oneshot::Receiver<()>>,
}

impl Future for Appending {
    type Output = Result<Appended, AppendError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(committed) = &mut self.committed {
            ready!(Pin::new(committed).poll(context)).map_err(|_| AppendError::OutcomeUnknown)?;
        }
        Poll::Ready(Ok(self.appended))
    }
}
