//! ListPartitionReassignments: the partitions that have yet to leave a broker which is not on their list.

use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, Topic, View};
use daybook_wire::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use daybook_wire::messages::{
    BrokerId, ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse, TopicName,
};

use super::Refusal;
use super::refusal::status;
use crate::api::Context;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    let ready = match context.access.require(Operation::Describe, Resource::CLUSTER).await {
        Ok(()) => cluster.catch_up().await.map_err(Refusal::from),
        Err(denied) => Err(denied.into()),
    };
    let (code, message) = status(&ready);
    let response = ListPartitionReassignmentsResponse::default().with_error_code(code).with_error_message(message);
    if ready.is_err() {
        // As in Kafka, what was asked for is named again.
        let echo = request.topics.into_iter().flatten().map(|wanted| {
            let partition = |index| OngoingPartitionReassignment::default().with_partition_index(index);
            let partitions = wanted.partition_indexes.into_iter().map(partition).collect();
            OngoingTopicReassignment::default().with_name(wanted.name).with_partitions(partitions)
        });
        return response.with_topics(echo.collect());
    }
    let view = cluster.view();
    response.with_topics(match request.topics {
        None => view.topics().filter_map(|topic| ongoing(&view, topic, topic.assignment.keys())).collect(),
        Some(wanted) => (wanted.iter())
            .filter_map(|wanted| ongoing(&view, view.topic(&wanted.name)?, wanted.partition_indexes.iter()))
            .collect(),
    })
}

fn ongoing<'a>(view: &View, topic: &Topic, indexes: impl Iterator<Item = &'a i32>) -> Option<OngoingTopicReassignment> {
    let partition = |&index: &i32| {
        let (from, to) = view.reassignment(topic.partition(index)?)?;
        let replicas = topic.assignment.get(&index)?.iter().chain([&from]).map(|broker| BrokerId(broker.0));
        Some(
            OngoingPartitionReassignment::default()
                .with_partition_index(index)
                .with_replicas(replicas.collect())
                .with_adding_replicas(vec![BrokerId(to.0)])
                .with_removing_replicas(vec![BrokerId(from.0)]),
        )
    };
    let partitions: Vec<_> = indexes.filter_map(partition).collect();
    let name = || TopicName(topic.name.to_string().into());
    (!partitions.is_empty()).then(|| OngoingTopicReassignment::default().with_name(name()).with_partitions(partitions))
}
