//! WriteTxnMarkers: a coordinator ends transactions in partitions, or an administrator aborts one that hangs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use daybook_auth::{Operation, Resource};
use daybook_cluster::OFFSETS_TOPIC;
use daybook_log::AppendError;
use daybook_wire::messages::write_txn_markers_request::WritableTxnMarker;
use daybook_wire::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use daybook_wire::messages::{ProducerId, TopicName, WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use daybook_wire::{Marker, MarkerEpoch, Outcome, ResponseError};
use futures_util::future::{BoxFuture, join_all, ready};
use futures_util::{FutureExt, TryFutureExt};
use tokio::time::{Instant, timeout_at};

use crate::api::Context;
use crate::clock;
use crate::groups::Groups;
use crate::partitions::{Finder, Partitions, Served, TopicRef};
use crate::transactions::LATER_EPOCH_TAG;

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=1;
/// The request has no timeout of its own. This is less than a call to a peer may take, so a partition that is stuck
/// does not keep the coordinator from hearing of the others, which may belong to other transactions.
const TIMEOUT: Duration = Duration::from_secs(5);

type Writing<'a> = BoxFuture<'a, Result<(), ResponseError>>;
type Codes<'a> = BTreeMap<ProducerId, BTreeMap<&'a TopicName, BTreeMap<i32, i16>>>;

pub(super) async fn handle(
    (partitions, groups): (Partitions, Groups),
    context: Context,
    request: WriteTxnMarkersRequest,
) -> WriteTxnMarkersResponse {
    let allowed = context.access.require_unless(Operation::Alter, Operation::ClusterAction, Resource::CLUSTER).await;
    let (mut finder, deadline) = (Finder::new(&partitions), Instant::now() + TIMEOUT);
    let (mut places, mut writings) = (Vec::new(), Vec::new());
    for sent in &request.markers {
        let named = sent.topics.iter().flat_map(|topic| topic.partition_indexes.iter().map(|&it| (&topic.name, it)));
        for (topic, index) in named.collect::<BTreeSet<_>>() {
            let found = match allowed {
                Ok(()) => finder.find(&TopicRef::Name(topic.clone()), index).await,
                Err(denied) => Err(denied.into()),
            };
            let writing = found.and_then(|served| write(&served, sent, &groups));
            writings.push(timeout_at(deadline, writing.unwrap_or_else(|error| ready(Err(error)).boxed())));
            places.push((sent.producer_id, topic, index));
        }
    }

    let mut codes = Codes::new();
    for ((producer, topic, index), written) in places.into_iter().zip(join_all(writings).await) {
        let code = written.unwrap_or(Err(ResponseError::RequestTimedOut)).map_or_else(|error| error.code(), |()| 0);
        codes.entry(producer).or_default().entry(topic).or_default().insert(index, code);
    }
    respond(codes)
}

fn write<'a>(served: &Served, sent: &WritableTxnMarker, groups: &'a Groups) -> Result<Writing<'a>, ResponseError> {
    let marker = Marker {
        producer_id: sent.producer_id.0,
        producer_epoch: sent.producer_epoch,
        coordinator_epoch: sent.coordinator_epoch,
        outcome: if sent.transaction_result { Outcome::Commit } else { Outcome::Abort },
    };
    let epoch = match sent.unknown_tagged_fields.contains_key(&LATER_EPOCH_TAG) {
        true => MarkerEpoch::Later,
        false => MarkerEpoch::SameOrLater,
    };
    if marker.producer_id < 0 || marker.producer_epoch < 0 {
        return Err(ResponseError::InvalidRequest);
    } else if &*served.topic.name == OFFSETS_TOPIC {
        // The groups' coordinator holds the transaction's offsets, and must see the marker in the order of its writes.
        return Ok(groups.end_transaction(served.index, marker, epoch).boxed());
    } else if served.topic.is_internal() {
        return Err(ResponseError::InvalidTopicException);
    }
    let appending = served.log.append_marker(marker, epoch, clock::now_ms()).map_err(AppendError::code)?;
    Ok(appending.map_ok(drop).map_err(AppendError::code).boxed())
}

fn respond(codes: Codes<'_>) -> WriteTxnMarkersResponse {
    let partition =
        |(index, code)| WritableTxnMarkerPartitionResult::default().with_partition_index(index).with_error_code(code);
    let topic = |(name, codes): (&TopicName, BTreeMap<_, _>)| {
        let partitions = codes.into_iter().map(partition).collect();
        WritableTxnMarkerTopicResult::default().with_name(name.clone()).with_partitions(partitions)
    };
    let markers = codes.into_iter().map(|(producer, topics)| {
        let topics = topics.into_iter().map(topic).collect();
        WritableTxnMarkerResult::default().with_producer_id(producer).with_topics(topics)
    });
    WriteTxnMarkersResponse::default().with_markers(markers.collect())
}
