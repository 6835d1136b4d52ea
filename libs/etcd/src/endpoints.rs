//! Which member of etcd to talk to, and when to try another.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use daybook_metadata::Error;
use daybook_tls::Connector;
use tokio::sync::watch;
use tokio::time::timeout;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Request, Status};

use crate::failure::Failure;
use crate::tls;

/// How long a call that can be repeated waits, while there is another endpoint to try.
pub(crate) const QUICK_TIMEOUT: Duration = Duration::from_millis(1500);
/// How long a call waits when giving up means failing.
const FULL_TIMEOUT: Duration = Duration::from_secs(5);
/// Pings find a silent member when nothing but a watch is under way. etcd drops a client that pings within 5 s.
const PING_INTERVAL: Duration = Duration::from_secs(6);
const PING_TIMEOUT: Duration = Duration::from_secs(4);
/// The most that etcd sends. A watch that is catching up gets a thousand revisions in one message.
pub(crate) const MAX_RESPONSE_BYTES: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeat {
    Harmless,
    OnlyIfNotTaken,
}

pub(crate) struct Member {
    pub url: String,
    pub channel: Channel,
}

pub(crate) struct Endpoints {
    members: Vec<Member>,
    current: watch::Sender<usize>,
    /// Keeps an outage to one log line at each end.
    away: AtomicBool,
}

impl Member {
    /// It connects when it is first used, and again whenever it has to.
    pub(crate) fn new(url: &str, uri: Uri, connector: Option<Connector>) -> Self {
        let endpoint = Endpoint::from(uri)
            .connect_timeout(QUICK_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        let channel = match connector {
            Some(connector) => tls::channel(&endpoint, connector),
            None => endpoint.connect_lazy(),
        };
        Self { url: url.to_owned(), channel }
    }
}

impl Endpoints {
    pub(crate) fn new(members: Vec<Member>, first: usize) -> Self {
        Self { members, current: watch::Sender::new(first), away: AtomicBool::new(false) }
    }

    /// Tries each endpoint at most once, starting with the one in use. Returns the index of the one that answered.
    pub(crate) async fn call<T, F>(&self, repeat: Repeat, send: impl Fn(Channel) -> F) -> Result<(T, usize), Error>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let (first, count) = (*self.current.borrow(), self.members.len());
        let mut reasons = Vec::new();
        for tried in 0..count {
            let index = (first + tried) % count;
            let Member { url, channel } = &self.members[index];
            let limit = if repeat == Repeat::Harmless && tried + 1 < count { QUICK_TIMEOUT } else { FULL_TIMEOUT };
            let (reason, in_doubt) = match within(limit, send(channel.clone())).await {
                Ok(answer) => {
                    self.note_answer();
                    return Ok((answer, index));
                }
                Err(Failure::Answered(error)) => return Err(error),
                Err(Failure::NotTaken(reason)) => (reason, false),
                Err(Failure::InDoubt(reason)) => (reason, true),
            };
            self.abandon(index, &reason);
            if in_doubt && repeat == Repeat::OnlyIfNotTaken {
                return Err(Error::OutcomeUnknown(format!("{url}: {reason}")));
            }
            reasons.push(format!("{url}: {reason}"));
        }
        let reasons = reasons.join("; ");
        if !self.away.swap(true, Ordering::Relaxed) {
            tracing::warn!(reasons, "no member of etcd answers");
        }
        Err(Error::Unavailable(reasons))
    }

    fn note_answer(&self) {
        if self.away.swap(false, Ordering::Relaxed) {
            tracing::info!("etcd answers again");
        }
    }

    /// Moves on from the endpoint at `index`, unless another call has already.
    pub(crate) fn abandon(&self, index: usize, reason: &str) {
        let next = (index + 1) % self.members.len();
        let moved = self.current.send_if_modified(|current| {
            let moves = *current == index && next != index;
            if moves {
                *current = next;
            }
            moves
        });
        if moved && !self.away.load(Ordering::Relaxed) {
            let (from, to) = (&self.members[index].url, &self.members[next].url);
            tracing::info!(from, to, reason, "moving to another member of etcd");
        }
    }

    /// Returns once calls no longer go to the endpoint at `index`.
    pub(crate) async fn abandoned(&self, index: usize) {
        // The sender lives as long as `self`.
        let _ = self.current.subscribe().wait_for(|&current| current != index).await;
    }
}

pub(crate) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Status>>) -> Result<T, Failure> {
    Ok(timeout(limit, call).await.map_err(|_| Failure::InDoubt(format!("no answer within {limit:?}")))??)
}

/// Without this header, a member that is cut off from the others would hold calls, and keep watches open and silent.
pub(crate) fn needing_a_leader<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
    request
}
