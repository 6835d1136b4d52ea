//! What a partition remembers of idempotent producers, so that it stores each of their batches once and in order.

mod gaps;

use std::collections::BTreeMap;

use bytes::{Buf, BufMut};
use daybook_wire::{Batch, Marker};
use foldhash::HashMap;

pub(crate) use self::gaps::Gaps;
use crate::error::AppendError;
use crate::note::NoteError;

/// Clients keep at most this many batches in flight, and count on the broker to know them all.
const REMEMBERED_BATCHES: usize = 5;
/// Bounds a note at about 15 MB. Past it, the tenth that has been silent longest is forgotten.
pub(crate) const MAX_PRODUCERS: usize = 100_000;
const NO_COORDINATOR_EPOCH: i32 = -1;
const NO_SEQUENCE: i32 = -1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Remembered {
    first_sequence: i32,
    last_sequence: i32,
    pub(crate) base_offset: i64,
    pub(crate) max_timestamp: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Producer {
    epoch: i16,
    /// By the broker's clock, since records may carry any time.
    active_ms: i64,
    /// Of its latest batch or marker.
    last_timestamp: i64,
    /// Of its latest marker.
    coordinator_epoch: i32,
    /// The first `count` are in use, the latest first.
    batches: [Remembered; REMEMBERED_BATCHES],
    count: u8,
}

impl Producer {
    fn batches(&self) -> &[Remembered] {
        &self.batches[..self.count.into()]
    }

    fn check_epoch(&self, sent: i16) -> Result<(), AppendError> {
        if sent < self.epoch { Err(AppendError::StaleEpoch { sent, current: self.epoch }) } else { Ok(()) }
    }
}

/// What an administrator is told of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: i64,
    pub epoch: i16,
    /// Negative if it has written nothing in this epoch.
    pub last_sequence: i32,
    pub last_timestamp: i64,
    /// Negative if it has had no marker.
    pub coordinator_epoch: i32,
    pub transaction_from: Option<i64>,
}

/// Takes one batch back out of the state.
pub(crate) struct Undo {
    id: i64,
    before: Option<Producer>,
}

/// Every batch looks its producer up, and a tree costs twice as many cache misses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Producers(HashMap<i64, Producer>);

impl Producers {
    /// Returns the earlier copy, if the batch is a duplicate.
    ///
    /// As in Kafka, an unknown producer may start anywhere: its state may have expired while it lived on.
    pub(crate) fn check(&self, batch: &Batch) -> Result<Option<Remembered>, AppendError> {
        let Some(producer) = self.0.get(&batch.producer_id()) else { return Ok(None) };
        let (epoch, sent) = (batch.producer_epoch(), batch.base_sequence());
        producer.check_epoch(epoch)?;
        let known = if epoch == producer.epoch { producer.batches() } else { &[] };
        if let Some(earlier) =
            known.iter().find(|it| (it.first_sequence, it.last_sequence) == (sent, batch.last_sequence()))
        {
            return Ok(Some(*earlier));
        }
        let expected = known.first().map_or(0, |latest| latest.last_sequence.wrapping_add(1) & i32::MAX);
        if sent == expected { Ok(None) } else { Err(AppendError::OutOfOrder { sent, expected }) }
    }

    pub(crate) fn check_epoch(&self, id: i64, epoch: i16) -> Result<(), AppendError> {
        self.0.get(&id).map_or(Ok(()), |producer| producer.check_epoch(epoch))
    }

    pub(crate) fn check_marker(&self, marker: &Marker) -> Result<(), AppendError> {
        self.check_epoch(marker.producer_id, marker.producer_epoch)?;
        let current = self.0.get(&marker.producer_id).map_or(NO_COORDINATOR_EPOCH, |it| it.coordinator_epoch);
        let sent = marker.coordinator_epoch;
        if sent < current { Err(AppendError::StaleCoordinator { sent, current }) } else { Ok(()) }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn epoch(&self, id: i64) -> Option<i16> {
        self.0.get(&id).map(|producer| producer.epoch)
    }

    pub(crate) fn has_batches(&self, id: i64) -> bool {
        self.0.get(&id).is_some_and(|producer| producer.count > 0)
    }

    pub(crate) fn active(&self, transaction_from: impl Fn(i64) -> Option<i64>) -> Vec<ActiveProducer> {
        let describe = |(&id, producer): (&i64, &Producer)| ActiveProducer {
            id,
            epoch: producer.epoch,
            last_sequence: producer.batches().first().map_or(NO_SEQUENCE, |latest| latest.last_sequence),
            last_timestamp: producer.last_timestamp,
            coordinator_epoch: producer.coordinator_epoch,
            transaction_from: transaction_from(id),
        };
        self.in_order().map(describe).collect()
    }

    fn in_order(&self) -> impl Iterator<Item = (&i64, &Producer)> {
        BTreeMap::from_iter(&self.0).into_iter()
    }

    /// Counts a batch that has been given its offsets. A new epoch starts the sequence numbers again, whether a batch
    /// or a marker brings it. Whoever is `needed` is not forgotten to make room.
    pub(crate) fn record(
        &mut self,
        batch: &Batch,
        marker: Option<&Marker>,
        now_ms: i64,
        needed: impl Fn(i64) -> bool,
    ) -> Option<Undo> {
        let id = Some(batch.producer_id()).filter(|&id| id >= 0)?;
        let before = self.0.get(&id).copied();
        if before.is_none() && self.0.len() >= MAX_PRODUCERS {
            self.forget_the_longest_silent(needed);
        }
        let epoch = batch.producer_epoch();
        let producer = self.0.entry(id).or_default();
        if producer.epoch != epoch {
            *producer = Producer { epoch, ..Producer::default() };
        }
        // Markers have no sequence numbers, nor have a coordinator's own batches.
        if batch.base_sequence() >= 0 {
            producer.batches.copy_within(..REMEMBERED_BATCHES - 1, 1);
            producer.batches[0] = Remembered {
                first_sequence: batch.base_sequence(),
                last_sequence: batch.last_sequence(),
                base_offset: batch.base_offset(),
                max_timestamp: batch.max_timestamp(),
            };
            producer.count = (producer.count + 1).min(REMEMBERED_BATCHES as u8);
        }
        let coordinator_epoch = marker.map(|it| it.coordinator_epoch).or(before.map(|it| it.coordinator_epoch));
        producer.coordinator_epoch = coordinator_epoch.unwrap_or(NO_COORDINATOR_EPOCH);
        (producer.active_ms, producer.last_timestamp) = (now_ms, batch.max_timestamp());
        Some(Undo { id, before })
    }

    /// Batches must be taken back latest first.
    pub(crate) fn undo(&mut self, undo: &Undo) {
        match undo.before {
            Some(producer) => self.0.insert(undo.id, producer),
            None => self.0.remove(&undo.id),
        };
    }

    pub(crate) fn expire(&mut self, silent_since_ms: i64, needed: impl Fn(i64) -> bool) {
        self.0.retain(|&id, producer| producer.active_ms > silent_since_ms || needed(id));
        self.0.shrink_to(2 * self.0.len());
    }

    fn forget_the_longest_silent(&mut self, needed: impl Fn(i64) -> bool) {
        let spare = self.0.iter().filter(|&(&id, _)| !needed(id));
        let mut ages: Vec<_> = spare.map(|(&id, producer)| (producer.active_ms, id)).collect();
        ages.sort_unstable();
        for (_, id) in ages.iter().take(MAX_PRODUCERS / 10) {
            self.0.remove(id);
        }
    }

    /// A count, then each producer with its batches.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.0.len() as u32);
        for (&id, producer) in self.in_order() {
            out.put_i64(id);
            out.put_i16(producer.epoch);
            out.put_i64(producer.active_ms);
            out.put_i64(producer.last_timestamp);
            out.put_i32(producer.coordinator_epoch);
            out.put_u8(producer.count);
            for batch in producer.batches() {
                out.put_i32(batch.first_sequence);
                out.put_i32(batch.last_sequence);
                out.put_i64(batch.base_offset);
                out.put_i64(batch.max_timestamp);
            }
        }
    }

    pub(crate) fn decode(mut note: &[u8]) -> Result<Self, NoteError> {
        let mut producers = HashMap::default();
        for _ in 0..note.try_get_u32()? {
            let (id, epoch, active_ms) = (note.try_get_i64()?, note.try_get_i16()?, note.try_get_i64()?);
            let (last_timestamp, coordinator_epoch, count) =
                (note.try_get_i64()?, note.try_get_i32()?, note.try_get_u8()?);
            let mut producer =
                Producer { epoch, active_ms, last_timestamp, coordinator_epoch, count, ..Producer::default() };
            for batch in producer.batches.get_mut(..producer.count.into()).ok_or(NoteError::Malformed)? {
                *batch = Remembered {
                    first_sequence: note.try_get_i32()?,
                    last_sequence: note.try_get_i32()?,
                    base_offset: note.try_get_i64()?,
                    max_timestamp: note.try_get_i64()?,
                };
            }
            producers.insert(id, producer);
        }
        Ok(Self(producers))
    }
}

/// Unknown producers whose first batch was turned away for a reason that passes, each with its epoch and the sequence
/// number that it will send again. If the batch behind that one were taken meanwhile, the first could never follow.
#[derive(Default)]
pub(crate) struct TurnedAway(BTreeMap<i64, (i16, i32)>);

impl TurnedAway {
    pub(crate) fn remember(&mut self, batch: &Batch, producers: &Producers) {
        let id = batch.producer_id();
        if id >= 0 && !producers.0.contains_key(&id) && self.0.len() < MAX_PRODUCERS {
            self.0.insert(id, (batch.producer_epoch(), batch.base_sequence()));
        }
    }

    /// Refuses a batch that would overtake the one that was turned away.
    pub(crate) fn check(&mut self, batch: &Batch) -> Result<(), AppendError> {
        match self.0.get(&batch.producer_id()) {
            Some(&(epoch, expected)) if epoch == batch.producer_epoch() && expected < batch.base_sequence() => {
                return Err(AppendError::OutOfOrder { sent: batch.base_sequence(), expected });
            }
            Some(_) => drop(self.0.remove(&batch.producer_id())),
            None => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
