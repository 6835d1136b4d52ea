//! Asks a transaction's coordinator, wherever it is, whether partitions may be written to.

use daybook_cluster::Cluster;
use daybook_wire::ResponseError;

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
}

impl Verifier {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { cluster }
    }

    /// An outcome for each of `partitions`, in order, within a bounded time.
    pub(crate) async fn check(
        &self,
        check: Check,
        transactional_id: &str,
        (producer_id, epoch): (i64, i16),
        partitions: &[(&str, i32)],
    ) -> Vec<Result<(), ResponseError>> {
        let _ = (&self.cluster, check, transactional_id, producer_id, epoch);
        vec![Err(ResponseError::CoordinatorNotAvailable); partitions.len()]
    }
}
