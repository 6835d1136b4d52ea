//! FindCoordinator: the owner of a group's or a transactional id's partition, in a topic that is created on first use.

use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic};
use daybook_coordinator::partition_for;
use daybook_wire::ResponseError;
use daybook_wire::messages::find_coordinator_response::Coordinator;
use daybook_wire::messages::{FindCoordinatorRequest, FindCoordinatorResponse};

use super::text;
use crate::api::Context;
use crate::api::admin::Creator;
use crate::complaints::Complaints;
use crate::security::Access;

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
    let has_many = context.version >= MANY_KEYS_FROM;
    let (mut topic, mut coordinators) = (None, Vec::new());
    for key in if has_many { request.coordinator_keys } else { vec![request.key] } {
        let found = async {
            let (name, kind) = admit(&context.access, request.key_type, &key).await?;
            // Only for one who is allowed, and once however many keys there are.
            let topic = match &topic {
                Some(topic) => topic,
                None => topic.insert(finder.ensure(name, kind).await),
            };
            Ok(finder.find(topic.as_ref().map_err(Coordinator::clone)?, &key, &context.listener))
        };
        coordinators.push(found.await.unwrap_or_else(|refusal: Coordinator| refusal).with_key(key));
    }
    let response = FindCoordinatorResponse::default();
    if has_many {
        return response.with_coordinators(coordinators);
    }
    let found = coordinators.remove(0);
    // In these versions, Kafka spells out that there is no error.
    let message = if found.error_code == 0 { Some("NONE".into()) } else { found.error_message };
    (response.with_node_id(found.node_id).with_host(found.host).with_port(found.port))
        .with_error_code(found.error_code)
        .with_error_message(message)
}

/// The topic in which the key's coordinator keeps its state, and the word for such a key.
async fn admit(access: &Access, key_type: i8, key: &str) -> Result<(&'static str, &'static str), Coordinator> {
    let (resource, place) = match key_type {
        GROUP_KEY => (Resource::group(key), (OFFSETS_TOPIC, "group")),
        TRANSACTION_KEY => (Resource::transactional_id(key), (TRANSACTIONS_TOPIC, "transaction")),
        _ => return Err(refusal(ResponseError::InvalidRequest, "Daybook has no share groups.")),
    };
    let required = access.require(Operation::Describe, resource).await;
    required.map(|()| place).map_err(|denied| refusal(denied.into(), &denied.to_string()))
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
