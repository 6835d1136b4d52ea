//! Reading a log from its bookies, never past what is committed.

use std::sync::MutexGuard;

use daybook_metadata::KeyRange;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::claim::{self, Lost};
use super::state::{Closed, Life, State};
use super::{Log, Machine};
use crate::chain;
use crate::client::{Source, Unreadable};
use crate::entry::Entry;
use crate::ids::{Position, Stamp};
use crate::protocol::{Call, Seek};
use crate::record::Ledger;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the log is no longer owned here")]
    Ended,
    #[error("the position has been trimmed")]
    Trimmed,
    /// Try again later.
    #[error("{0}")]
    Unavailable(String),
}

impl<M: Machine> Log<M> {
    /// The entry that holds `from`, and as many after it as keep the payloads within `max_bytes`; none at the commit
    /// point. Notes are left out, and so are positions whose loss has been accepted. What comes next is read ahead, if
    /// it lies below `ahead_until`.
    pub async fn read(&self, from: Position, max_bytes: usize, ahead_until: Position) -> Result<Vec<Entry>, ReadError> {
        loop {
            let (source, segment) = {
                let state = self.readable()?;
                if from < state.start() {
                    return Err(ReadError::Trimmed);
                }
                let after = state.closed.partition_point(|closed| closed.extent.end <= from);
                let mut later = (after..).map_while(|index| state.source(index));
                match later.find(|(_, segment)| from.max(segment.first) < segment.extent.end) {
                    Some(found) => found,
                    None => return Ok(Vec::new()),
                }
            };
            let (from, ahead_until) = (from.max(segment.first), ahead_until.min(segment.extent.end));
            match self.shared.client.0.read_ahead.read(source.clone(), from, max_bytes, ahead_until).await {
                Ok(entries) => return Ok(entries),
                Err(error) => self.look_elsewhere(&source, from, &error).await?,
            }
        }
    }

    /// The first committed entry whose stamp is at least `stamp`, in the ledgers that reach past `beyond`.
    pub async fn find(&self, stamp: Stamp, beyond: Position) -> Result<Option<Entry>, ReadError> {
        let stamp = stamp.max(Stamp(Stamp::NONE.0 + 1));
        loop {
            let found = {
                let state = self.readable()?;
                let index = state.segments().position(|it| it.extent.end > beyond && it.extent.stamp >= stamp);
                index.and_then(|index| state.source(index))
            };
            let Some((source, segment)) = found else { return Ok(None) };
            match source.read(Seek::Stamp(stamp), 0).await {
                Ok(entries) => return Ok(entries.into_iter().next()),
                Err(error) => self.look_elsewhere(&source, segment.first, &error).await?,
            }
        }
    }

    /// Succeeds only if, at some moment during the call, no later owner had written. Fencing stops a deposed owner's
    /// writes, not its reads, so an answer that would do harm if stale asks this first.
    pub async fn confirm(&self) -> Result<(), ReadError> {
        // A roll may have landed unheard, and nobody fences a closed ledger.
        let open = self.readable()?.open.as_ref().filter(|open| !open.rolling).map(|open| {
            let ledger = &open.writer.ledger;
            (ledger.id, ledger.record.quorum, open.writer.ensemble().cloned().collect::<Vec<_>>())
        });
        if let Some((ledger, mut missing, ensemble)) = open {
            let mut probes: FuturesUnordered<_> = ensemble.iter().map(|it| it.holding(Call::Probe(ledger))).collect();
            while let Some(answer) = probes.next().await {
                missing -= usize::from(answer.is_ok_and(|holding| !holding.fenced));
                if missing == 0 {
                    return Ok(());
                }
            }
        }
        let identity = &self.shared.identity;
        let read = self.shared.client.0.rounds.read([KeyRange::key(&chain::key(&identity.log))]).await;
        match read.map_err(Lost::from).and_then(|[chain]| claim::still_at(identity.epoch, chain.items.first())) {
            Ok(_) => Ok(()),
            Err(Lost::Displaced) => Err(ReadError::Ended),
            Err(lost) => Err(ReadError::Unavailable(lost.to_string())),
        }
    }

    pub(super) fn readable(&self) -> Result<MutexGuard<'_, State<M>>, ReadError> {
        Some(self.shared.lock()).filter(|state| state.life != Life::Ended).ok_or(ReadError::Ended)
    }

    /// After a failed read of `position`, succeeds if repair has moved the ledger to a bookie that was not asked, or a
    /// rewrite has replaced it.
    pub(super) async fn look_elsewhere(
        &self,
        asked: &Source,
        position: Position,
        error: &Unreadable,
    ) -> Result<(), ReadError> {
        let key = self.readable()?.closed(asked.ledger()).map(|closed| closed.ledger.key.clone());
        let stored = match key {
            Some(key) => self.shared.client.0.rounds.read([KeyRange::key(&key)]).await.ok(),
            None => None,
        };
        let mut state = self.readable()?;
        if position < state.start() {
            return Err(ReadError::Trimmed);
        }
        if state.index_of(asked.ledger()).is_none() {
            return Ok(());
        }
        if let Some(([stored], known)) = stored.zip(state.closed(asked.ledger())) {
            match stored.items.first().and_then(|item| Closed::new(Ledger::decode(item).ok()?)) {
                Some(closed) if closed.extent == known.extent => {
                    let moved = closed.source(&self.shared.client).reaches_beyond(asked);
                    state.update(closed.ledger);
                    if moved {
                        return Ok(());
                    }
                }
                _ if known.extent.end <= state.trim_before || state.swapping => {}
                // A later owner has trimmed it, or a person has given it up.
                _ => {
                    drop(state);
                    self.shared.end();
                    return Err(ReadError::Ended);
                }
            }
        }
        Err(ReadError::Unavailable(error.to_string()))
    }
}
