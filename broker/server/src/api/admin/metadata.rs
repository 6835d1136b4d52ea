//! Metadata, which also creates the topics that a client expects to exist.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, INTERNAL_TOPICS, PartitionId, Topic, TopicId};
use daybook_ledger::Client;
use daybook_settings::topic::MAX_PARTITIONS;
use daybook_wire::messages::metadata_request::MetadataRequestTopic;
use daybook_wire::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use daybook_wire::messages::{BrokerId, MetadataRequest, MetadataResponse, TopicName};
use daybook_wire::{ResponseError, StrBytes};

use super::brokers::{Reachable, cluster_operations};
use super::each::{concurrently, distinct};
use super::replicas::{Layout, Replicas, Unled};
use super::{Creator, rules};
use crate::api::Context;
use crate::partitions::Partitions;
use crate::security::Access;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=13;

/// Versions 10 and 11 have a field for a topic's id, but no way to answer for one that is unknown.
const IDS_FROM: i16 = 12;

/// The most topics that one request creates. The rest are created when the client asks again.
const MAX_CREATED_TOPICS: i32 = 64;

#[derive(Clone)]
pub(super) struct Parts {
    pub(super) partitions: Partitions,
    pub(super) bookies: Client,
    /// `None` unless `auto.create.topics.enable` is set.
    pub(super) creator: Option<Creator>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Wanted {
    Name(TopicName),
    Id(TopicId),
}

pub(super) async fn handle(parts: Parts, context: Context, request: MetadataRequest) -> MetadataResponse {
    let Parts { partitions, bookies, creator } = parts;
    let (cluster, access) = (partitions.cluster(), &context.access);
    // Version 0 has no null, and asks for every topic by naming none.
    let topics = request.topics.filter(|topics| context.version > 0 || !topics.is_empty());
    if let Some(refusal) = topics.as_deref().filter(|_| context.version < IDS_FROM).and_then(refuse_ids) {
        return refusal;
    }
    let mut wanted = topics.map(wanted);
    let fresh = cluster.refresh().await;
    let creator = creator.filter(|_| fresh && request.allow_auto_topic_creation);
    let (mut denied, mut failures) = (Vec::new(), HashMap::new());
    if let Some(wanted) = &mut wanted {
        for each in std::mem::take(wanted) {
            match denial(cluster, access, &each, creator.is_some()).await {
                Some(denial) => denied.push(denial),
                None => wanted.push(each),
            }
        }
        if let Some(creator) = &creator {
            failures = create_missing(cluster, creator, access, wanted).await;
        }
    }
    let mut response = MetadataResponse::default();
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = cluster_operations(access).await;
    }

    let writable_bookies = bookies.writable_bookies();
    let (me, view) = (cluster.me(), cluster.view());
    let reachable = Reachable::through(&context.listener, &me, &view);
    let layout = Layout { view: &view, reachable: &reachable, here: &partitions, writable_bookies };
    let answer = Answer { layout, access, version: context.version, fresh };
    let mut topics: Vec<_> = match wanted {
        Some(wanted) => wanted.into_iter().map(|wanted| answer.wanted(wanted, &failures)).collect(),
        None => view.topics().filter(|topic| answer.shows(topic)).map(|topic| answer.topic(topic)).collect(),
    };
    if request.include_topic_authorized_operations {
        for topic in &mut topics {
            if let Some(name) = &topic.name {
                topic.topic_authorized_operations = access.operations(Resource::topic(name));
            }
        }
    }
    topics.append(&mut denied);
    let brokers = reachable.brokers.iter().map(|(broker, address)| {
        MetadataResponseBroker::default()
            .with_node_id(broker.id.0.into())
            .with_host(address.host.clone().into())
            .with_port(address.port.into())
            .with_rack(broker.zone.clone().map(StrBytes::from))
    });
    response
        .with_brokers(brokers.collect())
        .with_cluster_id(Some(cluster.cluster_id().to_string().into()))
        .with_controller_id(reachable.controller.0.into())
        .with_topics(topics)
}

/// The answer to a whole request, if it asks for any topic by id.
fn refuse_ids(topics: &[MetadataRequestTopic]) -> Option<MetadataResponse> {
    let refuse = |topic: &MetadataRequestTopic| {
        MetadataResponseTopic::default()
            .with_name(Some(topic.name.clone().unwrap_or_default()))
            .with_topic_id(topic.topic_id)
            .with_error_code(ResponseError::InvalidRequest.code())
    };
    let has_ids = topics.iter().any(|topic| topic.name.is_none() || !topic.topic_id.is_nil());
    has_ids.then(|| MetadataResponse::default().with_topics(topics.iter().map(refuse).collect()))
}

fn wanted(topics: Vec<MetadataRequestTopic>) -> Vec<Wanted> {
    let topics = topics.into_iter().map(|topic| match (topic.name, topic.topic_id.is_nil()) {
        (Some(name), true) => Wanted::Name(name),
        _ => Wanted::Id(TopicId(topic.topic_id)),
    });
    distinct(topics.collect(), Wanted::clone).into_iter().map(|(wanted, _)| wanted).collect()
}

/// The answer for a topic that the user may not describe, or that is missing and the user may not create.
async fn denial(cluster: &Cluster, access: &Access, wanted: &Wanted, creates: bool) -> Option<MetadataResponseTopic> {
    let denial = |name| failed(name, ResponseError::TopicAuthorizationFailed);
    match wanted {
        Wanted::Id(id) => {
            let name = cluster.view().topic_by_id(*id)?.name.clone();
            access.require(Operation::Describe, Resource::topic(&name)).await.err()?;
            Some(denial(None).with_topic_id(id.0))
        }
        Wanted::Name(name) if !access.permits(Operation::Describe, Resource::topic(name)).await => {
            Some(denial(Some(name.clone())))
        }
        Wanted::Name(name) if creates && cluster.view().topic(name).is_none() => {
            access.require_unless(Operation::Create, Operation::Create, Resource::topic(name)).await.err()?;
            Some(denial(Some(name.clone())).with_is_internal(INTERNAL_TOPICS.contains(&&***name)))
        }
        Wanted::Name(_) => None,
    }
}

fn failed(name: Option<TopicName>, error: ResponseError) -> MetadataResponseTopic {
    MetadataResponseTopic::default().with_name(name).with_error_code(error.code())
}

/// Gives the error for each topic that could not be created.
async fn create_missing(
    cluster: &Cluster,
    creator: &Creator,
    access: &Access,
    wanted: &[Wanted],
) -> HashMap<TopicName, ResponseError> {
    let most = (MAX_PARTITIONS / creator.default_partitions()).clamp(1, MAX_CREATED_TOPICS);
    let missing = wanted.iter().filter_map(|wanted| match wanted {
        Wanted::Name(name) if cluster.view().topic(name).is_none() && rules::check_name(name).is_ok() => {
            Some(name.clone())
        }
        _ => None,
    });
    // A topic may have been deleted since the user's rights were checked.
    let may_create = |name: &TopicName| {
        [Resource::topic(name), Resource::CLUSTER].into_iter().any(|it| access.sees(Operation::Create, it))
    };
    let failures = concurrently(missing.filter(may_create).take(most as usize).collect(), |name| async move {
        let refusal = creator.ensure(&name, None).await.err()?;
        // The response has no room for the reason.
        tracing::warn!(topic = ?&**name, %refusal, "cannot create a topic that a client has asked for");
        match refusal.error {
            ResponseError::RequestTimedOut | ResponseError::TopicAlreadyExists => {
                Some((name, ResponseError::LeaderNotAvailable))
            }
            error => Some((name, error)),
        }
    });
    failures.await.into_iter().flatten().collect()
}

struct Answer<'a> {
    layout: Layout<'a>,
    access: &'a Access,
    version: i16,
    /// The view has just caught up, so a topic that it lacks does not exist.
    fresh: bool,
}

impl Answer<'_> {
    fn shows(&self, topic: &Topic) -> bool {
        self.access.sees(Operation::Describe, Resource::topic(&topic.name))
    }

    fn wanted(&self, wanted: Wanted, failures: &HashMap<TopicName, ResponseError>) -> MetadataResponseTopic {
        let unknown = |error| if self.fresh { error } else { ResponseError::LeaderNotAvailable };
        match wanted {
            // One that has appeared since the user's rights were checked has not been checked.
            Wanted::Id(id) => match self.layout.view.topic_by_id(id).filter(|topic| self.shows(topic)) {
                Some(topic) => self.topic(topic),
                None => failed(None, unknown(ResponseError::UnknownTopicId)).with_topic_id(id.0),
            },
            Wanted::Name(name) => match self.layout.view.topic(&name) {
                Some(topic) => self.topic(topic),
                None => {
                    let error =
                        rules::check_name(&name).err().map(|refusal| refusal.error).or(failures.get(&name).copied());
                    let is_internal = INTERNAL_TOPICS.contains(&&**name);
                    failed(Some(name), error.unwrap_or(unknown(ResponseError::UnknownTopicOrPartition)))
                        .with_is_internal(is_internal)
                }
            },
        }
    }

    fn topic(&self, topic: &Topic) -> MetadataResponseTopic {
        MetadataResponseTopic::default()
            .with_name(Some(TopicName(topic.name.to_string().into())))
            .with_topic_id(topic.id.0)
            .with_is_internal(topic.is_internal())
            .with_partitions(topic.partition_ids().map(|id| self.partition(topic, id)).collect())
    }

    fn partition(&self, topic: &Topic, id: PartitionId) -> MetadataResponsePartition {
        let partition = MetadataResponsePartition::default()
            .with_partition_index(id.index)
            .with_leader_epoch(self.layout.epoch(id));
        let error = match self.layout.replicas(topic, id) {
            Ok(Replicas { leader, all, in_sync }) => {
                return partition.with_leader_id(leader).with_replica_nodes(all).with_isr_nodes(in_sync);
            }
            Err(Unled::Unreachable) if self.version >= 6 => ResponseError::ListenerNotFound,
            Err(_) => ResponseError::LeaderNotAvailable,
        };
        partition.with_leader_id(BrokerId(-1)).with_error_code(error.code())
    }
}
