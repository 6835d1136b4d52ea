//! ListTransactions: the ids that this broker coordinates and that pass every filter.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_coordinator::Pattern;
use daybook_coordinator::transactions::State;
use daybook_wire::ResponseError;
use daybook_wire::messages::list_transactions_response::TransactionState;
use daybook_wire::messages::{ListTransactionsRequest, ListTransactionsResponse, TransactionalId};

use crate::api::Context;
use crate::clock;
use crate::security::Access;
use crate::transactions::Transactions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;
/// States that Kafka passes through within one step. A filter may name them, and finds nothing.
const PASSING_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

pub(super) async fn handle(
    transactions: Transactions,
    context: Context,
    request: ListTransactionsRequest,
) -> ListTransactionsResponse {
    let listed = list(&transactions, &context.access, &request).await;
    listed.unwrap_or_else(|error| ListTransactionsResponse::default().with_error_code(error.code()))
}

async fn list(
    transactions: &Transactions,
    access: &Access,
    request: &ListTransactionsRequest,
) -> Result<ListTransactionsResponse, ResponseError> {
    let pattern = request.transactional_id_pattern.as_deref().filter(|pattern| !pattern.is_empty());
    let pattern = pattern.map(Pattern::new).transpose().map_err(|_| ResponseError::InvalidRegularExpression)?;
    let states: BTreeSet<_> = request.state_filters.iter().map(|state| state.as_str()).collect();
    let producers: BTreeSet<_> = request.producer_id_filters.iter().map(|id| id.0).collect();
    let now_ms = clock::now_ms();

    let picking = transactions.list(|id, it| {
        let wanted = (states.is_empty() || states.contains(it.state.name()))
            && (producers.is_empty() || producers.contains(&it.producer.id.0))
            && (request.duration_filter < 0 || now_ms.saturating_sub(it.started_at) > request.duration_filter);
        wanted.then(|| (id.clone(), it.producer.id, it.state))
    });
    // A pattern may be slow, so it is tried once the coordinators are free again.
    let mut picked = Vec::new();
    for (id, producer, state) in picking.await? {
        if access.permits_quietly(Operation::Describe, Resource::transactional_id(id.as_str())).await
            && pattern.as_ref().is_none_or(|pattern| pattern.matches(id.as_str()))
        {
            picked.push((id, producer, state));
        }
    }

    let listed = picked.into_iter().map(|(id, producer, state)| {
        TransactionState::default()
            .with_transactional_id(TransactionalId(id.as_str().to_owned().into()))
            .with_producer_id(producer.0.into())
            .with_transaction_state(state.name().into())
    });
    let is_known = |name: &str| State::ALL.iter().any(|state| state.name() == name) || PASSING_STATES.contains(&name);
    let unknown = states.into_iter().filter(|name| !is_known(name)).map(|name| name.to_owned().into());
    Ok(ListTransactionsResponse::default()
        .with_unknown_state_filters(unknown.collect())
        .with_transaction_states(listed.collect()))
}
