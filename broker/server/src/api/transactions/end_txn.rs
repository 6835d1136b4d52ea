//! EndTxn: commits or aborts. From version 5 that raises the producer's epoch, and the answer says to what.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_coordinator::Producer;
use daybook_coordinator::transactions::{EndRequest, Version};
use daybook_wire::Outcome;
use daybook_wire::messages::{EndTxnRequest, EndTxnResponse};

use super::code;
use crate::api::Context;
use crate::transactions::Transactions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;
const FENCED_FROM: i16 = 2;
const RAISES_EPOCH_FROM: i16 = 5;

pub(super) async fn handle(transactions: Transactions, context: Context, request: EndTxnRequest) -> EndTxnResponse {
    if let Err(denied) =
        context.access.require(Operation::Write, Resource::transactional_id(&request.transactional_id)).await
    {
        return EndTxnResponse::default().with_error_code(denied.code());
    }
    let end = EndRequest {
        producer: Producer::new(request.producer_id.0, request.producer_epoch),
        outcome: if request.committed { Outcome::Commit } else { Outcome::Abort },
        version: if context.version >= RAISES_EPOCH_FROM { Version::Second } else { Version::First },
    };
    let response = EndTxnResponse::default();
    match transactions.end(&request.transactional_id, end).await {
        Ok(_) if end.version == Version::First => response,
        Ok(next) => response.with_producer_id(next.id.0.into()).with_producer_epoch(next.epoch),
        Err(error) => response.with_error_code(code(error, context.version >= FENCED_FROM)),
    }
}
