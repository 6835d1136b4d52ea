//! The topics that exist, as the caller tells them, and sets of their partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub id: Uuid,
    pub partitions: i32,
}

/// Every topic at one moment. A group sees by the version alone that nothing has changed.
#[derive(Debug, Default)]
pub struct Topics {
    pub(super) by_name: BTreeMap<Arc<str>, Topic>,
    pub(crate) version: u64,
}

impl Topics {
    /// The next version, or this same one if nothing differs.
    pub fn followed_by(self: &Arc<Self>, by_name: BTreeMap<Arc<str>, Topic>) -> Arc<Self> {
        if by_name == self.by_name { self.clone() } else { Arc::new(Self { by_name, version: self.version + 1 }) }
    }
}

/// By topic id, so those of a topic that was deleted are never taken for those of a later one with its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partitions(pub BTreeSet<(Uuid, i32)>);

impl Partitions {
    /// As requests, answers and records list them.
    pub fn by_topic(&self) -> Vec<(Uuid, Vec<i32>)> {
        let mut topics = Vec::<(Uuid, Vec<i32>)>::new();
        for &(topic, index) in &self.0 {
            match topics.last_mut() {
                Some((last, indexes)) if *last == topic => indexes.push(index),
                _ => topics.push((topic, vec![index])),
            }
        }
        topics
    }
}

impl FromIterator<(Uuid, i32)> for Partitions {
    fn from_iter<I: IntoIterator<Item = (Uuid, i32)>>(partitions: I) -> Self {
        Self(partitions.into_iter().collect())
    }
}
