//! Respond: writing replies in the order of their requests, as many at once as are ready.
//!
//! This has no task of its own, which would cost a wake-up for every request. The connection drives it whenever it
//! waits for anything, so every method here may be cancelled.

use std::collections::VecDeque;
use std::future::{pending, poll_fn};
use std::io::{self, ErrorKind};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Buf;
use daybook_wire::Frame;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::closed::Closed;
use super::handle::Pending;
use crate::api::Reply;
use crate::metrics;

/// The most requests of one connection that may be waiting for their replies.
const MAX_IN_FLIGHT: usize = 256;
/// A client that leaves more than this unread is not read from.
const MAX_UNSENT_BYTES: usize = 64 << 10;

pub(super) struct Responder<'a, W> {
    socket: W,
    write_timeout: Duration,
    waiting: Waiting<'a>,
    unsent: Frame,
    unsent_since: Instant,
    /// TLS takes more than it can pass on at once.
    is_flushed: bool,
}

impl<'a, W: AsyncWrite + Unpin> Responder<'a, W> {
    pub(super) fn new(socket: W, write_timeout: Duration) -> Self {
        Self {
            socket,
            write_timeout,
            waiting: Waiting::default(),
            unsent: Frame::default(),
            unsent_since: Instant::now(),
            is_flushed: true,
        }
    }

    pub(super) fn push(&mut self, reply: Pending<'a>) {
        self.waiting.replies.push_back(reply);
    }

    /// Responds until another request may be read.
    pub(super) async fn make_room(&mut self) -> Result<(), Closed> {
        self.until(|this| this.waiting.replies.len() < MAX_IN_FLIGHT && this.unsent.remaining() <= MAX_UNSENT_BYTES)
            .await
    }

    /// Responds until every request has its reply, whether or not the client has taken it.
    pub(super) async fn settle(&mut self) -> Result<(), Closed> {
        self.until(|this| this.waiting.replies.is_empty()).await
    }

    /// Responds until every reply is written.
    pub(super) async fn drain(&mut self) -> Result<(), Closed> {
        self.until(|this| this.waiting.replies.is_empty() && !this.is_writing()).await
    }

    /// Responds while `work` goes on.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = Result<T, Closed>>) -> Result<T, Closed> {
        let respond = async {
            self.drain().await?;
            pending().await
        };
        tokio::select! {
            biased;
            failed = respond => failed,
            done = work => done,
        }
    }

    fn is_writing(&self) -> bool {
        self.unsent.has_remaining() || !self.is_flushed
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), Closed> {
        loop {
            if !self.is_writing()
                && let Some(closed) = self.waiting.closed.take()
            {
                return Err(closed);
            }
            if self.waiting.closed.is_none() && done(self) {
                return Ok(());
            }
            self.step().await?;
        }
    }

    /// Replies are taken even while the client is not reading, because until then their requests hold memory.
    async fn step(&mut self) -> Result<(), Closed> {
        let writing = self.is_writing();
        let write = async {
            if self.unsent.has_remaining() {
                if self.socket.write_buf(&mut self.unsent).await? == 0 {
                    return Err(io::Error::from(ErrorKind::WriteZero));
                }
                self.is_flushed = false;
            }
            if !self.unsent.has_remaining() {
                self.socket.flush().await?;
                self.is_flushed = true;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            frame = poll_fn(|context| self.waiting.poll_next(context)) => {
                self.unsent.append(frame);
                if !writing {
                    self.unsent_since = Instant::now();
                }
            }
            written = timeout(self.write_timeout, write), if writing => {
                written.map_err(|_| Closed::ResponseStalled)??;
                if !self.is_writing() {
                    metrics::RESPOND_SECONDS.observe(self.unsent_since.elapsed().as_secs_f64());
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Waiting<'a> {
    replies: VecDeque<Pending<'a>>,
    /// Why the connection ends, once the replies from before that are written.
    closed: Option<Closed>,
}

impl Waiting<'_> {
    /// What to write for the oldest request, which may be nothing.
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Frame> {
        let Some(oldest) = self.replies.front_mut() else { return Poll::Pending };
        let reply = ready!(oldest.as_mut().poll(context));
        self.replies.pop_front();
        self.closed = Some(match reply {
            Ok(Reply::Send(frame)) => return Poll::Ready(frame),
            Ok(Reply::Nothing) => return Poll::Ready(Frame::default()),
            Ok(Reply::Close(reason)) => Closed::ByHandler(reason),
            Err(closed) => closed,
        });
        self.replies.clear();
        Poll::Ready(Frame::default())
    }
}
