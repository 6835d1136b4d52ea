//! What one request may do.

use std::fmt;
use std::sync::Arc;

use daybook_auth::{Asker, Directory, Operation, Resource, ResourceType};
use tokio::sync::OnceCell;

use super::Session;

#[derive(Clone)]
pub struct Access {
    /// `None` for a member of the cluster, which may do everything.
    session: Option<Arc<Session>>,
    caught_up: OnceCell<bool>,
}

impl Session {
    pub(crate) fn access(self: &Arc<Self>) -> Access {
        Access { session: Some(self.clone()), caught_up: OnceCell::new() }
    }
}

impl Access {
    /// For a peer, and for whoever else has a certificate of the cluster's own.
    pub(crate) fn of_member() -> Self {
        Self { session: None, caught_up: OnceCell::new() }
    }

    /// Logs a denial.
    pub async fn permits(&self, operation: Operation, resource: Resource<'_>) -> bool {
        let permitted = self.permits_quietly(operation, resource).await;
        if !permitted {
            self.log_denial(operation, resource);
        }
        permitted
    }

    /// For what a request has not asked for by name, and for the first of two ways to be allowed.
    pub async fn permits_quietly(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.sees(operation, resource) || self.catch_up().await && self.sees(operation, resource)
    }

    /// By what this broker knows now. It may be called while the cluster's view is held.
    pub fn sees(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.decide(|directory, asker| directory.allows(asker, operation, resource))
    }

    /// Whether `operation` could be allowed on any resource of this type. Logs a denial.
    pub(crate) async fn permits_some(&self, operation: Operation, kind: ResourceType) -> bool {
        let some = || self.decide(|directory, asker| directory.allows_some(asker, operation, kind));
        let permitted = some() || self.catch_up().await && some();
        if !permitted {
            self.log_denial(operation, Resource { kind, name: daybook_auth::WILDCARD });
        }
        permitted
    }

    /// A bit for each operation that is allowed, at its number in Kafka's protocol.
    pub(crate) fn operations(&self, resource: Resource<'_>) -> i32 {
        let allowed = resource.kind.operations().iter().filter(|&&operation| self.sees(operation, resource));
        allowed.fold(0, |bits, &operation| bits | 1 << operation as i32)
    }

    /// Whether every check passes.
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.decide(|directory, asker| directory.is_super_user(asker.user))
    }

    pub(crate) fn is_enforced(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.shared().settings.enforces_acls())
    }

    pub fn user(&self) -> &str {
        self.session.as_ref().map_or("a member of the cluster", |session| session.user())
    }

    /// While this stays the same, so does every decision.
    pub(crate) fn revision(&self) -> u64 {
        self.session.as_ref().map_or(0, |session| session.shared().cluster.directory_edits())
    }

    fn decide(&self, rule: impl FnOnce(&Directory, Asker<'_>) -> bool) -> bool {
        let Some(session) = self.session.as_ref().filter(|session| !session.is_exempt) else { return true };
        let shared = session.shared();
        let may_use_uncovered = shared.settings.acls.as_ref().is_some_and(|acls| acls.uncovered_is_open);
        rule(&shared.cluster.directory(), Asker { user: &session.user, host: session.host, may_use_uncovered })
    }

    /// Once for each request, whose other checks wait for that. Says whether a decision is worth making again.
    async fn catch_up(&self) -> bool {
        let Some(session) = &self.session else { return false };
        // Boxed, or its size would be part of every handler's future.
        *Box::pin(self.caught_up.get_or_init(|| session.shared().cluster.refresh())).await
    }

    fn log_denial(&self, operation: Operation, resource: Resource<'_>) {
        if let Some(session) = &self.session {
            session.shared().denials.log(&session.user, session.host, operation, resource);
        }
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Access").field(&self.user()).finish()
    }
}
