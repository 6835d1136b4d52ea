//! Frames over mutual TLS, among the members of one cluster.
//!
//! Callers take a failed connection for a peer that is away, and try again in silence. A wrong certificate does not
//! pass by itself, so it is logged here.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::task::{Context, Waker};

use async_trait::async_trait;
use daybook_tls::{Acceptor, ClusterFiles, Connector, Incoming, Sparse};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};

use crate::{Connection, Frame, Listener, Receiver, Sender, Transport, stream};

static WARNINGS: Sparse = Sparse::new();

#[derive(Clone)]
pub struct Tls {
    acceptor: Acceptor,
    connector: Connector,
}

struct Bound {
    incoming: Incoming,
    address: SocketAddr,
}

struct Sending<S: AsyncWrite>(WriteHalf<S>);

struct Receiving<S> {
    half: ReadHalf<S>,
    peer: String,
}

impl Tls {
    pub fn new(files: &ClusterFiles) -> Result<Self, daybook_tls::Error> {
        Ok(Self { acceptor: files.acceptor()?, connector: files.connector()? })
    }
}

#[async_trait]
impl Transport for Tls {
    async fn connect(&self, address: &str) -> io::Result<Connection> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        match self.connector.connect(socket, address, &[]).await {
            Ok(stream) => Ok(connection(stream, address.into())),
            // The port is open, so whatever the cause, this must not pass for a refusal.
            Err(error) => Err(reported(address, error.to_string())),
        }
    }

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let socket = TcpListener::bind(address).await?;
        Ok(Box::new(Bound { address: socket.local_addr()?, incoming: Incoming::new(socket, self.acceptor.clone()) }))
    }
}

#[async_trait]
impl Listener for Bound {
    fn address(&self) -> String {
        self.address.to_string()
    }

    async fn accept(&mut self) -> io::Result<Connection> {
        let (stream, peer) = self.incoming.accept().await?;
        Ok(connection(stream, peer.to_string()))
    }
}

fn connection(stream: impl AsyncRead + AsyncWrite + Send + 'static, peer: String) -> Connection {
    let (half, writer) = tokio::io::split(stream);
    Connection { sender: Box::new(Sending(writer)), receiver: Box::new(Receiving { half, peer: peer.clone() }), peer }
}

fn reported(peer: &str, reason: String) -> io::Error {
    if let Some(held_back) = WARNINGS.admit() {
        tracing::warn!(peer, held_back, "{reason}. Check cluster.tls at both ends");
    }
    io::Error::new(ErrorKind::InvalidData, reason)
}

#[async_trait]
impl<S: AsyncWrite + Send> Sender for Sending<S> {
    async fn send(&mut self, frame: Frame) -> io::Result<()> {
        stream::write(&mut self.0, frame).await
    }
}

/// Tells the other end that no more will come, as dropping the half of a plain socket does. It cannot wait for room.
impl<S: AsyncWrite> Drop for Sending<S> {
    fn drop(&mut self) {
        let _ = pin!(self.0.shutdown()).poll(&mut Context::from_waker(Waker::noop()));
    }
}

#[async_trait]
impl<S: AsyncRead + Send> Receiver for Receiving<S> {
    async fn receive(&mut self, limit: usize) -> io::Result<Option<Frame>> {
        match stream::read_length(&mut self.half).await {
            Ok(Some(length)) => stream::read_body(&mut self.half, length, limit).await.map(Some),
            Ok(None) => Ok(None),
            // This is where a client learns that its certificate was refused.
            Err(error) => Err(daybook_tls::explain_cause(&error).map_or(error, |reason| reported(&self.peer, reason))),
        }
    }
}
