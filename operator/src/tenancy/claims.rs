//! Which resources claim each name, so that finding a resource's rivals does not mean looking at all of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;

use super::Claim;
use crate::control::Cache;

/// A Broker, and a name in it.
type Claimed = [String; 2];

pub(crate) struct Claims<K: Claim> {
    resources: Cache<K>,
    /// In the order in which they were first seen.
    claimants: Mutex<BTreeMap<Claimed, Vec<Claimant>>>,
}

#[derive(PartialEq)]
struct Claimant {
    namespace: String,
    name: String,
    uid: Option<String>,
}

/// Whoever has the name keeps it, and otherwise the oldest gets it. Times of creation count whole seconds, so among
/// equals it is the one that was seen first, which may already be acting on it.
pub(crate) fn first<'a, K: Claim>(
    eligible: impl Iterator<Item = &'a Arc<K>>,
    holds: impl Fn(&K) -> bool,
) -> Option<&'a K> {
    eligible.map(|each| &**each).min_by_key(|each| (!holds(each), &each.meta().creation_timestamp))
}

impl<K: Claim> Claims<K> {
    /// It starts with all that exist, since those come in no order, and a holder must be known before its rival acts.
    pub(super) fn new(resources: Cache<K>) -> Self {
        let claims = Self { resources, claimants: Mutex::default() };
        for resource in claims.resources.filter(|_| true) {
            claims.note(&resource);
        }
        claims
    }

    /// Notes a resource that has come, changed or gone, and gives all those that this bears on.
    pub(super) fn note(&self, resource: &K) -> Vec<ObjectRef<K>> {
        let (key, claimant) = (claimed(resource), Claimant::of(resource));
        let mut all = self.claimants.lock().unwrap();
        let mut claimants = all.remove(&key).unwrap_or_default();
        if !claimants.contains(&claimant) {
            claimants.push(claimant);
        }
        claimants.retain(|claimant| self.current(&key, claimant).is_some());
        let affected = claimants.iter().map(|each| ObjectRef::new(&each.name).within(&each.namespace)).collect();
        if !claimants.is_empty() {
            all.insert(key, claimants);
        }
        affected
    }

    /// All that claim the same name as this one, itself included. `None` until it has been noted, since until then an
    /// earlier one may not have been.
    pub(crate) fn beside(&self, resource: &K) -> Option<Vec<Arc<K>>> {
        let (key, all) = (claimed(resource), self.claimants.lock().unwrap());
        let claimants = all.get(&key).filter(|claimants| claimants.contains(&Claimant::of(resource)))?;
        Some(claimants.iter().filter_map(|claimant| self.current(&key, claimant)).collect())
    }

    fn current(&self, key: &Claimed, claimant: &Claimant) -> Option<Arc<K>> {
        let resource = self.resources.get(&claimant.namespace, &claimant.name)?;
        (resource.meta().uid == claimant.uid && claimed(&*resource) == *key).then_some(resource)
    }
}

impl Claimant {
    fn of(resource: &impl ResourceExt) -> Self {
        Self { namespace: resource.namespace().unwrap_or_default(), name: resource.name_any(), uid: resource.uid() }
    }
}

fn claimed(resource: &impl Claim) -> Claimed {
    [resource.broker_path(), resource.claimed()]
}
