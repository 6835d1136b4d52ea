//! The socket under a TLS stream. It bounds a handshake, and afterwards reads in large pieces.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Room for two hellos and a long chain of certificates.
const MAX_HANDSHAKE_BYTES: usize = 32 * 1024;
/// rustls asks for 4 KiB at a time, which would be a system call each.
const READ_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub struct Socket {
    tcp: TcpStream,
    phase: Phase,
}

#[derive(Debug)]
enum Phase {
    Handshake { received: usize },
    Spent,
    Open { buffer: Vec<u8>, taken: usize },
}

impl Socket {
    pub(crate) fn new(tcp: TcpStream) -> Self {
        Self { tcp, phase: Phase::Handshake { received: 0 } }
    }

    pub fn tcp(&self) -> &TcpStream {
        &self.tcp
    }

    pub(crate) fn has_heard_nothing(&self) -> bool {
        matches!(self.phase, Phase::Handshake { received: 0 })
    }

    pub(crate) fn end_handshake(&mut self) {
        self.phase = Phase::Open { buffer: Vec::new(), taken: 0 };
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { tcp, phase } = self.get_mut();
        match phase {
            // The last bytes may have been data behind a finished handshake. If so, a pause lets it return.
            Phase::Handshake { received: MAX_HANDSHAKE_BYTES.. } => {
                *phase = Phase::Spent;
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            Phase::Handshake { received } => {
                let before = out.filled().len();
                ready!(Pin::new(tcp).poll_read(context, out))?;
                *received += out.filled().len() - before;
            }
            Phase::Spent => {
                let reason = format!("the other end's TLS handshake has over {MAX_HANDSHAKE_BYTES} bytes");
                return Poll::Ready(Err(io::Error::new(io::ErrorKind::InvalidData, reason)));
            }
            Phase::Open { buffer, taken } => {
                if *taken == buffer.len() {
                    // It is kept only if something arrives, so an idle connection has no buffer.
                    let mut next = std::mem::take(buffer);
                    *taken = 0;
                    next.clear();
                    next.reserve_exact(READ_BUFFER_BYTES);
                    ready!(pin!(tcp.read_buf(&mut next)).poll(context))?;
                    *buffer = next;
                }
                let count = out.remaining().min(buffer.len() - *taken);
                out.put_slice(&buffer[*taken..][..count]);
                *taken += count;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}
