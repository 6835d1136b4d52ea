//! AlterPartitionReassignments. No data moves, so it waits for the new owners, and is then complete.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, Topic, TopicError};
use daybook_wire::ResponseError;
use daybook_wire::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use daybook_wire::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use daybook_wire::messages::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse};

use super::assignment::{self, Registered};
use super::each::{await_leaders, concurrently};
use super::refusal::status;
use super::{Creator, Refusal};
use crate::api::Context;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;

type Outcomes = Vec<Result<(), Refusal>>;

pub(super) async fn handle(
    (cluster, creator): (Cluster, Creator),
    context: Context,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    if let Err(denied) = context.access.require(Operation::Alter, Resource::CLUSTER).await {
        let refusal = Err(Refusal::from(denied));
        let (code, message) = status(&refusal);
        let responses = request.topics.into_iter().map(|wanted| answer(wanted, std::iter::repeat(refusal.clone())));
        let response = AlterPartitionReassignmentsResponse::default().with_responses(responses.collect());
        return response.with_error_code(code).with_error_message(message);
    }
    let may_change_copies = request.allow_replication_factor_change;
    let response =
        AlterPartitionReassignmentsResponse::default().with_allow_replication_factor_change(may_change_copies);
    let bookies =
        async { cluster.catch_up().await.and(cluster.registered_bookies().await) }.await.map_err(Refusal::from);
    let (code, message) = status(&bookies);
    let response = response.with_error_code(code).with_error_message(message);
    let Ok(bookies) = bookies else { return response };

    let brokers = Registered::of(&cluster.view());
    let reassigner = &Reassigner { cluster: &cluster, creator: &creator, brokers, bookies, may_change_copies };
    // A topic is written once, however often the request names it.
    let mut wanted = BTreeMap::<_, Vec<_>>::new();
    for topic in &request.topics {
        wanted.entry(topic.name.clone()).or_default().extend(topic.partitions.iter().cloned());
    }
    let results = concurrently(wanted.into_iter().collect(), |(name, partitions)| async move {
        let (topic, outcomes) = match reassigner.reassign(&name, &partitions).await {
            Ok((topic, outcomes)) => (Some(topic), outcomes),
            Err(refusal) => (None, vec![Err(refusal); partitions.len()]),
        };
        (topic, (name, outcomes.into_iter()))
    });
    let (changed, mut outcomes): (Vec<_>, BTreeMap<_, _>) = results.await.into_iter().unzip();
    await_leaders(&cluster, changed.into_iter().flatten().collect(), request.timeout_ms).await;

    let responses = request.topics.into_iter().map(|wanted| {
        let outcomes = outcomes.get_mut(&wanted.name).expect("every topic has been tried");
        answer(wanted, outcomes)
    });
    response.with_responses(responses.collect())
}

fn answer(wanted: ReassignableTopic, outcomes: impl Iterator<Item = Result<(), Refusal>>) -> ReassignableTopicResponse {
    let partitions = wanted.partitions.iter().zip(outcomes).map(|(partition, outcome)| {
        let (code, message) = status(&outcome);
        ReassignablePartitionResponse::default()
            .with_partition_index(partition.partition_index)
            .with_error_code(code)
            .with_error_message(message)
    });
    ReassignableTopicResponse::default().with_partitions(partitions.collect()).with_name(wanted.name)
}

struct Reassigner<'a> {
    cluster: &'a Cluster,
    creator: &'a Creator,
    brokers: Registered,
    bookies: usize,
    may_change_copies: bool,
}

impl Reassigner<'_> {
    async fn reassign(&self, name: &str, wanted: &[ReassignablePartition]) -> Result<(Arc<Topic>, Outcomes), Refusal> {
        self.cluster.view().topic(name).ok_or(TopicError::Unknown)?;
        let mut outcomes = Vec::new();
        let change = |topic: &mut Topic| {
            let mut shortened = false;
            outcomes = wanted.iter().map(|partition| self.apply(partition, topic, &mut shortened)).collect();
            // A partition that has no list, or a longer one, keeps the copies of them all.
            if shortened && topic.assignment.len() == topic.partitions as usize {
                let longest = topic.assignment.values().map(|list| assignment::copies(list)).max();
                topic.replication_factor = topic.replication_factor.min(longest.expect("a topic has a partition"));
            }
            assignment::check_size(&topic.assignment)
        };
        let topic = self.cluster.change_topic(name, change).await?;
        Ok((topic, outcomes))
    }

    fn apply(&self, wanted: &ReassignablePartition, topic: &mut Topic, shortened: &mut bool) -> Result<(), Refusal> {
        let index = wanted.partition_index;
        let unknown = || Refusal::new(ResponseError::UnknownTopicOrPartition, "the topic has no such partition");
        let id = topic.partition(index).ok_or_else(unknown)?;
        let Some(replicas) = &wanted.replicas else {
            if self.cluster.view().reassignment(id).is_none() {
                return Err(Refusal::new(ResponseError::NoReassignmentInProgress, "the partition is not being moved"));
            }
            topic.assignment.remove(&index);
            return Ok(());
        };
        // Against what the client was shown, or a mere change of order would drop copies wherever brokers are few.
        let (list, shown) = (self.brokers.check(replicas, None)?, self.brokers.shown(topic, index));
        if list.len() != shown && !self.may_change_copies {
            let message = format!("the request forbids a change from {shown} replicas to {}", list.len());
            return Err(Refusal::new(ResponseError::InvalidReplicationFactor, message));
        }
        if assignment::copies(&list) > topic.replication_factor {
            topic.replication_factor = self.creator.copies(assignment::copies(&list), self.bookies)?;
        }
        *shortened |= list.len() < shown;
        topic.assignment.insert(index, list);
        Ok(())
    }
}
