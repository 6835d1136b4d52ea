//! What a shelf has promised and cannot serve: its catalog, less all that its indexes list.
//!
//! The index of a damaged file lists only what has been verified, so this need not be stored. It is worked out after
//! each start and each find of damage, from one row for each ledger in each file.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use daybook_ledger::{EntryId, LedgerId};

use super::log_file::{Condition, LogFile};
use super::{Catalog, Shelf};
use crate::format::Span;
use crate::format::group::Record;
use crate::metrics;

pub(crate) type Run = (LedgerId, Range<EntryId>);

/// From the start of each run of entries to its end.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Losses(BTreeMap<(LedgerId, EntryId), EntryId>);

impl Losses {
    /// Every entry in the catalog, from which those that are found are to be struck off.
    pub(crate) fn promised(catalog: &Catalog) -> Self {
        let runs = catalog.ledgers.iter().flat_map(|(ledger, held)| held.entries.runs().map(move |run| (*ledger, run)));
        Self(runs.map(|(ledger, run)| ((ledger, run.start), run.end)).collect())
    }

    /// Whether any of them was listed.
    pub(crate) fn strike(&mut self, ledger: LedgerId, found: Range<EntryId>) -> bool {
        let mut struck = false;
        while let Some((&(_, start), &end)) = self.0.range((ledger, EntryId::FIRST)..(ledger, found.end)).next_back()
            && end > found.start
        {
            self.0.remove(&(ledger, start));
            let rest = [start..found.start, found.end..end].into_iter().filter(|run| !run.is_empty());
            self.0.extend(rest.map(|run| ((ledger, run.start), run.end)));
            struck = true;
        }
        struck
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = Run> {
        self.0.iter().map(|(&(ledger, start), &end)| (ledger, start..end))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes in a record that has been synced, and says whether that has changed anything.
    pub(super) fn apply(&mut self, record: &Record) -> bool {
        match record {
            Record::Entry(entry) => self.strike(entry.header.ledger, entry.header.id..entry.header.id.next()),
            Record::Delete(ledger) => self.strike(*ledger, EntryId::FIRST..EntryId(u32::MAX)),
            _ => false,
        }
    }

    fn of(&self, ledger: LedgerId) -> impl Iterator<Item = Range<EntryId>> {
        self.0.range((ledger, EntryId::FIRST)..=(ledger, EntryId(u32::MAX))).map(|(&(_, start), &end)| start..end)
    }

    fn count(&self) -> i64 {
        self.runs().map(|(_, run)| i64::from(run.end.0 - run.start.0)).sum()
    }
}

impl Shelf {
    /// How many entries from the ledger's first on can be served, as far as is known. None if the ledger is not on this
    /// shelf, and from a start until stock has been taken.
    pub(crate) fn readable(&self, ledger: LedgerId) -> Option<EntryId> {
        let contents = self.contents.lock().unwrap();
        let prefix = contents.catalog.ledgers.get(&ledger)?.entries.prefix();
        Some(contents.losses.as_ref()?.of(ledger).next().map_or(prefix, |lost| lost.start.min(prefix)))
    }

    /// What is to be fetched from other bookies. An entry leaves the list when it is journaled again.
    pub(crate) fn losses(&self) -> Vec<Run> {
        self.contents.lock().unwrap().losses.iter().flat_map(Losses::runs).collect()
    }

    pub(crate) fn losses_of(&self, ledger: LedgerId) -> Vec<Range<EntryId>> {
        self.contents.lock().unwrap().losses.iter().flat_map(|losses| losses.of(ledger)).collect()
    }

    /// Works out the losses. Concludes nothing, and says so, if it meets a file that has to be sifted first.
    pub(crate) async fn take_stock(&self) -> bool {
        // A file is indexed before the catalog hears of its entries, so the indexes list at least all of this.
        let (mut losses, files) = {
            let contents = self.contents.lock().unwrap();
            (Losses::promised(&contents.catalog), contents.files.clone())
        };
        let mut settled = true;
        for file in files.iter() {
            file.home().directory.pause().await;
            // One that cannot be searched serves nothing.
            let Ok((partial, mut runs)) = file.runs(&self.storage) else { continue };
            settled &= !(partial && file.change_condition(&[Condition::Sound], Condition::Suspect));
            self.with_catalog(|catalog| runs.retain(|(ledger, _)| catalog.is_live(*ledger, file.name.span)));
            for (ledger, run) in runs {
                losses.strike(ledger, run);
            }
        }
        if settled {
            self.publish(losses);
        }
        settled
    }

    fn publish(&self, mut losses: Losses) {
        let mut contents = self.contents.lock().unwrap();
        losses.0.retain(|(ledger, _), _| contents.catalog.ledgers.contains_key(ledger));
        let (before, now) = (contents.losses.as_ref().map_or(0, Losses::count), losses.count());
        if let Some((ledger, _)) = losses.runs().next().filter(|_| now > before) {
            metrics::DAMAGE.inc();
            tracing::error!(entries = now, first_ledger = %ledger, "entries are damaged or missing, and must be fetched from other bookies");
        }
        contents.losses = Some(losses);
        self.storage.losses_changed.send_replace(());
    }

    pub(crate) fn count_losses(&self) -> i64 {
        self.contents.lock().unwrap().losses.as_ref().map_or(0, Losses::count)
    }

    /// Hands to collection each file that was set aside and can hold nothing that is still lost. Stock must have been
    /// taken since it was sifted.
    pub(crate) fn release_mended(&self) {
        let mut lacking: Vec<_> = self.losses().into_iter().map(|(ledger, _)| ledger).collect();
        lacking.dedup();
        for file in self.files_in(Condition::SetAside) {
            let may_hold =
                |ledger, catalog: &Catalog| file.name.may_hold(ledger) && catalog.is_live(ledger, file.name.span);
            let wanted = self.with_catalog(|catalog| lacking.iter().any(|ledger| may_hold(*ledger, catalog)));
            if !wanted && file.change_condition(&[Condition::SetAside], Condition::Mended) {
                tracing::info!(log = %file.name, "a damaged file is no longer needed as it is, and will be rewritten");
                self.revisit(file.name.span);
            }
        }
    }

    pub(crate) fn files_in(&self, condition: Condition) -> Vec<Arc<LogFile>> {
        self.files().iter().filter(|file| file.condition() == condition).cloned().collect()
    }

    /// Has collection look at these files again.
    pub(crate) fn revisit(&self, span: Span) {
        let deaths = &mut self.contents.lock().unwrap().deaths;
        *deaths = Some(deaths.map_or(span, |deaths| deaths.join(span)));
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn striking_off_agrees_with_a_plain_set() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut losses = Losses((0..3).map(|ledger| ((LedgerId(ledger), EntryId(0)), EntryId(40))).collect());
            let mut plain: BTreeSet<_> = (0..3).flat_map(|ledger| (0..40).map(move |id| (ledger, id))).collect();
            for _ in 0..30 {
                let (ledger, start) = (random.u64(..3), random.u32(..45));
                let found = start..start + random.u32(1..9);
                losses.strike(LedgerId(ledger), EntryId(found.start)..EntryId(found.end));
                plain.retain(|(of, id)| *of != ledger || !found.contains(id));
                let left = losses.runs().flat_map(|(of, run)| (run.start.0..run.end.0).map(move |id| (of.0, id)));
                assert!(left.eq(plain.iter().copied()), "seed {seed}");
            }
        }
    }
}
