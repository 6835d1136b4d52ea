//! The calling end of one connection to a peer.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::{Buf, Bytes};
use daybook_transport::{Connection, Frame, Receiver, SharedTransport};
use daybook_wire::messages::ApiVersionsRequest;
use daybook_wire::messages::api_versions_response::ApiVersion;
use daybook_wire::{ApiKey, Request};
use tokio::sync::{Semaphore, SetOnce, mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{CALL_TIMEOUT, CallError, MAX_ANSWER_BYTES, MAX_FRAME_BYTES, MAX_IDLE, MAX_IN_FLIGHT, without_length};
use crate::complaints::Complaints;

/// For connecting and greeting together.
const OPEN_TIMEOUT: Duration = Duration::from_secs(2);
/// The version that every release can answer.
const GREETING_VERSION: i16 = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Target {
    /// Who is expected at the address.
    pub(super) name: String,
    pub(super) address: String,
}

pub(super) struct Link {
    shared: Arc<Shared>,
    outgoing: mpsc::Sender<Frame>,
    places: Semaphore,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    served: SetOnce<Vec<ApiVersion>>,
    ended: SetOnce<CallError>,
    calls: Mutex<Calls>,
}

struct Calls {
    waiting: HashMap<i32, oneshot::Sender<Bytes>>,
    last_id: i32,
    last_heard: Instant,
}

impl Link {
    /// Calls may begin at once. They wait for the greeting's answer.
    pub(super) fn open(transport: SharedTransport, target: Target, unreachable: Arc<Complaints>) -> Self {
        let calls = Mutex::new(Calls { waiting: HashMap::new(), last_id: 0, last_heard: Instant::now() });
        let shared = Arc::new(Shared { served: SetOnce::new(), ended: SetOnce::new(), calls });
        let (outgoing, to_send) = mpsc::channel(1);
        let task = tokio::spawn({
            let shared = shared.clone();
            async move {
                tokio::select! {
                    biased;
                    _ = shared.ended.wait() => {}
                    Err(error) = shared.run(&transport, &target, to_send) => {
                        // Callers only retry, so nothing else would say why transactions make no progress.
                        if !shared.served.initialized() && unreachable.is_news(&target.address) {
                            tracing::warn!(
                                address = target.address,
                                "cannot call a broker: {error}. If it is running, give it a --peer-listen that other \
                                 brokers can reach"
                            );
                        }
                        _ = shared.ended.set(error);
                    }
                }
            }
        });
        Self { shared, outgoing, places: Semaphore::new(MAX_IN_FLIGHT), _task: AbortOnDropHandle::new(task) }
    }

    /// A quiet link is given up well before the peer would close it, so that no call meets that close.
    pub(super) fn is_usable(&self) -> bool {
        !self.shared.ended.initialized() && self.shared.last_heard().elapsed() < MAX_IDLE / 2
    }

    pub(super) async fn call<R: Request>(
        &self,
        versions: RangeInclusive<i16>,
        request: &R,
    ) -> Result<R::Response, CallError> {
        let began = Instant::now();
        tokio::select! {
            biased;
            result = timeout(CALL_TIMEOUT, self.exchange(versions, request)) => result.unwrap_or_else(|_| {
                // If other calls were answered meanwhile, only this one is slow. Otherwise the host may have vanished.
                if self.shared.last_heard() <= began {
                    _ = self.shared.ended.set(CallError::TimedOut);
                }
                Err(CallError::TimedOut)
            }),
            error = self.shared.ended.wait() => Err(error.clone()),
        }
    }

    async fn exchange<R: Request>(&self, versions: RangeInclusive<i16>, request: &R) -> Result<R::Response, CallError> {
        let version = agree(self.shared.served.wait().await, R::API, &versions)?;
        let _place = self.places.acquire().await.expect("the semaphore is never closed");
        let mut awaited = self.shared.await_answer();
        let frame = without_length(request.encode(version, awaited.id, "")?);
        if frame.remaining() > MAX_FRAME_BYTES {
            return Err(CallError::TooLarge(frame.remaining()));
        }
        if self.outgoing.send(frame).await.is_err() {
            return Err(self.shared.ended.wait().await.clone());
        }
        let answer = (&mut awaited.answer).await.expect("only an answer or the call's own end removes its sender");
        Ok(R::decode_response(answer, version)?.1)
    }
}

fn agree(served: &[ApiVersion], api: ApiKey, wanted: &RangeInclusive<i16>) -> Result<i16, CallError> {
    let served = served.iter().find(|served| served.api_key == api as i16).ok_or(CallError::Unserved(api))?;
    let version = served.max_version.min(*wanted.end());
    if version >= served.min_version.max(*wanted.start()) { Ok(version) } else { Err(CallError::Unserved(api)) }
}

/// One call's entry among those that wait. It goes with the call, however that ends.
struct Awaited<'a> {
    shared: &'a Shared,
    id: i32,
    answer: oneshot::Receiver<Bytes>,
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.shared.calls.lock().unwrap().waiting.remove(&self.id);
    }
}

impl Shared {
    fn last_heard(&self) -> Instant {
        self.calls.lock().unwrap().last_heard
    }

    fn await_answer(&self) -> Awaited<'_> {
        let (mut calls, (sender, answer)) = (self.calls.lock().unwrap(), oneshot::channel());
        let id = calls.last_id.wrapping_add(1);
        calls.last_id = id;
        calls.waiting.insert(id, sender);
        Awaited { shared: self, id, answer }
    }

    async fn run(
        &self,
        transport: &SharedTransport,
        target: &Target,
        mut to_send: mpsc::Receiver<Frame>,
    ) -> Result<Infallible, CallError> {
        let greeted = timeout(OPEN_TIMEOUT, greet(transport, target)).await;
        let (Connection { mut sender, mut receiver, .. }, served) = greeted.map_err(|_| CallError::TimedOut)??;
        _ = self.served.set(served);
        let send = async {
            while let Some(frame) = to_send.recv().await {
                sender.send(frame).await?;
            }
            Err(CallError::Broken("this broker gave it up".into()))
        };
        tokio::select! {
            failed = send => failed,
            failed = self.deliver(&mut *receiver) => failed,
        }
    }

    async fn deliver(&self, receiver: &mut dyn Receiver) -> Result<Infallible, CallError> {
        loop {
            let answer = receive(receiver).await?;
            let id = (&answer[..]).try_get_i32().map_err(|_| CallError::Broken("an answer has no header".into()))?;
            let mut calls = self.calls.lock().unwrap();
            calls.last_heard = Instant::now();
            // Nobody waits for the answer to a call that has timed out.
            if let Some(waiting) = calls.waiting.remove(&id) {
                _ = waiting.send(answer);
            }
        }
    }
}

async fn greet(transport: &SharedTransport, target: &Target) -> Result<(Connection, Vec<ApiVersion>), CallError> {
    let mut connection = transport.connect(&target.address).await?;
    let greeting = ApiVersionsRequest::default().encode(GREETING_VERSION, 0, &target.name)?;
    connection.sender.send(without_length(greeting)).await?;
    let answer = receive(&mut *connection.receiver).await?;
    Ok((connection, ApiVersionsRequest::decode_response(answer, GREETING_VERSION)?.1.api_keys))
}

async fn receive(receiver: &mut dyn Receiver) -> Result<Bytes, CallError> {
    let mut frame = receiver.receive(MAX_ANSWER_BYTES).await?.ok_or(CallError::Broken("the peer closed it".into()))?;
    Ok(frame.copy_to_bytes(frame.remaining()))
}

impl From<io::Error> for CallError {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}
