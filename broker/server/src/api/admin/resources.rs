//! The things that have settings.

use daybook_auth::Operation;
use daybook_cluster::{Cluster, Scope};

use super::Refusal;
use crate::security::Access;

// Kafka's numbers.
pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
const BROKER_LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;
const GROUP: i8 = 32;

pub(super) enum Resource<'a> {
    Topic(&'a str),
    /// All of them, or this one.
    Brokers(Scope),
    Group,
}

pub(super) fn check_type(resource_type: i8) -> Result<(), Refusal> {
    let is_known = [TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP].contains(&resource_type);
    is_known.then_some(()).ok_or_else(|| Refusal::invalid_request(format!("{resource_type} is not a type of resource")))
}

/// Whatever is neither a topic nor a group belongs to the cluster.
pub(super) async fn require(
    access: &Access,
    operation: Operation,
    resource_type: i8,
    name: &str,
) -> Result<(), Refusal> {
    check_type(resource_type)?;
    let resource = match resource_type {
        TOPIC => daybook_auth::Resource::topic(name),
        GROUP => daybook_auth::Resource::group(name),
        _ => daybook_auth::Resource::CLUSTER,
    };
    Ok(access.require(operation, resource).await?)
}

pub(super) fn identify<'a>(cluster: &Cluster, resource_type: i8, name: &'a str) -> Result<Resource<'a>, Refusal> {
    check_type(resource_type)?;
    let id = cluster.id();
    let problem = match resource_type {
        TOPIC => return Ok(Resource::Topic(name)),
        BROKER if name.is_empty() => return Ok(Resource::Brokers(Scope::Cluster)),
        BROKER if name.parse() == Ok(id.0) => return Ok(Resource::Brokers(Scope::Broker(id))),
        GROUP if !name.is_empty() => return Ok(Resource::Group),
        BROKER => format!("this is broker {id}, and only broker {name:?} can answer for its settings"),
        GROUP => "a group's name cannot be empty".into(),
        BROKER_LOGGER => "a broker has no loggers to name: start it with --log-level".into(),
        _ => "brokers collect no metrics from clients, so there are no subscriptions to them".into(),
    };
    Err(Refusal::invalid_request(problem))
}
