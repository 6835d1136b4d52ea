//! Which records stay. A sieve is shown the log's batches in order, from its start.

use std::collections::BTreeSet;

use daybook_ledger::MAX_PAYLOAD_BYTES;
use daybook_wire::{Batch, BatchError, Filter, Record, Records};

use super::keys::KeyMap;
use super::pace::Pace;

#[derive(Clone)]
pub(super) struct Sieve<'a> {
    /// The committed keys from `clean` to `through`.
    keys: &'a KeyMap,
    bounds: Bounds,
    /// The producers whose transaction is open at this point of the log, and still has a record.
    with_records: BTreeSet<i64>,
}

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// What lies before this has been through an earlier round,
    pub(super) clean: i64,
    /// and what lies from here on is left for a later one.
    pub(super) through: i64,
    /// The log's last batch ends here.
    pub(super) end: i64,
    pub(super) now_ms: i64,
    /// For the tombstones and markers that have none.
    pub(super) horizon: i64,
}

pub(super) enum Fate {
    /// `due` is the horizon of what may go later.
    Stays {
        due: Option<i64>,
    },
    Changes {
        records: Records,
        keep: Vec<bool>,
        due: Option<i64>,
    },
    Goes,
}

impl Fate {
    /// What takes the batch's place, and when more of that may go.
    pub(super) fn apply(self, batch: &Batch) -> Result<(Vec<Batch>, Option<i64>), BatchError> {
        Ok(match self {
            Self::Stays { due } => (vec![batch.clone()], due),
            Self::Changes { records, keep, due } => {
                (batch.filtered(&records, Filter { keep: &keep, horizon: due, max_bytes: MAX_PAYLOAD_BYTES })?, due)
            }
            Self::Goes => (Vec::new(), None),
        })
    }
}

impl<'a> Sieve<'a> {
    pub(super) fn new(keys: &'a KeyMap, bounds: Bounds) -> Self {
        Self { keys, bounds, with_records: BTreeSet::new() }
    }

    pub(super) async fn judge(&mut self, batch: &Batch, aborted: bool, pace: &mut Pace) -> Result<Fate, BatchError> {
        let Bounds { clean, through, end, now_ms, horizon } = self.bounds;
        if aborted || batch.record_count() == 0 {
            return Ok(Fate::Goes);
        }
        if batch.base_offset() >= through || (batch.is_control() && self.with_records.remove(&batch.producer_id())) {
            return Ok(Fate::Stays { due: None });
        }

        // An earlier round has removed all that a tombstone before `clean` deletes. A horizon further on is a
        // producer's doing, and counts for nothing.
        let given = batch.delete_horizon().filter(|_| batch.next_offset() <= clean);
        let expired = given.is_some_and(|horizon| horizon <= now_ms);
        if expired && batch.next_offset() == end {
            // It stays, as in Kafka. The log would end in an emptied batch, which kafka-go takes for offset 0.
            return Ok(Fate::Stays { due: None });
        }
        let (records, mut keep, mut transient) = (batch.records()?, Vec::new(), false);
        for record in records.iter() {
            let record = record?;
            let is_transient = batch.is_control() || record.value.is_none();
            let stays = (batch.is_control() || self.is_current(&record)) && !(is_transient && expired);
            keep.push(stays);
            transient |= stays && is_transient;
            pace.step(record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len)).await;
        }
        if !keep.contains(&true) {
            return Ok(Fate::Goes);
        }
        if batch.is_transactional() && !batch.is_control() {
            self.with_records.insert(batch.producer_id());
        }
        // A batch in which the key map ran full gets its horizon from the round that finishes it.
        let due = (transient && batch.next_offset() <= through).then(|| given.unwrap_or(horizon));
        let changes = keep.contains(&false) || due.is_some_and(|due| Some(due) != batch.delete_horizon());
        Ok(if changes { Fate::Changes { records, keep, due } } else { Fate::Stays { due } })
    }

    /// A record without a key was written before its topic was compacted, and is the value of nothing.
    fn is_current(&self, record: &Record<'_>) -> bool {
        record.offset >= self.bounds.through
            || record.key.is_some_and(|key| self.keys.get(key).is_none_or(|latest| latest <= record.offset))
    }
}
