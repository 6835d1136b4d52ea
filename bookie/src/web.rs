//! A bookie's routes of the HTTP API. Neither a stalled disk nor an absent metadata store holds them up.

use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::{Json, Router};
use daybook_admin::{Audit, BookieStatus, Disk, DiskState, Obstacle, PoolStatus, Role, Service};
use daybook_ledger::audit::{self, Reach, Report};
use daybook_ledger::protocol;
use daybook_ledger::{BookieId, era, registry};
use daybook_metadata::{ClusterId, SharedStore, Store};
use tokio::time::timeout;

use crate::storage::Storage;

const STORE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) fn routes(cluster: ClusterId, id: BookieId, storage: Arc<Storage>, store: SharedStore) -> Router {
    let status = async move || {
        Json(BookieStatus {
            role: Role::Bookie,
            version: env!("CARGO_PKG_VERSION").into(),
            cluster_id: cluster.to_string(),
            id: id.to_string(),
            writable: storage.directories.room() == protocol::Room::Plenty,
            disks: storage.directories.disks().into_iter().map(disk).collect(),
            pool: timeout(STORE_TIMEOUT, pool(&*store, id)).await.ok().flatten(),
        })
    };
    Router::new().route("/status", get(status))
}

async fn pool(store: &dyn Store, id: BookieId) -> Option<PoolStatus> {
    let (known, report) = tokio::try_join!(era::read(store), audit::read(store)).ok()?;
    let metadata_frozen = known.era.frozen.map(|witness| witness.to_string());
    Some(PoolStatus { metadata_frozen, audit: report.map(|report| audit(&report, id)) })
}

fn audit(report: &Report, id: BookieId) -> Audit {
    let standing = report.bookies.get(&id);
    let service = standing.map_or(Service::Active, |standing| match standing.service {
        registry::Service::Active => Service::Active,
        registry::Service::Draining if standing.is_drained() => Service::Drained,
        registry::Service::Draining => Service::Draining,
        registry::Service::Retired => Service::Retired,
    });
    let blocked_by = standing.iter().flat_map(|standing| standing.obstacles.keys()).map(|obstacle| match obstacle {
        audit::Obstacle::Open => Obstacle::Open,
        audit::Obstacle::NoTarget => Obstacle::NoTarget,
        audit::Obstacle::Unreadable => Obstacle::Unreadable,
        audit::Obstacle::HolderAway => Obstacle::HolderAway,
    });
    let expected = report.bookies.iter().filter(|(_, other)| other.service != registry::Service::Retired);
    Audit {
        service,
        blocked_by: blocked_by.collect(),
        under_replicated: report.under_replicated.ledgers,
        badly_zoned: report.badly_zoned.ledgers,
        unreadable: report.unreadable.ledgers,
        away: expected.filter(|(_, other)| other.reach != Reach::Connected).map(|(id, _)| id.to_string()).collect(),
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
