//! The store as the rest of the bookie sees it, so that no part has to know of the witness's doubts.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use daybook_ledger::{era, record, registry};
use daybook_metadata::{
    Changes, Error, Guard, KeyRange, LeaseId, Outcome, Page, Revision, SharedStore, Store, Txn, Watch, Write,
};

use super::{Standing, Witness};

struct Guarded(Arc<Witness>);

struct Breakable {
    witness: Arc<Witness>,
    watch: Box<dyn Watch>,
    breaks: u64,
}

impl Witness {
    /// A store in which transactions land only where this bookie is registered, and those that write records only while
    /// it is trusted. Each gains up to two guards. Its watches end whenever they may have missed something.
    pub(crate) fn guarded_store(self: &Arc<Self>) -> SharedStore {
        Arc::new(Guarded(self.clone()))
    }
}

#[async_trait]
impl Store for Guarded {
    async fn range(&self, range: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error> {
        self.0.store.range(range, limit, at).await
    }

    async fn ranges(&self, ranges: &[KeyRange], limit: usize) -> Result<Vec<Page>, Error> {
        self.0.store.ranges(ranges, limit).await
    }

    async fn transact(&self, txn: &Txn) -> Result<Outcome, Error> {
        let keys = || txn.writes.iter().map(Write::key);
        // A store that was restored may lack the registration, and whoever writes it again checks the cluster first.
        if keys().eq([registry::key(self.0.me)]) {
            return self.0.store.transact(txn).await;
        }
        let writes_records = keys().any(|key| key.starts_with(record::PREFIX));
        let Some(seen) = self.0.settled(if writes_records { Standing::trust } else { Standing::registered }).await
        else {
            return Err(Error::Unavailable("it is frozen, or has yet to be checked against the disks".into()));
        };
        let mut txn = txn.clone().guard(Guard::Created(registry::key(self.0.me), seen.registered));
        txn.guards.extend(writes_records.then(|| Guard::Modified(era::KEY.into(), seen.era)));
        self.0.store.transact(&txn).await
    }

    fn watch(&self, prefix: &str, after: Revision) -> Box<dyn Watch> {
        let breaks = self.0.standing().breaks;
        Box::new(Breakable { witness: self.0.clone(), watch: self.0.store.watch(prefix, after), breaks })
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, Error> {
        self.0.store.grant(ttl).await
    }

    async fn renew(&self, lease: LeaseId) -> Result<(), Error> {
        self.0.store.renew(lease).await
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), Error> {
        self.0.store.revoke(lease).await
    }
}

#[async_trait]
impl Watch for Breakable {
    async fn next(&mut self) -> Result<Changes, Error> {
        let broken = self.witness.wait_for(|standing| (standing.breaks != self.breaks).then_some(()));
        tokio::select! {
            biased;
            () = broken => Err(Error::Compacted),
            changes = self.watch.next() => changes.inspect(|changes| self.witness.reach(changes.revision)),
        }
    }
}
