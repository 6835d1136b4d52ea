//! This bookie's own copies: what they lack, and the way into them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use daybook_ledger::protocol::{Need, Refusal, Room};
use daybook_ledger::{Entry, EntryId, LedgerId};

use crate::admission::Admission;
use crate::storage::{Shelf, Storage};

pub(crate) struct Copies {
    pub(crate) storage: Arc<Storage>,
    pub(crate) shelves: Arc<[Arc<Shelf>]>,
    pub(crate) admission: Arc<Admission>,
}

pub(super) struct Gap {
    pub(super) entries: Range<EntryId>,
    /// The bookie once had them, and can no longer read them.
    damaged: bool,
}

impl Copies {
    /// What a copy lacks below `end`. An open ledger has no end, and lacks only what is damaged. For a moment after a
    /// start this is not known.
    pub(super) fn gaps(&self, ledger: LedgerId, end: Option<EntryId>) -> Option<Vec<Gap>> {
        let shelf = self.shelves.iter().find(|shelf| shelf.readable(ledger).is_some())?;
        let prefix = shelf.entries(ledger)?;
        let damaged = shelf
            .losses_of(ledger)
            .into_iter()
            .map(|run| Gap { entries: run.start..end.map_or(run.end, |end| end.min(run.end)), damaged: true });
        let missing = end.map(|end| Gap { entries: prefix..end, damaged: false });
        Some(damaged.chain(missing).filter(|gap| !gap.entries.is_empty()).collect())
    }

    pub(super) fn damaged(&self) -> BTreeSet<LedgerId> {
        self.shelves.iter().flat_map(|shelf| shelf.losses()).map(|(ledger, _)| ledger).collect()
    }

    /// Mending may use the reserve, since a damaged file cannot be collected until it is done.
    pub(super) fn can_store(&self, ledger: LedgerId, gap: &Gap) -> bool {
        let room = self.room_in_journal(ledger).min(self.storage.directories.room());
        if gap.damaged { room.admits(Need::Essential) } else { room == Room::Plenty && !self.storage.is_rejoining() }
    }

    /// Whether the ledger's journal is full while the bookie tells others that it has room.
    pub(super) fn is_cornered(&self, ledger: LedgerId) -> bool {
        self.room_in_journal(ledger) != Room::Plenty && self.storage.directories.room() == Room::Plenty
    }

    fn room_in_journal(&self, ledger: LedgerId) -> Room {
        let mut journals = self.shelves.iter().zip(self.storage.directories.rooms(0));
        journals.find(|(shelf, _)| shelf.readable(ledger).is_some()).map_or(Room::Plenty, |(_, room)| room)
    }

    /// Returns once they are synced. Mending needs no fence, since it changes nothing that the bookie has promised.
    pub(super) async fn store(&self, gap: &Gap, entries: Vec<Entry>) -> Result<(), Refusal> {
        if gap.damaged {
            self.admission.mend(entries).await
        } else {
            self.admission.copy(entries, Need::Ordinary).await.map(drop)
        }
    }
}
