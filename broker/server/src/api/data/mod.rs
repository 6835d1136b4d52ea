//! The APIs that write and read partitions.
//!
//! - A write is acknowledged only once a quorum has synced it, whatever `acks` says.
//! - A consumer sees nothing past the high watermark, or with `read_committed` past the last stable offset.
//! - An answer that would make a consumer lose its place is given only after ownership is confirmed.

mod delete_records;
mod describe_producers;
mod fetch;
mod hints;
mod list_offsets;
mod offset_for_leader_epoch;
mod produce;
mod write_txn_markers;

use std::sync::Arc;

use daybook_log::{Isolation, ReadError};
use daybook_wire::ResponseError;

use super::Route;
use crate::groups::Groups;
use crate::partitions::{Partitions, Served};
use crate::settings::BrokerSettings;
use crate::transactions::Verifier;

pub(crate) fn routes(
    partitions: &Partitions,
    groups: &Groups,
    verifier: &Verifier,
    settings: &BrokerSettings,
    random: fastrand::Rng,
) -> Vec<Route> {
    let fetcher = Arc::new(fetch::Fetcher::new(partitions.clone(), settings, random));
    let (verifier, verify) = (verifier.clone(), settings.transactions.verify_partitions);
    let producing = Arc::new(produce::Producing { partitions: partitions.clone(), verifier, verify });
    vec![
        Route::overlapping(produce::VERSIONS, producing, produce::start).advertised_from(produce::ADVERTISED_FROM),
        Route::new(fetch::VERSIONS, fetcher, fetch::handle),
        Route::new(list_offsets::VERSIONS, partitions.clone(), list_offsets::handle),
        Route::new(offset_for_leader_epoch::VERSIONS, partitions.clone(), offset_for_leader_epoch::handle),
        Route::new(delete_records::VERSIONS, partitions.clone(), delete_records::handle),
        Route::new(describe_producers::VERSIONS, partitions.clone(), describe_producers::handle),
        Route::new(write_txn_markers::VERSIONS, (partitions.clone(), groups.clone()), write_txn_markers::handle),
    ]
}

/// A level that is unknown gets the stricter of the two.
fn isolation(level: i8) -> Isolation {
    if level == 0 { Isolation::Uncommitted } else { Isolation::Committed }
}

/// The code for a failed read from bookies. No response has room for its reason, so that goes in the log.
fn read_failure(served: &Served, error: &ReadError) -> ResponseError {
    if matches!(error, ReadError::Unavailable(_) | ReadError::Stored(_))
        && served.complaints.is_news(&error.to_string())
    {
        tracing::warn!(topic = &*served.topic.name, partition = served.index, "cannot read a partition: {error}");
    }
    error.code()
}
