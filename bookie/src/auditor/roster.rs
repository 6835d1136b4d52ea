//! The bookies, as far as they bear on where copies belong. It changes rarely, since each change is a pass over all
//! records.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use daybook_ledger::audit::Reach;
use daybook_ledger::protocol::Room;
use daybook_ledger::registry::{Registration, Service};
use daybook_ledger::{BookieId, Presence};
use tokio::time::Instant;

/// A bookie that has taken a new id gets this long to join the records of the ledgers that it still has.
const REJOIN_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Roster {
    members: BTreeMap<BookieId, Member>,
    /// How many zones the active bookies have between them, those that cannot be reached too.
    pub(super) zones: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) zone: Option<String>,
    pub(super) service: Service,
    pub(super) reach: Reach,
    /// It is connected, and says that it is read-only.
    pub(super) full: bool,
}

/// An id with no registration is not taken off records, since a restored store may merely lack it.
static UNKNOWN: Member = Member { zone: None, service: Service::Active, reach: Reach::Lost, full: false };

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Zone<'a> {
    Named(&'a str),
    Own(BookieId),
}

/// What the auditor can see.
pub(super) struct Sight {
    pub(super) me: BookieId,
    pub(super) presences: BTreeMap<BookieId, Presence>,
    /// No absence is counted from before this.
    pub(super) watching_since: Instant,
    pub(super) now: Instant,
}

impl Member {
    /// It is connected, or may yet come back.
    pub(super) fn is_expected(&self) -> bool {
        matches!(self.reach, Reach::Connected | Reach::Away)
    }

    pub(super) fn is_connected(&self) -> bool {
        self.reach == Reach::Connected
    }

    pub(super) fn is_active(&self) -> bool {
        self.service == Service::Active
    }
}

impl Sight {
    fn reaches(&self, bookie: &Registration) -> bool {
        let answers = bookie.id == self.me || matches!(self.presences.get(&bookie.id), Some(Presence::Connected(_)));
        answers && bookie.service != Service::Retired
    }

    fn absence(&self, id: BookieId) -> Duration {
        match self.presences.get(&id) {
            Some(&Presence::Away(since)) => self.now.saturating_duration_since(since.max(self.watching_since)),
            _ => Duration::ZERO,
        }
    }

    fn finds_full(&self, id: BookieId) -> bool {
        matches!(self.presences.get(&id), Some(Presence::Connected(health)) if health.room != Room::Plenty)
    }
}

impl Roster {
    pub(super) fn new(members: BTreeMap<BookieId, Member>) -> Self {
        let mut roster = Self { members, zones: 0 };
        roster.zones = roster.spread(roster.members().filter(|(_, member)| member.is_active()).map(|(id, _)| id)).len();
        roster
    }

    pub(super) fn take<'a>(
        registry: impl Iterator<Item = &'a Registration> + Clone,
        sight: &Sight,
        lost_delay: Duration,
    ) -> Self {
        let answering: BTreeSet<_> = registry.clone().filter(|it| sight.reaches(it)).map(|it| &it.address).collect();
        let member = |bookie: &Registration| {
            let absence = sight.absence(bookie.id);
            let reach = match () {
                () if sight.reaches(bookie) => Reach::Connected,
                () if bookie.service == Service::Retired => Reach::Lost,
                () if answering.contains(&bookie.address) && absence >= REJOIN_WAIT => Reach::Superseded,
                () if absence >= lost_delay => Reach::Lost,
                () => Reach::Away,
            };
            let full = sight.finds_full(bookie.id);
            (bookie.id, Member { zone: bookie.zone.clone(), service: bookie.service, reach, full })
        };
        Self::new(registry.map(member).collect())
    }

    pub(super) fn get(&self, id: BookieId) -> &Member {
        self.members.get(&id).unwrap_or(&UNKNOWN)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (BookieId, &Member)> {
        self.members.iter().map(|(&id, member)| (id, member))
    }

    pub(super) fn zone(&self, id: BookieId) -> Zone<'_> {
        self.get(id).zone.as_deref().map_or(Zone::Own(id), Zone::Named)
    }

    pub(super) fn spread(&self, bookies: impl IntoIterator<Item = BookieId>) -> BTreeSet<Zone<'_>> {
        bookies.into_iter().map(|id| self.zone(id)).collect()
    }
}
