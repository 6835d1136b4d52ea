//! The other formats that we parse by hand: coordinators' records, subscriptions, patterns, notes and backups.

mod coordinators;

use std::fmt::Debug;

use bytes::Bytes;
use daybook_coordinator::Pattern;
use daybook_ledger::record::{Copy, Extent, Record, State};
use daybook_ledger::{BookieId, Epoch, Payload, Position, checksum};
use daybook_metadata::{Backup, ClusterId, Embedded};
use serde_json::json;

use super::{input, simulate};

// What the first byte says that the rest is.
const GROUPS: u8 = 0;
const TRANSACTIONS: u8 = 1;
const PATTERN: u8 = 2;
const PARTITION_NOTE: u8 = 3;
const LEDGER_NOTE: u8 = 4;
/// But for its last line, which has the checksum.
const BACKUP: u8 = 5;

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let patterns = [r"orders-\d{1,3}(?i:eu|us)*?", r"\Qa.b\E[^\x{2e}[:alpha:]a-f-]{x}\pL"];
    let mut seeds = vec![
        input(&[PARTITION_NOTE], [partition_note()]),
        input(&[LEDGER_NOTE], [ledger_note()]),
        input(&[BACKUP], [backup()]),
    ];
    seeds.extend(patterns.map(|pattern| input(&[PATTERN], [pattern])));
    seeds.extend(coordinators::group_records().map(|records| input(&[GROUPS], records)));
    seeds.push(input(&[TRANSACTIONS], coordinators::transaction_records()));
    seeds
}

pub(super) fn run(input: &[u8]) -> bool {
    let [kind, ref rest @ ..] = *input else { return false };
    match kind {
        GROUPS => coordinators::load_groups(rest),
        TRANSACTIONS => coordinators::load_transactions(rest),
        PATTERN => str::from_utf8(rest).is_ok_and(check_pattern),
        PARTITION_NOTE => settles(Bytes::copy_from_slice(rest), |state| daybook_log::recode_note(state)),
        LEDGER_NOTE => settles(Payload::from(Bytes::copy_from_slice(rest)), |it| daybook_ledger::recode_note(it).ok()),
        BACKUP => settles([rest, format!("{{\"crc32c\":{}}}\n", checksum(rest)).as_bytes()].concat(), |file| {
            Backup::read(&file[..]).ok().map(file_of)
        }),
        _ => false,
    }
}

/// What is accepted and written again must be read back as the same.
fn settles<T: Debug + Eq>(bytes: T, recode: impl Fn(&T) -> Option<T>) -> bool {
    let Some(once) = recode(&bytes) else { return false };
    assert_eq!(recode(&once), Some(once));
    true
}

fn check_pattern(text: &str) -> bool {
    let Ok(pattern) = Pattern::new(text) else { return false };
    let is_literal = !text.contains(|letter| r"\.+*?()|[]{}^$".contains(letter));
    let (itself, longer) = (pattern.matches(text), pattern.matches(&format!("{text}-")));
    assert!(!is_literal || (itself && !longer), "a name does not match just itself");
    true
}

/// One open transaction, one abort, and one producer with one batch. No encoder of notes is public.
fn partition_note() -> Bytes {
    let one = |bytes| [&1_u32.to_be_bytes()[..], &vec![1; bytes]].concat();
    daybook_log::recode_note(&[vec![1; 17], one(16), one(24), one(55)].concat()).unwrap()
}

fn ledger_note() -> Bytes {
    let extent = Extent::empty(Position(9));
    let record = Record {
        generation: Default::default(),
        id: None,
        epoch: Epoch(1),
        first: Position(9),
        ensemble: vec![BookieId(1)],
        quorum: 1,
        copies: 1,
        minimum_copies: 1,
        state: State::Closed(extent),
        holders: [(BookieId(1), Copy::Complete)].into(),
        stalled: [BookieId(1)].into(),
        output: None,
    };
    let previous = json!({ "ledger": 1, "extent": extent });
    let description = json!({ "name": "orders-0", "key": "a/b", "record": record, "previous": previous }).to_string();
    let note = [&[1][..], &(description.len() as u32).to_le_bytes(), description.as_bytes(), b"state"].concat();
    daybook_ledger::recode_note(&Bytes::from(note).into()).unwrap().joined()
}

fn backup() -> Vec<u8> {
    let file = simulate(async {
        let store = Embedded::in_memory();
        ClusterId::read_or_found(&store, &mut fastrand::Rng::with_seed(1)).await.unwrap();
        file_of(Backup::take(&store).await.unwrap())
    });
    let lines: Vec<_> = file.split_inclusive(|byte| *byte == b'\n').collect();
    lines[..lines.len() - 1].concat()
}

fn file_of(backup: Backup) -> Vec<u8> {
    let mut file = Vec::new();
    backup.write(&mut file).unwrap();
    file
}
