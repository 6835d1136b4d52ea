//! Every user and every quota of a cluster, and the decisions that follow from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::acl::Index;
use crate::quota::{self, Entity, Limits, Quota, Rate};
use crate::{Acl, Asker, Effect, Operation, Pattern, Resource, ResourceType, User, WILDCARD};

#[derive(Default)]
pub struct Directory {
    users: BTreeMap<String, Arc<User>>,
    acls: Index,
    quotas: BTreeMap<Entity, Limits>,
}

impl Directory {
    /// In order of name.
    pub fn users(&self) -> impl Iterator<Item = &Arc<User>> {
        self.users.values()
    }

    pub fn user(&self, name: &str) -> Option<&Arc<User>> {
        self.users.get(name)
    }

    /// An empty one is taken out.
    pub fn set_user(&mut self, user: User) {
        if let Some(before) = self.users.remove(&user.name) {
            before.acls.iter().for_each(|acl| self.acls.remove(&user.name, acl));
        }
        if !user.is_empty() {
            user.acls.iter().for_each(|acl| self.acls.insert(&user.name, acl));
            self.users.insert(user.name.clone(), Arc::new(user));
        }
    }

    pub fn quotas(&self) -> &BTreeMap<Entity, Limits> {
        &self.quotas
    }

    pub fn set_limits(&mut self, entity: Entity, limits: Limits) {
        if limits.is_empty() {
            self.quotas.remove(&entity);
        } else {
            self.quotas.insert(entity, limits);
        }
    }

    /// The rate that holds for a client, for each of [`Quota::ALL`].
    pub fn rates(&self, user: &Arc<str>, client_id: &str) -> [Option<Rate>; Quota::ALL.len()] {
        if self.quotas.is_empty() { Default::default() } else { quota::rates(&self.quotas, user, &client_id.into()) }
    }

    pub fn allows(&self, asker: Asker<'_>, operation: Operation, resource: Resource<'_>) -> bool {
        self.is_super_user(asker.user) || self.acls.allows(asker, operation, resource)
    }

    /// Whether there could be a resource of this type on which `operation` is allowed.
    pub fn allows_some(&self, asker: Asker<'_>, operation: Operation, kind: ResourceType) -> bool {
        let own = [asker.user, WILDCARD].into_iter().filter_map(|name| self.user(name)).flat_map(|user| &user.acls);
        let (grants, denials): (Vec<_>, Vec<_>) = own
            .filter(|acl| acl.resource == kind && acl.bears_on(operation, asker.host))
            .partition(|acl| acl.effect == Effect::Allow);
        let outdoes = |denial: &Acl, grant: &Acl| match (denial.pattern, grant.pattern) {
            (Pattern::Literal, Pattern::Prefixed) => denial.name == WILDCARD,
            _ => denial.covers(&grant.name),
        };
        // Only a wildcard covers the empty name.
        self.allows(asker, operation, Resource { kind, name: "" })
            || grants.iter().any(|grant| !denials.iter().any(|denial| outdoes(denial, grant)))
    }

    pub fn is_super_user(&self, name: &str) -> bool {
        self.user(name).is_some_and(|user| user.is_super_user())
    }
}
