//! Frames over plain TCP.

use std::io;
use std::net::SocketAddr;

use async_trait::async_trait;
use daybook_tls::Sparse;
use tokio::io::BufReader;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

use crate::{Connection, Frame, Listener, Receiver, Sender, Transport, stream};

/// Enough for a small frame to arrive in one call. The bulk of a large one bypasses it.
const READ_BUFFER_BYTES: usize = 16 * 1024;
/// How TLS begins a hello and an alert. Read as a length, each is hundreds of megabytes.
const TLS_OPENINGS: [usize; 2] = [0x1603, 0x1503];
const SPEAKS_TLS: &str = "the other end speaks TLS, and this one does not: give cluster.tls to all servers or to none";

static WARNINGS: Sparse = Sparse::new();

#[derive(Clone, Copy, Debug, Default)]
pub struct Tcp;

#[async_trait]
impl Transport for Tcp {
    async fn connect(&self, address: &str) -> io::Result<Connection> {
        connection(TcpStream::connect(address).await?, address.to_owned())
    }

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let socket = TcpListener::bind(address).await?;
        Ok(Box::new(Bound { address: socket.local_addr()?, socket }))
    }
}

struct Bound {
    socket: TcpListener,
    address: SocketAddr,
}

#[async_trait]
impl Listener for Bound {
    fn address(&self) -> String {
        self.address.to_string()
    }

    async fn accept(&mut self) -> io::Result<Connection> {
        let (stream, peer) = self.socket.accept().await?;
        connection(stream, peer.to_string())
    }
}

fn connection(stream: TcpStream, peer: String) -> io::Result<Connection> {
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.into_split();
    let reader = BufReader::with_capacity(READ_BUFFER_BYTES, reader);
    Ok(Connection { sender: Box::new(writer), receiver: Box::new(reader), peer })
}

#[async_trait]
impl Sender for OwnedWriteHalf {
    async fn send(&mut self, frame: Frame) -> io::Result<()> {
        stream::write(self, frame).await
    }
}

#[async_trait]
impl Receiver for BufReader<OwnedReadHalf> {
    async fn receive(&mut self, limit: usize) -> io::Result<Option<Frame>> {
        let Some(length) = stream::read_length(self).await? else { return Ok(None) };
        if length > limit && TLS_OPENINGS.contains(&(length >> 16)) {
            if let Some(held_back) = WARNINGS.admit() {
                let peer = self.get_ref().peer_addr().ok().map(tracing::field::display);
                tracing::warn!(peer, held_back, "{SPEAKS_TLS}");
            }
            return Err(io::Error::new(io::ErrorKind::InvalidData, SPEAKS_TLS));
        }
        stream::read_body(self, length, limit).await.map(Some)
    }
}
