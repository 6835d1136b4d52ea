//! What repair, restore and status ask of bookies, apart from any log.

use super::pool::candidate;
use super::{CallError, Client, Source, Unreadable, placement};
use crate::entry::Entry;
use crate::ids::{BookieId, EntryId, LedgerId};
use crate::protocol::{Answer, Call, Disk, Health, Holding, Need, Seek};

impl Client {
    pub async fn disks(&self, bookie: BookieId) -> Result<Vec<Disk>, CallError> {
        match self.ask(bookie, Call::Disks).await? {
            Answer::Disks(disks) => Ok(disks),
            _ => Err(CallError::Unfitting),
        }
    }

    /// As of now, where [`Self::bookies`] gives it as of the last ping.
    pub async fn health(&self, bookie: BookieId) -> Result<Health, CallError> {
        match self.ask(bookie, Call::Ping).await? {
            Answer::Health(health) => Ok(health),
            _ => Err(CallError::Unfitting),
        }
    }

    pub async fn probe(&self, bookie: BookieId, ledger: LedgerId) -> Result<Holding, CallError> {
        match self.ask(bookie, Call::Probe(ledger)).await? {
            Answer::Holding(holding) => Ok(holding),
            _ => Err(CallError::Unfitting),
        }
    }

    /// The next of the ledgers that a bookie holds, in order of id. None follow an empty page.
    pub async fn list(&self, bookie: BookieId, after: LedgerId) -> Result<Vec<(LedgerId, Holding)>, CallError> {
        match self.ask(bookie, Call::List(after)).await? {
            Answer::Ledgers(ledgers) => Ok(ledgers),
            _ => Err(CallError::Unfitting),
        }
    }

    /// Verified, consecutive entries below `until`: at least the one sought, and no more once they come to `max_bytes`.
    /// `holders` says of each whether it is known to have them all, since those are asked first.
    pub async fn read_entries(
        &self,
        ledger: LedgerId,
        holders: impl IntoIterator<Item = (BookieId, bool)>,
        from: EntryId,
        until: EntryId,
        max_bytes: usize,
    ) -> Result<Vec<Entry>, Unreadable> {
        Source::new(self, ledger, until, holders.into_iter()).read(Seek::Entry(from), max_bytes).await
    }

    /// One of these bookies that is active and writable, weighed by free space.
    pub fn choose(&self, among: &[BookieId]) -> Option<BookieId> {
        let mut able = self.0.pool.all();
        able.retain(|it| among.contains(&it.id) && it.is_active() && it.has_room(Need::Ordinary));
        let mut chosen = Vec::new();
        placement::extend(&mut chosen, able.into_iter().map(candidate).collect(), 1, &mut self.random());
        chosen.pop().map(|it| it.bookie.id)
    }

    async fn ask(&self, bookie: BookieId, call: Call) -> Result<Answer, CallError> {
        self.0.pool.get(bookie).ok_or(CallError::Down)?.reads.call(call).await
    }
}
