//! One connection: a half that takes requests in order, and a half that sends whatever is ready.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use daybook_ledger::protocol::{
    self, Answer, Call, CallId, DecodeError, FRAME_TARGET_BYTES, HandshakeError, Health, MAX_FRAME_BYTES, Need, Read,
    Refusal, Request, Response,
};
use daybook_transport::{Connection, FrameBuilder, Receiver, Sender};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{Reads, Server};
use crate::admission::Ask;
use crate::departure::Guest;
use crate::metrics;
use crate::outbox::Outbox;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// A client pings far more often, so this only clears away peers that vanished without closing.
const IDLE_LIMIT: Duration = Duration::from_secs(600);
const SEND_LIMIT: Duration = Duration::from_secs(60);
/// A frame's requests are decoded and admitted this many at a time.
const CHUNK_REQUESTS: usize = 4096;
const MAX_RUNNING_READS: usize = 16;
/// Only past this many waiting reads does the connection stop taking requests.
const MAX_WAITING_READS: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
enum Closed {
    #[error(transparent)]
    Handshake(#[from] HandshakeError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("the peer did not {0} within {1:?}")]
    Late(&'static str, Duration),
}

pub(super) async fn serve(server: Arc<Server>, mut connection: Connection) {
    let _counted = Counted::new();
    let peer = std::mem::take(&mut connection.peer);
    match converse(server, connection).await {
        Ok(()) => {}
        Err(Closed::Io(error) | Closed::Handshake(HandshakeError::Io(error)))
            if error.kind() != io::ErrorKind::InvalidData =>
        {
            tracing::debug!(peer, %error, "a connection broke");
        }
        Err(reason) => tracing::warn!(peer, %reason, "closed a connection"),
    }
}

async fn converse(server: Arc<Server>, mut connection: Connection) -> Result<(), Closed> {
    within(HANDSHAKE_LIMIT, "say hello", protocol::welcome(&mut connection, server.cluster, server.id)).await??;
    let outbox = Arc::new(Outbox::default());
    let (reads, waiting_reads) = mpsc::channel(MAX_WAITING_READS);
    // A task of its own, so that a stream of large entries does not hold up their acknowledgements.
    let responder = tokio::spawn(respond(server.reads.clone(), connection.sender, outbox.clone(), waiting_reads));
    tokio::select! {
        biased;
        outcome = AbortOnDropHandle::new(responder) => outcome.map_err(io::Error::other)?,
        outcome = listen(&server, connection.receiver, &outbox, reads) => outcome,
    }
}

async fn listen(
    server: &Server,
    mut receiver: Box<dyn Receiver>,
    outbox: &Arc<Outbox>,
    reads: mpsc::Sender<(CallId, Read)>,
) -> Result<(), Closed> {
    let (mut asks, mut at_once, mut guest) = (Vec::new(), Vec::new(), Guest::default());
    while let Some(mut frame) = within(IDLE_LIMIT, "send anything", receiver.receive(MAX_FRAME_BYTES)).await?? {
        while frame.has_remaining() {
            outbox.room().await;
            for _ in 0..CHUNK_REQUESTS {
                if !frame.has_remaining() {
                    break;
                }
                // Payloads are verified here, while the socket's copy has them in the processor's cache.
                match Request::decode(&mut frame)? {
                    Request::Add(entry, need) if entry.verify().is_ok() => {
                        guest.writes(&server.departure);
                        asks.push(Ask::Add(entry, need));
                    }
                    Request::Add(entry, _) => {
                        at_once.push(Response::Rejected { ledger: entry.header.ledger, refusal: Refusal::Damaged });
                    }
                    Request::Call(call, Call::Fill(entries)) if entries.iter().all(|entry| entry.verify().is_ok()) => {
                        asks.push(Ask::Fill(call, entries, Need::Essential));
                    }
                    Request::Call(call, Call::Fill(_)) => at_once.push(Response::Answer(call, Err(Refusal::Damaged))),
                    Request::Call(call, Call::Probe(ledger)) => asks.push(Ask::Probe(call, ledger)),
                    Request::Call(call, Call::Fence(ledger)) => asks.push(Ask::Fence(call, ledger)),
                    Request::Call(call, Call::List(after)) => {
                        at_once.push(Response::Answer(call, Ok(server.reads.list(after))));
                    }
                    Request::Call(call, Call::Disks) => {
                        at_once.push(Response::Answer(call, Ok(Answer::Disks(server.storage.directories.disks()))));
                    }
                    Request::Call(call, Call::Ping) => at_once.push(Response::Answer(call, Ok(health(server)))),
                    Request::Call(call, Call::Farewell) => {
                        guest = Guest::Parted;
                        at_once.push(Response::Answer(call, Ok(health(server))));
                    }
                    // A read sees only what is synced, so it cannot tell that it has overtaken `asks`.
                    Request::Call(call, Call::Read(read)) => drop(reads.send((call, read)).await),
                }
            }
            if !at_once.is_empty() {
                outbox.post(&mut at_once);
                outbox.wake();
            }
            if !asks.is_empty() {
                server.admission.admit(&mut asks, outbox).await;
            }
        }
    }
    Ok(())
}

fn health(server: &Server) -> Answer {
    let (directories, leaving) = (&server.storage.directories, server.departure.is_announced());
    Answer::Health(Health { room: directories.room(), free_bytes: directories.free_bytes(), leaving })
}

async fn respond(
    reads: Arc<Reads>,
    mut sender: Box<dyn Sender>,
    outbox: Arc<Outbox>,
    mut waiting: mpsc::Receiver<(CallId, Read)>,
) -> Result<(), Closed> {
    let (mut responses, mut frame) = (Vec::new(), FrameBuilder::default());
    // As tasks, reads go on and give their threads back while this one waits for the peer.
    let (mut running, share) = (JoinSet::new(), reads.share());
    loop {
        tokio::select! {
            biased;
            () = outbox.take(&mut responses) => {
                send(&mut *sender, &mut frame, &responses).await?;
                responses.clear();
            }
            Some((call, read)) = waiting.recv(), if running.len() < MAX_RUNNING_READS => {
                running.spawn(reads.clone().read(share.clone(), call, read));
            }
            Some(fetched) = running.join_next() => {
                let fetched = fetched.map_err(io::Error::other)?;
                send(&mut *sender, &mut frame, std::slice::from_ref(&fetched.response)).await?;
            }
        }
    }
}

async fn send(sender: &mut dyn Sender, frame: &mut FrameBuilder, responses: &[Response]) -> Result<(), Closed> {
    for (index, response) in responses.iter().enumerate() {
        response.encode(frame);
        if frame.len() > FRAME_TARGET_BYTES || index + 1 == responses.len() {
            within(SEND_LIMIT, "read its answers", sender.send(frame.finish())).await??;
        }
    }
    Ok(())
}

async fn within<T>(limit: Duration, what: &'static str, future: impl Future<Output = T>) -> Result<T, Closed> {
    timeout(limit, future).await.map_err(|_| Closed::Late(what, limit))
}

/// Counts a connection for as long as its task lives, however that ends.
struct Counted;

impl Counted {
    fn new() -> Self {
        metrics::CONNECTIONS.inc();
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        metrics::CONNECTIONS.dec();
    }
}
