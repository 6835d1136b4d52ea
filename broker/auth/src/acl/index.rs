//! Everyone's ACLs by resource, so that a decision costs a few look-ups however many there are.

use std::collections::BTreeMap;
use std::iter::from_fn;
use std::ops::Bound::{Included, Unbounded};

use super::{Acl, Asker, Effect, Operation, Pattern, Resource, ResourceType, WILDCARD};

type ByUser = BTreeMap<String, Vec<Acl>>;
type ByName = BTreeMap<String, ByUser>;

/// No name in it is without an ACL.
#[derive(Default)]
pub(crate) struct Index(BTreeMap<(ResourceType, Pattern), ByName>);

impl Index {
    pub(crate) fn insert(&mut self, user: &str, acl: &Acl) {
        let users = self.0.entry((acl.resource, acl.pattern)).or_default().entry(acl.name.clone()).or_default();
        users.entry(user.into()).or_default().push(acl.clone());
    }

    /// Takes out all that `user` has on the resource of `acl`.
    pub(crate) fn remove(&mut self, user: &str, acl: &Acl) {
        if let Some(names) = self.0.get_mut(&(acl.resource, acl.pattern))
            && names.get_mut(&acl.name).is_some_and(|users| users.remove(user).is_some() && users.is_empty())
        {
            names.remove(&acl.name);
        }
    }

    /// A denial wins over any grant.
    pub(crate) fn allows(&self, asker: Asker<'_>, operation: Operation, resource: Resource<'_>) -> bool {
        let names = |pattern| self.0.get(&(resource.kind, pattern)).into_iter();
        let literal = names(Pattern::Literal).flat_map(|names| [names.get(resource.name), names.get(WILDCARD)]);
        let prefixed = names(Pattern::Prefixed).flat_map(|names| prefixes_of(resource.name, names));
        let (mut covered, mut granted) = (false, false);
        for users in literal.flatten().chain(prefixed) {
            covered = true;
            let acls = [asker.user, WILDCARD].into_iter().filter_map(|user| users.get(user)).flatten();
            for acl in acls.filter(|acl| acl.bears_on(operation, asker.host)) {
                match acl.effect {
                    Effect::Deny => return false,
                    Effect::Allow => granted = true,
                }
            }
        }
        granted || !covered && asker.may_use_uncovered
    }
}

/// The entries whose keys `name` starts with, longest first. Any that is left sorts before the last one looked at, and
/// so is a prefix of what that one shares with `name`.
fn prefixes_of<'a>(mut name: &'a str, names: &'a ByName) -> impl Iterator<Item = &'a ByUser> {
    from_fn(move || {
        while !name.is_empty() {
            let (key, users) = names.range::<str, _>((Unbounded, Included(name))).next_back()?;
            let shared = key.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
            if shared == key.len() {
                name = &name[..name.floor_char_boundary(shared.saturating_sub(1))];
                return Some(users);
            }
            name = &name[..name.floor_char_boundary(shared)];
        }
        None
    })
}
