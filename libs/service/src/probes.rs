//! `/livez`, `/readyz` and `/metrics`, over plain HTTP.

use std::net::SocketAddr;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::health::Health;
use crate::http;
use crate::metrics::{self, Scraper};

/// The HTTP server, and the watchdog that finds hung parts for it. Dropping it stops both.
pub struct Probes {
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Probes {
    pub fn start(listener: TcpListener, health: &Health) -> Self {
        Self::start_with(listener, health, Router::new())
    }

    /// Serves `others` on the same port.
    pub fn start_with(listener: TcpListener, health: &Health, others: Router) -> Self {
        let address = listener.local_addr().expect("a listener has an address");
        let (scraper, scraping) = Scraper::new(metrics::sources);
        let routes = routes(health).route("/metrics", get(scrape).with_state(scraper)).merge(others);
        let watchdog = health.clone();
        let task = health.spawn_vital("the HTTP server", async move {
            tokio::select! {
                () = watchdog.watch() => {}
                _ = scraping => {}
                _ = http::serve_plain(listener, routes) => {}
            }
            "it stopped accepting connections"
        });
        tracing::debug!(%address, "serving probes");
        Self { address, _task: task }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// `/livez` and `/readyz`.
pub(crate) fn routes(health: &Health) -> Router {
    Router::new()
        .route("/livez", get(async |State(health): State<Health>| verdict(health.liveness())))
        .route("/readyz", get(async |State(health): State<Health>| verdict(health.readiness())))
        .with_state(health.clone())
}

fn verdict(state: Result<(), String>) -> (StatusCode, String) {
    match state {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
    }
}

async fn scrape(State(scraper): State<Scraper>) -> Response {
    match scraper.scrape().await {
        Some(page) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], Body::new(page)).into_response(),
        None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    async fn get(probes: &Probes, path: &str) -> String {
        let mut stream = TcpStream::connect(probes.address()).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn a_start_fails_only_readiness_and_a_hung_thread_fails_both_probes() {
        let health = Health::default();
        let probes = Probes::start(TcpListener::bind("127.0.0.1:0").await.unwrap(), &health);
        assert!(get(&probes, "/livez").await.starts_with("HTTP/1.0 200"));
        assert!(get(&probes, "/readyz").await.starts_with("HTTP/1.0 503"));
        health.set_serving(true);
        assert!(get(&probes, "/readyz").await.starts_with("HTTP/1.0 200"));

        let mut pulse = health.pulse("the journal", Duration::ZERO);
        let (_release, released) = mpsc::channel::<()>();
        std::thread::spawn(move || pulse.busy(|| released.recv()));
        let noticed = async {
            while health.liveness().is_ok() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), noticed).await.unwrap();
        for path in ["/livez", "/readyz"] {
            let response = get(&probes, path).await;
            assert!(response.starts_with("HTTP/1.0 503") && response.contains("the journal"), "{response}");
        }
    }
}
