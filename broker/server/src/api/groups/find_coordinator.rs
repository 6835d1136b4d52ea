//! FindCoordinator: the owner of a group's or a transactional id's partition, in a topic that is created on first use.

use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_cluster::{Cluster, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic};
use daybook_coordinator::partition_for;
use daybook_wire::messages::find_coordinator_response::Coordinator;
use daybook_wire::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use daybook_wire::{ResponseError, StrBytes};

use super::text;
use crate::api::Context;
use crate::api::admin::Creator;
use crate::complaints::Complaints;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=6;
const MANY_KEYS_FROM: i16 = 4;
const GROUP_KEY: i8 = 0;
const TRANSACTION_KEY: i8 = 1;

#[derive(Clone)]
pub(super) struct Finder {
    cluster: Cluster,
    creator: Creator,
    /// Clients retry this request many times a second and show nothing, so the causes go in the log.
    complaints: Arc<Complaints>,
}

pub(super) async fn handle(
    finder: Finder,
    context: Context,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    let topic = match request.key_type {
        GROUP_KEY => finder.ensure(OFFSETS_TOPIC, "group").await,
        TRANSACTION_KEY => finder.ensure(TRANSACTIONS_TOPIC, "transaction").await,
        _ => Err(refusal(ResponseError::InvalidRequest, "Daybook has no share groups.")),
    };
    let find = |key: StrBytes| match &topic {
        Ok(topic) => finder.find(topic, &key, &context.listener).with_key(key),
        Err(refusal) => refusal.clone().with_key(key),
    };
    let response = FindCoordinatorResponse::default();
    if context.version >= MANY_KEYS_FROM {
        return response.with_coordinators(request.coordinator_keys.into_iter().map(find).collect());
    }
    let found = find(request.key);
    // In these versions, Kafka spells out that there is no error.
    let message = if found.error_code == 0 { Some("NONE".into()) } else { found.error_message };
    (response.with_node_id(found.node_id).with_host(found.host).with_port(found.port))
        .with_error_code(found.error_code)
        .with_error_message(message)
}

impl Finder {
    pub(super) fn new(cluster: Cluster, creator: Creator) -> Self {
        Self { cluster, creator, complaints: Arc::default() }
    }

    /// The topic in which coordinators of this `kind` keep their state.
    async fn ensure(&self, topic: &str, kind: &str) -> Result<Arc<Topic>, Coordinator> {
        self.creator.ensure(topic, None).await.map_err(|cause| {
            let complaint = format!("No {kind} can be served until {topic} is created. {}", cause.message);
            if self.complaints.is_news(&complaint) {
                tracing::warn!("{complaint}");
            }
            refusal(ResponseError::CoordinatorNotAvailable, &complaint)
        })
    }

    fn find(&self, topic: &Topic, key: &str, listener: &str) -> Coordinator {
        let view = self.cluster.view();
        let leader = topic.partition(partition_for(key, topic.partitions)).and_then(|partition| view.leader(partition));
        match leader.and_then(|leader| Some((leader.broker.id, leader.broker.listener(listener)?))) {
            Some((id, address)) => Coordinator::default()
                .with_node_id(id.0.into())
                .with_host(text(&address.host))
                .with_port(address.port.into()),
            None => refusal(ResponseError::CoordinatorNotAvailable, "No broker on this listener has the key now."),
        }
    }
}

fn refusal(error: ResponseError, message: &str) -> Coordinator {
    let nowhere = Coordinator::default().with_node_id((-1).into()).with_port(-1);
    nowhere.with_error_code(error.code()).with_error_message(Some(text(message)))
}
