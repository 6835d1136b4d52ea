//! DeleteAcls. Those of one user go together or not at all, and each is reported under every filter that matches it.

use daybook_auth::{Acl, Operation, User};
use daybook_cluster::Cluster;
use daybook_wire::messages::delete_acls_response::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use daybook_wire::messages::{DeleteAclsRequest, DeleteAclsResponse};

use super::acls::{self, Filter};
use crate::api::Context;
use crate::api::admin::{Refusal, status};

/// Each is held against every ACL.
const MAX_FILTERS: usize = 1000;

pub(super) async fn handle(cluster: Cluster, context: Context, request: DeleteAclsRequest) -> DeleteAclsResponse {
    let ready = prepare(&cluster, &context, request.filters.len()).await;
    let filters: Vec<_> =
        request.filters.into_iter().map(|sent| ready.clone().and_then(|()| Filter::new(sent))).collect();
    let result = |filter| {
        let (code, message) = status(filter);
        DeleteAclsFilterResult::default().with_error_code(code).with_error_message(message)
    };
    let mut results: Vec<_> = filters.iter().map(result).collect();

    let users: Vec<_> = cluster.directory().users().filter(|_| ready.is_ok()).cloned().collect();
    for user in users {
        let name = user.name.as_str();
        let is_meant = |acl: &Acl| filters.iter().flatten().any(|filter| filter.matches(name, acl));
        let meant: Vec<_> = user.acls.iter().filter(|acl| is_meant(acl)).collect();
        tokio::task::coop::consume_budget().await;
        if meant.is_empty() {
            continue;
        }
        let remove = |user: &mut User, _: &mut _| {
            meant.iter().for_each(|&acl| _ = user.acls.remove(acl));
            Ok::<_, Refusal>(())
        };
        let outcome = cluster.change_user(name, remove).await;
        if outcome.is_ok() {
            tracing::info!(by = context.access.user(), user = name, acls = ?meant, "deleted ACLs");
        }
        for (filter, result) in filters.iter().zip(&mut results) {
            let matching = meant.iter().filter(|acl| filter.as_ref().is_ok_and(|filter| filter.matches(name, acl)));
            result.matching_acls.extend(matching.map(|acl| report(name, acl, &outcome)));
        }
    }
    DeleteAclsResponse::default().with_filter_results(results)
}

async fn prepare(cluster: &Cluster, context: &Context, filters: usize) -> Result<(), Refusal> {
    acls::require(context, Operation::Alter).await?;
    if filters > MAX_FILTERS {
        return Err(Refusal::invalid_request(format!("a request has at most {MAX_FILTERS} filters")));
    }
    Ok(cluster.catch_up().await?)
}

fn report(user: &str, acl: &Acl, outcome: &Result<(), Refusal>) -> DeleteAclsMatchingAcl {
    let (code, message) = status(outcome);
    DeleteAclsMatchingAcl::default()
        .with_error_code(code)
        .with_error_message(message)
        .with_resource_type(acl.resource as i8)
        .with_resource_name(acl.name.clone().into())
        .with_pattern_type(acl.pattern as i8)
        .with_principal(acls::principal(user))
        .with_host(acl.host.clone().into())
        .with_operation(acl.operation as i8)
        .with_permission_type(acl.effect as i8)
}
