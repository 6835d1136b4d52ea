//! Every running bookie keeps a leased key, and the one that was written first is the auditor's.
//!
//! The keys also say which bookies are running, whoever can reach them. That is how an auditor tells the loss of the
//! others from its own isolation.

use std::time::Duration;

use daybook_ledger::BookieId;
use daybook_ledger::audit::CANDIDATES_PREFIX;
use daybook_metadata::{ClusterId, Error, Guard, LeaseId, Outcome, Revision, Txn, Value};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::Auditor;
use super::driver::Driver;
use crate::metrics;
use crate::mirror::Mirror;

pub(super) const LEASE: Duration = Duration::from_secs(10);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct Candidate {
    id: BookieId,
}

impl Value for Candidate {
    const KIND: &'static str = "auditor candidate";
    const FORMAT: u32 = 1;
}

/// This bookie's place in the line. Keys are only ever written at its end, so whoever is first stays so until its own
/// key changes.
pub(super) struct Candidacy {
    key: String,
    written: Revision,
    pub(super) lease: LeaseId,
    pub(super) line: Mirror<Candidate>,
}

impl Candidacy {
    pub(super) fn guard(&self) -> Guard {
        Guard::Modified(self.key.clone(), self.written)
    }

    pub(super) fn stands(&self) -> bool {
        self.line.get(&self.key).is_some_and(|own| own.modified == self.written)
    }

    pub(super) fn running(&self) -> impl Iterator<Item = BookieId> {
        self.line.values().map(|candidate| candidate.value.id)
    }
}

impl Auditor {
    pub(crate) async fn run(self) {
        loop {
            if let Err(error) = self.stand().await {
                tracing::debug!(%error, "cannot stand for auditor yet");
            }
            metrics::set_audit(None);
            sleep(RETRY_DELAY).await;
        }
    }

    /// Joins the end of the line, and returns once it has lost or given up its place.
    async fn stand(&self) -> Result<(), Error> {
        if ClusterId::read(&*self.store).await? != Some(self.cluster) {
            return Ok(());
        }
        let lease = self.store.grant(LEASE).await?;
        let outcome = tokio::select! {
            biased;
            () = self.renew_until_expired(lease) => Ok(()),
            outcome = self.wait_and_audit(lease) => outcome,
        };
        // If this fails, the lease runs out by itself.
        let _ = self.store.revoke(lease).await;
        outcome
    }

    async fn wait_and_audit(&self, lease: LeaseId) -> Result<(), Error> {
        let key = format!("{CANDIDATES_PREFIX}{}", self.me);
        let txn = Txn::new().put_leased(&key, &Candidate { id: self.me }, lease);
        let Outcome::Applied(written) = self.store.transact(&txn).await? else { return Ok(()) };
        let line = Mirror::start(self.store.clone(), CANDIDATES_PREFIX).await;
        let mut candidacy = Candidacy { key, written, lease, line };
        while candidacy.stands() {
            if candidacy.line.values().all(|candidate| candidate.modified >= written) {
                tracing::info!("this bookie is the auditor");
                Driver::start(self, candidacy).await.run().await;
                break;
            }
            candidacy.line.advance().await;
        }
        Ok(())
    }

    async fn renew_until_expired(&self, lease: LeaseId) {
        let mut delay = RENEWAL_INTERVAL;
        loop {
            sleep(delay).await;
            delay = match self.store.renew(lease).await {
                Ok(()) => RENEWAL_INTERVAL,
                Err(Error::LeaseExpired) => return,
                Err(_) => RETRY_DELAY,
            };
        }
    }
}
