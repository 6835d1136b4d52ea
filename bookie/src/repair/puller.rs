//! Fetching what the backlog's ledgers lack.

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::record::{Copy, Ledger};
use daybook_ledger::{Client, Entry};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, sleep_until};

use super::Repair;
use super::backlog::{Job, Next};
use super::copies::Gap;
use super::throttle::Throttle;
use crate::metrics;
use crate::peers::Peers;

/// Each holds one chunk in memory, or one entry if that is larger.
const CONCURRENT_PULLS: usize = 4;
const MAX_CHUNK_BYTES: u64 = 1 << 20;
/// This many failures in a row take a few seconds, so a source that restarts changes no record.
const FAILURES_TO_STALL: u32 = 5;
const POSTPONEMENT: Duration = Duration::from_secs(1);
/// How long the connections are kept with nothing to do.
const LINGER: Duration = Duration::from_secs(10);

pub(super) struct Puller<'a> {
    repair: &'a Repair,
    peers: &'a Peers,
    throttle: Throttle,
    chunk_bytes: usize,
}

impl<'a> Puller<'a> {
    pub(super) fn new(repair: &'a Repair, peers: &'a Peers, bytes_per_second: u64) -> Self {
        let chunk_bytes = MAX_CHUNK_BYTES.min(bytes_per_second / CONCURRENT_PULLS as u64) as usize;
        Self { repair, peers, throttle: Throttle::new(bytes_per_second), chunk_bytes }
    }

    pub(super) async fn run(&self) {
        let backlog = || self.repair.backlog.lock().unwrap();
        let (mut client, mut pulls) = (None, FuturesUnordered::new());
        loop {
            let now = Instant::now();
            loop {
                let Some(ledger) = backlog().take_due(now) else { break };
                let next = self.triage(&ledger, &mut client).await;
                backlog().give_back(&ledger, next, Instant::now());
            }
            while let Some(client) = client.as_ref().filter(|_| pulls.len() < CONCURRENT_PULLS) {
                let Some((ledger, job)) = backlog().take_ready() else { break };
                let client = Arc::clone(client);
                pulls.push(async move { (self.pull(&client, &ledger, job).await, ledger) });
            }
            let (jobs, due) = {
                let backlog = backlog();
                (backlog.jobs(), backlog.next_due())
            };
            metrics::REPAIR_BACKLOG.set(jobs as i64);
            tokio::select! {
                biased;
                Some((next, ledger)) = pulls.next() => backlog().give_back(&ledger, next, Instant::now()),
                () = self.repair.more_to_pull.notified() => {}
                () = sleep_until(due.unwrap_or(now)), if due.is_some() => {}
                () = sleep(LINGER), if jobs == 0 && client.is_some() => client = None,
            }
        }
    }

    /// What there is to fetch now, or else what becomes of the job.
    fn gaps(&self, ledger: &Ledger) -> Result<Vec<Gap>, Next> {
        let mut gaps = self.repair.review(ledger).ok_or(Next::Finished)?;
        let (copies, known) = (&self.repair.copies, !gaps.is_empty());
        gaps.retain(|gap| copies.can_store(ledger.id, gap));
        if known && gaps.is_empty() && copies.is_cornered(ledger.id) {
            self.repair.set_stalled(ledger, true);
        }
        if gaps.is_empty() { Err(Next::Postponed(POSTPONEMENT)) } else { Ok(gaps) }
    }

    /// Finds a job its place in the queue. Most are of members that have caught up meanwhile, and need no connection.
    async fn triage(&self, ledger: &Ledger, client: &mut Option<Arc<Client>>) -> Next {
        if let Err(next) = self.gaps(ledger) {
            return next;
        }
        let client = match client {
            Some(client) => client,
            None => client.insert(self.peers.client().await),
        };
        let connected = client.bookies().into_iter().filter(|bookie| bookie.is_connected());
        let complete = connected.filter(|it| ledger.record.holders.get(&it.registration.id) == Some(&Copy::Complete));
        Next::Ready { copies: complete.count() }
    }

    /// Fetches and stores one chunk, from whichever holder has its first entry.
    async fn pull(&self, client: &Client, ledger: &Ledger, job: Job) -> Next {
        let gap = match self.gaps(ledger) {
            // After a failure another gap has its turn.
            Ok(mut gaps) => gaps.swap_remove(job.failures % gaps.len()),
            Err(next) => return next,
        };
        let others = ledger.record.holders.iter().filter(|&(&holder, _)| holder != self.repair.me);
        let holders: Vec<_> = others.map(|(&holder, &copy)| (holder, copy == Copy::Complete)).collect();
        let (from, until) = (gap.entries.start, gap.entries.end);
        let entries = match client.read_entries(ledger.id, holders, from, until, self.chunk_bytes).await {
            Ok(entries) => entries,
            Err(error) => {
                metrics::REPAIR_FAILURES.inc();
                if job.failures_in_a_row + 1 == FAILURES_TO_STALL && !ledger.record.stalled.contains(&self.repair.me) {
                    tracing::warn!(record = ?ledger.key, entry = %from, "repair is stalled, and keeps trying: {error}");
                    self.repair.set_stalled(ledger, true);
                }
                return Next::Failed;
            }
        };
        let bytes = entries.iter().map(Entry::encoded_length).sum();
        self.throttle.pay(bytes).await;
        if let Err(refusal) = self.repair.copies.store(&gap, entries).await {
            tracing::debug!(ledger = %ledger.id, %refusal, "cannot store what repair has fetched");
            return Next::Postponed(POSTPONEMENT);
        }
        metrics::REPAIRED_BYTES.inc_by(bytes as u64);
        self.repair.set_stalled(ledger, false);
        if self.repair.review(ledger).is_some() { Next::Progressed } else { Next::Finished }
    }
}
