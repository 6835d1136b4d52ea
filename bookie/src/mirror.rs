//! A copy in memory of a few keys of the metadata store.

use std::collections::BTreeMap;

use daybook_metadata::{Change, Follower, SharedStore, Stored, Update, Value};

pub(crate) struct Mirror<T> {
    follower: Follower,
    values: BTreeMap<String, Stored<T>>,
    /// The pages so far of a listing that will replace `values`.
    listed: Vec<Change>,
}

impl<T: Value> Mirror<T> {
    /// Returns once it has listed the prefix, which waits through outages.
    pub(crate) async fn start(store: SharedStore, prefix: &str) -> Self {
        let mut mirror = Self { follower: Follower::new(store, prefix), values: BTreeMap::new(), listed: Vec::new() };
        mirror.advance().await;
        mirror
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Stored<T>> {
        self.values.get(key)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Stored<T>> + Clone {
        self.values.values()
    }

    /// Waits for one revision, or one whole listing, and takes it in. Cancelling the call loses nothing.
    pub(crate) async fn advance(&mut self) {
        let changes = loop {
            match self.follower.next().await {
                Update::Changed(changes) => break changes.changes,
                Update::Listed { items, first, last, .. } => {
                    if first {
                        self.listed.clear();
                    }
                    self.listed.extend(items.into_iter().map(Change::Put));
                    if last {
                        self.values.clear();
                        break std::mem::take(&mut self.listed);
                    }
                }
            }
        };
        for change in changes {
            match change {
                Change::Put(item) => match T::decode(&item) {
                    Ok(stored) => drop(self.values.insert(item.key, stored)),
                    Err(error) => {
                        tracing::error!(%error, "passing over a value in metadata");
                        self.values.remove(&item.key);
                    }
                },
                Change::Delete { key } => drop(self.values.remove(&key)),
            }
        }
    }
}
