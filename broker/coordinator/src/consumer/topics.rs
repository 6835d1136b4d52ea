//! The topics that exist and who may see them, as the caller tells them, and sets of their partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    pub id: Uuid,
    pub partitions: i32,
}

/// Somebody who may not see every topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Viewer {
    pub user: String,
    pub address: IpAddr,
}

type Sees = dyn Fn(&Viewer, &str) -> bool + Send + Sync;

/// Every topic at one moment. A group sees by the version alone that nothing has changed.
#[derive(Default)]
pub struct Topics {
    pub(super) by_name: BTreeMap<Arc<str>, Topic>,
    sees: Option<Arc<Sees>>,
    pub(crate) version: u64,
}

impl Topics {
    /// The next version, or this same one if nothing differs.
    pub fn followed_by(self: &Arc<Self>, by_name: BTreeMap<Arc<str>, Topic>) -> Arc<Self> {
        if by_name == self.by_name {
            return self.clone();
        }
        Arc::new(Self { by_name, sees: self.sees.clone(), version: self.version + 1 })
    }

    /// The next version, in which `sees` says which names a viewer may know of. Until then no viewer sees any.
    pub fn seen_by(&self, sees: impl Fn(&Viewer, &str) -> bool + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { by_name: self.by_name.clone(), sees: Some(Arc::new(sees)), version: self.version + 1 })
    }

    pub(super) fn shows(&self, viewer: &Viewer, name: &str) -> bool {
        self.sees.as_ref().is_some_and(|sees| sees(viewer, name))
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
