//! Harm that no restart mends: a lost disk, a flipped bit, a retirement.
//!
//! The promise is to bear one fewer of these than the minimum copies, and as many again once repair has made up for
//! them. So that is what a run may do, and any loss is the product's fault.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use daybook_bookie::SimulatedDisk;
use daybook_ledger::record::{Copy, State};
use daybook_ledger::{BookieId, LedgerId};
use fastrand::Rng;
use tokio::time::Instant;

use crate::random::census::{self, Census};
use crate::random::truth::Truth;

/// By then no client still takes a lost bookie for connected, and would place a new ledger on it.
const NOTICED_AFTER: Duration = Duration::from_secs(4);

pub(super) struct Wounds {
    minimum_copies: usize,
    open: Vec<Wound>,
}

struct Wound {
    bookie: BookieId,
    since: Instant,
    /// None if all is lost.
    rot: Option<Rot>,
}

/// A flipped bit.
pub(super) struct Rot {
    pub(super) file: PathBuf,
    pub(super) bit: usize,
    /// Those that have entries in the file.
    ledgers: Vec<LedgerId>,
}

impl Wounds {
    pub(super) fn new(minimum_copies: usize) -> Self {
        Self { minimum_copies, open: Vec::new() }
    }

    /// Forgets the wounds that have been made up for, and says how many they were.
    pub(super) fn review(&mut self, truth: &Truth) -> usize {
        let healed: Vec<_> = self.open.iter().map(|wound| self.is_healed(truth, wound)).collect();
        let mut verdicts = healed.iter();
        self.open.retain(|_| verdicts.next() == Some(&false));
        healed.len() - self.open.len()
    }

    /// Returns false, and notes nothing, if the copies could not bear it.
    pub(super) fn admit(&mut self, truth: &mut Truth, bookie: BookieId, rot: Option<Rot>) -> bool {
        let mut others: Vec<_> = self.open.iter().map(|wound| wound.bookie).filter(|&other| other != bookie).collect();
        others.sort();
        others.dedup();
        let bearable = others.len() + 1 < self.minimum_copies;
        if bearable {
            truth.harmed.insert(bookie);
            self.open.push(Wound { bookie, since: Instant::now(), rot });
        }
        bearable
    }

    fn is_healed(&self, truth: &Truth, wound: &Wound) -> bool {
        let Wound { bookie, .. } = *wound;
        let mut named = truth.live().filter(|(_, story)| story.holders.contains_key(&bookie));
        let mut censuses = BTreeMap::new();
        let mut is_made_up = |ledger| self.sound_copies(truth, ledger, bookie, &mut censuses) >= self.minimum_copies;
        // Rot in a journal may have cost the bookie its id, or may at its next start.
        match wound.rot.as_ref().filter(|_| truth.ids.values().any(|&id| id == bookie)) {
            Some(rot) => {
                let is_rotten = |file: &PathBuf| file.file_stem() == rot.file.file_stem() && !is_index(file);
                truth.registry.contains_key(&bookie)
                    && !census::files(truth.disk(bookie), bookie).iter().any(is_rotten)
                    && named.all(|(ledger, _)| !rot.ledgers.contains(&ledger) || is_made_up(ledger))
            }
            None => {
                wound.since.elapsed() > NOTICED_AFTER
                    && !truth.logs.values().any(|log| log.epoch.is_some() && log.proposed.contains(&bookie))
                    && named.all(|(ledger, story)| !story.keeps(bookie) && is_made_up(ledger))
            }
        }
    }

    /// Those that the record calls complete, and that are. Only `wounded` may count despite a wound.
    fn sound_copies(
        &self,
        truth: &Truth,
        ledger: LedgerId,
        wounded: BookieId,
        censuses: &mut BTreeMap<BookieId, Census>,
    ) -> usize {
        let record = &truth.story(ledger).record;
        let State::Closed(extent) = record.state else { return 0 };
        let sound = record.holders.iter().filter(|&(&id, &copy)| {
            let census = || Census::take(truth.disk(id), id);
            copy == Copy::Complete
                && (id == wounded || self.open.iter().all(|wound| wound.bookie != id))
                && censuses.entry(id).or_insert_with(census).prefix(ledger) >= extent.entries
        });
        sound.count()
    }
}

impl Rot {
    /// A bit of the last entry of `ledger` that the bookie has, or else of anything that it has written.
    pub(super) fn choose(
        disk: &SimulatedDisk,
        bookie: BookieId,
        ledger: Option<LedgerId>,
        random: &mut Rng,
    ) -> Option<Self> {
        let files = census::files(disk, bookie);
        let last_of = |file: &PathBuf| {
            let entries = rottable(disk, file).into_iter().flat_map(|group| group.entries);
            entries.filter(|entry| Some(entry.0) == ledger).map(|(_, id, byte)| (id, file.clone(), byte)).max()
        };
        let aimed =
            files.iter().filter(|file| ledger.is_some() && census::holds_entries(file)).filter_map(last_of).max();
        let (file, byte) = match aimed {
            Some((_, file, byte)) => (file, byte),
            None => {
                let fit =
                    |file: &PathBuf| census::holds_entries(file) || is_index(file) || file.ends_with("checkpoint");
                let file = random.choice(files.into_iter().filter(fit).collect::<Vec<_>>())?;
                let bytes = match census::holds_entries(&file) {
                    true => random.choice(rottable(disk, &file))?.bytes,
                    false => 0..disk.contents(&file).len(),
                };
                // Headers are a small part of a group, and the part that matters most.
                let end = if random.bool() { bytes.end.min(bytes.start + 100) } else { bytes.end };
                (file, random.choice(bytes.start..end)?)
            }
        };
        let entries = census::groups(disk, &file).into_iter().flat_map(|group| group.entries);
        Some(Self { ledgers: entries.map(|(ledger, ..)| ledger).collect(), file, bit: byte * 8 + random.usize(..8) })
    }
}

/// All groups but the last whole one: rot there looks like a tear, which is a stated limit.
fn rottable(disk: &SimulatedDisk, file: &Path) -> Vec<census::Group> {
    let mut groups = census::groups(disk, file);
    groups.truncate(groups.iter().rposition(|group| group.intact).unwrap_or(0));
    groups
}

fn is_index(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "index")
}
