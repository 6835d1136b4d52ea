//! Keeping this bookie's copies whole, and the records true about them.
//!
//! Repair is pulled: a bookie fetches what it lacks, or can no longer read, from any other holder.
//!
//! - A copy is called complete only while every entry up to the ledger's end is synced and readable.
//! - Nothing past a closed ledger's end is fetched, and a copy is fenced before it is lengthened.
//! - The bookie changes a record only after the fact that it reports is durable, and only if nobody else has meanwhile.
//! - Work goes a chunk at a time, and a ledger that fails goes to the back, so it holds up no other.

mod amendments;
mod backlog;
mod copies;
mod puller;
mod throttle;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_ledger::record::{Copy, Ledger, State};
use daybook_ledger::{BookieId, LedgerId};
use daybook_metadata::SharedStore;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::peers::Peers;
use amendments::Amendments;
use backlog::Backlog;
pub(crate) use copies::Copies;
use copies::Gap;
use puller::Puller;

/// A member that lags when its ledger is closed has this long to receive what its writer has already sent.
const STRAGGLER_WAIT: Duration = Duration::from_secs(1);
/// Each mended chunk changes the list of damage, so that is gone through at most this often.
const DAMAGE_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Repair {
    me: BookieId,
    copies: Copies,
    backlog: Mutex<Backlog>,
    more_to_pull: Notify,
    amendments: Amendments,
}

impl Repair {
    pub(crate) fn new(me: BookieId, copies: Copies) -> Self {
        Self { me, copies, backlog: Mutex::default(), more_to_pull: Notify::new(), amendments: Amendments::default() }
    }

    pub(crate) async fn run(self: Arc<Self>, store: SharedStore, peers: Arc<Peers>, bytes_per_second: u64) {
        let puller = Puller::new(&self, &peers, bytes_per_second);
        tokio::join!(biased; self.amendments.write(&*store), self.notice_damage(), puller.run());
    }

    /// Takes in a record that lists this bookie as complete or incomplete.
    pub(crate) fn hold(&self, ledger: Ledger) {
        let (id, is_member) = (ledger.id, ledger.record.ensemble.contains(&self.me));
        self.backlog.lock().unwrap().hold(ledger);
        self.schedule(id, if is_member { Instant::now() + STRAGGLER_WAIT } else { Instant::now() });
    }

    /// Takes this bookie off the record of a ledger that it has deleted.
    pub(crate) fn leave(&self, mut ledger: Ledger) {
        ledger.record.holders.remove(&self.me);
        ledger.record.stalled.remove(&self.me);
        self.amendments.owe(ledger);
    }

    /// The record has changed or is gone.
    pub(crate) fn forget(&self, key: &str) {
        self.backlog.lock().unwrap().forget(key);
        self.amendments.forget(key);
    }

    pub(crate) fn forget_all(&self) {
        *self.backlog.lock().unwrap() = Backlog::default();
        self.amendments.forget_all();
    }

    async fn notice_damage(&self) {
        let mut losses = self.copies.storage.losses_changed();
        while losses.changed().await.is_ok() {
            self.copies.damaged().into_iter().for_each(|ledger| self.schedule(ledger, Instant::now()));
            sleep(DAMAGE_INTERVAL).await;
        }
    }

    /// Makes a job of a ledger, unless its copy is whole.
    fn schedule(&self, id: LedgerId, due: Instant) {
        let Some(ledger) = self.backlog.lock().unwrap().record(id).cloned() else { return };
        if self.review(&ledger).is_some() {
            self.backlog.lock().unwrap().schedule(id, due);
            self.more_to_pull.notify_one();
        }
    }

    /// Has the record corrected if it is wrong about this copy. Unless that is whole, returns its known gaps.
    fn review(&self, ledger: &Ledger) -> Option<Vec<Gap>> {
        let end = match ledger.record.state {
            State::Closed(extent) => Some(extent.entries),
            State::Open | State::Deleted => None,
        };
        let Some(gaps) = self.copies.gaps(ledger.id, end) else { return Some(Vec::new()) };
        let copy = if gaps.is_empty() { Copy::Complete } else { Copy::Incomplete };
        if end.is_some() && ledger.record.holders[&self.me] != copy {
            let mut ledger = ledger.clone();
            ledger.record.holders.insert(self.me, copy);
            ledger.record.stalled.remove(&self.me);
            self.amendments.owe(ledger);
        }
        Some(gaps).filter(|gaps| !gaps.is_empty())
    }

    /// Says in the record whether this bookie can go on, since only it can find that out.
    fn set_stalled(&self, ledger: &Ledger, stalled: bool) {
        let record = &ledger.record;
        let is_pulling = matches!(record.state, State::Closed(_)) && record.holders[&self.me] == Copy::Incomplete;
        if is_pulling && record.stalled.contains(&self.me) != stalled {
            let mut ledger = ledger.clone();
            let listed = &mut ledger.record.stalled;
            if stalled {
                listed.insert(self.me)
            } else {
                listed.remove(&self.me)
            };
            self.amendments.owe(ledger);
        }
    }
}
