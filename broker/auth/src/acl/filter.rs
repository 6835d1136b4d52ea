//! Which ACLs a request to list or delete them means.

use super::{Acl, Effect, Operation, Pattern, ResourceType};

/// `None` matches anything.
#[derive(Clone, Debug)]
pub struct AclFilter {
    pub resource: Option<ResourceType>,
    pub name: Option<String>,
    pub names: NameFilter,
    pub operation: Option<Operation>,
    pub effect: Option<Effect>,
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameFilter {
    /// ACLs that have the name, with this pattern or with either.
    Same(Option<Pattern>),
    /// ACLs that apply to the resource of that name.
    Covering,
}

impl AclFilter {
    pub fn matches(&self, acl: &Acl) -> bool {
        let named = match self.names {
            NameFilter::Same(pattern) => {
                pattern.is_none_or(|it| it == acl.pattern) && self.name.as_ref().is_none_or(|it| *it == acl.name)
            }
            NameFilter::Covering => self.name.as_ref().is_none_or(|name| acl.covers(name)),
        };
        named
            && self.resource.is_none_or(|it| it == acl.resource)
            && self.operation.is_none_or(|it| it == acl.operation)
            && self.effect.is_none_or(|it| it == acl.effect)
            && self.host.as_ref().is_none_or(|it| *it == acl.host)
    }
}
