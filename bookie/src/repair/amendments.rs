//! The changes that this bookie owes to ledger records.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use daybook_ledger::record::Ledger;
use daybook_metadata::{Store, Txn};
use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::sleep;

const CONCURRENT_WRITES: usize = 32;
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Amendments {
    /// By key, each record as it should be, with the revision that it was made from.
    owed: Mutex<BTreeMap<String, Ledger>>,
    more: Notify,
}

impl Amendments {
    pub(super) fn owe(&self, ledger: Ledger) {
        let mut owed = self.owed.lock().unwrap();
        if owed.get(&ledger.key).is_none_or(|other| other.revision <= ledger.revision) {
            owed.insert(ledger.key.clone(), ledger);
            self.more.notify_one();
        }
    }

    pub(super) fn forget(&self, key: &str) {
        self.owed.lock().unwrap().remove(key);
    }

    pub(super) fn forget_all(&self) {
        self.owed.lock().unwrap().clear();
    }

    /// The witness's `store` takes none of them while metadata is frozen.
    pub(super) async fn write(&self, store: &dyn Store) {
        loop {
            let batch: Vec<_> = self.owed.lock().unwrap().values().take(CONCURRENT_WRITES).cloned().collect();
            if batch.is_empty() {
                self.more.notified().await;
                continue;
            }
            let txns: Vec<_> = batch.iter().map(|ledger| ledger.write(Txn::new())).collect();
            let outcomes = join_all(txns.iter().map(|txn| store.transact(txn))).await;
            let mut failure = None;
            for (ledger, outcome) in batch.into_iter().zip(outcomes) {
                match outcome {
                    // If it was refused, a newer version or a new listing is on its way, and we start over from that.
                    Ok(_) => self.settle(&ledger),
                    Err(error) => failure = Some(error),
                }
            }
            match failure {
                None => continue,
                Some(error) if error.is_transient() => tracing::debug!(%error, "cannot change ledger records yet"),
                Some(error) => tracing::error!(%error, "cannot change ledger records"),
            }
            sleep(RETRY_DELAY).await;
        }
    }

    fn settle(&self, written: &Ledger) {
        let mut owed = self.owed.lock().unwrap();
        if owed.get(&written.key) == Some(written) {
            owed.remove(&written.key);
        }
    }
}
