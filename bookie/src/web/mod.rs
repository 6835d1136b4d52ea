//! A bookie's routes of the HTTP API: its own `status`, and those by which any bookie speaks for its `pool`.

mod pool;
mod status;

use std::sync::Arc;

use axum::Router;
use daybook_ledger::BookieId;
use daybook_metadata::{ClusterId, SharedStore};

use crate::peers::Peers;
use crate::storage::Storage;

pub(crate) fn routes(
    cluster: ClusterId,
    id: BookieId,
    storage: Arc<Storage>,
    store: SharedStore,
    peers: Arc<Peers>,
) -> Router {
    status::routes(cluster, id, storage, store).merge(pool::routes(peers))
}
