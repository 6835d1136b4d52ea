//! Bringing metadata that has gone back in time up to what the bookies hold.
//!
//! [`load`] fills an empty store from a backup. A [`Restore`] freezes the store, takes a [`Survey`] of every bookie,
//! and applies the [`Plan`] that follows from it, which is a pure function.
//!
//! - Nothing is written but under a frozen era, and the last write thaws it. Each run writes the era anew, which shuts
//!   out whatever an earlier run still has in flight.
//! - A run keeps no progress. It works from the store and the disks as they are, and no bookie deletes before the thaw,
//!   so a run that is killed at any step is simply made again.
//! - Ledgers keep their ids. Those created afterwards belong to a generation that no bookie has heard of.
//! - Whatever a bookie holds, or may be about to create, ends up with a record that names it.

mod hearing;
mod lineage;
mod load;
mod outputs;
mod plan;
mod survey;
#[cfg(test)]
mod tests;

use std::time::Duration;

use daybook_metadata::{ClusterId, Error, FormatError, Guard, MAX_REQUEST_BYTES, MAX_TXN_OPS, Outcome, SharedStore};
use daybook_metadata::{Txn, Write};

use crate::client::Client;
use crate::era::{self, Era, Known, Witness};
use crate::ids::{BookieId, LedgerId};
pub use lineage::Harm;
pub use load::{Loaded, load};
pub use plan::{Newest, Plan, RestoredLog};
pub use survey::{Awaited, Survey};

const RETRY_DELAY: Duration = Duration::from_millis(200);
/// A store that fails this many calls in a row ends the run.
const MAX_ATTEMPTS: usize = 25;
/// Leaves room for the framing of each write.
const BATCH_BYTES: usize = MAX_REQUEST_BYTES / 2;

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("the metadata store holds no cluster: give a backup as FILE, or check --metadata and --metadata-prefix")]
    Empty,
    #[error(
        "the backup is of cluster {backup}, but the metadata store holds cluster {store}: check --metadata and \
         --metadata-prefix. If a server has just founded that cluster, stop it and empty the store again"
    )]
    OtherCluster { backup: ClusterId, store: ClusterId },
    #[error(
        "a backup goes only into an empty store, and this one holds {0:?}: empty it first, or give no FILE to go on \
         from what it holds"
    )]
    NotEmpty(String),
    #[error("the metadata store holds part of another backup: give that file again, or empty the store")]
    OtherBackup,
    #[error("a broker or another restore has written to the metadata store: stop it, and run this again")]
    Disturbed,
    #[error("bookie {0} answers, so there is no need to give it up: run this again without its id")]
    Answers(BookieId),
    #[error("bookie {0} has registered since the others were heard: run this again, so that it is heard too")]
    Unheard(BookieId),
    #[error("neither metadata nor any ledger names a bookie {0}: check the id to give up")]
    UnknownBookie(BookieId),
    #[error("bookie {bookie} has a first note in ledger {ledger} that cannot be used: {reason}")]
    Note { bookie: BookieId, ledger: LedgerId, reason: String },
    #[error("ledger ids have no generation left, so this cluster cannot be restored again")]
    Exhausted,
    #[error("{0}. Run this again once that is put right")]
    Store(#[from] Error),
}

impl From<FormatError> for RestoreError {
    fn from(error: FormatError) -> Self {
        Self::Store(error.into())
    }
}

/// The sole right to write to a frozen store.
pub struct Restore {
    store: SharedStore,
    known: Known,
    guards: Vec<Guard>,
}

impl Restore {
    /// Freezes the store. This and every later write also carries `guards`.
    pub async fn begin(store: SharedStore, guards: Vec<Guard>) -> Result<Self, RestoreError> {
        Self::begin_with(store, guards, Txn::new(), |era| era).await
    }

    /// Makes the writes of `txn` together with the freeze, and stores the era as `amend` leaves it.
    async fn begin_with(
        store: SharedStore,
        guards: Vec<Guard>,
        txn: Txn,
        amend: impl Fn(Era) -> Era,
    ) -> Result<Self, RestoreError> {
        let mut before = None;
        for _ in 0..MAX_ATTEMPTS {
            let known = patiently(|| era::read(&*store)).await?;
            if before.replace(known.revision) == Some(known.revision) {
                break;
            }
            let era = amend(Era { frozen: Some(Witness::Restore), ..known.era });
            let txn = Txn { guards: guards.clone(), ..txn.clone() }.guard(known.guard()).put(era::KEY, &era);
            if let Outcome::Applied(revision) = patiently(|| store.transact(&txn)).await? {
                return Ok(Self { store, known: Known { era, revision }, guards });
            }
        }
        Err(RestoreError::Disturbed)
    }

    /// Makes the plan's writes and then `others`, all in order, and thaws the store. A person may have taken long
    /// over the plan, so it is refused if a bookie that it has not heard has turned up since.
    pub async fn finish(self, client: &Client, plan: &Plan, others: Vec<Write>) -> Result<(), RestoreError> {
        self.check_all_heard(plan).await?;
        survey::check_silent(client, &plan.given_up.iter().map(|bookie| bookie.id).collect())?;
        self.write(plan.writes().into_iter().chain(others)).await?;
        self.check_all_heard(plan).await?;
        let thawed = Era { generation: plan.generation, frozen: None };
        match self.write(Txn::new().put(era::KEY, &thawed).writes).await {
            // A try whose answer was lost has landed.
            Err(RestoreError::Disturbed) if patiently(|| era::read(&*self.store)).await?.era == thawed => Ok(()),
            outcome => outcome,
        }
    }

    /// A run writes no key twice, so a transaction that lands twice, or late, does no harm.
    async fn write(&self, writes: impl IntoIterator<Item = Write>) -> Result<(), RestoreError> {
        let mut writes = writes.into_iter().peekable();
        while let Some(first) = writes.next() {
            let (mut bytes, mut batch) = (first.bytes(), vec![first]);
            while let Some(next) =
                writes.next_if(|next| batch.len() < MAX_TXN_OPS && bytes + next.bytes() <= BATCH_BYTES)
            {
                bytes += next.bytes();
                batch.push(next);
            }
            let txn = Txn { guards: self.guards.clone(), writes: batch }.guard(self.known.guard());
            if patiently(|| self.store.transact(&txn)).await? == Outcome::Refused {
                return Err(RestoreError::Disturbed);
            }
        }
        Ok(())
    }
}

async fn patiently<T, F: Future<Output = Result<T, Error>>>(call: impl Fn() -> F) -> Result<T, Error> {
    for _ in 1..MAX_ATTEMPTS {
        match call().await {
            Err(error) if error.is_transient() => tokio::time::sleep(RETRY_DELAY).await,
            settled => return settled,
        }
    }
    call().await
}
