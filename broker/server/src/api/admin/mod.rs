//! The APIs that describe the cluster and manage its topics. Any broker serves them, not only the controller.
//!
//! - Each request first catches up with metadata, so it sees whatever an earlier call to any broker has done.
//! - While the metadata store is away, what is known is still described, and nothing is said not to exist.
//! - What a request names twice is described once, so no answer is larger than both the cluster and its request.

mod alter_configs;
mod alter_partition_reassignments;
mod assignment;
mod brokers;
mod create_partitions;
mod create_topics;
mod creator;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_log_dirs;
mod describe_topic_partitions;
mod each;
mod elect_leaders;
mod handle;
mod incremental_alter_configs;
mod list_config_resources;
mod list_partition_reassignments;
mod metadata;
mod reconfigure;
mod refusal;
mod repair;
mod replicas;
mod resources;
mod rules;
mod users;

use daybook_ledger::Client;

pub(crate) use creator::Creator;
pub use creator::Wanted;
pub use handle::{Admin, Change};
pub use refusal::Refusal;
pub(crate) use refusal::status;
pub use repair::RepairError;
pub(crate) use rules::{check_name, check_partition_limit};
pub use users::{PasswordChange, UserChange};

use crate::api::Route;
use crate::partitions::Partitions;
use crate::settings::Live;

pub(crate) fn routes(partitions: &Partitions, creator: &Creator, bookies: &Client, live: &Live) -> Vec<Route> {
    let (cluster, admin) = (partitions.cluster(), live.current().admin);
    let for_metadata = metadata::Parts {
        partitions: partitions.clone(),
        bookies: bookies.clone(),
        creator: admin.auto_create_topics.then(|| creator.clone()),
    };
    let for_pages = describe_topic_partitions::Parts {
        partitions: partitions.clone(),
        bookies: bookies.clone(),
        max_page_partitions: admin.max_page_partitions,
    };
    let (creating, configuring) = ((cluster.clone(), creator.clone()), (cluster.clone(), live.clone()));
    vec![
        Route::new(metadata::VERSIONS, for_metadata, metadata::handle),
        Route::new(describe_cluster::VERSIONS, cluster.clone(), describe_cluster::handle),
        Route::new(create_topics::VERSIONS, creating.clone(), create_topics::handle),
        Route::new(create_partitions::VERSIONS, cluster.clone(), create_partitions::handle),
        Route::new(delete_topics::VERSIONS, (cluster.clone(), admin), delete_topics::handle),
        Route::new(describe_configs::VERSIONS, configuring.clone(), describe_configs::handle),
        Route::new(incremental_alter_configs::VERSIONS, configuring.clone(), incremental_alter_configs::handle),
        Route::new(alter_configs::VERSIONS, configuring, alter_configs::handle),
        Route::new(list_config_resources::VERSIONS, cluster.clone(), list_config_resources::handle),
        Route::new(describe_topic_partitions::VERSIONS, for_pages, describe_topic_partitions::handle),
        Route::new(describe_log_dirs::VERSIONS, partitions.clone(), describe_log_dirs::handle),
        Route::new(elect_leaders::VERSIONS, cluster.clone(), elect_leaders::handle),
        Route::new(alter_partition_reassignments::VERSIONS, creating, alter_partition_reassignments::handle),
        Route::new(list_partition_reassignments::VERSIONS, cluster.clone(), list_partition_reassignments::handle),
    ]
}
