//! Asks a transaction's coordinator, wherever it is, whether partitions may be written to.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{BrokerId, Cluster, TRANSACTIONS_TOPIC};
use daybook_coordinator::partition_for;
use daybook_wire::ResponseError;
use daybook_wire::messages::add_partitions_to_txn_request::{AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction};
use daybook_wire::messages::{AddPartitionsToTxnRequest, TopicName, TransactionalId};
use tokio::time::timeout;

use super::batches::{Batches, Errand, Outcomes};
use crate::peers::Peers;

const VERSIONS: RangeInclusive<i16> = 4..=5;
/// Covers the wait behind other errands too.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// Each of these in a transactional id counts as much as a partition, whose topic's name may be about as long.
const BYTES_PER_WEIGHT: usize = 256;

/// What a write needs of its coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    /// The client has added the partitions itself, as in the first version of transactions.
    Verify,
    /// Writing to a partition adds it, as in the second.
    Add,
}

#[derive(Clone)]
pub(crate) struct Verifier {
    cluster: Cluster,
    batches: Arc<Batches<AddPartitionsToTxnTransaction>>,
}

impl Verifier {
    pub(crate) fn new(cluster: Cluster, peers: Peers) -> Self {
        Self { cluster, batches: Batches::new(peers) }
    }

    /// An outcome for each of `partitions`, in order, within a bounded time. A partition that is not in the
    /// transaction gets `TRANSACTION_ABORTABLE`, and a fenced producer `INVALID_PRODUCER_EPOCH`.
    pub(crate) async fn check(
        &self,
        check: Check,
        transactional_id: &str,
        (producer_id, epoch): (i64, i16),
        partitions: &[(&str, i32)],
    ) -> Vec<Result<(), ResponseError>> {
        let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|run| {
            AddPartitionsToTxnTopic::default()
                .with_name(TopicName(run[0].0.to_owned().into()))
                .with_partitions(run.iter().map(|&(_, index)| index).collect())
        });
        let errand = AddPartitionsToTxnTransaction::default()
            .with_transactional_id(TransactionalId(transactional_id.to_owned().into()))
            .with_producer_id(producer_id.into())
            .with_producer_epoch(epoch)
            .with_verify_only(check == Check::Verify)
            .with_topics(topics.collect());
        let asking = async {
            let coordinator = self.find(transactional_id).await.ok_or(ResponseError::CoordinatorNotAvailable)?;
            let outcomes = self.batches.send(coordinator, errand).await;
            outcomes.filter(|outcomes| outcomes.len() == partitions.len()).ok_or(ResponseError::NetworkException)
        };
        let outcomes = timeout(CHECK_TIMEOUT, asking).await.unwrap_or(Err(ResponseError::NetworkException));
        outcomes.unwrap_or_else(|error| vec![Err(error); partitions.len()])
    }

    async fn find(&self, id: &str) -> Option<BrokerId> {
        let known = || {
            let view = self.cluster.view();
            let topic = view.topic(TRANSACTIONS_TOPIC)?;
            Some(view.leader(topic.partition(partition_for(id, topic.partitions))?)?.broker.id)
        };
        // Another broker may only just have created the topic for this producer.
        if known().is_none() {
            self.cluster.refresh().await;
        }
        known()
    }
}

impl Errand for AddPartitionsToTxnTransaction {
    fn weight(&self) -> usize {
        let partitions: usize = self.topics.iter().map(|topic| topic.partitions.len()).sum();
        1 + self.transactional_id.len() / BYTES_PER_WEIGHT + partitions
    }

    /// Two writes of one producer may share the request, so the answers are told apart by their order alone.
    async fn run(peers: &Peers, broker: BrokerId, errands: Vec<Self>) -> Option<Vec<Outcomes>> {
        let request = AddPartitionsToTxnRequest::default().with_transactions(errands);
        let response = peers.call(broker, VERSIONS, &request).await;
        let response =
            response.inspect_err(|error| tracing::debug!(%broker, %error, "cannot ask a coordinator")).ok()?;
        let outcome = |code| match ResponseError::try_from_code(code) {
            None => Ok(()),
            Some(ResponseError::ProducerFenced) => Err(ResponseError::InvalidProducerEpoch),
            Some(error) => Err(error),
        };
        let outcomes = response.results_by_transaction.iter().map(|result| {
            let partitions = result.topic_results.iter().flat_map(|topic| &topic.results_by_partition);
            partitions.map(|partition| outcome(partition.partition_error_code)).collect()
        });
        (outcomes.len() == request.transactions.len()).then(|| outcomes.collect())
    }
}
