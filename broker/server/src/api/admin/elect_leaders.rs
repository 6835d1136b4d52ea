//! ElectLeaders. The controller needs no prompting to give a partition a leader, or the one that it prefers. So this
//! only waits for any election that is due, and says how it went.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Cluster, PartitionId, View};
use daybook_wire::ResponseError;
use daybook_wire::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use daybook_wire::messages::{ElectLeadersRequest, ElectLeadersResponse, TopicName};

use super::Refusal;
use super::each::await_leaders;
use super::refusal::status;
use crate::api::Context;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

/// Topics, each with the indexes of some of its partitions.
type Wanted = Vec<(TopicName, Vec<i32>)>;

pub(super) async fn handle(cluster: Cluster, context: Context, request: ElectLeadersRequest) -> ElectLeadersResponse {
    let (kind, every_partition) = (request.election_type, request.topic_partitions.is_none());
    let ready = match (context.access.require(Operation::Alter, Resource::CLUSTER).await, kind) {
        (Err(denied), _) => Err(denied.into()),
        (_, PREFERRED | UNCLEAN) => cluster.catch_up().await.map_err(Refusal::from),
        _ => Err(Refusal::invalid_request(format!("{kind} is not a type of election"))),
    };
    let wanted: Wanted = match request.topic_partitions {
        Some(topics) => topics.into_iter().map(|topic| (topic.topic, topic.partitions)).collect(),
        None if ready.is_ok() => (cluster.view().topics())
            .map(|topic| (TopicName(topic.name.to_string().into()), (0..topic.partitions).collect()))
            .collect(),
        None => Vec::new(),
    };
    if let Err(refusal) = ready {
        // Version 0 has no error for the whole.
        let code = if context.version > 0 { refusal.error.code() } else { 0 };
        return answer(wanted, |_, _| Some(Err(refusal.clone()))).with_error_code(code);
    }

    let due: BTreeMap<_, _> = {
        let view = cluster.view();
        let named = wanted.iter().filter_map(|(name, indexes)| Some((view.topic(name)?, indexes)));
        let ids = named
            .flat_map(|(topic, indexes)| indexes.iter().filter_map(move |&it| Some((topic.partition(it)?, topic))));
        ids.filter(|&(id, _)| !is_elected(&view, id, kind)).map(|(id, topic)| (id, topic.clone())).collect()
    };
    let mut topics: Vec<_> = due.values().cloned().collect();
    topics.dedup_by_key(|topic| topic.id);
    await_leaders(&cluster, topics, request.timeout_ms).await;

    let view = cluster.view();
    answer(wanted, |name, index| {
        let (error, message) = match view.topic(name).and_then(|topic| topic.partition(index)) {
            None => (ResponseError::UnknownTopicOrPartition, "there is no such partition"),
            Some(id) if !due.contains_key(&id) && every_partition => return None,
            Some(id) if !due.contains_key(&id) => (ResponseError::ElectionNotNeeded, "it has that leader already"),
            Some(id) if is_elected(&view, id, kind) => return Some(Ok(())),
            Some(_) if kind == PREFERRED => (ResponseError::PreferredLeaderNotAvailable, "that broker is not serving"),
            Some(_) => (ResponseError::EligibleLeadersNotAvailable, "no broker has taken the partition yet"),
        };
        Some(Err(Refusal::new(error, message)))
    })
}

/// A partition without a list of replicas prefers whichever leader it has.
fn is_elected(view: &View, id: PartitionId, kind: i8) -> bool {
    let preferred = view.assigned(id).first().filter(|_| kind == PREFERRED);
    view.leader(id).is_some_and(|leader| preferred.is_none_or(|&preferred| preferred == leader.broker.id))
}

/// A partition for which `outcome` has none is left out.
fn answer(wanted: Wanted, outcome: impl Fn(&str, i32) -> Option<Result<(), Refusal>>) -> ElectLeadersResponse {
    let results = wanted.into_iter().map(|(name, indexes)| {
        let partitions = indexes.into_iter().filter_map(|index| {
            let (code, message) = status(&outcome(&name, index)?);
            Some(PartitionResult::default().with_partition_id(index).with_error_code(code).with_error_message(message))
        });
        ReplicaElectionResult::default().with_partition_result(partitions.collect()).with_topic(name)
    });
    ElectLeadersResponse::default().with_replica_election_results(results.collect())
}
