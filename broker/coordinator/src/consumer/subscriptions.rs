//! What members subscribe to, and the topics that this stands for. Members that subscribe alike share the work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::topics::{Topic, Topics, Viewer};
use crate::pattern::Pattern;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subscription {
    pub names: BTreeSet<Arc<str>>,
    /// Empty if there is none.
    pub pattern: String,
    /// The pattern matches only what this viewer may see. `None` without a pattern, or if nothing is hidden.
    pub viewer: Option<Viewer>,
}

struct Shared {
    members: usize,
    /// The topics that exist and are named or matched. `None` until [`Subscriptions::resolve`] has looked.
    topics: Option<BTreeMap<Arc<str>, Topic>>,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    distinct: BTreeMap<Arc<Subscription>, Shared>,
    /// Of the [`Topics`] that were last looked at.
    version: u64,
    has_unresolved: bool,
}

impl Subscriptions {
    /// Counts one more member, and gives the one copy that all such members share.
    pub(super) fn add(&mut self, subscription: Arc<Subscription>) -> Arc<Subscription> {
        let entry = self.distinct.entry(subscription);
        let shared = entry.key().clone();
        let entry = entry.or_insert(Shared { members: 0, topics: None });
        entry.members += 1;
        self.has_unresolved |= entry.topics.is_none();
        shared
    }

    pub(super) fn remove(&mut self, subscription: &Subscription) {
        let shared = self.distinct.get_mut(subscription).expect("a member's subscription is counted");
        shared.members -= 1;
        if shared.members == 0 {
            self.distinct.remove(subscription);
        }
    }

    /// Brings every subscription up to date with `topics`, and says whether there was anything to do.
    pub(super) fn resolve(&mut self, topics: &Topics) -> bool {
        let is_outdated = self.version != topics.version;
        if !is_outdated && !self.has_unresolved {
            return false;
        }
        // Members at different addresses are different viewers, so many subscriptions may have one pattern.
        let mut matches = BTreeMap::new();
        for (subscription, shared) in &mut self.distinct {
            if is_outdated || shared.topics.is_none() {
                let matched = matches.entry(&subscription.pattern).or_insert_with(|| subscription.matched(topics));
                shared.topics = Some(subscription.resolve(topics, matched));
            }
        }
        (self.version, self.has_unresolved) = (topics.version, false);
        true
    }

    /// Each distinct subscription, with its topics in order of name.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Arc<Subscription>, impl Iterator<Item = Topic>)> {
        self.distinct.iter().map(|(it, shared)| (it, shared.topics.iter().flat_map(|topics| topics.values().copied())))
    }

    /// Changes when a subscribed topic appears, grows or goes, if only from one viewer's sight. It is stored, so it is
    /// FNV-1a in every release.
    pub(super) fn fingerprint(&self) -> i64 {
        const BASIS: u64 = 0xcbf2_9ce4_8422_2325;
        const PRIME: u64 = 0x0100_0000_01b3;
        let topics: BTreeSet<_> = self.iter().flat_map(|(_, topics)| topics).collect();
        let bytes = |topic: Topic| topic.id.into_bytes().into_iter().chain(topic.partitions.to_be_bytes());
        let viewed = self.iter().filter(|(subscription, _)| subscription.viewer.is_some());
        // The zero ends a viewer's list, so that a topic cannot pass to the next viewer unnoticed.
        let viewed = viewed.flat_map(|(_, topics)| topics.flat_map(bytes).chain([0]));
        let bytes = topics.into_iter().flat_map(bytes).chain(viewed);
        bytes.fold(BASIS, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(PRIME)).cast_signed()
    }

    /// Every topic that is named or matched. `None` while a pattern has not been matched yet.
    pub(super) fn names(&self) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for (subscription, shared) in &self.distinct {
            names.extend(subscription.names.iter().map(|name| name.to_string()));
            if !subscription.pattern.is_empty() {
                names.extend(shared.topics.as_ref()?.keys().map(|name| name.to_string()));
            }
        }
        Some(names)
    }
}

impl Subscription {
    /// The names that the pattern matches, whoever may see them.
    fn matched<'a>(&self, topics: &'a Topics) -> Vec<&'a Arc<str>> {
        if self.pattern.is_empty() {
            return Vec::new();
        }
        // Compiled anew each time: topics seldom change, and a compiled pattern may be far larger than its text.
        match Pattern::new(&self.pattern) {
            Ok(pattern) => topics.by_name.keys().filter(|name| pattern.matches(name)).collect(),
            Err(error) => {
                tracing::warn!(pattern = ?self.pattern, %error, "a stored pattern is invalid: it matches nothing");
                Vec::new()
            }
        }
    }

    fn resolve(&self, topics: &Topics, matched: &[&Arc<str>]) -> BTreeMap<Arc<str>, Topic> {
        let is_seen = |name: &&Arc<str>| self.viewer.as_ref().is_none_or(|viewer| topics.shows(viewer, name));
        let names = self.names.iter().chain(matched.iter().copied().filter(is_seen));
        let found = names.filter_map(|name| topics.by_name.get_key_value(name));
        found.map(|(name, topic)| (name.clone(), *topic)).collect()
    }
}
