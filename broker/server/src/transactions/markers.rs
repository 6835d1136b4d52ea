//! Gets the markers of a decided transaction into its partitions, wherever those are and however long it takes.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{BrokerId, Cluster};
use daybook_coordinator::transactions::{Markers, Partitions, Version};
use daybook_wire::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use daybook_wire::messages::{TopicName, WriteTxnMarkersRequest};
use daybook_wire::{Outcome, ResponseError};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::LATER_EPOCH_TAG;
use super::batches::{Batches, Errand, MAX_REQUEST_WEIGHT, Outcomes};
use crate::peers::Peers;

const VERSIONS: RangeInclusive<i16> = 1..=1;
const FIRST_RETRY: Duration = Duration::from_millis(10);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);
/// Markers that take this long are worth a line in the log, and another each time that the delay has doubled.
const OVERDUE: Duration = Duration::from_secs(10);

pub(super) struct Courier {
    cluster: Cluster,
    batches: Arc<Batches<WritableTxnMarker>>,
}

/// What came of one try at every partition.
#[derive(Default)]
struct Round {
    done: Partitions,
    /// One of those that are not done, and why.
    failure: Option<(String, i32, ResponseError)>,
}

impl Courier {
    pub(super) fn new(cluster: Cluster, peers: Peers) -> Self {
        Self { cluster, batches: Batches::new(peers) }
    }

    /// Tells `report` of the partitions as they are done, and returns when it fails or has been told of them all.
    pub(super) async fn deliver(
        &self,
        markers: &Markers,
        coordinator_epoch: i32,
        report: impl Fn(&Partitions) -> Result<(), ResponseError>,
    ) -> Result<(), ResponseError> {
        let mut marker = WritableTxnMarker::default()
            .with_producer_id(markers.producer.id.0.into())
            .with_producer_epoch(markers.producer.epoch)
            .with_transaction_result(markers.outcome == Outcome::Commit)
            .with_coordinator_epoch(coordinator_epoch);
        if markers.version == Version::Second {
            marker.unknown_tagged_fields.insert(LATER_EPOCH_TAG, Default::default());
        }
        let (mut remaining, started) = (markers.partitions.clone(), Instant::now());
        let (mut retry, mut overdue) = (FIRST_RETRY, OVERDUE);
        loop {
            let Round { done, failure } = self.try_all(&marker, &remaining).await;
            report(&done)?;
            let Some((topic, partition, cause)) = failure else { return Ok(()) };
            done.iter().for_each(|(topic, index)| remaining.remove(topic, index));
            if started.elapsed() >= overdue {
                let (id, waited) = (&markers.id, started.elapsed());
                tracing::warn!(?id, ?topic, partition, ?cause, ?waited, "cannot end a transaction in a partition yet");
                overdue = waited * 2;
            }
            sleep(retry).await;
            retry = SLOWEST_RETRY.min(retry * 2);
        }
    }

    async fn try_all(&self, marker: &WritableTxnMarker, partitions: &Partitions) -> Round {
        let mut round = Round::default();
        let by_broker = self.locate(partitions, &mut round).await;
        let parcels = by_broker
            .iter()
            .flat_map(|(&broker, partitions)| partitions.chunks(MAX_REQUEST_WEIGHT).map(move |chunk| (broker, chunk)));
        let sending = parcels.map(|(broker, parcel)| async move {
            (parcel, self.batches.send(broker, addressed(marker, parcel)).await.unwrap_or_default())
        });
        for (parcel, outcomes) in join_all(sending.collect::<Vec<_>>()).await {
            for (place, &(topic, index)) in parcel.iter().enumerate() {
                round.note(topic, index, outcomes.get(place).copied().unwrap_or(Err(ResponseError::NetworkException)));
            }
        }
        round
    }

    /// Sorts the partitions by leader, and notes in `round` those that have none.
    async fn locate<'a>(
        &self,
        partitions: &'a Partitions,
        round: &mut Round,
    ) -> BTreeMap<BrokerId, Vec<(&'a str, i32)>> {
        let all_known = {
            let view = self.cluster.view();
            partitions.iter().all(|(topic, index)| view.topic(topic).is_some_and(|it| it.partition(index).is_some()))
        };
        // A view that lags would take a new topic for a deleted one, and leave the transaction open in it for ever.
        let fresh = !all_known && self.cluster.catch_up().await.is_ok();
        let (view, mut by_broker) = (self.cluster.view(), BTreeMap::<_, Vec<_>>::new());
        for (topic, index) in partitions.iter() {
            match view.topic(topic).and_then(|topic| topic.partition(index)).map(|id| view.leader(id)) {
                Some(Some(leader)) => by_broker.entry(leader.broker.id).or_default().push((topic, index)),
                None if fresh => round.note(topic, index, Ok(())),
                Some(None) | None => round.note(topic, index, Err(ResponseError::LeaderNotAvailable)),
            }
        }
        by_broker
    }
}

impl Round {
    fn note(&mut self, topic: &str, index: i32, outcome: Result<(), ResponseError>) {
        match outcome {
            // A partition that has seen a later epoch of the producer will never take this marker, and nor will one of
            // a topic that holds no transactions.
            Ok(()) | Err(ResponseError::InvalidProducerEpoch | ResponseError::InvalidTopicException) => {
                self.done.insert(topic, index);
            }
            // That includes a coordinator's epoch that is too old: this coordinator is about to hear so, and end.
            Err(cause) => _ = self.failure.get_or_insert_with(|| (topic.into(), index, cause)),
        }
    }
}

fn addressed(marker: &WritableTxnMarker, partitions: &[(&str, i32)]) -> WritableTxnMarker {
    let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|run| {
        WritableTxnMarkerTopic::default()
            .with_name(TopicName(run[0].0.to_owned().into()))
            .with_partition_indexes(run.iter().map(|&(_, index)| index).collect())
    });
    marker.clone().with_topics(topics.collect())
}

impl Errand for WritableTxnMarker {
    fn weight(&self) -> usize {
        self.topics.iter().map(|topic| topic.partition_indexes.len()).sum()
    }

    async fn run(peers: &Peers, broker: BrokerId, markers: Vec<Self>) -> Option<Vec<Outcomes>> {
        let request = WriteTxnMarkersRequest::default().with_markers(markers);
        let response = peers.call(broker, VERSIONS, &request).await;
        let response = response.inspect_err(|error| tracing::debug!(%broker, %error, "cannot send markers")).ok()?;
        let mut codes = HashMap::new();
        for marker in &response.markers {
            for topic in &marker.topics {
                let key = |index| (marker.producer_id, &topic.name, index);
                codes.extend(topic.partitions.iter().map(|it| (key(it.partition_index), it.error_code)));
            }
        }
        let outcomes = request.markers.iter().map(|marker| {
            let partitions = marker.topics.iter().flat_map(|it| it.partition_indexes.iter().map(|&i| (&it.name, i)));
            let answered = partitions.map(|(topic, index)| codes.get(&(marker.producer_id, topic, index)));
            answered.map(|code| Some(ResponseError::try_from_code(*code?).map_or(Ok(()), Err))).collect()
        });
        outcomes.collect()
    }
}
