//! The APIs of transaction coordinators. Each file turns one API's messages into the coordinator's terms and back.
//!
//! A request's strings share its frame, so whatever a coordinator keeps is copied out of it.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod describe_transactions;
mod end_txn;
mod init_producer_id;
mod list_transactions;

use daybook_cluster::Cluster;
use daybook_wire::ResponseError;

use crate::api::Route;
use crate::api::admin::Creator;
use crate::settings::TransactionSettings;
use crate::transactions::Transactions;

/// How many of one request's transactions are dealt with at a time.
const MAX_SIDE_BY_SIDE: usize = 1024;

pub(crate) fn routes(
    transactions: &Transactions,
    cluster: &Cluster,
    creator: &Creator,
    settings: TransactionSettings,
) -> Vec<Route> {
    let transactions = || transactions.clone();
    vec![
        Route::new(init_producer_id::VERSIONS, (transactions(), settings.max_timeout), init_producer_id::handle),
        Route::new(add_partitions_to_txn::VERSIONS, (transactions(), cluster.clone()), add_partitions_to_txn::handle),
        Route::new(add_offsets_to_txn::VERSIONS, (transactions(), creator.clone()), add_offsets_to_txn::handle),
        Route::new(end_txn::VERSIONS, transactions(), end_txn::handle),
        Route::new(describe_transactions::VERSIONS, transactions(), describe_transactions::handle),
        Route::new(list_transactions::VERSIONS, transactions(), list_transactions::handle),
    ]
}

/// The code of `error`, for a client that may be older than `PRODUCER_FENCED`.
fn code(error: ResponseError, knows_fenced: bool) -> i16 {
    match error {
        ResponseError::ProducerFenced if !knows_fenced => ResponseError::InvalidProducerEpoch.code(),
        error => error.code(),
    }
}
