//! Closes the ledger that an earlier owner left open, without losing an entry that it may have acknowledged.
//!
//! The order is the safety: fence, so that the end cannot move; find the end; copy up to it; only then close.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, timeout_at};

use super::claim::{Changed, Claim};
use super::takeover::OpenError;
use crate::client::{CallError, Client, Source};
use crate::entry::Header;
use crate::ids::{BookieId, EntryId, Position};
use crate::metrics;
use crate::protocol::{Call, FRAME_TARGET_BYTES, Need, Refusal, Seek};
use crate::record::{Copy, Extent, Ledger, Record};

/// How long members beyond those needed are waited for. Each that answers is a copy that need not be made.
const STRAGGLER_WAIT: Duration = Duration::from_millis(50);
/// A spare may not yet have seen the record that lists it.
const SPARE_RETRY_DELAY: Duration = Duration::from_millis(20);
const SPARE_RETRIES: usize = 50;

/// Returns the ledger as closed, or as deleted if it turns out to be empty.
pub(super) async fn recover(client: &Client, claim: &mut Claim, ledger: Ledger) -> Result<Ledger, OpenError> {
    let (answers, causes) = fence(client, &ledger).await;
    let (id, needed, fenced) = (ledger.id, ledger.record.blocking_minority(), answers.len());
    if fenced < needed {
        let reason = format!("ledger {id} needs {needed} of its bookies to be recovered, and has {fenced}{causes}");
        return Err(OpenError::Unavailable(reason));
    }
    let mut recovery = Recovery { client, ledger, answers };
    let last = recovery.find_end().await?;
    let complete = match &last {
        Some(last) => recovery.copy_up_to(last, claim, causes).await?,
        None => BTreeSet::new(),
    };

    let mut ledger = recovery.ledger;
    let extent = last.as_ref().map_or(Extent::empty(ledger.record.first), Extent::through);
    ledger.record.close(extent, complete);
    write(claim, &mut ledger, extent.end).await?;
    metrics::RECOVERIES.inc();
    tracing::debug!(ledger = %ledger.id, entries = %extent.entries, "recovered a ledger");
    Ok(ledger)
}

pub(super) async fn write(claim: &mut Claim, ledger: &mut Ledger, end: Position) -> Result<(), OpenError> {
    match claim.change(std::slice::from_mut(ledger), end, None).await? {
        Changed::Yes(_) => Ok(()),
        Changed::RecordMoved => Err(OpenError::Unavailable(format!("the record of ledger {} changed", ledger.id))),
    }
}

/// How many entries each member that answered has, and why each of the others did not.
async fn fence(client: &Client, ledger: &Ledger) -> (BTreeMap<BookieId, EntryId>, String) {
    let fence_one = |member| async move { (member, call(client, member, Call::Fence(ledger.id)).await) };
    let mut fences: FuturesUnordered<_> = ledger.record.ensemble.iter().copied().map(fence_one).collect();
    let (mut answers, mut causes, mut deadline) = (BTreeMap::new(), BTreeSet::new(), None);
    loop {
        let answer = match deadline {
            Some(deadline) => timeout_at(deadline, fences.next()).await.unwrap_or(None),
            None => fences.next().await,
        };
        match answer {
            Some((member, Ok(entries))) => drop(answers.insert(member, entries)),
            Some((member, Err(error))) => drop(causes.insert(format!("; bookie {member}: {error}"))),
            // In order of id, so that the same trouble reads the same each time.
            None => return (answers, causes.into_iter().collect()),
        }
        if answers.len() >= copies_needed(&ledger.record) {
            deadline.get_or_insert(Instant::now() + STRAGGLER_WAIT);
        }
    }
}

/// With this many copies an end stands as firmly as a committed entry.
pub(super) fn copies_needed(record: &Record) -> usize {
    record.minimum_copies.max(record.blocking_minority())
}

async fn call(client: &Client, bookie: BookieId, call: Call) -> Result<EntryId, CallError> {
    let holding = client.0.pool.get(bookie).ok_or(CallError::Down)?.holding(call).await?;
    if holding.fenced { Ok(holding.entries) } else { Err(CallError::Unfitting) }
}

struct Recovery<'a> {
    client: &'a Client,
    ledger: Ledger,
    answers: BTreeMap<BookieId, EntryId>,
}

impl Recovery<'_> {
    fn source(&self, until: EntryId) -> Source {
        let whole = |holder| self.answers.get(holder).is_some_and(|&entries| entries >= until);
        let holders = self.ledger.record.holders.keys().map(|holder| (*holder, whole(holder)));
        Source::new(self.client, self.ledger.id, until, holders)
    }

    /// The header of the last entry. That is the highest that any member has, unless an entry cannot be read and so
    /// many members lack it that it cannot have been committed: then the ledger ends before that one.
    async fn find_end(&self) -> Result<Option<Header>, OpenError> {
        let mut end = self.answers.values().copied().max().unwrap_or_default();
        while let Some(last) = end.previous() {
            match self.read_tail(last).await {
                Ok(header) => return Ok(Some(header)),
                Err((unreadable, error)) => {
                    let lacking = self.answers.values().filter(|&&entries| entries <= unreadable).count();
                    if lacking < self.ledger.record.blocking_minority() {
                        return Err(error);
                    }
                    end = unreadable;
                }
            }
        }
        Ok(None)
    }

    /// Reads `last`, and every entry that its writer did not know to be committed. Fails with the one that it cannot.
    async fn read_tail(&self, last: EntryId) -> Result<Header, (EntryId, OpenError)> {
        let source = self.source(last.next());
        let read = async |from, bytes| source.read(Seek::Entry(from), bytes).await.map_err(|e| (from, e.into()));
        let header = read(last, 0).await?[0].header;
        let mut next = header.committed;
        while next < last {
            next.0 += read(next, FRAME_TARGET_BYTES).await?.len() as u32;
        }
        Ok(header)
    }

    /// Brings enough copies up to `last`. Returns the members that now have it all.
    async fn copy_up_to(
        &mut self,
        last: &Header,
        claim: &mut Claim,
        mut causes: String,
    ) -> Result<BTreeSet<BookieId>, OpenError> {
        let end = last.id.next();
        let needed = copies_needed(&self.ledger.record);
        let mut members: Vec<_> = self.answers.iter().map(|(&member, &entries)| (entries, member)).collect();
        members.sort_by(|a, b| b.cmp(a));
        let mut complete = BTreeSet::new();
        for (entries, member) in members {
            // The log is unavailable meanwhile, so a copy that is not needed is left to be made later.
            if entries < end && complete.len() >= needed {
                break;
            }
            match self.fill(member, entries, end).await {
                Ok(()) => drop(complete.insert(member)),
                Err(cause) => write!(causes, "; bookie {member}: {cause}").unwrap(),
            }
        }

        // A spare takes only what lies past the commit point, since a quorum has the rest.
        let (mut copies, mut tried) = (complete.len(), self.ledger.record.ensemble.clone());
        while copies < needed {
            let Some(spare) = self.enlist_spare(&tried, claim).await? else {
                let id = self.ledger.id;
                let reason =
                    format!("ledger {id} needs {needed} copies to be recovered, and can have {copies}{causes}");
                return Err(OpenError::Unavailable(reason));
            };
            tried.push(spare);
            match self.fill(spare, last.committed, end).await {
                Ok(()) => copies += 1,
                Err(cause) => write!(causes, "; bookie {spare}: {cause}").unwrap(),
            }
        }
        Ok(complete)
    }

    /// A spare is in the record before anything is sent to it: otherwise nothing would ever tell it to delete its copy.
    async fn enlist_spare(&mut self, tried: &[BookieId], claim: &mut Claim) -> Result<Option<BookieId>, OpenError> {
        let holders = &mut self.ledger.record.holders;
        if let Some((&listed, _)) = holders.iter().find(|&(id, &copy)| copy != Copy::Drop && !tried.contains(id)) {
            return Ok(Some(listed));
        }
        let listed: Vec<_> = holders.keys().copied().collect();
        let Some(placed) = self.client.0.pool.place(1, 1, Need::Essential, &listed, &mut self.client.random()) else {
            return Ok(None);
        };
        holders.insert(placed[0].id, Copy::Incomplete);
        write(claim, &mut self.ledger, claim.end()).await?;
        Ok(Some(placed[0].id))
    }

    async fn fill(&self, target: BookieId, mut next: EntryId, end: EntryId) -> Result<(), String> {
        let (source, mut retries) = (self.source(end), 0..SPARE_RETRIES);
        while next < end {
            let entries = source.read(Seek::Entry(next), FRAME_TARGET_BYTES).await.map_err(|e| e.to_string())?;
            let count = entries.len() as u32;
            match call(self.client, target, Call::Fill(entries)).await {
                Ok(_) => next.0 += count,
                Err(CallError::Refused(Refusal::Missing)) if retries.next().is_some() => sleep(SPARE_RETRY_DELAY).await,
                Err(error) => return Err(error.to_string()),
            }
        }
        Ok(())
    }
}
