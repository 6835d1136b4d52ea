//! InitProducerId: a new producer fences the old one, or a producer asks for its own next epoch.

use daybook_wire::ResponseError;

use super::transaction::{Judged, Partitions, State, Transaction, Verdict, Version};
use crate::ids::{Producer, ProducerId};

#[derive(Clone, Copy, Debug)]
pub struct InitRequest {
    pub timeout_ms: i32,
    /// Given by a producer that carries on after an error. One that has just started gives none.
    pub current: Option<Producer>,
}

impl Transaction {
    /// The first use of an id. A producer that says who it is has outlived the id's expiry, and starts afresh too.
    pub(super) fn create(request: InitRequest, fresh: Option<ProducerId>) -> Verdict<Producer> {
        let Some(producer) = fresh.map(Producer::first) else { return Verdict::NeedsProducerId };
        let created = Self {
            producer,
            state: State::Empty,
            partitions: Partitions::default(),
            timeout_ms: request.timeout_ms,
            started_at: -1,
            updated_at: -1,
            version: Version::First,
            last_epoch: None,
            previous_id: None,
            next_id: None,
        };
        Verdict::Change(created, producer)
    }

    /// Whether an open transaction has to be aborted before `request` can be judged.
    pub(super) fn stands_in_the_way_of(&self, request: InitRequest) -> bool {
        self.state == State::Ongoing && request.current.is_none_or(|current| self.knows(current))
    }

    pub(super) fn init(&self, request: InitRequest, fresh: Option<ProducerId>) -> Judged<Producer> {
        if self.is_preparing() {
            return Ok(Verdict::AwaitMarkers);
        }
        let is_retry = match request.current {
            None => false,
            Some(current) if current == self.producer && !current.is_spent() => false,
            Some(current) if self.knows(current) && Some(current.epoch) == self.last_epoch => true,
            Some(_) => return Err(ResponseError::ProducerFenced),
        };
        let mut next = Self { state: State::Empty, timeout_ms: request.timeout_ms, started_at: -1, ..self.clone() };
        if !is_retry || self.producer.is_spent() {
            (next.producer, next.previous_id) = match fresh {
                _ if !self.producer.is_exhausted() => (self.producer.bumped(), None),
                Some(fresh) => (Producer::first(fresh), Some(self.producer.id)),
                None => return Ok(Verdict::NeedsProducerId),
            };
            next.last_epoch = request.current.map(|current| current.epoch);
        }
        let producer = next.producer;
        Ok(Verdict::Change(next, producer))
    }

    fn knows(&self, producer: Producer) -> bool {
        producer.id == self.producer.id || (Some(producer.id) == self.previous_id && producer.is_exhausted())
    }
}
