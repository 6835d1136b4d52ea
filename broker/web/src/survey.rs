//! The bookies and their copies in the API's terms: metadata, this broker's connections and the audit, put together.

use std::collections::BTreeMap;

use daybook_admin::{Blocker, Bookie, Copies, Disk, DiskState, Error, Obstacle, Partition, Service, Tally};
use daybook_cluster::{PartitionId, Pool, View};
use daybook_ledger::registry::{self, Registration};
use daybook_ledger::{BookieId, KnownBookie, LogId, audit, protocol};
use daybook_server::Admin;
use futures_util::future::join_all;

use crate::topics::refused;

pub(crate) struct Survey {
    admin: Admin,
    /// If not, the pool has only the bookies that this broker last knew of.
    pub(crate) metadata_available: bool,
    pub(crate) pool: Pool,
    known: BTreeMap<BookieId, KnownBookie>,
}

impl Survey {
    pub(crate) async fn take(admin: &Admin) -> Result<Self, Error> {
        let read = admin.pool().await.map_err(refused)?;
        let known: BTreeMap<_, _> = admin.bookies().into_iter().map(|it| (it.registration.id, it)).collect();
        let remembered = || known.iter().map(|(&id, bookie)| (id, bookie.registration.clone())).collect();
        let metadata_available = read.is_some();
        let pool = read.unwrap_or_else(|| Pool { bookies: remembered(), ..Pool::default() });
        Ok(Self { admin: admin.clone(), metadata_available, pool, known })
    }

    /// In order of id.
    pub(crate) async fn bookies(&self) -> Vec<Bookie> {
        join_all(self.pool.bookies.values().map(|registration| self.bookie(registration))).await
    }

    pub(crate) async fn bookie(&self, registration: &Registration) -> Bookie {
        let Registration { id, address, zone, service, .. } = registration.clone();
        let known = self.known.get(&id).filter(|_| service != registry::Service::Retired);
        let connected = known.is_some_and(KnownBookie::is_connected);
        let disks = if connected { self.admin.disks(id).await } else { Vec::new() };
        let standing = self.pool.audit.as_ref().and_then(|report| report.bookies.get(&id));
        let service = match service {
            registry::Service::Active => Service::Active,
            registry::Service::Draining if standing.is_some_and(audit::Standing::is_drained) => Service::Drained,
            registry::Service::Draining => Service::Draining,
            registry::Service::Retired => Service::Retired,
        };
        let obstacles = standing.filter(|_| service == Service::Draining).into_iter().flat_map(|it| &it.obstacles);
        Bookie {
            id: id.to_string(),
            zone,
            address,
            connected,
            writable: known.is_some_and(KnownBookie::is_writable),
            service,
            disks: disks.into_iter().map(disk).collect(),
            ledgers: standing.map(|standing| standing.records),
            blocked_by: obstacles
                .map(|(&it, tally)| Blocker { reason: obstacle(it), tally: self.tally(tally) })
                .collect(),
        }
    }

    pub(crate) fn copies(&self) -> Option<Copies> {
        self.pool.audit.as_ref().map(|report| Copies {
            under_replicated: self.tally(&report.under_replicated),
            badly_zoned: self.tally(&report.badly_zoned),
            unreadable: self.tally(&report.unreadable),
            bytes_to_copy: report.bytes_to_copy,
        })
    }

    fn tally(&self, tally: &audit::Tally) -> Tally {
        let logs = tally.examples.iter().filter(|log| !log.contains('/'));
        let partitions = logs.filter_map(|log| PartitionId::of_log(&LogId::new(log)));
        Tally {
            ledgers: tally.ledgers,
            partitions: tally.logs,
            examples: named(&self.admin.cluster().view(), partitions),
        }
    }
}

/// In order of name, and without those whose topics have been deleted.
pub(crate) fn named(view: &View, partitions: impl IntoIterator<Item = PartitionId>) -> Vec<Partition> {
    let mut named: Vec<_> = partitions.into_iter().filter_map(|id| name(view, id)).collect();
    named.sort();
    named
}

pub(crate) fn name(view: &View, id: PartitionId) -> Option<Partition> {
    Some(Partition { topic: view.topic_by_id(id.topic)?.name.to_string(), partition: id.index })
}

fn obstacle(obstacle: audit::Obstacle) -> Obstacle {
    match obstacle {
        audit::Obstacle::Open => Obstacle::Open,
        audit::Obstacle::NoTarget => Obstacle::NoTarget,
        audit::Obstacle::Unreadable => Obstacle::Unreadable,
        audit::Obstacle::HolderAway => Obstacle::HolderAway,
    }
}

fn disk(protocol::Disk { path, used_bytes, total_bytes, state, .. }: protocol::Disk) -> Disk {
    let state = match state {
        protocol::DiskState::Fine => DiskState::Fine,
        protocol::DiskState::Warning => DiskState::Warning,
        protocol::DiskState::Full => DiskState::Full,
        protocol::DiskState::Failed => DiskState::Failed,
    };
    Disk { path, used_bytes, total_bytes, state }
}
