//! Bringing a view up to date on demand, so that no broker denies what another has already confirmed.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use daybook_metadata::{Error, KeyRange, Revision, Store};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::keys;

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);
/// Leaves room for marks that a later release adds.
const MAX_MARKS: usize = 64;

/// The revisions of the latest changes.
#[derive(Clone, Copy, Default)]
struct Marks {
    catalog: Revision,
    owners: Revision,
}

/// Reads the marks one call at a time, however many requests are waiting.
#[derive(Default)]
pub(crate) struct MarkReader {
    /// How many reads have begun.
    begun: AtomicU64,
    /// The last read that succeeded, with its number.
    latest: Mutex<(u64, Marks)>,
    /// The last attempt to catch up failed, and the store has not answered since.
    store_is_away: AtomicBool,
}

impl MarkReader {
    async fn read(&self, store: &dyn Store) -> Result<Marks, Error> {
        let begun_before_us = self.begun.load(Ordering::SeqCst);
        let mut latest = self.latest.lock().await;
        // A read that was already under way may have missed a change that our caller knows of.
        if latest.0 <= begun_before_us {
            let number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
            let page = store.range(&KeyRange::prefix(keys::MARKS), MAX_MARKS, None).await?;
            let mark =
                |key| page.items.iter().find(|item| item.key == key).map_or(Revision::ABSENT, |item| item.modified);
            *latest = (number, Marks { catalog: mark(keys::CATALOG_MARK), owners: mark(keys::OWNERS_MARK) });
        }
        Ok(latest.1)
    }

    pub(crate) fn note_store_answered(&self) {
        self.store_is_away.store(false, Ordering::Relaxed);
    }
}

impl Cluster {
    /// Returns once the view shows every change to topics, users and owners, and every registration, that was made before the
    /// call. It takes one read of the store, which concurrent callers share.
    pub async fn catch_up(&self) -> Result<(), Error> {
        let catching_up = async {
            let Marks { catalog, owners } = self.marks().read(self.store()).await?;
            self.mirror().until(|view| view.catalog.revision >= catalog && view.chains.revision >= owners).await;
            Ok(())
        };
        let too_slow = |_| Err(Error::Unavailable(format!("no answer within {CATCH_UP_TIMEOUT:?}")));
        let result = timeout(CATCH_UP_TIMEOUT, catching_up).await.unwrap_or_else(too_slow);
        self.marks().store_is_away.store(result.is_err(), Ordering::Relaxed);
        result
    }

    /// Catches up, and says whether it has. While the store is known to be away it does not try, so that an outage
    /// delays no answer that can be given without it.
    pub async fn refresh(&self) -> bool {
        !self.marks().store_is_away.load(Ordering::Relaxed) && self.catch_up().await.is_ok()
    }
}
