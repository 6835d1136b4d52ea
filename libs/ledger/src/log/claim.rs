//! An owner's hold on its chain: the one way in which it changes the chain.

use std::time::Duration;

use daybook_metadata::{Error, Item, KeyRange, Outcome, Revision, Stored, Txn, Value};

use crate::chain::{self, Chain};
use crate::client::Client;
use crate::era::{self, Witness};
use crate::ids::{Epoch, Generation, LedgerId, LogId, Position};
use crate::record::{self, Ledger, Record, State};

const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Why an owner can do no more.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Lost {
    #[error("the log has another owner, or has been deleted")]
    Displaced,
    #[error("{}", .0.explain())]
    Frozen(Witness),
    #[error(transparent)]
    Metadata(#[from] Error),
}

/// What became of a change.
#[expect(clippy::large_enum_variant, reason = "it is only ever returned, and never stored")]
pub(super) enum Changed {
    /// With the ledger that it opened, if any.
    Yes(Option<Ledger>),
    /// Somebody wrote one of the records first. The chain is as it was.
    RecordMoved,
}

pub(super) struct Claim {
    client: Client,
    log: LogId,
    version: Revision,
    chain: Chain,
    era: era::Known,
    random: fastrand::Rng,
}

impl Claim {
    /// Reads the chain, and its ledgers in order as of the same revision. Unlinked outputs are among them.
    pub(super) async fn read(client: &Client, log: LogId, epoch: Epoch) -> Result<(Self, Vec<Ledger>), Lost> {
        let prefix = record::prefix(&log);
        let ranges = [KeyRange::key(era::KEY), KeyRange::key(&chain::key(&log)), KeyRange::prefix(&prefix)];
        let [era, chain, records] = client.0.rounds.read(ranges).await?;
        let era = era::Known::decode(era.items.first())?;
        if let Some(witness) = era.era.frozen {
            return Err(Lost::Frozen(witness));
        }
        let Stored { value: chain, modified: version, .. } = still_at(epoch, chain.items.first())?;
        let records = match records.more {
            true => daybook_metadata::list(&*client.0.store, &prefix, Some(records.revision)).await?.items,
            false => records.items,
        };
        let mut ledgers = records.iter().map(Ledger::decode).collect::<Result<Vec<_>, _>>().map_err(Error::from)?;
        ledgers.retain(|ledger| ledger.record.state != State::Deleted);
        ledgers.sort_by_cached_key(Ledger::rank);
        Ok((Self { client: client.clone(), log, version, chain, era, random: client.random() }, ledgers))
    }

    /// It is stored with the next change.
    pub(super) fn set_name(&mut self, name: &str) {
        self.chain.name = name.into();
    }

    /// Where the last closed ledger ends.
    pub(super) fn end(&self) -> Position {
        self.chain.end
    }

    pub(super) fn generation(&self) -> Generation {
        self.era.era.generation
    }

    /// Asks once whether the chain is as this owner left it.
    pub(super) async fn check(&self) -> Result<(), Lost> {
        let item = self.client.0.store.get(&chain::key(&self.log)).await?;
        if item.is_some_and(|item| item.modified == self.version) { Ok(()) } else { Err(Lost::Displaced) }
    }

    /// Reads a record again, waiting through outages.
    pub(super) async fn refresh(&self, ledger: &Ledger) -> Result<Ledger, Lost> {
        self.find(ledger).await?.ok_or(Lost::Displaced)
    }

    /// The same for a record that others may have deleted.
    pub(super) async fn find(&self, ledger: &Ledger) -> Result<Option<Ledger>, Lost> {
        Ok(self.get(&ledger.key).await?.as_ref().map(Ledger::decode).transpose().map_err(Error::from)?)
    }

    /// In one transaction: writes `ledgers` back, moves the chain's end to `end`, and opens a ledger for `open`.
    ///
    /// It returns only when it knows the outcome. A transaction that timed out may still land, and finding nothing
    /// proves nothing, so it is repeated until a guard fails: from then on no copy of it can land, and the chain says
    /// whether one did. If this call is cancelled, the claim must be dropped.
    pub(super) async fn change(
        &mut self,
        ledgers: &mut [Ledger],
        end: Position,
        open: Option<Record>,
    ) -> Result<Changed, Lost> {
        let (key, opened_key) = (chain::key(&self.log), record::key(&self.log, self.chain.ledgers));
        let count = self.chain.ledgers + u64::from(open.is_some());
        let next = Chain { end, ledgers: count, token: self.random.u64(..), ..self.chain.clone() };
        let mut txn = Txn::new().guard(self.era.guard()).if_unchanged(&key, self.version).put(&key, &next);
        txn = ledgers.iter().fold(txn, |txn, ledger| ledger.write(txn));
        if let Some(record) = &open {
            txn = txn.put(&opened_key, record);
        }

        let outcome = match open {
            Some(_) => patiently(|| self.client.0.store.transact(&txn)).await?,
            None => patiently(|| self.client.0.merger.transact(&txn)).await?,
        };
        let revision = match outcome {
            Outcome::Applied(revision) => revision,
            Outcome::Refused => match still_at(self.chain.epoch, self.get(&key).await?.as_ref())? {
                found if found.modified == self.version => return self.explain_refusal().await,
                found if found.value == next => found.modified,
                _ => return Err(Lost::Displaced),
            },
        };
        (self.version, self.chain) = (revision, next);
        ledgers.iter_mut().for_each(|ledger| ledger.revision = revision);
        let id = LedgerId::at(self.generation(), revision);
        Ok(Changed::Yes(open.map(|record| Ledger { id, key: opened_key, revision, record })))
    }

    /// Which other guard failed, when the chain's did not.
    async fn explain_refusal(&self) -> Result<Changed, Lost> {
        match patiently(|| era::read(&*self.client.0.store)).await? {
            now if now == self.era => Ok(Changed::RecordMoved),
            now => Err(now.era.frozen.map_or(Lost::Displaced, Lost::Frozen)),
        }
    }

    async fn get(&self, key: &str) -> Result<Option<Item>, Error> {
        patiently(|| self.client.0.store.get(key)).await
    }
}

/// The chain, provided that it still exists and has not been assigned since `epoch`.
pub(super) fn still_at(epoch: Epoch, item: Option<&Item>) -> Result<Stored<Chain>, Lost> {
    let chain = Chain::decode(item.ok_or(Lost::Displaced)?).map_err(Error::from)?;
    if chain.value.epoch == epoch { Ok(chain) } else { Err(Lost::Displaced) }
}

async fn patiently<T, F: Future<Output = Result<T, Error>>>(call: impl Fn() -> F) -> Result<T, Error> {
    loop {
        match call().await {
            Err(error) if error.is_transient() => tracing::debug!(%error, "a log waits for the metadata store"),
            settled => return settled,
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}
