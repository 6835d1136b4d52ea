//! Doing what the ledger records say, in the order of their revisions.
//!
//! - A ledger is deleted only when its record tells this bookie to drop it, and never while metadata is frozen. A
//!   missing record deletes nothing, so an empty or restored metadata store cannot wipe the disks.
//! - The horizon exists to keep a deleted ledger from being created again. So it moves only ahead of a deletion, and
//!   records that do not name this bookie cost it no write.
//! - Repair hears of a record only once its ledger exists here, and forgets it before that ledger is deleted.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::BookieId;
use daybook_ledger::record::{self, Copy, Ledger, State};
use daybook_metadata::{Change, Follower, Item, Revision, SharedStore, Update};
use futures_util::FutureExt;
use tokio::time::timeout;

use crate::admission::{Admission, Unwritable};
use crate::repair::Repair;
use crate::witness::Witness;

/// Revisions that are acted on together, if that many are waiting, so that they share their syncs.
const MAX_REVISIONS: usize = 1024;
/// How often to look whether deletions that had to wait may go ahead.
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Records by key.
type Records = BTreeMap<String, Ledger>;

pub(crate) struct RecordFollower {
    me: BookieId,
    store: SharedStore,
    admission: Arc<Admission>,
    repair: Arc<Repair>,
    witness: Arc<Witness>,
    /// Records that name this bookie, and have yet to be acted on.
    to_keep: Records,
    to_drop: Records,
    /// Only part of the records have been seen, so the horizon must not move.
    listing: bool,
    followed: Revision,
}

impl RecordFollower {
    pub(crate) fn new(
        me: BookieId,
        store: SharedStore,
        admission: Arc<Admission>,
        repair: Arc<Repair>,
        witness: Arc<Witness>,
    ) -> Self {
        Self {
            me,
            store,
            admission,
            repair,
            witness,
            to_keep: Records::new(),
            to_drop: Records::new(),
            listing: true,
            followed: Revision::ABSENT,
        }
    }

    /// Returns only if a journal has failed, which ends the process anyway.
    pub(crate) async fn run(mut self) {
        let Err(Unwritable) = self.follow().await;
    }

    async fn follow(&mut self) -> Result<Infallible, Unwritable> {
        let mut follower = Follower::new(self.store.clone(), record::PREFIX);
        loop {
            if self.to_drop.is_empty() {
                self.absorb(follower.next().await);
            } else if let Ok(update) = timeout(RETRY_DELAY, follower.next()).await {
                self.absorb(update);
            }
            for _ in 1..MAX_REVISIONS {
                let Some(update) = (!self.listing).then(|| follower.next().now_or_never()).flatten() else { break };
                self.absorb(update);
            }
            self.keep().await?;
            if !self.listing {
                self.delete().await?;
            }
        }
    }

    fn absorb(&mut self, update: Update) {
        let changes = match update {
            Update::Changed(changes) => {
                self.followed = changes.revision;
                changes.changes
            }
            Update::Listed { items, revision, first, last } => {
                if first {
                    self.to_keep.clear();
                    self.to_drop.clear();
                    self.repair.forget_all();
                }
                (self.listing, self.followed) = (!last, revision);
                items.into_iter().map(Change::Put).collect()
            }
        };
        for change in changes {
            let (Change::Put(Item { key, .. }) | Change::Delete { key }) = &change;
            self.to_keep.remove(key);
            self.to_drop.remove(key);
            self.repair.forget(key);
            let Change::Put(item) = change else { continue };
            match Ledger::decode(&item) {
                Ok(ledger) => match ledger.record.holders.get(&self.me) {
                    Some(Copy::Drop) => drop(self.to_drop.insert(item.key, ledger)),
                    Some(Copy::Incomplete | Copy::Complete) => drop(self.to_keep.insert(item.key, ledger)),
                    None => {}
                },
                // That is safe: at worst the horizon passes a ledger that we lack, which then counts as fenced.
                Err(error) => tracing::error!(%error, "passing over a ledger record"),
            }
        }
    }

    /// Makes sure that the bookie has a ledger for each record. Only a member of an open one gets it unfenced.
    async fn keep(&mut self) -> Result<(), Unwritable> {
        let records = std::mem::take(&mut self.to_keep);
        if records.is_empty() {
            return Ok(());
        }
        let writable =
            |ledger: &Ledger| ledger.record.state == State::Open && ledger.record.ensemble.contains(&self.me);
        let ledgers: Vec<_> = records.values().map(|ledger| (ledger.id, writable(ledger))).collect();
        self.admission.create(&ledgers).await?;
        records.into_values().for_each(|ledger| self.repair.hold(ledger));
        Ok(())
    }

    async fn delete(&mut self) -> Result<(), Unwritable> {
        let Some(highest) = self.to_drop.values().map(|ledger| ledger.id).max() else { return Ok(()) };
        if !self.witness.clears(self.followed).await {
            return Ok(());
        }
        let dropped: Vec<_> = self.to_drop.values().map(|ledger| ledger.id).collect();
        self.admission.delete(&dropped, highest).await?;
        std::mem::take(&mut self.to_drop).into_values().for_each(|ledger| self.repair.leave(ledger));
        Ok(())
    }
}
