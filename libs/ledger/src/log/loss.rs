//! Giving up what no bookie can supply, so that a log can be opened and read again.
//!
//! Nothing here happens unless a person asks: a bookie that is away may come back with every entry.

use std::collections::BTreeMap;

use daybook_metadata::Value;
use futures_util::future::join_all;

use super::claim::{Claim, Lost};
use super::{OpenError, recovery};
use crate::chain::{self, Chain};
use crate::client::{Client, Presence, Source};
use crate::entry::Header;
use crate::ids::{BookieId, EntryId, LedgerId, LogId, Position};
use crate::protocol::{Call, FRAME_TARGET_BYTES, Seek};
use crate::record::{Copy, Extent, Ledger, State};

/// What forcing one ledger gives up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub ledger: LedgerId,
    /// The first position that is given up.
    pub from: Position,
    /// For a closed ledger, the position after the last: readers skip from one to the other. Nobody knows how far an open
    /// one went, if it went past `from` at all, and its positions from there on are used again.
    pub until: Option<Position>,
    /// The holders that do not answer, and may have what is given up.
    pub absent: Vec<BookieId>,
}

impl Loss {
    fn of(ledger: &Ledger, answers: &Answers, kept: Extent) -> Self {
        let until = if let State::Closed(extent) = ledger.record.state { Some(extent.end) } else { None };
        let absent = holders(ledger).filter(|holder| !answers.contains_key(holder)).collect();
        Self { ledger: ledger.id, from: kept.end, until, absent }
    }

    fn check_against(&self, accepted: &[Self]) -> Result<(), OpenError> {
        let Self { ledger, from, .. } = *self;
        if accepted.iter().any(|it| it.ledger == ledger && it.from <= from) {
            return Ok(());
        }
        Err(OpenError::Unavailable(format!("ledger {ledger} would now be lost from {from} on, which was not accepted")))
    }
}

/// How many entries each holder that answers has.
type Answers = BTreeMap<BookieId, EntryId>;

impl Client {
    /// What [`Self::force_close`] would give up now, in the order of the log. It changes nothing.
    pub async fn assess_loss(&self, log: &LogId) -> Result<Vec<Loss>, OpenError> {
        self.settle(log, None).await
    }

    /// Ends each ledger that keeps the log from opening, or whose complete copies are all retired, at the last entry that
    /// can be read. It stops at the first that would lose more than was `accepted`, as when a survivor has just gone away.
    pub async fn force_close(&self, log: &LogId, accepted: &[Loss]) -> Result<Vec<Loss>, OpenError> {
        self.settle(log, Some(accepted)).await
    }

    async fn settle(&self, log: &LogId, accepted: Option<&[Loss]>) -> Result<Vec<Loss>, OpenError> {
        let item = self.0.store.get(&chain::key(log)).await.map_err(Lost::from)?.ok_or(Lost::Displaced)?;
        let epoch = Chain::decode(&item).map_err(|error| OpenError::Format(error.to_string()))?.value.epoch;
        let (mut claim, ledgers) = Claim::read(self, log.clone(), epoch).await?;
        let (mut losses, mut has_note) = (Vec::new(), false);
        for ledger in ledgers.into_iter().rev().filter(|ledger| !ledger.record.is_unlinked()) {
            // A takeover reads only the last ledger, so an earlier one can wait for its holders.
            if has_note && self.may_be_whole(&ledger) {
                continue;
            }
            let answers = self.ask_holders(&ledger, Call::Probe(ledger.id)).await;
            let mut kept = self.salvage(&ledger, &answers).await;
            if self.needs_force(&ledger, &answers, kept) {
                let mut loss = Loss::of(&ledger, &answers, kept);
                if let Some(accepted) = accepted {
                    loss.check_against(accepted)?;
                    (loss, kept) = self.force(&mut claim, ledger, accepted).await?;
                    tracing::warn!(%log, ?loss, "a ledger was closed by force");
                }
                losses.push(loss);
            }
            has_note |= kept.entries > EntryId::FIRST;
        }
        losses.reverse();
        Ok(losses)
    }

    async fn force(
        &self,
        claim: &mut Claim,
        mut ledger: Ledger,
        accepted: &[Loss],
    ) -> Result<(Loss, Extent), OpenError> {
        // Whatever its writer can still reach must not grow past the end that is chosen.
        let answers = self.ask_holders(&ledger, Call::Fence(ledger.id)).await;
        let kept = self.salvage(&ledger, &answers).await;
        let loss = Loss::of(&ledger, &answers, kept);
        loss.check_against(accepted)?;
        let complete = answers.iter().filter(|&(_, &entries)| entries >= kept.entries);
        ledger.record.close(kept, complete.map(|(&holder, _)| holder));
        recovery::write(claim, &mut ledger, claim.end().max(kept.end)).await?;
        Ok((loss, kept))
    }

    /// Whether a holder that is not retired says that it has all of the ledger, or cannot be asked.
    fn may_be_whole(&self, ledger: &Ledger) -> bool {
        holders(ledger).filter_map(|holder| self.0.pool.get(holder)).any(|remote| {
            ledger.record.holders[&remote.id] == Copy::Complete || matches!(remote.presence(), Presence::Away(_))
        })
    }

    /// Whether a takeover, or a reader, would wait for bookies that do not answer.
    fn needs_force(&self, ledger: &Ledger, answers: &Answers, kept: Extent) -> bool {
        let record = &ledger.record;
        if let State::Closed(extent) = record.state {
            return kept != extent;
        }
        let lacking = record.ensemble.iter().filter(|&it| answers.get(it).is_some_and(|&has| has <= kept.entries));
        let ends_firmly = lacking.count() >= record.blocking_minority();
        // Full bookies are no reason to give anything up, so this counts all that are connected.
        let bookies = self.bookies().iter().filter(|bookie| bookie.is_connected()).count();
        !ends_firmly || (kept.entries > EntryId::FIRST && bookies < recovery::copies_needed(record))
    }

    async fn ask_holders(&self, ledger: &Ledger, call: Call) -> Answers {
        let ask = async |holder| Some((holder, self.0.pool.get(holder)?.holding(call.clone()).await.ok()?.entries));
        join_all(holders(ledger).map(ask)).await.into_iter().flatten().collect()
    }

    /// The most of a ledger that a takeover could read: its last entry, and all from the note before that.
    async fn salvage(&self, ledger: &Ledger, answers: &Answers) -> Extent {
        let mut end = match ledger.record.state {
            State::Closed(extent) if !answers.is_empty() => extent.entries,
            _ => answers.values().copied().max().unwrap_or_default(),
        };
        while let Some(last) = end.previous() {
            let holders = answers.iter().map(|(&holder, &entries)| (holder, entries >= end));
            match read_from_note(&Source::new(self, ledger.id, end, holders), last).await {
                Ok(header) => return Extent::through(&header),
                // No holder has a prefix that ends between the two, so nothing there is worth asking for.
                Err(unreadable) => end = unreadable.min(answers.values().copied().max().unwrap_or_default()),
            }
        }
        Extent::empty(ledger.record.first)
    }
}

fn holders(ledger: &Ledger) -> impl Iterator<Item = BookieId> {
    ledger.record.keepers().map(|(holder, _)| holder)
}

/// Fails with the entry that cannot be read.
async fn read_from_note(source: &Source, last: EntryId) -> Result<Header, EntryId> {
    let read = async |from, bytes| source.read(Seek::Entry(from), bytes).await.or(Err(from));
    let header = read(last, 0).await?[0].header;
    let mut next = header.note.min(header.committed);
    while next < last {
        next.0 += read(next, FRAME_TARGET_BYTES).await?.len() as u32;
    }
    Ok(header)
}
