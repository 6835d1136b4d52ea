//! A log, as its owner holds it.
//!
//! The application's state is a [`Machine`] that lives under the log's own lock. So an append takes its position, a
//! commit reaches the machine and a note is taken, each at one exact point of the log, and with no task in between.
//!
//! A [`Log`] lasts for one epoch at most. If it finds its chain changed by anyone else it ends, and sends nothing
//! again: the next [`Takeover`] learns from the closed record what became of each entry.

mod claim;
mod driver;
mod locked;
mod loss;
pub(crate) mod note;
mod read;
mod recovery;
mod rewrite;
mod roll;
mod scan;
mod state;
mod swap;
mod takeover;
mod writer;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

pub use locked::{Locked, Noting, Unwritable};
pub use loss::Loss;
pub use note::recode_note;
pub use read::ReadError;
pub use rewrite::{MAX_REWRITTEN, Rewrite, RewriteError};
pub use scan::{Note, Notes, Scan, Scanned};
pub use takeover::{OpenError, Takeover};

use self::claim::Claim;
use self::state::{Life, State};
use crate::client::{Client, Sink};
use crate::ids::{BookieId, EntryId, Epoch, LedgerId, LogId, Position};
use crate::protocol::{Need, Refusal};
use crate::record::{Extent, Record, Rewritten};

/// The state that an application derives from its log. Its methods run under the log's lock, so they must be quick.
pub trait Machine: Send + 'static {
    /// The oldest append that was uncommitted is now committed.
    fn commit(&mut self);

    /// The note with this state is now committed, and every append that is committed lies before it.
    fn noted(&mut self, state: &[u8]);

    /// The state in a form from which, with the entries that follow, it can be rebuilt.
    fn note(&mut self, as_of: AsOf) -> Bytes;

    /// The log's first ledgers have been deleted, so it starts later.
    fn trimmed(&mut self) {}

    /// The log takes no more appends, and another owner may already have it.
    fn closing(&mut self) {}

    /// The log has ended. The outcome of every uncommitted append is unknown.
    fn end(&mut self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsOf {
    /// Leaving out the appends that are not yet committed.
    Committed,
    Appended,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub log: LogId,
    /// What people call it. Its chain and each ledger's first note hold this.
    pub name: String,
    pub epoch: Epoch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub copies: usize,
    /// From 1 to `copies`.
    pub minimum_copies: usize,
    pub roll_bytes: u64,
    pub roll_age: Duration,
    /// Its entries may use a full bookie's reserve.
    pub essential: bool,
}

/// One ledger of the log, as far as it is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub ledger: LedgerId,
    pub first: Position,
    pub epoch: Epoch,
    pub extent: Extent,
    /// Set if it is the output of a rewrite.
    pub rewritten: Option<Rewritten>,
}

/// Dropping it is as good as a crash: the next owner recovers the open ledger.
pub struct Log<M: Machine> {
    shared: Arc<Shared<M>>,
    _driver: AbortOnDropHandle<()>,
}

struct Shared<M> {
    client: Client,
    identity: Identity,
    state: Mutex<State<M>>,
    steer: Notify,
    tend: Notify,
    ended: Notify,
}

impl<M: Machine> Log<M> {
    fn start(identity: Identity, claim: Claim, state: State<M>) -> Self {
        let (client, state) = (state.client.clone(), Mutex::new(state));
        let (steer, tend, ended) = Default::default();
        let shared = Arc::new(Shared { client, identity, state, steer, tend, ended });
        Self { _driver: AbortOnDropHandle::new(tokio::spawn(driver::run(shared.clone(), claim))), shared }
    }

    pub fn identity(&self) -> &Identity {
        &self.shared.identity
    }

    pub fn lock(&self) -> Locked<'_, M> {
        Locked { shared: &self.shared, state: self.shared.lock() }
    }

    /// Takes no more appends, waits for those that it has taken, closes the open ledger, and ends.
    pub async fn close(&self) {
        if let State { life: life @ Life::Serving, machine, .. } = &mut *self.shared.lock() {
            *life = Life::Closing;
            machine.closing();
        }
        self.shared.steer.notify_one();
        self.ended().await;
    }

    pub async fn ended(&self) {
        let ended = self.shared.ended.notified();
        if self.shared.lock().life != Life::Ended {
            ended.await;
        }
    }
}

impl<M: Machine> Drop for Log<M> {
    fn drop(&mut self) {
        self.shared.end();
    }
}

impl Policy {
    fn need(&self) -> Need {
        if self.essential { Need::Essential } else { Need::Ordinary }
    }

    fn is_stated_in(&self, record: &Record) -> bool {
        (record.copies, record.minimum_copies) == (self.copies, self.minimum_copies)
    }

    fn checked(self) -> Self {
        assert!((1..=self.copies).contains(&self.minimum_copies), "{self:?} has an impossible minimum");
        self
    }
}

impl<M: Machine> Shared<M> {
    fn lock(&self) -> MutexGuard<'_, State<M>> {
        self.state.lock().unwrap()
    }

    fn end(&self) {
        // A poisoned lock is already ending the process.
        if let Ok(mut state) = self.state.lock() {
            state.end();
        }
        self.ended.notify_waiters();
    }
}

impl<M: Machine> Sink for Shared<M> {
    fn synced(&self, ledger: LedgerId, from: BookieId, entries: EntryId) {
        let mut state = self.lock();
        let Some(open) = state.open.as_ref().filter(|open| open.writer.ledger.id == ledger) else { return };
        // The driver may be waiting for the ledger to drain, or for its first note to be committed.
        let awaited = open.rolling || open.writer.committed.entries == EntryId::FIRST || state.life == Life::Closing;
        state.synced(from, entries);
        if awaited {
            self.steer.notify_one();
        }
    }

    fn rejected(&self, ledger: LedgerId, from: BookieId, refusal: Refusal) {
        if let Some(open) = self.lock().open.as_mut().filter(|open| open.writer.ledger.id == ledger) {
            open.writer.rejected(from, refusal);
            self.tend.notify_one();
        }
    }
}
