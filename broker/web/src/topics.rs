//! Listing, creating, changing and deleting topics.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use daybook_admin::serve::{Body, Segments};
use daybook_admin::{Code, Error, NewTopic, Topic, TopicChange, Topics};
use daybook_server::{Admin, Change, Refusal, Wanted};
use daybook_wire::ResponseError;

pub(crate) async fn list(State(admin): State<Admin>) -> Result<Json<Topics>, Error> {
    let topics = admin.topics().await.map_err(refused)?;
    Ok(Json(Topics { topics: topics.iter().map(|topic| describe(topic)).collect() }))
}

pub(crate) async fn get(State(admin): State<Admin>, Segments(name): Segments<String>) -> Result<Json<Topic>, Error> {
    let topic = admin.topic(&name).await.map_err(refused)?;
    Ok(Json(describe(&topic)))
}

pub(crate) async fn create(
    State(admin): State<Admin>,
    Body(NewTopic { name, partitions, replication_factor, config }): Body<NewTopic>,
) -> Result<(StatusCode, Json<Topic>), Error> {
    let created = admin.create_topic(&name, Wanted { partitions, replication_factor, config }).await;
    let topic = created.map_err(|refusal| refused_with_copies(refusal, replication_factor))?;
    Ok((StatusCode::CREATED, Json(describe(&topic))))
}

pub(crate) async fn change(
    State(admin): State<Admin>,
    Segments(name): Segments<String>,
    Body(TopicChange { partitions, replication_factor, config, unassign }): Body<TopicChange>,
) -> Result<Json<Topic>, Error> {
    const ANEW: &str = "Leave it as it is, or create another topic and move its clients there";
    match admin.change_topic(&name, &Change { partitions, replication_factor, config, unassign }).await {
        Ok(topic) => Ok(Json(describe(&topic))),
        Err(refusal) => Err(match refusal.error {
            ResponseError::InvalidPartitions => Error::new(Code::CannotShrink, refusal.message, ANEW),
            _ => refused_with_copies(refusal, replication_factor),
        }),
    }
}

pub(crate) async fn delete(State(admin): State<Admin>, Segments(name): Segments<String>) -> Result<StatusCode, Error> {
    admin.delete_topic(&name).await.map_err(refused)?;
    Ok(StatusCode::NO_CONTENT)
}

fn describe(topic: &daybook_cluster::Topic) -> Topic {
    Topic {
        name: topic.name.to_string(),
        id: topic.id.to_string(),
        internal: topic.is_internal(),
        partitions: topic.partitions,
        replication_factor: topic.replication_factor,
        config: topic.config.clone(),
    }
}

/// Kafka has one code for a number of copies that is wrong anywhere, and for one that this cluster is too small for.
fn refused_with_copies(refusal: Refusal, asked: Option<i16>) -> Error {
    if refusal.error == ResponseError::InvalidReplicationFactor && asked.is_none_or(|copies| copies > 0) {
        return Error::new(Code::NotEnoughBookies, refusal.message, "/api/v1/bookies lists those that are registered");
    }
    refused(refusal)
}

pub(crate) fn refused(Refusal { error, message }: Refusal) -> Error {
    use ResponseError::*;
    let (code, hint) = match error {
        UnknownTopicOrPartition => (Code::UnknownTopic, "/api/v1/topics lists those that do"),
        TopicAlreadyExists => (Code::TopicExists, "Change it with PATCH, or choose another name"),
        InvalidTopicException | InvalidRequest => (Code::InvalidValue, "Choose another name"),
        InvalidPartitions | InvalidReplicationFactor | PolicyViolation => (Code::InvalidValue, "Give another number"),
        InvalidConfig => (Code::InvalidValue, "docs/settings.md lists a topic's keys, and what each takes"),
        TopicDeletionDisabled => (Code::Forbidden, "Restart the brokers with delete.topic.enable=true"),
        RequestTimedOut => {
            (Code::Unavailable, "Check that etcd is healthy, and ask again. A change may have been made")
        }
        _ => (Code::Internal, "Look in the logs of the broker and of etcd"),
    };
    Error::new(code, message, hint)
}
