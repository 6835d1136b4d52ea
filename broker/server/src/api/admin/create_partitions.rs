//! CreatePartitions.

use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, Topic, TopicError};
use daybook_wire::messages::create_partitions_request::CreatePartitionsTopic;
use daybook_wire::messages::create_partitions_response::CreatePartitionsTopicResult;
use daybook_wire::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use super::assignment::{self, Registered};
use super::each::{Item, admitted, await_leaders, concurrently, distinct};
use super::refusal::status;
use super::{Refusal, rules};
use crate::api::Context;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=3;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: CreatePartitionsRequest,
) -> CreatePartitionsResponse {
    let mut wanted = distinct(request.topics, |topic| topic.name.clone());
    for (topic, checked) in &mut wanted {
        if checked.is_ok() {
            let required = context.access.require(Operation::Alter, Resource::topic(&topic.name));
            *checked = required.await.map_err(Refusal::from);
        }
    }
    let (cluster, ready) = (&cluster, &prepare(&cluster, &wanted).await);
    let results = concurrently(wanted, |(wanted, checked)| async move {
        let result = match checked.and(ready.clone()) {
            Ok(()) => grow(cluster, &wanted, request.validate_only).await,
            Err(refusal) => Err(refusal),
        };
        (wanted.name, result)
    })
    .await;

    let grown = results.iter().filter_map(|(_, result)| result.clone().ok()?).collect();
    await_leaders(cluster, grown, request.timeout_ms).await;
    let results = results.into_iter().map(|(name, result)| {
        let (code, message) = status(&result);
        CreatePartitionsTopicResult::default().with_name(name).with_error_code(code).with_error_message(message)
    });
    CreatePartitionsResponse::default().with_results(results.collect())
}

/// What holds for the whole request.
async fn prepare(cluster: &Cluster, topics: &[Item<CreatePartitionsTopic>]) -> Result<(), Refusal> {
    cluster.catch_up().await?;
    let view = cluster.view();
    let added = |wanted: &CreatePartitionsTopic| {
        Some(i64::from(wanted.count) - i64::from(view.topic(&wanted.name)?.partitions)).filter(|&added| added > 0)
    };
    rules::check_partition_limit(admitted(topics).filter_map(added).sum())
}

/// Gives the topic if it was changed.
async fn grow(
    cluster: &Cluster,
    wanted: &CreatePartitionsTopic,
    validate_only: bool,
) -> Result<Option<Arc<Topic>>, Refusal> {
    rules::check_not_internal(&wanted.name)?;
    let known = cluster.view().topic(&wanted.name).cloned().ok_or(TopicError::Unknown)?;
    let brokers = Registered::of(&cluster.view());
    let change = |topic: &mut Topic| {
        let added = topic.partitions..wanted.count;
        rules::grow(topic, wanted.count)?;
        let Some(lists) = &wanted.assignments else { return Ok(()) };
        if lists.len() != added.len() {
            let message = format!("{} partitions are added, and the assignment has {}", added.len(), lists.len());
            return Err(assignment::refuse(message));
        }
        let length = brokers.shown(topic, 0);
        for (index, list) in added.zip(lists) {
            topic.assignment.insert(index, brokers.check(&list.broker_ids, Some(length))?);
        }
        assignment::check_size(&topic.assignment)
    };
    if validate_only {
        return change(&mut Topic::clone(&known)).map(|()| None);
    }
    cluster.change_topic(&wanted.name, change).await.map(Some)
}
