//! What the ledger records want done with a former id's entries.

use std::collections::{BTreeMap, BTreeSet};

use daybook_ledger::record::{self, Copy, Ledger, Record, State};
use daybook_ledger::registry::{self, Service};
use daybook_ledger::{BookieId, EntryId, LedgerId, era};
use daybook_metadata::{Error, Outcome, SharedStore, Txn, list};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::Setback;

const CONCURRENT_WRITES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// The ledger is closed, and its entries up to this end are kept.
    Keep(EntryId),
    /// It is open, and its members may never recover it. All is kept, for whoever closes it by force.
    Rescue,
    /// It is open, and its owner may be about to close it.
    Wait,
    /// Its entries can be neither copied nor taken for deleted, as when a restore may have lost its record.
    Leave,
    Discard,
}

impl Fate {
    pub(super) fn wants(self, id: EntryId) -> bool {
        matches!(self, Self::Keep(end) if id < end) || self == Self::Rescue
    }
}

pub(super) struct Records {
    store: SharedStore,
    me: BookieId,
    former: Vec<BookieId>,
    retired: BTreeSet<BookieId>,
    era: era::Known,
    ledgers: BTreeMap<LedgerId, Ledger>,
    /// A ledger of this generation, up to this one, that has no record has been deleted. A later one shows that the
    /// store has gone back in time. An older one may have been dropped by a restore, which sees no old folder.
    newest: LedgerId,
    /// Open ledgers are still left to their members, who may be dead without being retired.
    patient: bool,
}

impl Records {
    pub(super) async fn read(
        store: SharedStore,
        me: BookieId,
        former: Vec<BookieId>,
        patient: bool,
    ) -> Result<Self, Setback> {
        let era = era::read(&*store).await?;
        if era.era.frozen.is_some() {
            return Err(Setback::Frozen);
        }
        let bookies = registry::read(&*store).await?.into_values();
        let retired = bookies.filter(|bookie| bookie.service == Service::Retired).map(|bookie| bookie.id).collect();
        let listing = list(&*store, record::PREFIX, None).await?;
        let ledgers = listing.items.iter().map(|item| Ledger::decode(item).map(|ledger| (ledger.id, ledger)));
        let ledgers = ledgers.collect::<Result<_, _>>().map_err(Error::from)?;
        let newest = LedgerId::at(era.era.generation, listing.revision);
        Ok(Self { store, me, former, retired, era, ledgers, newest, patient })
    }

    /// Fails unless what has been read can still be believed.
    pub(super) async fn confirm(&self) -> Result<(), Setback> {
        match self.store.transact(&Txn::new().guard(self.era.guard())).await? {
            Outcome::Refused => Err(Setback::Frozen),
            Outcome::Applied(_) => Ok(()),
        }
    }

    pub(super) fn fate(&self, ledger: LedgerId) -> Fate {
        match self.ledgers.get(&ledger) {
            Some(ledger) => self.judge(&ledger.record),
            None if ledger.generation() == self.newest.generation() && ledger <= self.newest => Fate::Discard,
            None => Fate::Leave,
        }
    }

    fn judge(&self, record: &Record) -> Fate {
        let lasts = |id: &&BookieId| !self.former.contains(id) && !self.retired.contains(id);
        let mine = record.holders.get(&self.me);
        let complete = record.holders.iter().filter(|(id, copy)| lasts(id) && **copy == Copy::Complete).count();
        let recoverable = record.ensemble.iter().filter(lasts).count() >= record.blocking_minority();
        match record.state {
            State::Open if mine == Some(&Copy::Drop) => Fate::Leave,
            State::Open if mine.is_none() && recoverable && self.patient => Fate::Wait,
            State::Open => Fate::Rescue,
            State::Closed(_) if mine == Some(&Copy::Drop) => Fate::Discard,
            // A retired id is soon taken off its records, which may leave ours the only copy that there is.
            State::Closed(extent) if mine.is_some() || self.counts_on_former(record) || complete < record.copies => {
                Fate::Keep(extent.entries)
            }
            State::Closed(_) | State::Deleted => Fate::Discard,
        }
    }

    fn counts_on_former(&self, record: &Record) -> bool {
        self.former.iter().any(|id| record.is_kept_by(*id) && !self.retired.contains(id))
    }

    /// Joins each closed record that counts on a former id.
    pub(super) async fn succeed_former_ids(&mut self) -> Result<(), Setback> {
        let wanted = |record: &Record| matches!(record.state, State::Closed(_)) && self.counts_on_former(record);
        let ledgers: Vec<_> = self.ledgers.values().filter(|ledger| wanted(&ledger.record)).cloned().collect();
        let joined = stream::iter(ledgers).map(|ledger| self.enter(ledger)).buffered(CONCURRENT_WRITES);
        let joined: Vec<_> = joined.try_collect().await?;
        self.ledgers.extend(joined.into_iter().flatten().map(|ledger| (ledger.id, ledger)));
        Ok(())
    }

    /// The ledger's fate. If any of it is wanted, its record names this bookie by then.
    pub(super) async fn join(&mut self, id: LedgerId) -> Result<Fate, Setback> {
        if self.ledgers.get(&id).is_some_and(|ledger| !ledger.record.holders.contains_key(&self.me)) {
            // The listing may be hours old, and entries are about to be thrown away on its word.
            self.refresh(id).await?;
            if let Some(ledger) = self.ledgers.remove(&id) {
                self.ledgers.extend(self.enter(ledger).await?.map(|ledger| (id, ledger)));
            }
        }
        Ok(self.fate(id))
    }

    pub(super) async fn refresh(&mut self, id: LedgerId) -> Result<(), Setback> {
        if let Some(ledger) = self.ledgers.remove(&id) {
            self.ledgers.extend(self.fetch(&ledger).await?.map(|ledger| (id, ledger)));
        }
        Ok(())
    }

    /// Writes this bookie into the record if any of the ledger is wanted, and returns the record as it then stands.
    async fn enter(&self, mut ledger: Ledger) -> Result<Option<Ledger>, Setback> {
        while self.judge(&ledger.record).wants(EntryId::FIRST) && !ledger.record.holders.contains_key(&self.me) {
            ledger.record.holders.insert(self.me, Copy::Incomplete);
            if let Outcome::Applied(revision) =
                self.store.transact(&ledger.write(Txn::new().guard(self.era.guard()))).await?
            {
                return Ok(Some(Ledger { revision, ..ledger }));
            }
            self.confirm().await?;
            let Some(latest) = self.fetch(&ledger).await? else { return Ok(None) };
            ledger = latest;
        }
        Ok(Some(ledger))
    }

    async fn fetch(&self, ledger: &Ledger) -> Result<Option<Ledger>, Error> {
        let latest = self.store.get(&ledger.key).await?.as_ref().map(Ledger::decode).transpose()?;
        Ok(latest.filter(|latest| latest.id == ledger.id))
    }
}
