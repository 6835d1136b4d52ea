//! The transactional producers that have written to one partition of `__consumer_offsets`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use daybook_wire::{Marker, MarkerEpoch, ResponseError};

use crate::ids::{GroupId, Producer, ProducerId};

/// A producer with no open transaction is remembered for this long after its last marker. After that only its own
/// coordinator stands in the way of an old epoch.
const REMEMBERED_MS: i64 = 24 * 60 * 60 * 1000;

/// A group, a topic and a partition.
type Touched = BTreeSet<(GroupId, Arc<str>, i32)>;

/// Taken before a producer's coordinator is asked about its transaction, and handed in with the commit. If a marker
/// lands between the two, the answer is stale: the commit would open a transaction that nobody is going to end.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub(super) producer: Producer,
    markers: u64,
    open: bool,
}

impl Guard {
    /// The transaction has written here already, so there is no need to ask.
    pub fn is_open(&self) -> bool {
        self.open
    }
}

#[derive(Default)]
pub(crate) struct Producers {
    known: BTreeMap<ProducerId, Known>,
    /// How many markers there have been, from all producers.
    markers: u64,
}

struct Known {
    epoch: i16,
    coordinator_epoch: i32,
    /// What [`Producers::markers`] came to with this producer's last.
    last_marker: u64,
    last_marker_at: i64,
    /// What its open transaction has committed.
    touched: Touched,
}

impl Producers {
    pub(super) fn guard(&self, producer: Producer) -> Result<Guard, ResponseError> {
        let known = self.unless_fenced(producer.id, producer.epoch)?;
        let open = known.is_some_and(|known| known.epoch == producer.epoch && !known.touched.is_empty());
        Ok(Guard { producer, markers: self.markers, open })
    }

    pub(super) fn check_guard(&self, guard: Guard) -> Result<(), ResponseError> {
        match self.unless_fenced(guard.producer.id, guard.producer.epoch)? {
            Some(known) if known.last_marker > guard.markers => Err(ResponseError::InvalidTxnState),
            _ => Ok(()),
        }
    }

    pub(super) fn check_marker(&self, marker: &Marker, epoch: MarkerEpoch) -> Result<(), ResponseError> {
        match self.unless_fenced(ProducerId(marker.producer_id), marker.producer_epoch)? {
            Some(known) if known.coordinator_epoch > marker.coordinator_epoch => {
                Err(ResponseError::TransactionCoordinatorFenced)
            }
            // A copy that was held up. The producer's next transaction has this epoch.
            Some(known) if epoch == MarkerEpoch::Later && known.epoch == marker.producer_epoch => {
                Err(ResponseError::InvalidProducerEpoch)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn touch(&mut self, producer: Producer, group: &GroupId, topic: &Arc<str>, partition: i32) {
        self.at_epoch(producer.id, producer.epoch).touched.insert((group.clone(), topic.clone(), partition));
    }

    /// Ends the producer's transaction, and returns what there is to settle.
    pub(crate) fn end(&mut self, marker: &Marker, unix_ms: i64) -> Touched {
        self.markers += 1;
        let markers = self.markers;
        let known = self.at_epoch(ProducerId(marker.producer_id), marker.producer_epoch);
        (known.coordinator_epoch, known.last_marker, known.last_marker_at) =
            (marker.coordinator_epoch, markers, unix_ms);
        mem::take(&mut known.touched)
    }

    pub(super) fn forget_idle(&mut self, unix_ms: i64) {
        self.known.retain(|_, it| !it.touched.is_empty() || unix_ms.saturating_sub(it.last_marker_at) < REMEMBERED_MS);
    }

    fn unless_fenced(&self, id: ProducerId, epoch: i16) -> Result<Option<&Known>, ResponseError> {
        match self.known.get(&id) {
            Some(known) if known.epoch > epoch => Err(ResponseError::InvalidProducerEpoch),
            known => Ok(known),
        }
    }

    fn at_epoch(&mut self, id: ProducerId, epoch: i16) -> &mut Known {
        let new = || Known { epoch, coordinator_epoch: -1, last_marker: 0, last_marker_at: 0, touched: Touched::new() };
        let known = self.known.entry(id).or_insert_with(new);
        known.epoch = epoch;
        known
    }
}
