//! What a bookie says of itself. Neither a stalled disk nor an absent metadata store holds it up.

use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::{Json, Router};
use daybook_admin::{Audit, BookieStatus, PoolStatus, Role, Service};
use daybook_ledger::audit::{self, Reach, Report};
use daybook_ledger::protocol;
use daybook_ledger::{BookieId, era, registry};
use daybook_metadata::{ClusterId, SharedStore, Store};
use daybook_pool::terms;
use tokio::time::timeout;

use crate::storage::Storage;

const STORE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn routes(cluster: ClusterId, id: BookieId, storage: Arc<Storage>, store: SharedStore) -> Router {
    let status = async move || {
        Json(BookieStatus {
            role: Role::Bookie,
            version: env!("CARGO_PKG_VERSION").into(),
            cluster_id: cluster.to_string(),
            id: id.to_string(),
            writable: storage.directories.room() == protocol::Room::Plenty,
            disks: storage.directories.disks().into_iter().map(terms::disk).collect(),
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
    let service = standing.map_or(Service::Active, |it| terms::service(it.service, standing));
    let blocked_by = standing.iter().flat_map(|standing| standing.obstacles.keys()).copied().map(terms::obstacle);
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
