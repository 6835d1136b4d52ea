//! One connection's requests, each taken through the stages in turn.

use std::convert::Infallible;
use std::mem::replace;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use daybook_auth::{ANONYMOUS, Quota};
use daybook_tls::{Acceptor, Peer};
use daybook_wire::{ApiKey, RequestHead};
use futures_util::FutureExt;
use futures_util::future::{pending, ready};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::admit::Charge;
use super::closed::Closed;
use super::login::LoggedIn;
use super::read::{Begun, Reader};
use super::respond::Responder;
use super::{Pipeline, handle};
use crate::api::{Context, Lookup};
use crate::security::{Door, Session};
use crate::settings::Login;

/// Well within the time that clients give a request, or one would be run that its client has given up and sent again.
const MAX_NEWCOMER_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Connection<'a, R, W> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) door: &'a Door,
    pub(super) client_address: SocketAddr,
    pub(super) reader: Reader<'a, R>,
    pub(super) responder: Responder<'a, W>,
    pub(super) session: Arc<Session>,
    pub(super) logged_in: Option<Box<LoggedIn>>,
    has_produced: bool,
    has_fetched: bool,
    hung_up: CancellationToken,
}

/// A request that has been read whole.
pub(super) struct Arrived<'a> {
    pub(super) head: RequestHead,
    pub(super) body: Bytes,
    frame_bytes: usize,
    charge: Charge<'a>,
}

pub(super) async fn serve(
    pipeline: &Pipeline,
    mut socket: TcpStream,
    client: SocketAddr,
    door: &Door,
) -> Result<Infallible, Closed> {
    let accepted = Instant::now();
    match &door.tls {
        // Boxed, so that a plain connection does not carry the state of TLS.
        Some(acceptor) => Box::pin(serve_tls(pipeline, acceptor, socket, client, door, accepted)).await,
        None => Connection::new(pipeline, door, client, socket.split(), ANONYMOUS).run(accepted).await,
    }
}

async fn serve_tls(
    pipeline: &Pipeline,
    acceptor: &Acceptor,
    socket: TcpStream,
    client: SocketAddr,
    door: &Door,
    accepted: Instant,
) -> Result<Infallible, Closed> {
    let mut stream = acceptor.accept(socket).await.map_err(Closed::handshake)?;
    let user = match (&door.login, Peer::of(&stream).map(|peer| peer.subject())) {
        (Login::Certificate(rules), Some(subject)) => rules.user(&subject).ok_or(Closed::Nameless(subject))?,
        _ => ANONYMOUS.into(),
    };
    let closed = Connection::new(pipeline, door, client, tokio::io::split(&mut stream), &user).run(accepted).await;
    // Some clients report a close that TLS has not announced as an attack.
    let _ = stream.shutdown().now_or_never();
    closed
}

impl<'a, R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Connection<'a, R, W> {
    fn new(pipeline: &'a Pipeline, door: &'a Door, client_address: SocketAddr, (from, to): (R, W), user: &str) -> Self {
        Self {
            pipeline,
            door,
            client_address,
            reader: Reader::new(from, pipeline),
            responder: Responder::new(to, pipeline.max_idle()),
            session: pipeline.security.session(user, client_address.ip()),
            logged_in: None,
            has_produced: false,
            has_fetched: false,
            hung_up: CancellationToken::new(),
        }
    }

    async fn run(&mut self, accepted: Instant) -> Result<Infallible, Closed> {
        if let Login::Sasl(terms) = &self.door.login {
            Box::pin(self.log_in(terms, accepted)).await?;
        }
        loop {
            if let Err(closed) = self.take_request().await {
                if !matches!(closed, Closed::Io(_) | Closed::ResponseStalled | Closed::LoginTooSlow) {
                    // The requests before this one were sound, and their client may still be listening. If it is not,
                    // the first reason to close is still the one to give.
                    let _ = self.responder.drain().await;
                }
                return Err(closed);
            }
        }
    }

    async fn take_request(&mut self) -> Result<(), Closed> {
        self.responder.make_room().await?;
        let size = self.next_size().await?;
        let begun = self.responder.during(self.reader.begin(size)).await?;
        self.wait_as_newcomer(&begun).await?;
        let request = self.finish_reading(begun).await?;
        if let (ApiKey::SaslHandshake, Login::Sasl(terms)) = (request.head.api, &self.door.login)
            && terms.lifetime.is_some()
        {
            return Box::pin(self.renew_login(terms, request)).await;
        }
        self.check_login_is_current()?;
        self.dispatch(request).await
    }

    pub(super) async fn finish_reading(&mut self, begun: Begun) -> Result<Arrived<'a>, Closed> {
        let (mut body, charge) = self.responder.during(self.reader.finish(begun)).await?;
        let frame_bytes = body.len();
        let head = RequestHead::decode(&mut body).map_err(Closed::BadHead)?;
        Ok(Arrived { head, body, frame_bytes, charge })
    }

    pub(super) async fn dispatch(&mut self, request: Arrived<'a>) -> Result<(), Closed> {
        let Arrived { head, body, frame_bytes, charge } = request;
        let reply = match self.pipeline.table.look_up(&head)? {
            Lookup::Answered(reply) => ready(Ok(reply)).boxed(),
            Lookup::Route(route) => {
                if !route.overlaps {
                    self.responder.settle().await?;
                }
                let meter = self.session.meter(&head.client_id);
                if head.api == ApiKey::Produce {
                    meter.charge(Quota::ProducerByteRate, frame_bytes as f64);
                }
                let context = Context {
                    version: head.version,
                    correlation_id: head.correlation_id,
                    client_id: head.client_id,
                    frame_bytes,
                    client_address: self.client_address,
                    listener: self.door.name.clone(),
                    hung_up: self.hung_up.clone(),
                    access: self.session.access(),
                    meter,
                };
                let notice_hang_up = async {
                    self.reader.ended().await;
                    self.hung_up.cancel();
                    pending::<Infallible>().await
                };
                tokio::select! {
                    biased;
                    started = self.responder.during(handle::start(route, context, body, charge)) => started?,
                    never = notice_hang_up => match never {},
                }
            }
        };
        if head.api == ApiKey::Fetch {
            // It may have waited for minutes, and carries records.
            self.check_password_is_kept()?;
        }
        self.responder.push(reply);
        Ok(())
    }

    /// A connection is idle only from when its last reply is written. One that is throttled is not read from.
    async fn next_size(&mut self) -> Result<usize, Closed> {
        let idle = async {
            self.responder.drain().await?;
            sleep(self.pipeline.max_idle()).await;
            Err(Closed::Idle)
        };
        let size = async {
            if let Some(until) = self.session.muted_until() {
                tokio::select! {
                    () = sleep_until(until) => {}
                    () = self.reader.ended() => {}
                }
            }
            self.reader.size(self.pipeline.settings.max_request_bytes).await
        };
        tokio::select! {
            biased;
            closed = idle => closed,
            size = size => size,
        }
    }

    /// A connection's first Produce and first Fetch wait here, before they are admitted, and so hold no memory that
    /// others need.
    async fn wait_as_newcomer(&mut self, begun: &Begun) -> Result<(), Closed> {
        let (quota, bytes) = match begun.api() {
            Some(ApiKey::Produce) if !replace(&mut self.has_produced, true) => (Quota::ProducerByteRate, begun.size()),
            Some(ApiKey::Fetch) if !replace(&mut self.has_fetched, true) => (Quota::ConsumerByteRate, 0),
            _ => return Ok(()),
        };
        let turn = self.session.meter(&begun.client_id()).queue_newcomer(quota, bytes, MAX_NEWCOMER_WAIT);
        if turn != Some(Duration::ZERO) {
            self.responder.during(sleep(turn.unwrap_or(MAX_NEWCOMER_WAIT)).map(Ok)).await?;
        }
        turn.map(drop).ok_or(Closed::OverQuota(quota.name()))
    }
}
