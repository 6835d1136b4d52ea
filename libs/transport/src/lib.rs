//! Connections that carry whole frames: over TCP, over mutual TLS, or in memory between the parts of one process.
//!
//! A frame is a chain of [`bytes::Bytes`], so a large payload is never copied on its way to a plain socket, and not at
//! all in memory. Each kind delivers frames in order until the connection breaks, and makes a sender wait for a slow
//! reader.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod frame;
mod memory;
mod stream;
mod tcp;
mod tls;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;

pub use frame::{Frame, FrameBuilder};
pub use memory::Memory;
pub use tcp::Tcp;
pub use tls::Tls;

pub type SharedTransport = Arc<dyn Transport>;

#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Takes as long as the network does: the caller sets the deadline. `ConnectionRefused` means a closed port, and
    /// nothing else.
    async fn connect(&self, address: &str) -> io::Result<Connection>;

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>>;
}

#[async_trait]
pub trait Listener: Send {
    /// Where it listens, with the port that was picked.
    fn address(&self) -> String;

    /// May be cancelled.
    async fn accept(&mut self) -> io::Result<Connection>;
}

/// Dropping both halves closes it.
pub struct Connection {
    pub sender: Box<dyn Sender>,
    pub receiver: Box<dyn Receiver>,
    /// The other end, for log lines.
    pub peer: String,
}

#[async_trait]
pub trait Sender: Send {
    /// A cancelled call leaves the connection unusable.
    async fn send(&mut self, frame: Frame) -> io::Result<()>;
}

#[async_trait]
pub trait Receiver: Send {
    /// The next frame, or `None` once the peer has closed. A frame over `limit` bytes is an error, and is not read.
    /// A cancelled call leaves the connection unusable.
    async fn receive(&mut self, limit: usize) -> io::Result<Option<Frame>>;
}

fn within(limit: usize, length: usize) -> io::Result<()> {
    if length > limit {
        let reason = format!("a frame of {length} bytes is over the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
    }
    Ok(())
}
