//! The answering end of the connections from peers.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use daybook_cluster::Caller;
use daybook_service::{Panicked, contain};
use daybook_transport::{Connection, Listener, Receiver};
use daybook_wire::{RequestHead, WireError};
use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{CALL_TIMEOUT, MAX_ANSWER_BYTES, MAX_FRAME_BYTES, MAX_IDLE, MAX_IN_FLIGHT, without_length};
use crate::api::{Context, Handled, Lookup, Reply, Table, Unserved};
use crate::security::{Access, Meter};

/// Each broker needs one. Further callers wait until one of these has closed.
const MAX_CONNECTIONS: usize = 1024;
/// Of all the requests that are being handled.
const MAX_HANDLED_BYTES: usize = 8 * MAX_FRAME_BYTES;
/// What handlers are told in place of a listener's name.
const LISTENER: &str = "peers";

#[derive(Debug, thiserror::Error)]
enum Closed {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("its greeting is for {0:?}, which is not this broker: the caller has an old address, or is no broker")]
    Misdirected(String),
    #[error("it does not read its answers")]
    Stalled,
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error(transparent)]
    Unserved(#[from] Unserved),
    #[error("{0}")]
    ByHandler(String),
    #[error(transparent)]
    Panicked(#[from] Panicked),
}

pub(super) struct Server {
    name: String,
    table: Table,
    bytes: Semaphore,
}

impl Server {
    pub(super) fn new(name: String, table: Table) -> Arc<Self> {
        Arc::new(Self { name, table, bytes: Semaphore::new(MAX_HANDLED_BYTES) })
    }

    pub(super) async fn run(
        self: Arc<Self>,
        mut others: mpsc::Receiver<Caller>,
        mut own: Box<dyn Listener>,
    ) -> Infallible {
        let mut connections = JoinSet::new();
        loop {
            let (connection, greeting) = tokio::select! {
                Some(_ended) = connections.join_next() => continue,
                Some(caller) = others.recv(), if connections.len() < MAX_CONNECTIONS => {
                    (caller.connection, Some(caller.greeting))
                }
                own = own.accept() => (own.expect("accepting in memory cannot fail"), None),
            };
            let server = self.clone();
            connections.spawn(async move {
                let peer = connection.peer.clone();
                match server.converse(connection, greeting).await {
                    Ok(()) => {}
                    Err(Closed::Io(error)) if error.kind() != io::ErrorKind::InvalidData => {
                        tracing::debug!(peer, %error, "a connection to the peer port broke");
                    }
                    Err(closed) => tracing::warn!(peer, "closed a connection to the peer port: {closed}"),
                }
            });
        }
    }

    async fn converse(&self, connection: Connection, greeting: Option<Bytes>) -> Result<(), Closed> {
        let Connection { mut sender, mut receiver, peer } = connection;
        let greeting = match greeting {
            Some(greeting) => greeting,
            None => receive(&mut *receiver).await?.unwrap_or_default(),
        };
        let called = RequestHead::decode(&mut greeting.clone())?.client_id;
        if called.as_str() != self.name {
            return Err(Closed::Misdirected(called.to_string()));
        }

        let address = peer.parse().unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
        let hung_up = CancellationToken::new();
        let later = stream::try_unfold(receiver, |mut receiver| async {
            Ok(receive(&mut *receiver).await?.map(|frame| (frame, receiver)))
        });
        let requests = stream::iter([Ok(greeting)]).chain(later).then(|frame| self.admit(frame));
        let requests = requests.take_until(hung_up.cancelled());
        let replies = requests.map(|request| self.handle(request, address, &hung_up));
        let mut replies = replies.buffer_unordered(MAX_IN_FLIGHT).boxed();
        let respond = async {
            while let Some(reply) = replies.next().await {
                let frame = match reply? {
                    // The caller would close the connection, and so fail every other call on it.
                    Reply::Send(frame) if frame.remaining() > MAX_ANSWER_BYTES => {
                        tracing::warn!(peer, bytes = frame.remaining(), "an answer is too large for the peer port");
                        continue;
                    }
                    Reply::Send(frame) => without_length(frame),
                    Reply::Nothing => continue,
                    Reply::Close(reason) => return Err(Closed::ByHandler(reason)),
                };
                timeout(CALL_TIMEOUT, sender.send(frame)).await.map_err(|_| Closed::Stalled)??;
            }
            Ok(())
        };
        let outcome = respond.await;
        drop(sender);
        // A handler that has begun runs to its end, as it does for a client.
        hung_up.cancel();
        while replies.next().await.is_some() {}
        outcome
    }

    async fn admit(&self, frame: Result<Bytes, Closed>) -> Result<(Bytes, SemaphorePermit<'_>), Closed> {
        let frame = frame?;
        let charge = self.bytes.acquire_many(frame.len() as u32).await.expect("the semaphore is never closed");
        Ok((frame, charge))
    }

    async fn handle(
        &self,
        request: Result<(Bytes, SemaphorePermit<'_>), Closed>,
        client_address: SocketAddr,
        hung_up: &CancellationToken,
    ) -> Result<Reply, Closed> {
        let (mut frame, _charge) = request?;
        let frame_bytes = frame.len();
        let head = RequestHead::decode(&mut frame)?;
        let route = match self.table.look_up(&head)? {
            Lookup::Route(route) => route,
            Lookup::Answered(reply) => return Ok(reply),
        };
        let RequestHead { version, correlation_id, client_id, .. } = head;
        let (listener, hung_up) = (LISTENER.into(), hung_up.clone());
        let (access, meter) = (Access::of_member(), Meter::default());
        let context = Context {
            version,
            correlation_id,
            client_id,
            frame_bytes,
            client_address,
            listener,
            hung_up,
            access,
            meter,
        };
        let _timer = route.seconds.start_timer();
        let handle = async {
            Ok(match route.call(context, frame)?.await {
                Handled::Done(reply) => reply,
                Handled::Waiting(reply) => reply.await,
            })
        };
        contain(handle).await?
    }
}

/// `None` once the peer has closed the connection or left it idle.
async fn receive(receiver: &mut dyn Receiver) -> Result<Option<Bytes>, Closed> {
    let frame = timeout(MAX_IDLE, receiver.receive(MAX_FRAME_BYTES)).await.unwrap_or(Ok(None))?;
    Ok(frame.map(|mut frame| frame.copy_to_bytes(frame.remaining())))
}
