//! Every bookie that is not retired, and what they can offer together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use tokio::sync::Notify;

use super::link::Heard;
use super::placement::{self, Candidate};
use super::remote::{Presence, Remote};
use crate::ids::{BookieId, EntryId, LedgerId};
use crate::metrics;
use crate::protocol::{Health, Need, Refusal};

/// The writer of an open ledger, to which acknowledgements go with no task in between.
pub(crate) trait Sink: Send + Sync {
    fn synced(&self, ledger: LedgerId, from: BookieId, entries: EntryId);
    fn rejected(&self, ledger: LedgerId, from: BookieId, refusal: Refusal);
}

#[derive(Default)]
pub(crate) struct Pool {
    remotes: Mutex<BTreeMap<BookieId, Arc<Remote>>>,
    sinks: Mutex<HashMap<LedgerId, Weak<dyn Sink>>>,
    /// For each [`Need`], counts of `remotes`. They are kept apart, since every append reads one.
    writable: [AtomicUsize; 2],
    healthy: Mutex<[Spread; 2]>,
    pub(super) changed: Notify,
    /// Tells all who wait that a connection for writes has ended.
    pub(crate) disconnected: Notify,
    /// Tells all who wait that there is a new choice of ensembles, or that a bookie is leaving.
    pub(crate) reshaped: Notify,
}

/// How good an ensemble some bookies make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spread {
    pub(crate) bookies: usize,
    /// Those that are not draining, and their zones.
    active: usize,
    zones: usize,
}

impl Spread {
    pub(crate) fn of<'a>(remotes: impl Iterator<Item = &'a Arc<Remote>>) -> Self {
        let (mut spread, mut zones) = (Self::default(), BTreeSet::new());
        for remote in remotes {
            spread.bookies += 1;
            if remote.is_active() {
                spread.active += 1;
                spread.zones += usize::from(remote.zone().is_none_or(|zone| zones.insert(zone)));
            }
        }
        spread
    }

    /// Whether `size` of these would be better than `ensemble` in some way and worse in none. What [`Pool::place`]
    /// picks from them is never improved on, so this cannot make a writer roll for ever.
    pub(crate) fn improves_on(self, ensemble: Self, size: usize) -> bool {
        let counts = |spread: Self| [spread.bookies, spread.active, spread.zones].map(|count| count.min(size));
        let (offered, held) = (counts(self), counts(ensemble));
        offered != held && offered.iter().zip(held).all(|(&offered, held)| offered >= held)
    }
}

impl Pool {
    pub(crate) fn get(&self, id: BookieId) -> Option<Arc<Remote>> {
        self.remotes.lock().unwrap().get(&id).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<Remote>> {
        self.remotes.lock().unwrap().values().cloned().collect()
    }

    pub(super) fn insert(&self, remote: Arc<Remote>) {
        self.remotes.lock().unwrap().insert(remote.id, remote);
    }

    pub(super) fn retain(&self, keep: impl Fn(BookieId) -> bool) {
        self.remotes.lock().unwrap().retain(|&id, _| keep(id));
        self.recount();
    }

    pub(crate) fn writable(&self, need: Need) -> usize {
        self.writable[need as usize].load(Relaxed)
    }

    /// Those that are writable, and neither shunned nor leaving.
    pub(crate) fn healthy(&self, need: Need) -> Spread {
        self.healthy.lock().unwrap()[need as usize]
    }

    /// Up to `wanted` bookies to stand beside `taken`. Draining ones are used only when there are no others, and shunned
    /// or leaving ones only to reach `minimum`.
    pub(crate) fn place(
        &self,
        wanted: usize,
        minimum: usize,
        need: Need,
        taken: &[BookieId],
        random: &mut fastrand::Rng,
    ) -> Option<Vec<Arc<Remote>>> {
        let [mut chosen, mut active, mut draining, mut shunned, mut leaving] = Default::default();
        for remote in self.all() {
            let rank: &mut Vec<_> = match () {
                () if taken.contains(&remote.id) => &mut chosen,
                () if !remote.has_room(need) => continue,
                () if remote.is_leaving() => &mut leaving,
                () if remote.is_shunned() => &mut shunned,
                () if remote.is_active() => &mut active,
                () => &mut draining,
            };
            rank.push(candidate(remote));
        }
        let before = chosen.len();
        placement::extend(&mut chosen, active, before + wanted, random);
        placement::extend(&mut chosen, draining, before + wanted, random);
        placement::extend(&mut chosen, shunned, before + minimum, random);
        placement::extend(&mut chosen, leaving, before + minimum, random);
        let placed: Vec<_> = chosen.drain(before..).map(|candidate| candidate.bookie).collect();
        (placed.len() >= minimum).then_some(placed)
    }

    /// Keeps a bookie out of new ensembles for a while, and lets writers that can do without it give up on it.
    pub(crate) fn shun(&self, remote: &Remote, why: &str) {
        if let Some(time) = remote.shun() {
            tracing::warn!(bookie = %remote.id, ?time, "writing around a bookie, since {why}");
            self.recount();
        }
    }

    pub(crate) fn deny_room(&self, remote: &Remote, need: Need) {
        if remote.has_room(need) {
            remote.deny_room(need);
            self.recount();
        }
    }

    pub(crate) fn route(self: &Arc<Self>, ledger: LedgerId, sink: Weak<dyn Sink>) -> Route {
        self.sinks.lock().unwrap().insert(ledger, sink);
        Route { pool: self.clone(), ledger }
    }

    pub(super) fn hear(&self, remote: &Remote, heard: Heard) {
        match heard {
            Heard::Health(health) => self.set_health(remote, Some(health)),
            Heard::Synced { ledger, entries } => {
                if let Some(sink) = self.sink(ledger) {
                    sink.synced(ledger, remote.id, entries);
                }
            }
            Heard::Rejected { ledger, refusal } => {
                if let Some(sink) = self.sink(ledger) {
                    sink.rejected(ledger, remote.id, refusal);
                }
            }
        }
    }

    pub(super) fn set_health(&self, remote: &Remote, health: Option<Health>) {
        let was_leaving = remote.is_leaving();
        remote.set_health(health);
        self.recount();
        if remote.is_leaving() != was_leaving {
            self.reshaped.notify_waiters();
        }
    }

    fn sink(&self, ledger: LedgerId) -> Option<Arc<dyn Sink>> {
        self.sinks.lock().unwrap().get(&ledger)?.upgrade()
    }

    fn recount(&self) {
        let remotes = self.remotes.lock().unwrap();
        for need in [Need::Ordinary, Need::Essential] {
            let writable = remotes.values().filter(|remote| remote.has_room(need));
            self.writable[need as usize].store(writable.clone().count(), Relaxed);
            let healthy = Spread::of(writable.filter(|remote| remote.is_healthy(need)));
            if std::mem::replace(&mut self.healthy.lock().unwrap()[need as usize], healthy) != healthy {
                self.reshaped.notify_waiters();
            }
        }
        metrics::WRITABLE_BOOKIES.set(self.writable(Need::Ordinary) as i64);
        self.changed.notify_one();
    }
}

pub(super) fn candidate(remote: Arc<Remote>) -> Candidate<Arc<Remote>> {
    let free_bytes = match remote.presence() {
        Presence::Connected(health) => health.free_bytes,
        Presence::Away(_) => 0,
    };
    Candidate { zone: remote.zone(), free_bytes, bookie: remote }
}

/// Sends a ledger's acknowledgements to its writer, until dropped.
pub(crate) struct Route {
    pool: Arc<Pool>,
    ledger: LedgerId,
}

impl Drop for Route {
    fn drop(&mut self) {
        self.pool.sinks.lock().unwrap().remove(&self.ledger);
    }
}
