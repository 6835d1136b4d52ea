//! DescribeAcls.

use std::collections::BTreeMap;

use daybook_auth::Operation;
use daybook_cluster::Cluster;
use daybook_wire::messages::delete_acls_request::DeleteAclsFilter;
use daybook_wire::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use daybook_wire::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::acls::{self, Filter};
use super::status_never_null;
use crate::api::Context;
use crate::api::admin::Refusal;

pub(super) async fn handle(cluster: Cluster, context: Context, request: DescribeAclsRequest) -> DescribeAclsResponse {
    let found = describe(&cluster, &context, request).await;
    let (code, message) = status_never_null(&found);
    let response = DescribeAclsResponse::default().with_error_code(code).with_error_message(message);
    response.with_resources(found.unwrap_or_default())
}

async fn describe(
    cluster: &Cluster,
    context: &Context,
    request: DescribeAclsRequest,
) -> Result<Vec<DescribeAclsResource>, Refusal> {
    acls::require(context, Operation::Describe).await?;
    let filter = DeleteAclsFilter::default()
        .with_resource_type_filter(request.resource_type_filter)
        .with_resource_name_filter(request.resource_name_filter)
        .with_pattern_type_filter(request.pattern_type_filter)
        .with_principal_filter(request.principal_filter)
        .with_host_filter(request.host_filter)
        .with_operation(request.operation)
        .with_permission_type(request.permission_type);
    let filter = Filter::new(filter)?;
    cluster.catch_up().await?;

    let users: Vec<_> = cluster.directory().users().cloned().collect();
    let mut by_resource = BTreeMap::<_, Vec<_>>::new();
    for user in &users {
        for acl in user.acls.iter().filter(|acl| filter.matches(&user.name, acl)) {
            let described = AclDescription::default()
                .with_principal(acls::principal(&user.name))
                .with_host(acl.host.clone().into())
                .with_operation(acl.operation as i8)
                .with_permission_type(acl.effect as i8);
            by_resource.entry((acl.resource, &acl.name, acl.pattern)).or_default().push(described);
        }
    }
    let resources = by_resource.into_iter().map(|((resource, name, pattern), acls)| {
        let described = DescribeAclsResource::default().with_resource_type(resource as i8);
        described.with_resource_name(name.clone().into()).with_pattern_type(pattern as i8).with_acls(acls)
    });
    Ok(resources.collect())
}
