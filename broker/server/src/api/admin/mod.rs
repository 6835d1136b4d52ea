//! The APIs that describe the cluster and manage its topics. Any broker serves them, not only the controller.
//!
//! - Each request first catches up with metadata, so it sees whatever an earlier call to any broker has done.
//! - While the metadata store is away, what is known is still described, and nothing is said not to exist.
//! - A topic or resource that a request names twice is answered once, so an answer is never larger than the cluster.

mod brokers;
mod create_partitions;
mod create_topics;
mod creator;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod each;
mod handle;
mod incremental_alter_configs;
mod metadata;
mod refusal;
mod repair;
mod rules;

use std::sync::Arc;

use daybook_ledger::Client;

pub(crate) use creator::Creator;
pub use creator::Wanted;
pub use handle::{Admin, Change};
pub use refusal::Refusal;
pub use repair::RepairError;
pub(crate) use rules::{check_name, check_partition_limit};

use crate::api::Route;
use crate::partitions::Partitions;
use crate::settings::BrokerSettings;

pub(crate) fn routes(
    partitions: &Partitions,
    creator: &Creator,
    bookies: &Client,
    settings: &Arc<BrokerSettings>,
) -> Vec<Route> {
    let (cluster, admin, defaults) = (partitions.cluster(), settings.admin, &settings.topics);
    let for_metadata = metadata::Parts {
        partitions: partitions.clone(),
        bookies: bookies.clone(),
        creator: admin.auto_create_topics.then(|| creator.clone()),
    };
    vec![
        Route::new(metadata::VERSIONS, for_metadata, metadata::handle),
        Route::new(describe_cluster::VERSIONS, cluster.clone(), describe_cluster::handle),
        Route::new(
            create_topics::VERSIONS,
            (cluster.clone(), creator.clone(), defaults.clone()),
            create_topics::handle,
        ),
        Route::new(create_partitions::VERSIONS, cluster.clone(), create_partitions::handle),
        Route::new(delete_topics::VERSIONS, (cluster.clone(), admin), delete_topics::handle),
        Route::new(describe_configs::VERSIONS, (cluster.clone(), settings.clone()), describe_configs::handle),
        Route::new(
            incremental_alter_configs::VERSIONS,
            (cluster.clone(), defaults.clone()),
            incremental_alter_configs::handle,
        ),
    ]
}
