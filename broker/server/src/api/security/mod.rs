//! The APIs that manage ACLs, passwords and quotas. Any broker serves them.
//!
//! - A request is allowed or refused whole, by a right on the cluster.
//! - What is described comes from the metadata store as of the request, so nothing is described while that is away.
//! - Every change is logged with who made it.

mod acls;
mod alter_client_quotas;
mod alter_user_scram_credentials;
mod create_acls;
mod delete_acls;
mod describe_acls;
mod describe_client_quotas;
mod describe_user_scram_credentials;
mod sasl;

use daybook_auth::{Operation, Resource};
use daybook_cluster::Cluster;
use daybook_wire::StrBytes;

use crate::api::admin::{Refusal, status};
use crate::api::{Context, Route};

pub(crate) fn routes(cluster: &Cluster) -> Vec<Route> {
    vec![
        Route::new(sasl::HANDSHAKE_VERSIONS, (), sasl::handshake),
        Route::new(sasl::AUTHENTICATE_VERSIONS, (), sasl::authenticate),
        Route::new(acls::VERSIONS, cluster.clone(), describe_acls::handle),
        Route::new(acls::VERSIONS, cluster.clone(), create_acls::handle),
        Route::new(acls::VERSIONS, cluster.clone(), delete_acls::handle),
        Route::new(describe_user_scram_credentials::VERSIONS, cluster.clone(), describe_user_scram_credentials::handle),
        Route::new(alter_user_scram_credentials::VERSIONS, cluster.clone(), alter_user_scram_credentials::handle),
        Route::new(describe_client_quotas::VERSIONS, cluster.clone(), describe_client_quotas::handle),
        Route::new(alter_client_quotas::VERSIONS, cluster.clone(), alter_client_quotas::handle),
    ]
}

/// In some of these answers, Kafka's message is empty rather than null when nothing is wrong.
fn status_never_null<T>(result: &Result<T, Refusal>) -> (i16, Option<StrBytes>) {
    let (code, message) = status(result);
    (code, Some(message.unwrap_or_default()))
}

async fn require(context: &Context, operation: Operation) -> Result<(), Refusal> {
    Ok(context.access.require(operation, Resource::CLUSTER).await?)
}
