//! Listing, creating, changing and deleting topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use daybook_admin::serve::{Body, Segments};
use daybook_admin::{Code, Error, NewTopic, Topic, TopicChange, Topics, did_you_mean};
use daybook_auth::Operation::{Alter, AlterConfigs, Create, Delete, Describe, DescribeConfigs};
use daybook_auth::Resource;
use daybook_server::{Access, Admin, Change, Refusal, Wanted};
use daybook_wire::ResponseError;

use crate::guard::require;
use crate::refusals::{of_a_change, refused};

pub(crate) async fn list(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
) -> Result<Json<Topics>, Error> {
    let topics = admin.topics().await.map_err(refused)?;
    let seen = topics.iter().filter(|topic| access.sees(Describe, Resource::topic(&topic.name)));
    Ok(Json(Topics { topics: seen.map(|topic| describe(topic, &access)).collect() }))
}

pub(crate) async fn get(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
) -> Result<Json<Topic>, Error> {
    require(&access, Describe, Resource::topic(&name)).await?;
    let topic = find(&admin, &access, &name).await?;
    Ok(Json(describe(&topic, &access)))
}

pub(crate) async fn create(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Body(NewTopic { name, partitions, replication_factor, config }): Body<NewTopic>,
) -> Result<(StatusCode, Json<Topic>), Error> {
    if !access.permits_quietly(Create, Resource::CLUSTER).await {
        require(&access, Create, Resource::topic(&name)).await?;
    }
    let created = admin.create_topic(&name, Wanted { partitions, replication_factor, config }).await;
    let topic = created.map_err(|refusal| refused_with_copies(refusal, replication_factor))?;
    Ok((StatusCode::CREATED, Json(describe(&topic, &access))))
}

pub(crate) async fn change(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
    Body(TopicChange { partitions, replication_factor, config, unassign }): Body<TopicChange>,
) -> Result<Json<Topic>, Error> {
    const ANEW: &str = "Leave it as it is, or create another topic and move its clients there";
    let needs = [
        (true, Describe, Resource::topic(&name)),
        (partitions.is_some(), Alter, Resource::topic(&name)),
        (!config.is_empty(), AlterConfigs, Resource::topic(&name)),
        // In Kafka these are reassignments.
        (replication_factor.is_some() || unassign, Alter, Resource::CLUSTER),
    ];
    for (is_needed, operation, resource) in needs {
        if is_needed {
            require(&access, operation, resource).await?;
        }
    }
    match admin.change_topic(&name, &Change { partitions, replication_factor, config, unassign }).await {
        Ok(topic) => Ok(Json(describe(&topic, &access))),
        Err(refusal) => Err(match refusal.error {
            ResponseError::InvalidPartitions => Error::new(Code::CannotShrink, refusal.message, ANEW),
            _ => suggest(refused_with_copies(refusal, replication_factor), &admin, &access, &name),
        }),
    }
}

pub(crate) async fn delete(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
) -> Result<StatusCode, Error> {
    if !access.permits_quietly(Delete, Resource::CLUSTER).await {
        require(&access, Delete, Resource::topic(&name)).await?;
    }
    admin
        .delete_topic(&name)
        .await
        .map_err(|refusal| suggest(of_a_change(refused(refusal)), &admin, &access, &name))?;
    Ok(StatusCode::NO_CONTENT)
}

/// The caller has checked a right on `name`.
pub(crate) async fn find(admin: &Admin, access: &Access, name: &str) -> Result<Arc<daybook_cluster::Topic>, Error> {
    admin.topic(name).await.map_err(|refusal| suggest(refused(refusal), admin, access, name))
}

/// Gives the error for an unknown topic the nearest name that the asker may see.
pub(crate) fn suggest(error: Error, admin: &Admin, access: &Access, name: &str) -> Error {
    if error.code != Code::UnknownTopic {
        return error;
    }
    let names: Vec<_> = admin.cluster().view().topics().map(|topic| topic.name.clone()).collect();
    let seen = names.iter().map(|name| &**name).filter(|name| access.sees(Describe, Resource::topic(name)));
    Error::new(error.code, format!("the topic {name:?} does not exist"), did_you_mean(name, seen).unwrap_or(error.hint))
}

fn describe(topic: &daybook_cluster::Topic, access: &Access) -> Topic {
    let shows_config = access.sees(DescribeConfigs, Resource::topic(&topic.name));
    Topic {
        name: topic.name.to_string(),
        id: topic.id.to_string(),
        internal: topic.is_internal(),
        partitions: topic.partitions,
        replication_factor: topic.replication_factor,
        config: if shows_config { topic.config.clone() } else { BTreeMap::new() },
    }
}

/// Kafka has one code for a number of copies that is wrong anywhere, and for one that this cluster is too small for.
fn refused_with_copies(refusal: Refusal, asked: Option<i16>) -> Error {
    if refusal.error == ResponseError::InvalidReplicationFactor && asked.is_none_or(|copies| copies > 0) {
        return Error::new(Code::NotEnoughBookies, refusal.message, "/api/v1/bookies lists those that are registered");
    }
    of_a_change(refused(refusal))
}
