//! What an inspection finds. The names of the fields are those of `daybook inspect -o json`.

use std::path::PathBuf;

use daybook_ledger::{BookieId, EntryId, LedgerId};
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Inspection {
    pub directories: Vec<InspectedDirectory>,
    pub bookies: Vec<InspectedBookie>,
    pub damage: Vec<Damage>,
}

#[derive(Debug, Serialize)]
pub struct InspectedDirectory {
    pub path: PathBuf,
    pub cluster: String,
    pub bookie: BookieId,
}

/// All that lies in the folders of one id.
#[derive(Debug, Serialize)]
pub struct InspectedBookie {
    pub id: BookieId,
    /// The bookie has since taken another id.
    pub former: bool,
    /// Its checkpoints could be read and all its journal and ledger directories were inspected, so what it has promised
    /// was compared with what is there. Otherwise `ledgers` may have deleted ones, and a missing file goes unnoticed.
    pub whole: bool,
    /// Journal files and entry logs.
    pub files: usize,
    pub bytes: u64,
    pub ledgers: Vec<InspectedLedger>,
}

#[derive(Debug, Serialize)]
pub struct InspectedLedger {
    pub id: LedgerId,
    /// Those that verify.
    pub entries: u64,
    /// Only the ledger's journal knows.
    pub fenced: Option<bool>,
}

#[derive(Debug, Serialize)]
pub struct Damage {
    pub path: PathBuf,
    /// The first thing that is wrong with it.
    pub problem: String,
    pub entries: Vec<EntryRun>,
}

/// Consecutive entries, both ends included.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct EntryRun {
    pub ledger: LedgerId,
    pub first: EntryId,
    pub last: EntryId,
}
