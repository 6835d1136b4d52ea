//! DescribeProducers: the producers that a partition remembers, by which an administrator finds a hanging transaction.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_log::ActiveProducer;
use daybook_wire::messages::describe_producers_response::{PartitionResponse, ProducerState, TopicResponse};
use daybook_wire::messages::{DescribeProducersRequest, DescribeProducersResponse};

use crate::api::Context;
use crate::api::admin::check_name;
use crate::partitions::{Finder, Partitions, TopicRef};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;
const NO_OFFSET: i64 = -1;

pub(super) async fn handle(
    partitions: Partitions,
    context: Context,
    request: DescribeProducersRequest,
) -> DescribeProducersResponse {
    let mut finder = Finder::new(&partitions);
    let (mut topics, mut described) = (Vec::new(), HashSet::new());
    for asked in request.topics {
        let (topic, mut answers) = (TopicRef::Name(asked.name.clone()), Vec::new());
        let allowed = match check_name(&asked.name) {
            Ok(()) => context.access.require(Operation::Read, Resource::topic(&asked.name)).await.map_err(Into::into),
            Err(refusal) => Err(refusal.error),
        };
        for index in asked.partition_indexes {
            let found = match allowed {
                Ok(()) => finder.find(&topic, index).await,
                Err(error) => Err(error),
            };
            let answer = PartitionResponse::default().with_partition_index(index).with_error_message(None);
            answers.push(match found {
                // A small request must not buy a huge answer.
                Ok(served) if !described.insert((served.topic.id, index)) => continue,
                Ok(served) => answer.with_active_producers(served.log.producers().into_iter().map(describe).collect()),
                Err(error) => answer.with_error_code(error.code()),
            });
        }
        topics.push(TopicResponse::default().with_name(asked.name).with_partitions(answers));
    }
    DescribeProducersResponse::default().with_topics(topics)
}

fn describe(producer: ActiveProducer) -> ProducerState {
    ProducerState::default()
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.epoch.into())
        .with_last_sequence(producer.last_sequence)
        .with_last_timestamp(producer.last_timestamp)
        .with_coordinator_epoch(producer.coordinator_epoch)
        .with_current_txn_start_offset(producer.transaction_from.unwrap_or(NO_OFFSET))
}
