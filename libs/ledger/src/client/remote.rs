//! One bookie, as this client sees it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::link::{CallError, Link};
use crate::ids::BookieId;
use crate::protocol::{Answer, Call, Health, Holding, Need, Room};
use crate::registry::{Registration, Service};

/// How long a bookie that fell behind is kept out of new ensembles. Each return costs every log two rolls, so the time
/// doubles for one that falls behind again.
const FIRST_SHUN: Duration = Duration::from_secs(20);
const LAST_SHUN: Duration = Duration::from_mins(30);

pub(crate) struct Remote {
    pub(crate) id: BookieId,
    pub(crate) writes: Link,
    /// A connection of its own, so that an acknowledgement never waits behind megabytes of old entries.
    pub(crate) reads: Link,
    /// Committed bytes that writers keep only because this bookie lacks them.
    pub(crate) lag_bytes: AtomicUsize,
    /// How many [`Reliance`]s there are on it.
    relied_on: AtomicUsize,
    shunned: AtomicBool,
    standing: Mutex<Standing>,
}

/// Asks a bookie that is leaving to stay, until dropped.
pub(crate) struct Reliance(Arc<Remote>);

impl Reliance {
    pub(crate) fn on(remote: &Arc<Remote>) -> Self {
        remote.relied_on.fetch_add(1, Relaxed);
        Self(remote.clone())
    }
}

impl Drop for Reliance {
    fn drop(&mut self) {
        self.0.relied_on.fetch_sub(1, Relaxed);
    }
}

/// A bookie that is not retired, and how it stood with this client when it was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownBookie {
    pub registration: Registration,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Connected(Health),
    /// Since it last answered, or since this client learned of it.
    Away(Instant),
}

impl KnownBookie {
    pub fn is_connected(&self) -> bool {
        matches!(self.presence, Presence::Connected(_))
    }

    pub fn is_writable(&self) -> bool {
        self.presence.has_room(Need::Ordinary)
    }
}

impl Presence {
    fn has_room(self, need: Need) -> bool {
        matches!(self, Self::Connected(health) if health.room.admits(need))
    }
}

struct Standing {
    registration: Registration,
    tried: bool,
    presence: Presence,
    /// When it was last shunned, and for how long.
    shun: Option<(Instant, Duration)>,
}

impl Remote {
    pub(super) fn new(registration: Registration) -> Self {
        Self {
            id: registration.id,
            writes: Link::default(),
            reads: Link::default(),
            lag_bytes: AtomicUsize::new(0),
            relied_on: AtomicUsize::new(0),
            shunned: AtomicBool::new(false),
            standing: Standing { registration, tried: false, presence: Presence::Away(Instant::now()), shun: None }
                .into(),
        }
    }

    /// Makes a probe, a fence or a fill.
    pub(crate) async fn holding(&self, call: Call) -> Result<Holding, CallError> {
        match self.writes.call(call).await? {
            Answer::Holding(holding) => Ok(holding),
            _ => Err(CallError::Unfitting),
        }
    }

    pub(super) fn known(&self) -> KnownBookie {
        let standing = self.standing.lock().unwrap();
        KnownBookie { registration: standing.registration.clone(), presence: standing.presence }
    }

    pub(crate) fn presence(&self) -> Presence {
        self.standing.lock().unwrap().presence
    }

    pub(super) fn has_room(&self, need: Need) -> bool {
        self.presence().has_room(need)
    }

    pub(crate) fn is_shunned(&self) -> bool {
        self.shunned.load(Relaxed)
    }

    pub(crate) fn is_healthy(&self, need: Need) -> bool {
        self.has_room(need) && !self.is_shunned() && !self.is_leaving()
    }

    pub(crate) fn is_leaving(&self) -> bool {
        matches!(self.presence(), Presence::Connected(health) if health.leaving)
    }

    pub(super) fn is_free_to_leave(&self) -> bool {
        self.is_leaving() && self.relied_on.load(Relaxed) == 0
    }

    pub(crate) fn is_active(&self) -> bool {
        self.standing.lock().unwrap().registration.service == Service::Active
    }

    pub(super) fn zone(&self) -> Option<String> {
        self.standing.lock().unwrap().registration.zone.clone()
    }

    pub(crate) fn is_in(&self, zone: Option<&str>) -> bool {
        zone.is_some() && self.standing.lock().unwrap().registration.zone.as_deref() == zone
    }

    pub(super) fn was_tried(&self) -> bool {
        self.standing.lock().unwrap().tried
    }

    pub(super) fn set_registration(&self, registration: Registration) {
        self.standing.lock().unwrap().registration = registration;
    }

    /// `None` says that it cannot be reached.
    pub(super) fn set_health(&self, health: Option<Health>) {
        let mut standing = self.standing.lock().unwrap();
        standing.tried = true;
        standing.presence = match (health, standing.presence) {
            (Some(health), _) => Presence::Connected(health),
            (None, Presence::Connected(_)) => Presence::Away(Instant::now()),
            (None, away) => away,
        };
        if standing.shun.is_some_and(|(since, time)| since.elapsed() >= time) && self.writes.queued_bytes() == 0 {
            self.shunned.store(false, Relaxed);
        }
    }

    /// Believes a refusal until the next ping is answered.
    pub(super) fn deny_room(&self, need: Need) {
        if let Presence::Connected(health) = &mut self.standing.lock().unwrap().presence {
            health.room = health.room.min(if need == Need::Essential { Room::None } else { Room::Reserve });
        }
    }

    /// For how long, unless it was already shunned.
    pub(super) fn shun(&self) -> Option<Duration> {
        let mut standing = self.standing.lock().unwrap();
        if self.shunned.swap(true, Relaxed) {
            return None;
        }
        let recent = standing.shun.filter(|(since, _)| since.elapsed() < 2 * LAST_SHUN);
        let time = recent.map_or(FIRST_SHUN, |(_, time)| LAST_SHUN.min(2 * time));
        standing.shun = Some((Instant::now(), time));
        Some(time)
    }
}
