//! An address at which one store takes the place of another, as when etcd is started on other data.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use daybook_metadata::{
    Change, Changes, Embedded, Error, KeyRange, LeaseId, Outcome, Page, Revision, Store, Txn, Watch, Write,
};
use futures_util::FutureExt;
use tokio::sync::watch;

#[derive(Clone)]
pub(super) struct Swappable(watch::Sender<Arc<Embedded>>);

/// Like etcd's, it resumes on the new store from the last revision that it delivered.
struct Resuming {
    stores: watch::Receiver<Arc<Embedded>>,
    watch: Box<dyn Watch>,
    prefix: String,
    after: Revision,
}

/// A copy with the same keys at the same revisions.
pub(super) async fn snapshot(store: &Embedded) -> Arc<Embedded> {
    let (copy, mut history) = (Embedded::in_memory(), store.watch("", Revision(1)));
    let lease = copy.grant(Duration::from_secs(2)).await.unwrap();
    while let Some(changes) = tokio::task::unconstrained(history.next()).now_or_never() {
        let Changes { revision, changes } = changes.unwrap();
        let write = |change| match change {
            Change::Put(item) => Write::Put { key: item.key, value: item.value, lease: item.leased.then_some(lease) },
            Change::Delete { key } => Write::Delete { key },
        };
        let txn = Txn { guards: Vec::new(), writes: changes.into_iter().map(write).collect() };
        assert_eq!(copy.transact(&txn).await, Ok(Outcome::Applied(revision)));
    }
    Arc::new(copy)
}

impl Swappable {
    pub(super) fn new(store: Arc<Embedded>) -> Self {
        Self(watch::Sender::new(store))
    }

    pub(super) fn swap(&self, store: Arc<Embedded>) {
        self.0.send_replace(store);
    }

    fn store(&self) -> Arc<Embedded> {
        self.0.borrow().clone()
    }
}

#[async_trait]
impl Store for Swappable {
    async fn range(&self, range: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error> {
        self.store().range(range, limit, at).await
    }

    async fn transact(&self, txn: &Txn) -> Result<Outcome, Error> {
        self.store().transact(txn).await
    }

    fn watch(&self, prefix: &str, after: Revision) -> Box<dyn Watch> {
        let watch = self.store().watch(prefix, after);
        Box::new(Resuming { stores: self.0.subscribe(), watch, prefix: prefix.into(), after })
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, Error> {
        self.store().grant(ttl).await
    }

    async fn renew(&self, lease: LeaseId) -> Result<(), Error> {
        self.store().renew(lease).await
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), Error> {
        self.store().revoke(lease).await
    }
}

#[async_trait]
impl Watch for Resuming {
    async fn next(&mut self) -> Result<Changes, Error> {
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.stores.changed() => self.watch = self.stores.borrow().watch(&self.prefix, self.after),
                changes = self.watch.next() => return changes.inspect(|changes| self.after = changes.revision),
            }
        }
    }
}
