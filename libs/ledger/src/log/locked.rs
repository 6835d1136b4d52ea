//! What an owner does with its log under the log's lock. Nothing here waits.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::oneshot;

use super::state::{Life, State};
use super::writer::Draft;
use super::{Machine, Policy, Segment, Shared};
use crate::entry::{MAX_PAYLOAD_BYTES, Payload};
use crate::ids::{Position, Stamp};

/// Resolves when a note is committed, and fails if the log ends first.
pub type Noting = oneshot::Receiver<()>;

/// Why an append would not be taken. Nothing has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unwritable {
    #[error("the log is no longer owned here")]
    Ended,
    #[error("{writable} bookies are writable, and the log needs {minimum}")]
    TooFewBookies { writable: usize, minimum: usize },
    #[error("too many bytes are waiting for bookies")]
    Backlog,
    #[error("an entry may have at most {MAX_PAYLOAD_BYTES} bytes")]
    TooLarge,
}

/// A log that holds still.
pub struct Locked<'a, M> {
    pub(super) shared: &'a Shared<M>,
    pub(super) state: MutexGuard<'a, State<M>>,
}

impl<M: Machine> Locked<'_, M> {
    pub fn machine(&mut self) -> &mut M {
        &mut self.state.machine
    }

    /// It has neither ended nor begun to close.
    pub fn is_serving(&self) -> bool {
        self.state.life == Life::Serving
    }

    /// Whether no ledger is open, so that nothing will roll for its age.
    pub fn is_idle(&self) -> bool {
        self.state.open.is_none()
    }

    /// The first position that has not been trimmed.
    pub fn start(&self) -> Position {
        self.state.start()
    }

    pub fn committed(&self) -> Position {
        self.state.committed
    }

    /// The position that the next append gets.
    pub fn next(&self) -> Position {
        self.state.next
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = Segment> {
        self.state.segments()
    }

    /// How many copies an entry appended now can be expected to get.
    pub fn copies(&self) -> usize {
        let need = self.state.policy.need();
        match &self.state.open {
            Some(open) => open.writer.ensemble().filter(|member| member.is_healthy(need)).count(),
            None => self.state.policy.copies.min(self.shared.client.0.pool.healthy(need).bookies),
        }
    }

    /// Whether [`Self::append`] may be called with a payload of this size.
    pub fn admits(&self, bytes: usize) -> Result<(), Unwritable> {
        let client = &self.shared.client.0;
        let (writable, minimum) = (client.pool.writable(self.state.policy.need()), self.state.policy.minimum_copies);
        // A log that waits for nothing is let through, so that those which are stuck cannot stop the rest.
        let backlog = self.state.uncommitted_bytes > 0
            && client.uncommitted_bytes.load(Relaxed) > client.config.max_uncommitted_bytes;
        match self.state.life {
            Life::Closing | Life::Ended => Err(Unwritable::Ended),
            Life::Serving if bytes > MAX_PAYLOAD_BYTES => Err(Unwritable::TooLarge),
            Life::Serving if writable < minimum => Err(Unwritable::TooFewBookies { writable, minimum }),
            Life::Serving if backlog => Err(Unwritable::Backlog),
            Life::Serving => Ok(()),
        }
    }

    /// Appends an entry that covers `length` positions. The machine must already count it, since a note may follow.
    pub fn append(&mut self, payload: Payload, length: u64, stamp: Stamp) {
        assert!(self.state.life == Life::Serving && (1..=MAX_PAYLOAD_BYTES).contains(&payload.len()) && length > 0);
        if self.state.append(Draft::new(payload, length, stamp)) {
            self.shared.steer.notify_one();
        }
        self.have_tended();
    }

    /// Appends a note now. Once it is committed, no takeover starts from an older state.
    pub fn write_note(&mut self) -> Noting {
        let (committed, noting) = oneshot::channel();
        if self.state.life == Life::Serving {
            self.state.write_note(Some(committed));
            self.shared.steer.notify_one();
            self.have_tended();
        }
        noting
    }

    fn have_tended(&mut self) {
        if !std::mem::replace(&mut self.state.tended, true) {
            self.shared.tend.notify_one();
        }
    }

    /// A change of copies brings about a new ledger, and is written into the closed records for repair to act on.
    pub fn set_policy(&mut self, policy: Policy) {
        self.state.may_misstate |= policy != self.state.policy;
        self.state.policy = policy.checked();
        self.shared.tend.notify_one();
    }

    /// Deletes, soon, every ledger that ends at or before `position`.
    pub fn trim(&mut self, position: Position) {
        self.state.trim_before = self.state.trim_before.max(position.min(self.state.committed));
        self.shared.steer.notify_one();
    }

    /// The ledgers before the latest committed note's. Only they may be rewritten.
    pub fn rewritable(&self) -> impl Iterator<Item = Segment> {
        self.state.rewritable()
    }

    /// Sees to it that every entry before `position` is soon in a rewritable ledger.
    pub fn settle(&mut self, position: Position) {
        self.state.settle_before = self.state.settle_before.max(position.min(self.state.committed));
        self.shared.steer.notify_one();
    }

    /// Rises whenever an output takes its inputs' place.
    pub fn rewrites(&self) -> u64 {
        self.state.rewrites
    }
}
