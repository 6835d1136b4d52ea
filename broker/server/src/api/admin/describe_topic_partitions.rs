//! DescribeTopicPartitions: topics in order of name, a page of partitions at a time.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{INTERNAL_TOPICS, PartitionId, Topic};
use daybook_ledger::Client;
use daybook_wire::ResponseError;
use daybook_wire::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as Partition, DescribeTopicPartitionsResponseTopic as Described,
};
use daybook_wire::messages::{BrokerId, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, TopicName};

use super::brokers::Reachable;
use super::replicas::Layout;
use super::rules;
use crate::api::Context;
use crate::partitions::Partitions;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=0;

#[derive(Clone)]
pub(super) struct Parts {
    pub(super) partitions: Partitions,
    pub(super) bookies: Client,
    pub(super) max_page_partitions: usize,
}

pub(super) async fn handle(
    parts: Parts,
    context: Context,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let (first_topic, first_index) =
        request.cursor.as_ref().map_or(("", 0), |it| (&**it.topic_name, it.partition_index));
    let mut named: BTreeSet<&str> = request.topics.iter().map(|topic| &**topic.name).collect();
    if first_index < 0 || (request.cursor.is_some() && !named.is_empty() && !named.contains(first_topic)) {
        let refused = request.topics.iter().map(|topic| failed(&topic.name, ResponseError::InvalidRequest));
        return DescribeTopicPartitionsResponse::default().with_topics(refused.collect());
    }
    let (cluster, access, wants_all) = (parts.partitions.cluster(), &context.access, named.is_empty());
    let mut response = DescribeTopicPartitionsResponse::default();
    for name in named.split_off(first_topic) {
        match access.require(Operation::Describe, Resource::topic(name)).await {
            Ok(()) => drop(named.insert(name)),
            Err(denied) => response.topics.push(failed(name, denied.into())),
        }
    }
    let unknown = if cluster.refresh().await {
        ResponseError::UnknownTopicOrPartition
    } else {
        ResponseError::LeaderNotAvailable
    };

    let writable_bookies = parts.bookies.writable_bookies();
    let (me, view) = (cluster.me(), cluster.view());
    let reachable = Reachable::through(&context.listener, &me, &view);
    let layout = Layout { view: &view, reachable: &reachable, here: &parts.partitions, writable_bookies };
    let every_topic = view.topics().map(|topic| &*topic.name).take_while(|_| wants_all);
    let every_topic = every_topic.filter(|name| access.sees(Operation::Describe, Resource::topic(name)));
    let mut room = usize::try_from(request.response_partition_limit).unwrap_or(0).clamp(1, parts.max_page_partitions);
    for name in every_topic.chain(named.iter().copied()).skip_while(|&name| name < first_topic) {
        let cursor = |index| Cursor::default().with_topic_name(topic_name(name)).with_partition_index(index);
        if room == 0 {
            return response.with_next_cursor(Some(cursor(0)));
        }
        let operations = access.operations(Resource::topic(name));
        let Some(topic) = view.topic(name) else {
            let error = rules::check_name(name).map_or_else(|refusal| refusal.error, |()| unknown);
            let described = failed(name, error).with_is_internal(INTERNAL_TOPICS.contains(&name));
            response.topics.push(described.with_topic_authorized_operations(operations));
            continue;
        };
        let mut rest = topic.partition_ids().skip(if name == first_topic { first_index as usize } else { 0 });
        let partitions: Vec<_> = rest.by_ref().take(room).map(|id| partition(&layout, topic, id)).collect();
        room -= partitions.len();
        response.topics.push(
            Described::default()
                .with_name(Some(topic_name(name)))
                .with_topic_id(topic.id.0)
                .with_is_internal(topic.is_internal())
                .with_partitions(partitions)
                .with_topic_authorized_operations(operations),
        );
        if let Some(next) = rest.next() {
            return response.with_next_cursor(Some(cursor(next.index)));
        }
    }
    response
}

fn topic_name(name: &str) -> TopicName {
    TopicName(name.to_owned().into())
}

fn failed(name: &str, error: ResponseError) -> Described {
    Described::default().with_name(Some(topic_name(name))).with_error_code(error.code())
}

/// Unlike Metadata, this API has no error for a partition without a leader.
fn partition(layout: &Layout, topic: &Topic, id: PartitionId) -> Partition {
    let partition = Partition::default()
        .with_partition_index(id.index)
        .with_leader_epoch(layout.epoch(id))
        // Java's client fails on a null here.
        .with_eligible_leader_replicas(Some(Vec::new()))
        .with_last_known_elr(Some(Vec::new()));
    match layout.replicas(topic, id) {
        Ok(replicas) => {
            partition.with_leader_id(replicas.leader).with_replica_nodes(replicas.all).with_isr_nodes(replicas.in_sync)
        }
        Err(_) => partition.with_leader_id(BrokerId(-1)),
    }
}
