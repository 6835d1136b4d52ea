//! Serving HTTP/1.1, plain or over TLS, with bounds on what a stranger can hold.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use daybook_tls::{Acceptor, Incoming, Peer};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::health::Health;
use crate::probes;

/// For each request's head. It also ends a connection that is idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 16 * 1024;
/// For each port. Past this the oldest is closed: turning the newest away would let idle sockets fail the probes.
const MAX_CONNECTIONS: usize = 512;
/// After a failed accept, which mostly means that no file descriptor is free.
const ACCEPT_DELAY: Duration = Duration::from_millis(200);

/// Where a request came from. Every request has one among its extensions.
#[derive(Clone, Debug)]
pub struct Origin {
    pub address: SocketAddr,
    /// Whether it came over TLS.
    pub secure: bool,
    pub certificate: Option<Peer>,
}

/// The HTTPS server. Dropping it closes the port and every connection.
pub struct Https {
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

trait Port {
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    async fn next(&mut self) -> io::Result<(Self::Stream, Origin)>;
}

impl Https {
    /// It has `/livez` and `/readyz` besides `others`, so that a client needs only one address.
    pub fn start(listener: TcpListener, acceptor: Acceptor, health: &Health, others: Router) -> Self {
        let routes = probes::routes(health).merge(others);
        let address = listener.local_addr().expect("a listener has an address");
        Self {
            address,
            _task: health.spawn_vital("the HTTPS server", serve(Incoming::new(listener, acceptor), routes)),
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Port for TcpListener {
    type Stream = tokio::net::TcpStream;

    async fn next(&mut self) -> io::Result<(Self::Stream, Origin)> {
        let (stream, address) = self.accept().await?;
        Ok((stream, Origin { address, secure: false, certificate: None }))
    }
}

impl Port for Incoming {
    type Stream = daybook_tls::ServerStream;

    async fn next(&mut self) -> io::Result<(Self::Stream, Origin)> {
        let (stream, address) = self.accept().await?;
        let certificate = Peer::of(&stream);
        Ok((stream, Origin { address, secure: true, certificate }))
    }
}

pub(crate) async fn serve_plain(listener: TcpListener, routes: Router) -> Infallible {
    serve(listener, routes).await
}

async fn serve(mut port: impl Port, routes: Router) -> Infallible {
    let mut connections: VecDeque<AbortOnDropHandle<()>> = VecDeque::new();
    loop {
        match port.next().await {
            Ok((stream, origin)) => {
                connections.retain(|connection| !connection.is_finished());
                if connections.len() == MAX_CONNECTIONS {
                    connections.pop_front();
                }
                connections.push_back(AbortOnDropHandle::new(tokio::spawn(converse(stream, origin, routes.clone()))));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept an HTTP connection");
                tokio::time::sleep(ACCEPT_DELAY).await;
            }
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, origin: Origin, routes: Router) {
    let (peer, routes) = (origin.address, TowerToHyperService::new(routes));
    let answer = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(origin.clone());
        routes.call(request)
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    if let Err(error) = server.serve_connection(TokioIo::new(stream), answer).await {
        tracing::debug!(%peer, %error, "closed an HTTP connection");
    }
}
