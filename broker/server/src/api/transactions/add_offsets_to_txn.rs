//! AddOffsetsToTxn: adds the partition of `__consumer_offsets` that holds a group. Only older clients send it.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::OFFSETS_TOPIC;
use daybook_coordinator::transactions::{Partitions, Version};
use daybook_coordinator::{Producer, partition_for};
use daybook_wire::ResponseError;
use daybook_wire::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::code;
use crate::api::Context;
use crate::api::admin::Creator;
use crate::security::Access;
use crate::transactions::Transactions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=4;
const FENCED_FROM: i16 = 2;

pub(super) async fn handle(
    (transactions, creator): (Transactions, Creator),
    context: Context,
    request: AddOffsetsToTxnRequest,
) -> AddOffsetsToTxnResponse {
    let error = add(&transactions, &creator, &context.access, &request).await.err();
    AddOffsetsToTxnResponse::default().with_error_code(error.map_or(0, |it| code(it, context.version >= FENCED_FROM)))
}

async fn add(
    transactions: &Transactions,
    creator: &Creator,
    access: &Access,
    request: &AddOffsetsToTxnRequest,
) -> Result<(), ResponseError> {
    access.require(Operation::Write, Resource::transactional_id(&request.transactional_id)).await?;
    access.require(Operation::Read, Resource::group(&request.group_id)).await?;
    // A producer asks for the group's coordinator only afterwards, and the partition depends on how many there are.
    let topic = creator.ensure(OFFSETS_TOPIC, None).await.map_err(|_| ResponseError::CoordinatorNotAvailable)?;
    let partition = Partitions::from_iter([(OFFSETS_TOPIC, partition_for(&request.group_id, topic.partitions))]);
    let producer = Producer::new(request.producer_id.0, request.producer_epoch);
    transactions.add(&request.transactional_id, producer, &partition, Version::First).await
}
