//! The transactional batches of one Produce request. A transaction's first batch in a partition waits for its
//! coordinator, and the connection's later requests wait behind it, so that a producer's batches keep their order.

use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_log::{Appending, Guard, Origin};
use daybook_wire::messages::ProduceRequest;
use daybook_wire::{Batch, ResponseError};

use super::refusal::Refusal;
use super::{Place, Producing};
use crate::clock;
use crate::partitions::Served;
use crate::security::Access;
use crate::transactions::Check;

const ABORTABLE_FROM: i16 = 11;
/// The second version of transactions, in which writing to a partition adds it.
const ADDS_FROM: i16 = 12;

/// A valid batch that has yet to be appended.
pub(super) struct Held {
    pub(super) place: Place,
    pub(super) served: Arc<Served>,
    pub(super) batch: Batch,
    pub(super) origin: Origin,
}

/// What is wrong with the request as a whole, before any of it is written.
pub(super) async fn fault(request: &ProduceRequest, access: &Access) -> Option<Refusal> {
    let producers = || {
        let sent = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
        sent.filter_map(|data| Batch::transactional_producer(data.records.as_ref()?))
    };
    producers().next()?;
    let Some(id) = &request.transactional_id else { return Some(Refusal::NoTransactionalId) };
    if let Err(denied) = access.require(Operation::Write, Resource::transactional_id(id)).await {
        return Some(Refusal::Denied(denied));
    }
    let mut producers = producers().filter(|&(id, _)| id >= 0);
    let first = producers.next()?;
    producers.any(|other| other != first).then_some(Refusal::SeveralProducers)
}

/// Appends batches that all have the same producer, and returns what became of each.
pub(super) async fn append(
    producing: &Producing,
    transactional_id: &str,
    held: &[Held],
    version: i16,
) -> Vec<Result<Appending, Refusal>> {
    let check = if version >= ADDS_FROM { Check::Add } else { Check::Verify };
    let guard = |Held { served, batch, .. }: &Held| match check {
        Check::Verify if !producing.verify => Ok(None),
        _ => served.log.guard(batch, check == Check::Add, clock::now_ms()).map(Some).map_err(Refusal::Unguarded),
    };
    let mut guards: Vec<_> = held.iter().map(guard).collect();

    let needs_asking = |guard: &Result<Option<Guard>, _>| matches!(guard, Ok(Some(guard)) if guard.needs_asking());
    let asking: Vec<_> = held.iter().zip(&mut guards).filter(|(_, guard)| needs_asking(guard)).collect();
    if let Some((Held { batch, .. }, _)) = asking.first() {
        let producer = (batch.producer_id(), batch.producer_epoch());
        let partitions: Vec<_> = asking.iter().map(|(held, _)| (&*held.served.topic.name, held.served.index)).collect();
        let answers = producing.verifier.check(check, transactional_id, producer, &partitions).await;
        for ((_, guard), answer) in asking.into_iter().zip(answers) {
            if let Err(answer) = answer {
                *guard = Err(Refusal::Unverified { answer, told: as_told(answer, version) });
            }
        }
    }

    let append = |(Held { served, batch, origin, .. }, guard): (&Held, Result<_, Refusal>)| {
        Ok(served.log.append_guarded(batch.clone(), guard?, origin, clock::now_ms())?)
    };
    held.iter().zip(guards).map(append).collect()
}

/// A coordinator's answer, as an error that a client of this version knows what to do with.
fn as_told(answer: ResponseError, version: i16) -> ResponseError {
    match answer {
        ResponseError::TransactionAbortable if version < ABORTABLE_FROM => ResponseError::InvalidTxnState,
        ResponseError::ConcurrentTransactions if version >= ADDS_FROM => answer,
        // Every client retries this one, and none takes it for news of the partition's leader.
        ResponseError::ConcurrentTransactions
        | ResponseError::NetworkException
        | ResponseError::CoordinatorLoadInProgress
        | ResponseError::CoordinatorNotAvailable
        | ResponseError::NotCoordinator => ResponseError::NotEnoughReplicas,
        _ => answer,
    }
}
