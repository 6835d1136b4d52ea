//! A port that yields only the connections whose handshake has succeeded.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::accept::{Acceptor, ServerStream};
use crate::sparse::Sparse;

type Arrival = (ServerStream, SocketAddr);

/// Dropping it closes the port, and ends the handshakes that are under way.
pub struct Incoming {
    listener: TcpListener,
    acceptor: Acceptor,
    handshakes: VecDeque<AbortOnDropHandle<()>>,
    arrive: mpsc::Sender<Arrival>,
    arrivals: mpsc::Receiver<Arrival>,
    warnings: Arc<Sparse>,
}

impl Incoming {
    /// Past this the oldest is dropped. Turning the newest away would let idle sockets keep everybody out.
    pub const MAX_HANDSHAKES: usize = 256;

    pub fn new(listener: TcpListener, acceptor: Acceptor) -> Self {
        let (arrive, arrivals) = mpsc::channel(1);
        Self { listener, acceptor, handshakes: VecDeque::new(), arrive, arrivals, warnings: Arc::default() }
    }

    /// May be cancelled. An error is the port's own: a failed handshake is only logged.
    pub async fn accept(&mut self) -> io::Result<Arrival> {
        loop {
            tokio::select! {
                biased;
                Some(arrival) = self.arrivals.recv() => return Ok(arrival),
                accepted = self.listener.accept() => self.begin(accepted?)?,
            }
        }
    }

    fn begin(&mut self, (socket, peer): (TcpStream, SocketAddr)) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let port = socket.local_addr()?.port();
        self.handshakes.retain(|handshake| !handshake.is_finished());
        if self.handshakes.len() == Self::MAX_HANDSHAKES {
            self.handshakes.pop_front();
            if let Some(held_back) = self.warnings.admit() {
                tracing::warn!(port, held_back, "dropped the oldest of too many unfinished TLS handshakes");
            }
        }
        let (acceptor, arrive, warnings) = (self.acceptor.clone(), self.arrive.clone(), self.warnings.clone());
        self.handshakes.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
            match acceptor.accept(socket).await {
                Ok(stream) => drop(arrive.send((stream, peer)).await),
                Err(error) if error.kind() == ErrorKind::NotConnected => {}
                Err(error) => match warnings.admit() {
                    Some(held_back) => tracing::warn!(%peer, port, held_back, "refused a connection: {error}"),
                    None => tracing::debug!(%peer, port, "refused a connection: {error}"),
                },
            }
        })));
        Ok(())
    }
}
