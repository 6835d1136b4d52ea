//! Reading every ledger's record, and asking the members of an open ledger what its record cannot say.

use std::collections::BTreeMap;
use std::time::Duration;

use daybook_admin::{Code, Error};
use daybook_ledger::record::{self, Ledger, State};
use daybook_ledger::{BookieId, EntryId, LedgerId, LogId};
use daybook_metadata::KeyRange;
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::Pool;
use crate::terms::store_failed;

const RECORDS_PER_PAGE: usize = 2000;
/// Less than the client waits, so that it hears why.
const SCAN_TIMEOUT: Duration = Duration::from_secs(20);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Recorded {
    pub(crate) log: LogId,
    pub(crate) id: LedgerId,
    pub(crate) record: record::Record,
}

impl Pool {
    /// Visits the ledgers that are not deleted, as of one revision: a roll changes two records at once.
    pub(crate) async fn scan(&self, mut visit: impl FnMut(Recorded)) -> Result<(), Error> {
        let (mut rest, mut revision) = (KeyRange::prefix(record::PREFIX), None);
        loop {
            let page = self.store.range(&rest, RECORDS_PER_PAGE, revision).await.map_err(store_failed)?;
            for item in &page.items {
                let Ledger { id, record, .. } = Ledger::decode(item).map_err(|error| store_failed(error.into()))?;
                if let Some((log, _)) = record::place(&item.key).filter(|_| record.state != State::Deleted) {
                    visit(Recorded { log, id, record });
                }
            }
            let Some(last) = page.items.last().filter(|_| page.more) else { return Ok(()) };
            (rest, revision) = (rest.after(&last.key), revision.or(Some(page.revision)));
        }
    }

    /// How many entries each member has synced, for those that answer.
    pub(crate) async fn lengths(&self, ledger: &Recorded) -> BTreeMap<BookieId, EntryId> {
        let probes = ledger.record.ensemble.iter().map(|&member| async move {
            Some((member, timeout(PROBE_TIMEOUT, self.client.probe(member, ledger.id)).await.ok()?.ok()?.entries))
        });
        join_all(probes).await.into_iter().flatten().collect()
    }

    /// Runs work that keeps what it scans, when no other such is running.
    pub(crate) async fn in_turn<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let in_turn = async {
            let _turn = self.scanning.lock().await;
            work.await
        };
        timeout(SCAN_TIMEOUT, in_turn).await.unwrap_or_else(|_| {
            let message = format!("the ledgers could not be gone through within {SCAN_TIMEOUT:?}");
            Err(Error::new(Code::Unavailable, message, "Check etcd, and ask again"))
        })
    }
}
