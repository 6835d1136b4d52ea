//! AddPartitionsToTxn. Up to version 3 a client sends it, for its own transaction. From version 4 a broker does, for
//! many, either to add a partition on a producer's first write or only to verify that the producer has added it.
//!
//! The answer follows the request item for item, repeats included.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, INTERNAL_TOPICS};
use daybook_coordinator::Producer;
use daybook_coordinator::transactions::{Partitions, Version};
use daybook_wire::ResponseError;
use daybook_wire::messages::add_partitions_to_txn_request::AddPartitionsToTxnTransaction;
use daybook_wire::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use daybook_wire::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use futures_util::{StreamExt, stream};

use super::{MAX_SIDE_BY_SIDE, code};
use crate::api::Context;
use crate::transactions::Transactions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=5;
const FENCED_FROM: i16 = 2;
const BROKERS_FROM: i16 = 4;

pub(super) async fn handle(
    (transactions, cluster): (Transactions, Cluster),
    context: Context,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let add = |wanted| add(&transactions, &cluster, &context, wanted);
    let response = AddPartitionsToTxnResponse::default();
    if context.version >= BROKERS_FROM {
        if let Err(denied) = context.access.require(Operation::ClusterAction, Resource::CLUSTER).await {
            return response.with_error_code(denied.code());
        }
        let results = stream::iter(request.transactions).map(add).buffered(MAX_SIDE_BY_SIDE);
        return response.with_results_by_transaction(results.collect().await);
    }
    let wanted = AddPartitionsToTxnTransaction::default()
        .with_transactional_id(request.v3_and_below_transactional_id)
        .with_producer_id(request.v3_and_below_producer_id)
        .with_producer_epoch(request.v3_and_below_producer_epoch)
        .with_topics(request.v3_and_below_topics);
    response.with_results_by_topic_v3_and_below(add(wanted).await.topic_results)
}

async fn add(
    transactions: &Transactions,
    cluster: &Cluster,
    context: &Context,
    wanted: AddPartitionsToTxnTransaction,
) -> AddPartitionsToTxnResult {
    let (access, version) = (&context.access, context.version);
    let answer = |error: &dyn Fn(&str, i32) -> Option<ResponseError>| answer(&wanted, version, error);
    let named = wanted.topics.iter().flat_map(|it| it.partitions.iter().map(|&index| (it.name.as_str(), index)));
    let partitions = Partitions::from_iter(named);

    // A broker has checked the rights of the client that it acts for.
    let mut forbidden = BTreeSet::new();
    if version < BROKERS_FROM {
        let id = Resource::transactional_id(&wanted.transactional_id);
        if let Err(denied) = access.require(Operation::Write, id).await {
            return answer(&|_, _| Some(denied.into()));
        }
        for (topic, _) in partitions.topics() {
            if INTERNAL_TOPICS.contains(&topic) || !access.permits(Operation::Write, Resource::topic(topic)).await {
                forbidden.insert(topic);
            }
        }
    }
    let refusal = |topic: &str, index| {
        if forbidden.contains(topic) {
            return Some(ResponseError::TopicAuthorizationFailed);
        }
        let exists = cluster.view().topic(topic).is_some_and(|topic| topic.partition(index).is_some());
        (!exists).then_some(ResponseError::UnknownTopicOrPartition)
    };
    let any_refused = || partitions.iter().any(|(topic, index)| refusal(topic, index).is_some());
    if any_refused() {
        if !cluster.refresh().await {
            return answer(&|_, _| Some(ResponseError::CoordinatorNotAvailable));
        }
        if any_refused() {
            return answer(&|topic, index| refusal(topic, index).or(Some(ResponseError::OperationNotAttempted)));
        }
    }

    let (id, producer) = (&wanted.transactional_id, Producer::new(wanted.producer_id.0, wanted.producer_epoch));
    let included = if wanted.verify_only {
        transactions.verify(id, producer, &partitions).await
    } else {
        let version = if version >= BROKERS_FROM { Version::Second } else { Version::First };
        transactions.add(id, producer, &partitions, version).await.map(|()| partitions)
    };
    answer(&|topic, index| match &included {
        Ok(included) => (!included.contains(topic, index)).then_some(ResponseError::TransactionAbortable),
        Err(error) => Some(*error),
    })
}

fn answer(
    wanted: &AddPartitionsToTxnTransaction,
    version: i16,
    error: &dyn Fn(&str, i32) -> Option<ResponseError>,
) -> AddPartitionsToTxnResult {
    let topics = wanted.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|&index| {
            let code = error(&topic.name, index).map_or(0, |error| code(error, version >= FENCED_FROM));
            AddPartitionsToTxnPartitionResult::default().with_partition_index(index).with_partition_error_code(code)
        });
        AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name.clone())
            .with_results_by_partition(partitions.collect())
    });
    AddPartitionsToTxnResult::default()
        .with_transactional_id(wanted.transactional_id.clone())
        .with_topic_results(topics.collect())
}
