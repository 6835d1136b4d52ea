//! The records that name this bookie, and the order in which the ledgers that lack something get their turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use daybook_ledger::LedgerId;
use daybook_ledger::record::Ledger;
use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct Backlog {
    records: BTreeMap<LedgerId, Ledger>,
    ids: BTreeMap<String, LedgerId>,
    jobs: BTreeMap<LedgerId, Job>,
    /// A job is in one of these, unless the puller has it.
    resting: BTreeSet<(Instant, LedgerId)>,
    ready: BTreeSet<(usize, LedgerId)>,
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    due: Instant,
    /// The complete copies that could be reached when it last came due.
    copies: usize,
    /// In all, and since it last made progress.
    pub(super) failures: usize,
    pub(super) failures_in_a_row: u32,
}

/// What becomes of a job that the puller has.
pub(super) enum Next {
    Ready {
        copies: usize,
    },
    Progressed,
    Failed,
    /// It was not tried, or the trouble was this bookie's own.
    Postponed(Duration),
    Finished,
}

impl Backlog {
    pub(super) fn hold(&mut self, ledger: Ledger) {
        self.ids.insert(ledger.key.clone(), ledger.id);
        self.records.insert(ledger.id, ledger);
    }

    pub(super) fn forget(&mut self, key: &str) {
        let Some(id) = self.ids.remove(key) else { return };
        self.records.remove(&id);
        self.remove_job(id);
    }

    pub(super) fn record(&self, id: LedgerId) -> Option<&Ledger> {
        self.records.get(&id)
    }

    pub(super) fn jobs(&self) -> usize {
        self.jobs.len()
    }

    pub(super) fn schedule(&mut self, id: LedgerId, due: Instant) {
        if self.records.contains_key(&id) && !self.jobs.contains_key(&id) {
            self.jobs.insert(id, Job { due, copies: 0, failures: 0, failures_in_a_row: 0 });
            self.resting.insert((due, id));
        }
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.resting.first().map(|&(due, _)| due)
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Option<Ledger> {
        self.next_due().filter(|&due| due <= now)?;
        self.resting.pop_first().map(|(_, id)| self.records[&id].clone())
    }

    /// The one with the fewest copies, and the oldest of those.
    pub(super) fn take_ready(&mut self) -> Option<(Ledger, Job)> {
        self.ready.pop_first().map(|(_, id)| (self.records[&id].clone(), self.jobs[&id]))
    }

    /// Does nothing if the record has changed since it was taken, since the new one has a job of its own if need be.
    pub(super) fn give_back(&mut self, ledger: &Ledger, next: Next, now: Instant) {
        if self.records.get(&ledger.id) != Some(ledger) {
            return;
        }
        let Some(mut job) = self.remove_job(ledger.id) else { return };
        let rest = match next {
            Next::Finished => return,
            Next::Ready { copies } => {
                job.copies = copies;
                None
            }
            Next::Progressed => {
                job.failures_in_a_row = 0;
                None
            }
            Next::Failed => {
                let rest = FIRST_RETRY.saturating_mul(2u32.saturating_pow(job.failures_in_a_row));
                (job.failures, job.failures_in_a_row) = (job.failures + 1, job.failures_in_a_row + 1);
                Some(rest.min(LAST_RETRY))
            }
            Next::Postponed(rest) => Some(rest),
        };
        job.due = now + rest.unwrap_or_default();
        match rest {
            Some(_) => self.resting.insert((job.due, ledger.id)),
            None => self.ready.insert((job.copies, ledger.id)),
        };
        self.jobs.insert(ledger.id, job);
    }

    fn remove_job(&mut self, id: LedgerId) -> Option<Job> {
        let job = self.jobs.remove(&id)?;
        self.resting.remove(&(job.due, id));
        self.ready.remove(&(job.copies, id));
        Some(job)
    }
}
