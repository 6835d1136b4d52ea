//! How a handler demands a right, and what its client is told without it.
//!
//! A handler asks before it looks anything up, so a denial is the same whether or not the thing exists.

use daybook_auth::{Operation, Resource, ResourceType};
use daybook_wire::ResponseError;

use crate::security::Access;

/// It has no name in it, since the client may have given only an id.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the ACLs do not allow this user {operation:?} on this {kind:?}")]
pub(crate) struct Denied {
    operation: Operation,
    kind: ResourceType,
}

impl Denied {
    pub(crate) fn code(self) -> i16 {
        ResponseError::from(self).code()
    }
}

impl From<Denied> for ResponseError {
    fn from(denied: Denied) -> Self {
        match denied.kind {
            ResourceType::Topic => Self::TopicAuthorizationFailed,
            ResourceType::Group => Self::GroupAuthorizationFailed,
            ResourceType::TransactionalId => Self::TransactionalIdAuthorizationFailed,
            _ => Self::ClusterAuthorizationFailed,
        }
    }
}

impl Access {
    pub(crate) async fn require(&self, operation: Operation, resource: Resource<'_>) -> Result<(), Denied> {
        let denied = Denied { operation, kind: resource.kind };
        self.permits(operation, resource).await.then_some(()).ok_or(denied)
    }

    /// The same, where the right `on_cluster` will do instead.
    pub(crate) async fn require_unless(
        &self,
        on_cluster: Operation,
        operation: Operation,
        resource: Resource<'_>,
    ) -> Result<(), Denied> {
        // Most users have only the narrow right, and must not wait for metadata for want of the wide one.
        if self.sees(operation, resource) || self.permits_quietly(on_cluster, Resource::CLUSTER).await {
            return Ok(());
        }
        self.require(operation, resource).await
    }
}
