//! CreateAcls. Those of one user are made together or not at all.

use std::collections::BTreeMap;

use daybook_auth::{Acl, Effect, Operation, Pattern, ResourceType, User};
use daybook_cluster::Cluster;
use daybook_wire::messages::create_acls_request::AclCreation;
use daybook_wire::messages::create_acls_response::AclCreationResult;
use daybook_wire::messages::{CreateAclsRequest, CreateAclsResponse};

use super::acls::{self, known};
use super::status_never_null;
use crate::api::Context;
use crate::api::admin::Refusal;

pub(super) async fn handle(cluster: Cluster, context: Context, request: CreateAclsRequest) -> CreateAclsResponse {
    let allowed = acls::require(&context, Operation::Alter).await;
    let mut by_user = BTreeMap::<_, Vec<_>>::new();
    let sort = |creation| {
        let (user, acl) = allowed.clone().and_then(|()| read(creation))?;
        by_user.entry(user).or_default().push(acl);
        Ok(user)
    };
    let users: Vec<Result<_, Refusal>> = request.creations.iter().map(sort).collect();

    let mut outcomes = BTreeMap::new();
    for (name, acls) in by_user {
        let add = |user: &mut User, _: &mut _| {
            user.acls.extend(acls.iter().cloned());
            user.check_size().map_err(Refusal::from)
        };
        let outcome = cluster.change_user(name, add).await;
        if outcome.is_ok() {
            tracing::info!(by = context.access.user(), user = name, ?acls, "created ACLs");
        }
        outcomes.insert(name, outcome);
    }
    let results = users.into_iter().map(|user| {
        let (code, message) = status_never_null(&user.and_then(|user| outcomes[user].clone()));
        AclCreationResult::default().with_error_code(code).with_error_message(message)
    });
    CreateAclsResponse::default().with_results(results.collect())
}

fn read(creation: &AclCreation) -> Result<(&str, Acl), Refusal> {
    let user = acls::user_of(&creation.principal);
    let user =
        user.ok_or_else(|| Refusal::invalid_request("a principal is User:NAME. No client would match another"))?;
    User::check_name(user)?;
    let acl = Acl {
        resource: known("resource type", creation.resource_type, ResourceType::of_code)?,
        pattern: known("pattern type", creation.resource_pattern_type, Pattern::of_code)?,
        name: creation.resource_name.to_string(),
        operation: known("operation", creation.operation, Operation::of_code)?,
        effect: known("permission type", creation.permission_type, Effect::of_code)?,
        host: creation.host.to_string(),
    };
    acl.check().map_err(|invalid| Refusal::invalid_request(invalid.to_string()))?;
    Ok((user, acl))
}
