//! Doing what the ledger records say, in the order of their revisions.
//!
//! - A ledger is deleted only when its record tells this bookie to drop it. A missing record deletes nothing, so an
//!   empty or restored metadata store cannot wipe the disks.
//! - The horizon exists to keep a deleted ledger from being created again. So it moves only ahead of a deletion, and
//!   records that do not name this bookie cost it no write.
//! - The bookie changes a record only after the fact that it reports is durable, and only if nobody else has meanwhile.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_ledger::BookieId;
use daybook_ledger::record::{self, Copy, Ledger, State};
use daybook_metadata::{Change, Follower, Item, Revision, SharedStore, Txn, Update};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::admission::{Admission, Unwritable};
use crate::storage::Shelf;

/// Revisions that are acted on together, if that many are waiting, so that they share their syncs.
const MAX_REVISIONS: usize = 1024;
const CONCURRENT_REPORTS: usize = 16;
/// How often to look whether an incomplete copy has caught up, or the metadata store is back.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// Records by key.
type Records = BTreeMap<String, Ledger>;

pub(crate) struct RecordFollower {
    me: BookieId,
    store: SharedStore,
    admission: Arc<Admission>,
    shelves: Arc<[Arc<Shelf>]>,
    /// The latest version of each record that this bookie has to change: it has dropped its copy, or has yet to say
    /// that the copy is complete.
    owed: Mutex<Records>,
    more_owed: Notify,
}

impl RecordFollower {
    pub(crate) fn new(me: BookieId, store: SharedStore, admission: Arc<Admission>, shelves: Arc<[Arc<Shelf>]>) -> Self {
        Self { me, store, admission, shelves, owed: Mutex::default(), more_owed: Notify::new() }
    }

    /// Returns only if a journal has failed, which ends the process anyway.
    pub(crate) async fn run(self) {
        tokio::select! {
            biased;
            Err(Unwritable) = self.follow() => {}
            never = self.report() => match never {}
        }
    }

    async fn follow(&self) -> Result<Infallible, Unwritable> {
        let mut follower = Follower::new(self.store.clone(), record::PREFIX);
        // Records that name this bookie. Those that say to drop stay here until a listing is complete.
        let mut mine = Records::new();
        loop {
            let mut followed = self.absorb(follower.next().await, &mut mine);
            for _ in 1..MAX_REVISIONS {
                let Some(update) = followed.and_then(|_| follower.next().now_or_never()) else { break };
                followed = self.absorb(update, &mut mine);
            }
            self.keep(mine.extract_if(.., |_, ledger| self.copy(ledger) != Some(Copy::Drop)).collect()).await?;
            if let Some(highest) = followed.and(mine.values().map(|ledger| ledger.id).max()) {
                let dropped: Vec<_> = mine.values().map(|ledger| ledger.id).collect();
                self.admission.delete(&dropped, highest).await?;
                self.owe(std::mem::take(&mut mine));
            }
        }
    }

    /// Returns the revision up to which every record has now been seen, unless a listing is under way.
    fn absorb(&self, update: Update, mine: &mut Records) -> Option<Revision> {
        let mut owed = self.owed.lock().unwrap();
        let (changes, followed) = match update {
            Update::Changed(changes) => (changes.changes, Some(changes.revision)),
            Update::Listed { items, revision, first, last } => {
                if first {
                    mine.clear();
                    owed.clear();
                }
                (items.into_iter().map(Change::Put).collect(), last.then_some(revision))
            }
        };
        for change in changes {
            let (Change::Put(Item { key, .. }) | Change::Delete { key }) = &change;
            mine.remove(key);
            owed.remove(key);
            match &change {
                Change::Put(item) => match Ledger::decode(item) {
                    Ok(ledger) if self.copy(&ledger).is_some() => drop(mine.insert(key.clone(), ledger)),
                    Ok(_) => {}
                    // That is safe: at worst the horizon passes a ledger that we lack, which then counts as fenced.
                    Err(error) => tracing::error!(%error, "passing over a ledger record"),
                },
                Change::Delete { .. } => {}
            }
        }
        followed
    }

    /// Makes sure that the bookie has a ledger for each of these records.
    async fn keep(&self, mut records: Records) -> Result<(), Unwritable> {
        if records.is_empty() {
            return Ok(());
        }
        let writable =
            |ledger: &Ledger| ledger.record.state == State::Open && ledger.record.ensemble.contains(&self.me);
        let ledgers: Vec<_> = records.values().map(|ledger| (ledger.id, writable(ledger))).collect();
        self.admission.create(&ledgers).await?;
        records.retain(|_, ledger| {
            matches!(ledger.record.state, State::Closed(_)) && self.copy(ledger) == Some(Copy::Incomplete)
        });
        self.owe(records);
        Ok(())
    }

    fn owe(&self, records: Records) {
        if !records.is_empty() {
            self.owed.lock().unwrap().extend(records);
            self.more_owed.notify_one();
        }
    }

    fn copy(&self, ledger: &Ledger) -> Option<Copy> {
        ledger.record.holders.get(&self.me).copied()
    }

    async fn report(&self) -> Infallible {
        loop {
            let due: Vec<_> = self.owed.lock().unwrap().values().filter_map(|ledger| self.amended(ledger)).collect();
            let write = |ledger: Ledger| async { (self.store.transact(&ledger.write(Txn::new())).await, ledger) };
            let mut outcomes = stream::iter(due).map(write).buffered(CONCURRENT_REPORTS);
            while let Some((outcome, ledger)) = outcomes.next().await {
                match outcome {
                    Err(error) if error.is_transient() => {
                        tracing::debug!(%error, ledger = %ledger.id, "cannot change a ledger record, and will try again");
                        break;
                    }
                    Err(error) => tracing::error!(%error, ledger = %ledger.id, "cannot change a ledger record"),
                    // If it was refused, a newer version is on its way, and we start over from that.
                    Ok(_) => {}
                }
                let mut owed = self.owed.lock().unwrap();
                if owed.get(&ledger.key).is_some_and(|latest| latest.revision == ledger.revision) {
                    owed.remove(&ledger.key);
                }
            }
            drop(outcomes);
            if self.owed.lock().unwrap().is_empty() {
                self.more_owed.notified().await;
            } else {
                let _ = timeout(REPORT_INTERVAL, self.more_owed.notified()).await;
            }
        }
    }

    /// The record as it should be, if it is time to say so.
    fn amended(&self, ledger: &Ledger) -> Option<Ledger> {
        let complete = match (self.copy(ledger)?, ledger.record.state) {
            (Copy::Drop, _) => false,
            (_, State::Closed(extent)) => {
                let synced = self.shelves.iter().find_map(|shelf| shelf.entries(ledger.id))?;
                (synced >= extent.entries).then_some(true)?
            }
            _ => return None,
        };
        let mut ledger = ledger.clone();
        let holders = &mut ledger.record.holders;
        if complete {
            holders.insert(self.me, Copy::Complete)
        } else {
            holders.remove(&self.me)
        };
        Some(ledger)
    }
}
