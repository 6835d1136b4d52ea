//! InitProducerId: any broker serves an idempotent producer, and its coordinator a transactional one.

use std::ops::RangeInclusive;
use std::time::Duration;

use daybook_auth::{Operation, Resource, ResourceType};
use daybook_coordinator::Producer;
use daybook_coordinator::transactions::InitRequest;
use daybook_wire::ResponseError;
use daybook_wire::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::code;
use crate::api::Context;
use crate::clock;
use crate::security::Access;
use crate::transactions::Transactions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;
const FENCED_FROM: i16 = 4;

pub(super) async fn handle(
    (transactions, max_timeout): (Transactions, Duration),
    context: Context,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let response = InitProducerIdResponse::default();
    match init(&transactions, &context.access, max_timeout, &request).await {
        Ok(producer) => response.with_producer_id(producer.id.0.into()).with_producer_epoch(producer.epoch),
        Err(error) => response.with_error_code(code(error, context.version >= FENCED_FROM)).with_producer_epoch(-1),
    }
}

async fn init(
    transactions: &Transactions,
    access: &Access,
    max_timeout: Duration,
    request: &InitProducerIdRequest,
) -> Result<Producer, ResponseError> {
    match &request.transactional_id {
        Some(id) => access.require(Operation::Write, Resource::transactional_id(id)).await?,
        // The first look keeps a denial of the other right out of the log.
        None if access.sees(Operation::IdempotentWrite, Resource::CLUSTER) => {}
        None if access.permits_some(Operation::Write, ResourceType::Topic).await => {}
        None => access.require(Operation::IdempotentWrite, Resource::CLUSTER).await?,
    }
    let current = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(ResponseError::InvalidRequest),
        (id, epoch) => Some(Producer::new(id, epoch)),
    };
    let timeout_ms = request.transaction_timeout_ms;
    match &request.transactional_id {
        // As in Kafka, an idempotent producer that already has an id gets another. To keep its id it raises its own
        // epoch, which partitions accept without asking anyone.
        None => Ok(Producer { id: transactions.new_producer_id().await?, epoch: 0 }),
        Some(id) if id.is_empty() => Err(ResponseError::InvalidRequest),
        Some(_) if timeout_ms <= 0 || clock::duration(timeout_ms) > max_timeout => {
            Err(ResponseError::InvalidTransactionTimeout)
        }
        Some(id) => transactions.init(id, InitRequest { timeout_ms, current }).await,
    }
}
