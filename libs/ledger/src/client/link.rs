//! One connection to one bookie, kept alive for as long as the bookie is registered.
//!
//! Nothing waits in a link that is down, and nothing is repeated when it comes back: callers know what they still need.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use bytes::Buf;
use daybook_transport::{Connection, Frame, FrameBuilder, Receiver, Sender};
use tokio::sync::{Notify, oneshot};

use crate::entry::Entry;
use crate::ids::{EntryId, LedgerId};
use crate::protocol::{
    Answer, Call, CallId, FRAME_TARGET_BYTES, Health, MAX_FRAME_BYTES, Need, Refusal, Request, Response,
};

const PING_INTERVAL: Duration = Duration::from_millis(500);
/// Intervals are counted, not timed, so that a pause of this process is not taken for the bookie's silence.
const MAX_SILENT_INTERVALS: u32 = 6;
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const PING: CallId = CallId(0);

/// One connection in a link's life. Within it, requests arrive in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Session(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("it is not connected")]
    Down,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("its answer does not fit the question")]
    Unfitting,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// What a bookie says that is no answer to a caller.
pub(super) enum Heard {
    Health(Health),
    Synced { ledger: LedgerId, entries: EntryId },
    Rejected { ledger: LedgerId, refusal: Refusal },
}

#[derive(Default)]
pub(crate) struct Link {
    state: Mutex<State>,
    queued: Notify,
}

#[derive(Default)]
struct State {
    up: bool,
    session: Session,
    queue: Queue,
    calls: BTreeMap<CallId, oneshot::Sender<Result<Answer, Refusal>>>,
    last_call: u64,
}

/// Requests are encoded as they come, while their bytes are in the processor's cache. Writers give up on a bookie
/// whose queue grows too long.
#[derive(Default)]
struct Queue {
    full: VecDeque<Frame>,
    full_bytes: usize,
    last: FrameBuilder,
}

impl Queue {
    fn bytes(&self) -> usize {
        self.full_bytes + self.last.len()
    }

    fn push(&mut self, encode: impl FnOnce(&mut FrameBuilder)) {
        encode(&mut self.last);
        if self.last.len() >= FRAME_TARGET_BYTES {
            self.full_bytes += self.last.len();
            self.full.push_back(self.last.finish());
        }
    }

    fn pop(&mut self) -> Option<Frame> {
        let full = self.full.pop_front().inspect(|frame| self.full_bytes -= frame.remaining());
        full.or_else(|| (!self.last.is_empty()).then(|| self.last.finish()))
    }
}

impl Link {
    pub(crate) fn session(&self) -> Option<Session> {
        let state = self.state.lock().unwrap();
        state.up.then_some(state.session)
    }

    pub(super) fn queued_bytes(&self) -> usize {
        self.state.lock().unwrap().queue.bytes()
    }

    /// Drops the entry if `session` is over, since the entries before it may not have arrived. Every note is
    /// essential, since a log cannot be trimmed without one.
    pub(crate) fn add(&self, session: Session, entry: &Entry, need: Need) {
        let mut state = self.state.lock().unwrap();
        if state.up && state.session == session {
            let need = if entry.header.is_note() { Need::Essential } else { need };
            self.push(&mut state, |frame| Request::encode_add(entry, need, frame));
        }
    }

    pub(crate) async fn call(&self, call: Call) -> Result<Answer, CallError> {
        let (reply, answer) = oneshot::channel();
        let _waiting = {
            let mut state = self.state.lock().unwrap();
            if !state.up {
                return Err(CallError::Down);
            }
            state.last_call += 1;
            let id = CallId(state.last_call);
            state.calls.insert(id, reply);
            self.push(&mut state, |frame| Request::Call(id, call).encode(frame));
            Waiting { link: self, id }
        };
        let answer = tokio::time::timeout(CALL_TIMEOUT, answer).await.map_err(|_| CallError::TimedOut)?;
        Ok(answer.map_err(|_| CallError::Down)??)
    }

    fn push(&self, state: &mut State, encode: impl FnOnce(&mut FrameBuilder)) {
        if state.queue.bytes() == 0 {
            self.queued.notify_one();
        }
        state.queue.push(encode);
    }

    /// Carries requests over `connection` until it breaks or goes silent, and returns why. `ping` is sent at intervals.
    pub(super) async fn serve(
        &self,
        connection: Connection,
        ping: impl Fn() -> Call,
        heard: impl Fn(Heard),
    ) -> io::Error {
        let Connection { mut sender, mut receiver, .. } = connection;
        let _up = Up::begin(self);
        let silent_intervals = AtomicU32::new(0);
        let Err(error) = tokio::select! {
            biased;
            ended = self.receive(&mut *receiver, &silent_intervals, heard) => ended,
            ended = self.ping(&silent_intervals, ping) => ended,
            ended = self.send(&mut *sender) => ended,
        };
        error
    }

    async fn send(&self, sender: &mut dyn Sender) -> io::Result<Infallible> {
        loop {
            let next = self.state.lock().unwrap().queue.pop();
            match next {
                Some(frame) => sender.send(frame).await?,
                None => self.queued.notified().await,
            }
        }
    }

    async fn receive(
        &self,
        receiver: &mut dyn Receiver,
        silent_intervals: &AtomicU32,
        heard: impl Fn(Heard),
    ) -> io::Result<Infallible> {
        while let Some(mut frame) = receiver.receive(MAX_FRAME_BYTES).await? {
            silent_intervals.store(0, Relaxed);
            while frame.has_remaining() {
                match Response::decode(&mut frame).map_err(io::Error::other)? {
                    Response::Answer(PING, Ok(Answer::Health(health))) => heard(Heard::Health(health)),
                    Response::Answer(id, answer) => {
                        if let Some(caller) = self.state.lock().unwrap().calls.remove(&id) {
                            let _ = caller.send(answer);
                        }
                    }
                    Response::Synced { ledger, entries } => heard(Heard::Synced { ledger, entries }),
                    Response::Rejected { ledger, refusal } => heard(Heard::Rejected { ledger, refusal }),
                }
            }
        }
        Err(io::Error::other("it closed the connection"))
    }

    async fn ping(&self, silent_intervals: &AtomicU32, ping: impl Fn() -> Call) -> io::Result<Infallible> {
        while silent_intervals.fetch_add(1, Relaxed) < MAX_SILENT_INTERVALS {
            let request = Request::Call(PING, ping());
            self.push(&mut self.state.lock().unwrap(), |frame| request.encode(frame));
            tokio::time::sleep(PING_INTERVAL).await;
        }
        Err(io::Error::other("it has gone silent"))
    }
}

/// Holds a link up. Dropping it fails every call that is waiting.
struct Up<'a>(&'a Link);

impl<'a> Up<'a> {
    fn begin(link: &'a Link) -> Self {
        let mut state = link.state.lock().unwrap();
        state.up = true;
        state.session.0 += 1;
        Self(link)
    }
}

impl Drop for Up<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock().unwrap();
        state.up = false;
        state.queue = Queue::default();
        state.calls.clear();
    }
}

/// Forgets a call whose caller has given up.
struct Waiting<'a> {
    link: &'a Link,
    id: CallId,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.link.state.lock().unwrap().calls.remove(&self.id);
    }
}
