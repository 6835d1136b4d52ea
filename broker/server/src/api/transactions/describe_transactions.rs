//! DescribeTransactions. An id that is named twice is answered once, so a small request cannot buy a huge answer.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_wire::messages::describe_transactions_response::{TopicData, TransactionState};
use daybook_wire::messages::{DescribeTransactionsRequest, DescribeTransactionsResponse, TopicName, TransactionalId};
use futures_util::{StreamExt, stream};

use super::MAX_SIDE_BY_SIDE;
use crate::api::Context;
use crate::security::Access;
use crate::transactions::Transactions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;

pub(super) async fn handle(
    transactions: Transactions,
    context: Context,
    request: DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    let (mut ids, mut seen) = (request.transactional_ids, HashSet::new());
    ids.retain(|id| seen.insert(id.clone()));
    let states = stream::iter(ids).map(|id| describe(&transactions, &context.access, id)).buffered(MAX_SIDE_BY_SIDE);
    DescribeTransactionsResponse::default().with_transaction_states(states.collect().await)
}

async fn describe(transactions: &Transactions, access: &Access, id: TransactionalId) -> TransactionState {
    let described = match access.require(Operation::Describe, Resource::transactional_id(&id)).await {
        Ok(()) => transactions.describe(&id).await,
        Err(denied) => Err(denied.into()),
    };
    let state = TransactionState::default().with_transactional_id(id);
    let transaction = match described {
        Ok(transaction) => transaction,
        Err(error) => return state.with_error_code(error.code()),
    };
    let mut topics = Vec::new();
    for (topic, indexes) in transaction.partitions.topics() {
        if access.permits_quietly(Operation::Describe, Resource::topic(topic)).await {
            let data = TopicData::default().with_topic(TopicName(topic.to_owned().into()));
            topics.push(data.with_partitions(indexes.iter().copied().collect()));
        }
    }
    state
        .with_transaction_state(transaction.state.name().into())
        .with_transaction_timeout_ms(transaction.timeout_ms)
        .with_transaction_start_time_ms(transaction.started_at)
        .with_producer_id(transaction.producer.id.0.into())
        .with_producer_epoch(transaction.producer.epoch)
        .with_topics(topics)
}
