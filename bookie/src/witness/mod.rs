//! Noticing that the metadata store is not the one that this bookie has been following.
//!
//! - The bookie deletes a ledger, or writes a record, only while it trusts the store: it has heard from it just now,
//!   the era is not frozen, and a [roll call](roll_call) has found a record for every ledger on the disks.
//! - A store that has gone back in time is frozen, with this bookie as the witness. The bookie goes on serving, since a
//!   restore has to hear it.
//! - In a store that is empty or another cluster's nothing is written, and the process ends with the reason.

mod guarded;
mod roll_call;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_ledger::era::{self, Known};
use daybook_ledger::{BookieId, Generation, registry};
use daybook_metadata::{ClusterId, Error, Guard, KeyRange, Revision, SharedStore};
use daybook_service::Health;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use crate::storage::Shelf;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// Replacing a store takes it away for a while. One that comes back may already have passed its old revision, and a
/// watch would then resume as if nothing had happened.
const SUSPICIOUS_GAP: Duration = Duration::from_secs(3);
/// For a replacement that showed neither as a gap nor in the revisions.
const ROLL_CALL_INTERVAL: Duration = Duration::from_mins(10);

pub(crate) struct Witness {
    me: BookieId,
    cluster: ClusterId,
    store: SharedStore,
    shelves: Arc<[Arc<Shelf>]>,
    standing: Mutex<Standing>,
    /// Not a `watch` channel, which wakes its waiters in a random order, so that no simulation would replay.
    amended: Notify,
    /// The latest revision that a look or a watch has shown.
    reached: Mutex<Revision>,
}

#[derive(Clone, Copy, Default)]
struct Standing {
    /// The last look that was carried through.
    seen: Option<Sight>,
    trusted: bool,
    /// Counts the times when what had been read from the store could no longer be relied on.
    breaks: u64,
}

#[derive(Clone, Copy)]
struct Sight {
    at: Instant,
    era: Revision,
    generation: Generation,
    /// The revision that created this bookie's registration, which tells this store from any other.
    registered: Revision,
}

#[derive(Debug, thiserror::Error)]
enum Replaced {
    #[error(
        "it is empty, and this bookie belongs to cluster {0}. Nothing was deleted: see that the right etcd runs at \
         that address, or run `daybook metadata restore FILE`"
    )]
    Empty(ClusterId),
    #[error(
        "it belongs to cluster {store}, and this bookie to cluster {ours}. Nothing was deleted: see that the right \
         etcd runs at that address"
    )]
    Foreign { ours: ClusterId, store: ClusterId },
}

impl Standing {
    fn trust(&self) -> Option<Sight> {
        self.registered().filter(|seen| self.trusted && seen.at.elapsed() <= SUSPICIOUS_GAP)
    }

    fn registered(&self) -> Option<Sight> {
        self.seen.filter(|seen| seen.registered != Revision::ABSENT)
    }
}

impl Witness {
    /// The bookie must have registered.
    pub(crate) fn new(me: BookieId, cluster: ClusterId, store: SharedStore, shelves: Arc<[Arc<Shelf>]>) -> Arc<Self> {
        let (standing, amended, reached) = Default::default();
        Arc::new(Self { me, cluster, store, shelves, standing, amended, reached })
    }

    /// Whether the records up to `followed` may be acted on by deleting. If not, ask again later.
    pub(crate) async fn clears(&self, followed: Revision) -> bool {
        let Some(seen) = self.settled(Standing::trust).await else { return false };
        let reached = *self.reached.lock().unwrap();
        // The last look may be a second old, and the records may come from a store that is younger than that.
        let Ok(page) = self.store.range(&KeyRange::key(era::KEY), 1, None).await else { return false };
        let era = page.items.first().map_or(Revision::ABSENT, |item| item.modified);
        if !(era..=page.revision).contains(&followed) {
            // They are from before a restore, and are to be listed again.
            self.amend(|standing| standing.breaks += 1);
            return false;
        }
        era == seen.era && page.revision >= reached && self.standing().trust().is_some()
    }

    /// Gives a look or a roll call a moment to end.
    async fn settled(&self, sight: impl Fn(&Standing) -> Option<Sight>) -> Option<Sight> {
        timeout(LOOK_INTERVAL, self.wait_for(sight)).await.ok()
    }

    fn standing(&self) -> Standing {
        *self.standing.lock().unwrap()
    }

    fn amend(&self, change: impl FnOnce(&mut Standing)) {
        change(&mut self.standing.lock().unwrap());
        self.amended.notify_waiters();
    }

    async fn wait_for<T>(&self, find: impl Fn(&Standing) -> Option<T>) -> T {
        loop {
            let amended = self.amended.notified();
            if let Some(found) = find(&self.standing()) {
                return found;
            }
            amended.await;
        }
    }

    pub(crate) async fn run(self: Arc<Self>, health: Health) {
        let (mut called, mut reported) = (Instant::now(), None);
        loop {
            match self.look(&mut called).await {
                Ok(None) => {}
                Ok(Some(reason)) => {
                    self.amend(|standing| standing.seen = None);
                    return health.fail("the metadata store", reason);
                }
                Err(error) if error.is_transient() => tracing::debug!(%error, "cannot check the metadata store"),
                Err(error) if reported.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::error!(%error, "cannot check the metadata store, so nothing is deleted");
                    reported = Some(error);
                }
            }
            sleep(LOOK_INTERVAL).await;
        }
    }

    /// `called` is when the last roll call was.
    async fn look(&self, called: &mut Instant) -> Result<Option<Replaced>, Error> {
        let Standing { seen, trusted, .. } = self.standing();
        let reached = *self.reached.lock().unwrap();
        let keys = [ClusterId::KEY, &registry::key(self.me), era::KEY].map(KeyRange::key);
        let pages = self.store.ranges(&keys, 1).await?;
        let (revision, [cluster, registration, era]) = (pages[0].revision, [0, 1, 2].map(|at| pages[at].items.first()));
        match cluster.map(ClusterId::decode).transpose()? {
            None => return Ok(Some(Replaced::Empty(self.cluster))),
            Some(store) if store != self.cluster => return Ok(Some(Replaced::Foreign { ours: self.cluster, store })),
            Some(_) => {}
        }
        let (registered, known) = (registration.map_or(Revision::ABSENT, |item| item.created), Known::decode(era)?);
        let went_back = revision < reached;
        let new_era = seen.is_none_or(|seen| seen.era != known.revision);
        let continuous = |seen: Sight| seen.registered == registered && seen.at.elapsed() <= SUSPICIOUS_GAP;
        if went_back || seen.is_some_and(|seen| new_era || !continuous(seen)) {
            self.amend(|standing| (standing.trusted, standing.breaks) = (false, standing.breaks + 1));
        }

        let trusted = if let Some(witness) = &known.era.frozen {
            if new_era || trusted {
                tracing::error!("this bookie deletes and repairs nothing: {}", witness.explain());
            }
            false
        } else if self.standing().trusted && called.elapsed() < ROLL_CALL_INTERVAL {
            true
        } else {
            self.amend(|standing| standing.trusted = false);
            // A whole restore may fit between two looks. It has heard this bookie, and leaves the revisions low.
            let restored = seen.is_some_and(|seen| known.era.generation > seen.generation);
            let fits = self.check(&known, went_back && !restored, registered).await?;
            *called = Instant::now();
            fits
        };
        if went_back {
            *self.reached.lock().unwrap() = revision;
        }
        self.reach(revision);
        let seen =
            Some(Sight { at: Instant::now(), era: known.revision, generation: known.era.generation, registered });
        self.amend(|standing| (standing.seen, standing.trusted) = (seen, trusted));
        Ok(None)
    }

    fn reach(&self, revision: Revision) {
        let mut reached = self.reached.lock().unwrap();
        *reached = revision.max(*reached);
    }

    /// Whether the store fits the disks. If it does not, it is frozen.
    async fn check(&self, known: &Known, went_back: bool, registered: Revision) -> Result<bool, Error> {
        let misfit = roll_call::take(self.me, &self.shelves, &*self.store, known.era.generation).await?;
        let Some(witness) = misfit.or(went_back.then_some(era::Witness::Behind { bookie: self.me })) else {
            return Ok(true);
        };
        // If the era has changed, a restore may have put right what was found. The next look will tell.
        let freeze = known.freeze(witness).guard(Guard::Created(registry::key(self.me), registered));
        let _ = self.store.transact(&freeze).await?;
        Ok(false)
    }
}
