//! How a transaction ends: by EndTxn, in either version, or by the coordinator's own abort.

use daybook_wire::{Outcome, ResponseError};

use super::transaction::{Judged, State, Transaction, Verdict, Version};
use crate::ids::{Producer, ProducerId};

#[derive(Clone, Copy, Debug)]
pub struct EndRequest {
    pub producer: Producer,
    pub outcome: Outcome,
    pub version: Version,
}

impl Transaction {
    /// The answer is who the producer is from now on.
    pub(super) fn end(&self, unix_ms: i64, request: EndRequest, fresh: Option<ProducerId>) -> Judged<Producer> {
        match request.version {
            Version::First => self.end_keeping_epoch(request),
            Version::Second => self.end_raising_epoch(unix_ms, request, fresh),
        }
    }

    /// A retry looks just like a request to end the next transaction, and is taken for one if that has begun.
    fn end_keeping_epoch(&self, EndRequest { producer, outcome, version }: EndRequest) -> Judged<Producer> {
        self.check_producer(producer)?;
        match self.state {
            State::Ongoing => {
                Ok(Verdict::Change(Self { state: State::Prepare(outcome), version, ..self.clone() }, producer))
            }
            // This must not wait for the markers, or the next transaction might begin ahead of it.
            State::Prepare(ended) | State::Complete(ended) if ended == outcome => Ok(Verdict::Same(producer)),
            State::Prepare(_) | State::Complete(_) | State::Empty => Err(ResponseError::InvalidTxnState),
        }
    }

    fn end_raising_epoch(&self, unix_ms: i64, request: EndRequest, fresh: Option<ProducerId>) -> Judged<Producer> {
        match self.state {
            State::Prepare(_) => return Ok(Verdict::AwaitMarkers),
            State::Complete(ended) if self.directly_follows(request.producer) => {
                return if ended == request.outcome {
                    Ok(self.repeat(fresh))
                } else {
                    Err(ResponseError::InvalidTxnState)
                };
            }
            _ => self.check_producer(request.producer)?,
        }
        let mut next = self.prepared(request.outcome);
        if self.state != State::Ongoing {
            // A producer cannot know whether a write that failed has added its partition, so it may always abort.
            if request.outcome == Outcome::Commit {
                return Err(ResponseError::InvalidTxnState);
            }
            next.started_at = unix_ms;
        }
        if next.producer.is_spent() {
            let Some(fresh) = fresh else { return Ok(Verdict::NeedsProducerId) };
            next.next_id = Some(fresh);
        }
        let successor = next.successor();
        Ok(Verdict::Change(next, successor))
    }

    /// Whether this is who `producer` became when its transaction ended.
    fn directly_follows(&self, producer: Producer) -> bool {
        if producer.id == self.producer.id {
            producer.epoch.checked_add(1) == Some(self.producer.epoch)
        } else {
            Some(producer.id) == self.previous_id && producer.epoch == Producer::LAST_EPOCH
        }
    }

    /// The answer to a retry. If the coordinator spent the last epoch on its own abort, the id has no successor yet.
    fn repeat(&self, fresh: Option<ProducerId>) -> Verdict<Producer> {
        match fresh.map(Producer::first) {
            _ if !self.producer.is_spent() => Verdict::Same(self.producer),
            Some(producer) => {
                Verdict::Change(Self { producer, previous_id: Some(self.producer.id), ..self.clone() }, producer)
            }
            None => Verdict::NeedsProducerId,
        }
    }

    /// The markers bear the next epoch, by which each partition refuses whatever the producer still has in flight.
    pub(super) fn prepared(&self, outcome: Outcome) -> Self {
        Self {
            producer: self.producer.bumped(),
            state: State::Prepare(outcome),
            version: Version::Second,
            last_epoch: Some(self.producer.epoch),
            previous_id: None,
            ..self.clone()
        }
    }

    pub(super) fn completed(&self, outcome: Outcome) -> Self {
        Self {
            producer: self.successor(),
            state: State::Complete(outcome),
            previous_id: self.next_id.map(|_| self.producer.id),
            next_id: None,
            ..self.clone()
        }
    }

    fn successor(&self) -> Producer {
        self.next_id.map_or(self.producer, Producer::first)
    }
}
