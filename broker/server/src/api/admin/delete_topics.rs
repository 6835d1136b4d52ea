//! DeleteTopics. It answers once the topic is gone from metadata, and the controller frees its storage afterwards.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, Topic, TopicError, TopicId, View};
use daybook_wire::messages::delete_topics_request::DeleteTopicState;
use daybook_wire::messages::delete_topics_response::DeletableTopicResult;
use daybook_wire::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use daybook_wire::{ResponseError, StrBytes};

use super::each::{Item, concurrently, distinct};
use super::refusal::status;
use super::{Refusal, rules};
use crate::api::Context;
use crate::security::Access;
use crate::settings::AdminSettings;

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=6;

pub(super) async fn handle(
    (cluster, settings): (Cluster, AdminSettings),
    context: Context,
    request: DeleteTopicsRequest,
) -> DeleteTopicsResponse {
    let by_name = request.topic_names.into_iter().map(|name| DeleteTopicState::default().with_name(Some(name)));
    let mut wanted = distinct(by_name.chain(request.topics).collect(), |topic| (topic.name.clone(), topic.topic_id));
    let (cluster, ready) = (&cluster, &prepare(&cluster, settings, context.version).await);
    for (topic, checked) in &mut wanted {
        if ready.is_ok() && checked.is_ok() {
            *checked = admit(cluster, &context.access, topic).await;
        }
    }
    refuse_aliases(&cluster.view(), &mut wanted);
    let responses = concurrently(wanted, |(wanted, checked)| async move {
        let result = match ready.clone().and(checked) {
            Ok(()) => delete(cluster, &wanted).await,
            Err(refusal) => Err(refusal),
        };
        let (code, message) = status(&result);
        let (name, id) = match result {
            Ok(topic) => (Some(name_of(&topic)), topic.id.0),
            Err(_) => (wanted.name, wanted.topic_id),
        };
        DeletableTopicResult::default()
            .with_name(name)
            .with_topic_id(id)
            .with_error_code(code)
            .with_error_message(message)
    });
    DeleteTopicsResponse::default().with_responses(responses.await)
}

/// Refuses a topic that the user may not delete. Only one who may describe it learns its name, or that there is none.
async fn admit(cluster: &Cluster, access: &Access, wanted: &mut DeleteTopicState) -> Result<(), Refusal> {
    // The right to delete on the cluster will do for every topic.
    let on_cluster = Operation::Delete;
    if let Some(name) = wanted.name.as_ref().filter(|_| wanted.topic_id.is_nil()) {
        access.require_unless(on_cluster, Operation::Describe, Resource::topic(name)).await?;
    }
    let topic = find(cluster, wanted)?;
    let required = access.require_unless(on_cluster, Operation::Delete, Resource::topic(&topic.name)).await;
    if required.is_err() && access.sees(Operation::Describe, Resource::topic(&topic.name)) {
        wanted.name = Some(name_of(&topic));
    }
    Ok(required?)
}

/// A topic that is given both by name and by id gets one refusal, which has both.
fn refuse_aliases(view: &View, wanted: &mut Vec<Item<DeleteTopicState>>) {
    let ids: HashSet<_> =
        wanted.iter().filter(|(topic, _)| topic.name.is_none()).map(|(topic, _)| topic.topic_id).collect();
    let mut aliased = HashSet::new();
    for (topic, once) in wanted.iter_mut().filter(|(topic, once)| topic.topic_id.is_nil() && once.is_ok()) {
        let id = topic.name.as_ref().and_then(|name| view.topic(name)).map(|found| found.id.0);
        if let Some(id) = id.filter(|id| ids.contains(id)) {
            (topic.topic_id, *once) = (id, Err(Refusal::repeated()));
            aliased.insert(id);
        }
    }
    wanted.retain(|(topic, _)| topic.name.is_some() || !aliased.contains(&topic.topic_id));
}

/// What holds for the whole request.
async fn prepare(cluster: &Cluster, settings: AdminSettings, version: i16) -> Result<(), Refusal> {
    // Older versions lack the code for it.
    let for_version = |refusal: Refusal| if version >= 3 { refusal } else { Refusal::invalid_request(refusal.message) };
    rules::check_deletion_is_enabled(settings).map_err(for_version)?;
    Ok(cluster.catch_up().await?)
}

fn find(cluster: &Cluster, wanted: &DeleteTopicState) -> Result<Arc<Topic>, Refusal> {
    let view = cluster.view();
    let topic = match (&wanted.name, wanted.topic_id.is_nil()) {
        (Some(name), true) => view.topic(name),
        (None, false) => view.topic_by_id(TopicId(wanted.topic_id)),
        _ => return Err(Refusal::invalid_request("give either a topic's name or its id")),
    };
    topic.cloned().ok_or_else(|| unknown(wanted))
}

fn unknown(wanted: &DeleteTopicState) -> Refusal {
    match wanted.name {
        Some(_) => TopicError::Unknown.into(),
        None => Refusal::new(ResponseError::UnknownTopicId, "no topic has this id"),
    }
}

fn name_of(topic: &Topic) -> TopicName {
    TopicName(StrBytes::from(topic.name.to_string()))
}

async fn delete(cluster: &Cluster, wanted: &DeleteTopicState) -> Result<Arc<Topic>, Refusal> {
    let topic = find(cluster, wanted)?;
    rules::check_not_internal(&topic.name)?;
    match cluster.delete_topic(&topic.name, topic.id).await {
        Ok(()) => Ok(topic),
        Err(TopicError::Unknown) => Err(unknown(wanted)),
        Err(error) => Err(error.into()),
    }
}
