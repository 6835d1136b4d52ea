//! The APIs of consumer groups. Each file turns one API's messages into the coordinator's terms and back.
//!
//! A request's strings and bytes share its frame, so whatever a coordinator keeps is copied out of it.

mod consumer_group_describe;
mod consumer_group_heartbeat;
mod delete_groups;
mod describe_groups;
mod find_coordinator;
mod heartbeat;
mod join_group;
mod known;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;
mod txn_offset_commit;

use daybook_cluster::Cluster;
use daybook_coordinator::{Client, Identity};
use daybook_wire::{ResponseError, StrBytes};
use futures_util::{StreamExt, stream};

use crate::api::admin::Creator;
use crate::api::{Context, Route};
use crate::groups::{Catalog, Groups};
use crate::security::Security;
use crate::settings::BrokerSettings;
use crate::transactions::Verifier;

pub(crate) fn routes(
    groups: &Groups,
    cluster: &Cluster,
    creator: &Creator,
    verifier: &Verifier,
    security: &Security,
    settings: &BrokerSettings,
) -> Vec<Route> {
    let transactional = txn_offset_commit::Parts {
        groups: groups.clone(),
        cluster: cluster.clone(),
        verifier: verifier.clone(),
        verifies: settings.transactions.verify_partitions,
    };
    let finder = find_coordinator::Finder::new(cluster.clone(), creator.clone());
    let catalog = Catalog::new(cluster.clone(), security.clone());
    vec![
        Route::new(find_coordinator::VERSIONS, finder, find_coordinator::handle),
        Route::new(join_group::VERSIONS, groups.clone(), join_group::handle),
        Route::new(sync_group::VERSIONS, groups.clone(), sync_group::handle),
        Route::new(heartbeat::VERSIONS, groups.clone(), heartbeat::handle),
        Route::new(leave_group::VERSIONS, groups.clone(), leave_group::handle),
        Route::new(offset_commit::VERSIONS, (groups.clone(), cluster.clone()), offset_commit::handle),
        Route::new(offset_fetch::VERSIONS, (groups.clone(), cluster.clone()), offset_fetch::handle),
        Route::new(txn_offset_commit::VERSIONS, transactional, txn_offset_commit::handle),
        Route::new(offset_delete::VERSIONS, (groups.clone(), cluster.clone()), offset_delete::handle),
        Route::new(delete_groups::VERSIONS, groups.clone(), delete_groups::handle),
        Route::new(list_groups::VERSIONS, groups.clone(), list_groups::handle),
        Route::new(describe_groups::VERSIONS, groups.clone(), describe_groups::handle),
        Route::new(consumer_group_heartbeat::VERSIONS, (groups.clone(), catalog), consumer_group_heartbeat::handle),
        Route::new(
            consumer_group_describe::VERSIONS,
            (groups.clone(), cluster.clone()),
            consumer_group_describe::handle,
        ),
    ]
}

fn client(context: &Context) -> Client {
    // The slash is how Java prints an address, and tools expect it.
    Client { id: context.client_id.to_string(), host: format!("/{}", context.client_address.ip()) }
}

fn identity(member: &StrBytes, instance: &Option<StrBytes>) -> Identity {
    Identity { member: member.as_str().into(), instance: instance.as_deref().map(Into::into) }
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

fn code(outcome: Result<(), ResponseError>) -> i16 {
    outcome.err().map_or(0, |error| error.code())
}

/// A request may name some hundred thousand groups, and a future for each would be a hundred times its size.
fn side_by_side<F: Future>(each: impl Iterator<Item = F>) -> impl Future<Output = Vec<F::Output>> {
    const MAX_AT_ONCE: usize = 256;
    stream::iter(each).buffered(MAX_AT_ONCE).collect()
}
