//! What a partition remembers of idempotent producers, so that it stores each of their batches once and in order.

mod gaps;

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes, TryGetError};
use daybook_wire::Batch;

pub(crate) use self::gaps::Gaps;
use crate::error::AppendError;

/// Clients keep at most this many batches in flight, and count on the broker to know them all.
const REMEMBERED_BATCHES: usize = 5;
/// Bounds a note at about 14 MB. Past it, the tenth that has been silent longest is forgotten.
const MAX_PRODUCERS: usize = 100_000;
const FORMAT: u8 = 1;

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
    /// The first `count` are in use, the latest first.
    batches: [Remembered; REMEMBERED_BATCHES],
    count: u8,
}

impl Producer {
    fn batches(&self) -> &[Remembered] {
        &self.batches[..self.count.into()]
    }
}

/// Takes one batch back out of the state.
pub(crate) struct Undo {
    id: i64,
    before: Option<Producer>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Producers(BTreeMap<i64, Producer>);

impl Producers {
    /// Returns the earlier copy, if the batch is a duplicate.
    ///
    /// As in Kafka, an unknown producer may start anywhere: its state may have expired while it lived on.
    pub(crate) fn check(&self, batch: &Batch) -> Result<Option<Remembered>, AppendError> {
        let Some(producer) = self.0.get(&batch.producer_id()) else { return Ok(None) };
        let (epoch, sent) = (batch.producer_epoch(), batch.base_sequence());
        if epoch < producer.epoch {
            return Err(AppendError::StaleEpoch { sent: epoch, current: producer.epoch });
        }
        let known = if epoch == producer.epoch { producer.batches() } else { &[] };
        if let Some(earlier) =
            known.iter().find(|it| (it.first_sequence, it.last_sequence) == (sent, batch.last_sequence()))
        {
            return Ok(Some(*earlier));
        }
        let expected = known.first().map_or(0, |latest| latest.last_sequence.wrapping_add(1) & i32::MAX);
        if sent == expected { Ok(None) } else { Err(AppendError::OutOfOrder { sent, expected }) }
    }

    /// Counts a batch that has been given its offsets.
    pub(crate) fn record(&mut self, batch: &Batch, now_ms: i64) -> Option<Undo> {
        let id = Some(batch.producer_id()).filter(|&id| id >= 0)?;
        let before = self.0.get(&id).copied();
        if before.is_none() && self.0.len() >= MAX_PRODUCERS {
            self.forget_the_longest_silent();
        }
        let epoch = batch.producer_epoch();
        let mut producer = before.filter(|before| before.epoch == epoch).unwrap_or_default();
        producer.batches.rotate_right(1);
        producer.batches[0] = Remembered {
            first_sequence: batch.base_sequence(),
            last_sequence: batch.last_sequence(),
            base_offset: batch.base_offset(),
            max_timestamp: batch.max_timestamp(),
        };
        let count = (producer.count + 1).min(REMEMBERED_BATCHES as u8);
        self.0.insert(id, Producer { epoch, active_ms: now_ms, count, ..producer });
        Some(Undo { id, before })
    }

    /// Batches must be taken back latest first.
    pub(crate) fn undo(&mut self, undo: &Undo) {
        match undo.before {
            Some(producer) => self.0.insert(undo.id, producer),
            None => self.0.remove(&undo.id),
        };
    }

    pub(crate) fn expire(&mut self, silent_since_ms: i64) {
        self.0.retain(|_, producer| producer.active_ms > silent_since_ms);
    }

    fn forget_the_longest_silent(&mut self) {
        let mut ages: Vec<_> = self.0.iter().map(|(&id, producer)| (producer.active_ms, id)).collect();
        for (_, id) in ages.select_nth_unstable(MAX_PRODUCERS / 10).0 {
            self.0.remove(id);
        }
    }

    /// The format and a count, then each producer with its batches. Numbers are big-endian.
    pub(crate) fn encode(&self) -> Bytes {
        let mut out = vec![FORMAT];
        out.put_u32(self.0.len() as u32);
        for (&id, producer) in &self.0 {
            out.put_i64(id);
            out.put_i16(producer.epoch);
            out.put_i64(producer.active_ms);
            out.put_u8(producer.count);
            for batch in producer.batches() {
                out.put_i32(batch.first_sequence);
                out.put_i32(batch.last_sequence);
                out.put_i64(batch.base_offset);
                out.put_i64(batch.max_timestamp);
            }
        }
        out.into()
    }

    pub(crate) fn decode(mut note: Bytes) -> Result<Self, NoteError> {
        match note.try_get_u8()? {
            FORMAT => {}
            format => return Err(NoteError::Format(format)),
        }
        let mut producers = BTreeMap::new();
        for _ in 0..note.try_get_u32()? {
            let (id, epoch, active_ms) = (note.try_get_i64()?, note.try_get_i16()?, note.try_get_i64()?);
            let mut producer = Producer { epoch, active_ms, count: note.try_get_u8()?, ..Producer::default() };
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

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoteError {
    #[error("its producer state has format {0}, and this release reads format {FORMAT}: run the release that wrote it")]
    Format(u8),
    #[error("its producer state is malformed")]
    Malformed,
}

impl From<TryGetError> for NoteError {
    fn from(_: TryGetError) -> Self {
        Self::Malformed
    }
}

#[cfg(test)]
mod tests;
