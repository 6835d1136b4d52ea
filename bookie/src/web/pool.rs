//! The routes about the whole pool, which work with no broker running.
//!
//! They name topics and can give up records, and a bookie has no users. So they are for members of the cluster, who
//! have its certificate, and for callers on this machine. The plain port alone will not do: it is opened for probes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use daybook_admin::serve::Origin;
use daybook_admin::{Code, Error};
use daybook_ledger::Client;
use daybook_pool::{Pool, routes, terms};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::peers::Peers;

/// For listing the bookies, and a first try at each.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

struct Gate {
    peers: Arc<Peers>,
    /// Made at the first request and then kept, since whoever asks once is likely to go on asking.
    connected: OnceCell<(Arc<Client>, Pool)>,
}

pub(super) fn routes(peers: Arc<Peers>) -> Router {
    Router::new()
        .route("/bookies", get(routes::bookies))
        .route("/bookies/{id}", get(routes::bookie))
        .route("/bookies/{id}/drain", post(routes::drain))
        .route("/bookies/{id}/retire", get(routes::effect_of_retiring).post(routes::retire))
        .route("/stops", get(async |Extension(pool): Extension<Pool>| pool.stops().await.map(Json)))
        .route("/usage", get(async |Extension(pool): Extension<Pool>| pool.usage().await.map(Json)))
        .route_layer(from_fn_with_state(Arc::new(Gate { peers, connected: OnceCell::new() }), admit))
}

/// Leaves the [`Pool`] with the request.
async fn admit(State(gate): State<Arc<Gate>>, mut request: Request, next: Next) -> Result<Response, Error> {
    if !is_trusted(request.extensions().get().expect("every request has its origin")) {
        let message = "a bookie speaks of its pool only to its own machine, or to a certificate of the cluster";
        return Err(Error::new(Code::Forbidden, message, "Ask a broker, or set cluster.tls on the bookies"));
    }
    let connecting = gate.connected.get_or_init(async || {
        let client = gate.peers.client().await;
        (client.clone(), Pool::new(Client::clone(&client), false))
    });
    let (_, pool) = timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| terms::store_is_away())?;
    request.extensions_mut().insert(pool.clone());
    Ok(next.run(request).await)
}

/// A bookie's handshake takes no certificate but one that the cluster's CA has signed.
fn is_trusted(origin: &Origin) -> bool {
    origin.certificate.is_some() || origin.address.ip().to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_certificate_only_this_machine_is_trusted_even_over_tls() {
        let trusts =
            |address: &str| is_trusted(&Origin { address: address.parse().unwrap(), secure: true, certificate: None });
        assert_eq!(["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"].map(trusts), [true; 3]);
        assert_eq!(["192.0.2.1:1", "[2001:db8::1]:1", "[::ffff:192.0.2.1]:1"].map(trusts), [false; 3]);
    }
}
