//! CreateTopics.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Assignment, Cluster, NewTopic, Topic};
use daybook_settings::topic::plain_value;
use daybook_wire::messages::create_topics_request::CreatableTopic;
use daybook_wire::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use daybook_wire::messages::{CreateTopicsRequest, CreateTopicsResponse, TopicName};
use daybook_wire::{ResponseError, StrBytes};
use uuid::Uuid;

use super::assignment::{self, Registered};
use super::creator::Wanted;
use super::each::{Item, admitted, await_leaders, concurrently, distinct};
use super::refusal::status;
use super::{Creator, Refusal, rules};
use crate::api::Context;
use crate::security::Access;
use crate::settings::TopicDefaults;

pub(super) const VERSIONS: RangeInclusive<i16> = 2..=7;

/// A topic that passed every check, and unless the request was only to validate, what was made of it.
type Accepted = (NewTopic, Option<Arc<Topic>>);

pub(super) async fn handle(
    (cluster, creator): (Cluster, Creator),
    context: Context,
    request: CreateTopicsRequest,
) -> CreateTopicsResponse {
    let (access, mut wanted) = (&context.access, distinct(request.topics, |topic| topic.name.clone()));
    for (topic, checked) in &mut wanted {
        if checked.is_ok() {
            let required = access.require_unless(Operation::Create, Operation::Create, Resource::topic(&topic.name));
            *checked = required.await.map_err(Refusal::from);
        }
    }
    let (cluster, creator, bookies) = (&cluster, &creator, &prepare(&cluster, &creator, &wanted).await);
    let brokers = &Registered::of(&cluster.view());
    let results = concurrently(wanted, |(topic, checked)| async move {
        let result = match checked.and(bookies.clone()).and_then(|bookies| plan(&topic, creator, brokers, bookies)) {
            Ok(new) if request.validate_only => Ok((new, None)),
            Ok(new) => cluster.create_topic(new.clone()).await.map(|topic| (new, Some(topic))).map_err(Refusal::from),
            Err(refusal) => Err(refusal),
        };
        (topic.name, result)
    })
    .await;

    let created = results.iter().filter_map(|(_, result)| result.as_ref().ok()?.1.clone()).collect();
    await_leaders(cluster, created, request.timeout_ms).await;
    let defaults = creator.topic_defaults();
    let topics = results.into_iter().map(|(name, result)| answer(name, result, &defaults, access));
    CreateTopicsResponse::default().with_topics(topics.collect())
}

/// What holds for the whole request. Gives the number of registered bookies.
async fn prepare(cluster: &Cluster, creator: &Creator, topics: &[Item<CreatableTopic>]) -> Result<usize, Refusal> {
    let partitions = |topic: &CreatableTopic| match topic.assignments.len() {
        0 => given(topic.num_partitions).unwrap_or(creator.default_partitions()),
        assigned => assigned as i32,
    };
    rules::check_partition_limit(admitted(topics).map(|topic| i64::from(partitions(topic).max(0))).sum())?;
    cluster.catch_up().await?;
    Ok(cluster.registered_bookies().await?)
}

/// -1 asks for the broker's default.
fn given<T: From<i8> + PartialEq>(number: T) -> Option<T> {
    (number != T::from(-1)).then_some(number)
}

/// In Kafka's order, so that a topic with several faults gets Kafka's error.
fn plan(topic: &CreatableTopic, creator: &Creator, brokers: &Registered, bookies: usize) -> Result<NewTopic, Refusal> {
    rules::check_not_internal(&topic.name)?;
    creator.check_name_is_free(&topic.name)?;
    // Of a key that comes twice, only the last value counts.
    let mut sent = BTreeMap::new();
    for setting in &topic.configs {
        let name = &*setting.name;
        let no_value = || Refusal::new(ResponseError::InvalidConfig, format!("{name:?} has no value"));
        sent.insert(name, setting.value.as_ref().ok_or_else(no_value)?);
    }
    let mut config = BTreeMap::new();
    for (name, value) in sent {
        config.insert(name.to_owned(), plain_value(name, value)?);
    }
    let assignment = assignment(topic, brokers)?;
    let (partitions, replication_factor) = match assignment.get(&0) {
        Some(first) => (Some(assignment.len() as i32), Some(assignment::copies(first))),
        None => (given(topic.num_partitions), given(topic.replication_factor)),
    };
    Ok(NewTopic {
        assignment,
        ..creator.plan(&topic.name, Wanted { partitions, replication_factor, config }, bookies)?
    })
}

/// Empty, or with a list for each partition.
fn assignment(topic: &CreatableTopic, brokers: &Registered) -> Result<Assignment, Refusal> {
    let has_numbers = given(topic.num_partitions).is_some() || given(topic.replication_factor).is_some();
    if has_numbers && !topic.assignments.is_empty() {
        return Err(Refusal::invalid_request("give either an assignment or the numbers of partitions and copies"));
    }
    let (mut assignment, mut length) = (Assignment::new(), None);
    for partition in &topic.assignments {
        let list = brokers.check(&partition.broker_ids, length)?;
        length = Some(list.len());
        assignment.insert(partition.partition_index, list);
    }
    if !assignment.keys().copied().eq(0..topic.assignments.len() as i32) {
        return Err(assignment::refuse("an assignment names each partition once, counting from 0"));
    }
    assignment::check_size(&assignment).map(|()| assignment)
}

fn answer(
    name: TopicName,
    result: Result<Accepted, Refusal>,
    defaults: &TopicDefaults,
    access: &Access,
) -> CreatableTopicResult {
    let (code, message) = status(&result);
    let answer = CreatableTopicResult::default().with_name(name).with_error_code(code).with_error_message(message);
    let Ok((new, created)) = result else { return answer };
    // As in Kafka, a topic that was only validated is given an id that nothing has.
    let answer = answer.with_topic_id(created.map_or_else(Uuid::new_v4, |topic| topic.id.0));
    if !access.sees(Operation::DescribeConfigs, Resource::topic(&new.name)) {
        return answer.with_topic_config_error_code(ResponseError::TopicAuthorizationFailed.code());
    }
    let configs = defaults.describe(&new.config).into_iter().map(|setting| {
        CreatableTopicConfigs::default()
            .with_name(StrBytes::from_static_str(setting.name))
            .with_value(setting.value.map(StrBytes::from))
            .with_read_only(setting.read_only)
            .with_config_source(setting.source as i8)
    });
    answer
        .with_num_partitions(new.partitions)
        .with_replication_factor(new.replication_factor)
        .with_configs(Some(configs.collect()))
}
