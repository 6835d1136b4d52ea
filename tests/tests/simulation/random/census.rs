//! Reads a bookie's files as the manual describes them, with none of the bookie's own code.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use daybook_bookie::{BLOCK_BYTES, SimulatedDisk};
use daybook_ledger::{BookieId, Entry, EntryId, LedgerId};

const GROUP_HEADER_BYTES: usize = 32;
const ENTRY_TAG: u8 = 1;
const OTHER_RECORD_BYTES: usize = 13;

/// What one write put in a file.
pub(super) struct Group {
    /// Without the padding.
    pub(super) bytes: Range<usize>,
    /// Those that are intact, each with the place of its last byte.
    pub(super) entries: Vec<(LedgerId, EntryId, usize)>,
    pub(super) intact: bool,
}

/// The entries that are intact in the files of one bookie, be they live or not.
pub(super) struct Census(BTreeMap<LedgerId, Vec<EntryId>>);

impl Census {
    pub(super) fn take(disk: &SimulatedDisk, bookie: BookieId) -> Self {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for file in files(disk, bookie).iter().filter(|file| holds_entries(file)) {
            for (ledger, entry, _) in groups(disk, file).into_iter().flat_map(|group| group.entries) {
                found.entry(ledger).or_default().push(entry);
            }
        }
        for entries in found.values_mut() {
            entries.sort_unstable();
            entries.dedup();
        }
        Self(found)
    }

    /// Of what is left should the power fail now.
    pub(super) fn after_a_power_cut(disk: &SimulatedDisk, bookie: BookieId) -> Self {
        let disk = disk.duplicate(disk.counts().operations);
        disk.cut_power();
        Self::take(&disk, bookie)
    }

    /// How far the ledger's entries go with no gap.
    pub(super) fn prefix(&self, ledger: LedgerId) -> EntryId {
        let entries = self.0.get(&ledger).into_iter().flatten();
        EntryId(entries.zip(0..).take_while(|(entry, place)| entry.0 == *place).count() as u32)
    }
}

/// Every file in the folders of one id.
pub(super) fn files(disk: &SimulatedDisk, bookie: BookieId) -> Vec<PathBuf> {
    let folder = bookie.to_string();
    disk.files("/data").into_iter().filter(|file| file.parent().is_some_and(|it| it.ends_with(&folder))).collect()
}

pub(super) fn holds_entries(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "journal" || extension == "log")
}

pub(super) fn groups(disk: &SimulatedDisk, file: &Path) -> Vec<Group> {
    let contents = Bytes::from(disk.contents(file));
    let starts = (0..contents.len().saturating_sub(GROUP_HEADER_BYTES)).step_by(BLOCK_BYTES);
    starts.filter(|&start| contents[start..].starts_with(b"DBKG")).map(|start| group(&contents, start)).collect()
}

fn group(contents: &Bytes, start: usize) -> Group {
    let length = (&contents[start + 24..]).get_u32_le() as usize;
    let end = contents.len().min(start + GROUP_HEADER_BYTES + length);
    let mut rest = contents.slice(start + GROUP_HEADER_BYTES..end);
    let mut group = Group { bytes: start..end, entries: Vec::new(), intact: rest.len() == length };
    while let Ok(tag) = rest.try_get_u8() {
        if tag != ENTRY_TAG {
            group.intact &= tag != 0;
            rest.advance(rest.len().min(OTHER_RECORD_BYTES - 1));
            continue;
        }
        match Entry::take(&mut rest) {
            Ok(entry) if entry.verify().is_ok() => {
                group.entries.push((entry.header.ledger, entry.header.id, end - rest.len() - 1));
            }
            Ok(_) => group.intact = false,
            Err(_) => return Group { intact: false, ..group },
        }
    }
    group
}
