//! The bookies and their copies: metadata, this server's connections and the audit, put together.

use std::collections::BTreeMap;
use std::time::Duration;

use daybook_admin::{Blocker, Bookie, Copies, Error, Service};
use daybook_ledger::audit::{self, Report};
use daybook_ledger::registry::{self, Registration};
use daybook_ledger::{BookieId, Client, KnownBookie, era};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::names::{self, Names};
use crate::{Pool, terms};

/// A status is wanted most when something hangs, so it waits no longer than this for the store, or for a bookie.
const SURVEY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Survey {
    client: Client,
    /// If not, it has only the bookies that this server last knew of.
    pub metadata_available: bool,
    stored: Stored,
    known: BTreeMap<BookieId, KnownBookie>,
}

#[derive(Default)]
struct Stored {
    bookies: BTreeMap<BookieId, Registration>,
    audit: Option<Report>,
    frozen: Option<era::Witness>,
    names: Names,
}

impl Pool {
    pub async fn survey(&self) -> Result<Survey, Error> {
        let read = match timeout(SURVEY_TIMEOUT, self.stored()).await {
            Ok(Err(error)) if !error.is_transient() => return Err(terms::store_failed(error)),
            outcome => outcome.ok().and_then(Result::ok),
        };
        let known: BTreeMap<_, _> = self.client.bookies().into_iter().map(|it| (it.registration.id, it)).collect();
        let remembered = || known.iter().map(|(&id, bookie)| (id, bookie.registration.clone())).collect();
        let metadata_available = read.is_some();
        let stored = read.unwrap_or_else(|| Stored { bookies: remembered(), ..Stored::default() });
        Ok(Survey { client: self.client.clone(), metadata_available, stored, known })
    }

    async fn stored(&self) -> Result<Stored, daybook_metadata::Error> {
        let store = &*self.store;
        let (bookies, audit, known) = tokio::try_join!(registry::read(store), audit::read(store), era::read(store))?;
        let tallies = audit.iter().flat_map(|report| {
            let obstacles = report.bookies.values().flat_map(|standing| standing.obstacles.values());
            obstacles.chain([&report.under_replicated, &report.badly_zoned, &report.unreadable])
        });
        let logs: Vec<_> = tallies.flat_map(names::examples).collect();
        Ok(Stored { names: Names::read(store, logs.iter()).await?, bookies, audit, frozen: known.era.frozen })
    }
}

impl Survey {
    /// Why nothing changes until metadata is restored.
    pub fn metadata_frozen(&self) -> Option<String> {
        self.stored.frozen.as_ref().map(ToString::to_string)
    }

    /// In order of id, and retired ones too.
    pub async fn bookies(&self) -> Vec<Bookie> {
        join_all(self.stored.bookies.values().map(|registration| self.describe(registration))).await
    }

    pub(crate) async fn bookie(&self, id: BookieId) -> Option<Bookie> {
        Some(self.describe(self.stored.bookies.get(&id)?).await)
    }

    pub fn copies(&self) -> Option<Copies> {
        let Stored { audit, names, .. } = &self.stored;
        audit.as_ref().map(|report| Copies {
            under_replicated: names.tally(&report.under_replicated),
            badly_zoned: names.tally(&report.badly_zoned),
            unreadable: names.tally(&report.unreadable),
            bytes_to_copy: report.bytes_to_copy,
        })
    }

    async fn describe(&self, registration: &Registration) -> Bookie {
        let Registration { id, address, zone, service, .. } = registration.clone();
        let known = self.known.get(&id).filter(|_| service != registry::Service::Retired);
        let disks = timeout(SURVEY_TIMEOUT, self.client.disks(id)).await.ok().and_then(Result::ok);
        let standing = self.stored.audit.as_ref().and_then(|report| report.bookies.get(&id));
        let service = terms::service(service, standing);
        let obstacles = standing.filter(|_| service == Service::Draining).into_iter().flat_map(|it| &it.obstacles);
        let blocker = |(&it, tally)| Blocker { reason: terms::obstacle(it), tally: self.stored.names.tally(tally) };
        Bookie {
            id: id.to_string(),
            zone,
            address,
            connected: known.is_some_and(KnownBookie::is_connected),
            reach: standing.map(|standing| terms::reach(standing.reach)),
            writable: known.is_some_and(KnownBookie::is_writable),
            service,
            disks: known.and(disks).into_iter().flatten().map(terms::disk).collect(),
            ledgers: standing.map(|standing| standing.records),
            blocked_by: obstacles.map(blocker).collect(),
        }
    }
}
