//! One read of one ledger, from whichever holder can answer.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::{CallError, Client, Remote};
use crate::entry::Entry;
use crate::ids::{BookieId, EntryId, LedgerId};
use crate::metrics;
use crate::protocol::{Answer, Call, MAX_READ_BYTES, Read, Refusal, Seek};

/// How long one holder has before the next is asked as well.
const HEDGE_DELAY: Duration = Duration::from_millis(500);

/// A ledger as far as it may be read, and where to ask for it.
#[derive(Clone)]
pub(crate) struct Source {
    ledger: LedgerId,
    until: EntryId,
    /// The likeliest first.
    holders: Vec<Arc<Remote>>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("no bookie can serve ledger {ledger}{causes}")]
pub struct Unreadable {
    ledger: LedgerId,
    causes: String,
}

impl Source {
    /// `holders` says of each whether it is known to have every entry below `until`.
    pub(crate) fn new(
        client: &Client,
        ledger: LedgerId,
        until: EntryId,
        holders: impl Iterator<Item = (BookieId, bool)>,
    ) -> Self {
        let mut holders: Vec<_> = holders.filter_map(|(id, whole)| Some((client.0.pool.get(id)?, whole))).collect();
        // Among equals, different ledgers are read from different bookies, and one ledger always from the same.
        let turn = ledger.0.checked_rem(holders.len() as u64).unwrap_or(0);
        holders.rotate_left(turn as usize);
        let zone = client.0.config.zone.as_deref();
        holders.sort_by_cached_key(|(remote, whole)| (!whole, remote.is_shunned(), !remote.is_in(zone)));
        Self { ledger, until, holders: holders.into_iter().map(|(remote, _)| remote).collect() }
    }

    pub(crate) fn ledger(&self) -> LedgerId {
        self.ledger
    }

    pub(crate) fn until(&self) -> EntryId {
        self.until
    }

    pub(crate) fn reaches_beyond(&self, other: &Self) -> bool {
        self.holders.iter().any(|holder| other.holders.iter().all(|asked| asked.id != holder.id))
    }

    /// At least one entry, and no more once they come to `max_bytes`.
    pub(crate) async fn read(&self, from: Seek, max_bytes: usize) -> Result<Vec<Entry>, Unreadable> {
        let max_bytes = max_bytes.min(MAX_READ_BYTES) as u32;
        let read = Read { ledger: self.ledger, from, until: self.until, max_bytes };
        let (mut untried, mut asked) = (self.holders.iter(), FuturesUnordered::new());
        let mut causes = String::new();
        loop {
            asked.extend(untried.next().map(|holder| async move { (holder.id, ask(holder, read).await) }));
            tokio::select! {
                biased;
                answer = asked.next() => match answer {
                    Some((_, Ok(entries))) => return Ok(entries),
                    Some((holder, Err(error))) => write!(causes, "; bookie {holder}: {error}").unwrap(),
                    None => return Err(Unreadable { ledger: self.ledger, causes }),
                },
                () = tokio::time::sleep(HEDGE_DELAY) => {}
            }
        }
    }
}

async fn ask(holder: &Remote, read: Read) -> Result<Vec<Entry>, CallError> {
    let Answer::Entries(entries) = holder.reads.call(Call::Read(read)).await? else {
        return Err(CallError::Unfitting);
    };
    let first = &entries[0].header;
    let found = match read.from {
        Seek::Entry(id) => first.id == id,
        Seek::Position(position) => (first.start..first.end).contains(&position),
        Seek::Stamp(stamp) => first.stamp >= stamp,
        Seek::Note(id) => first.id >= id && first.is_note(),
    };
    if !found || first.ledger != read.ledger || entries[entries.len() - 1].header.id >= read.until {
        return Err(CallError::Unfitting);
    }
    entries.iter().try_for_each(Entry::verify).map_err(|_| Refusal::Damaged)?;
    metrics::READ_BYTES.inc_by(entries.iter().map(|entry| entry.encoded_length() as u64).sum());
    Ok(entries)
}
