//! What an offline inspection says of a bookie's files.

use std::path::{Path, PathBuf};

use daybook_bookie::{EntryRun, InspectError, Inspection, inspect};
use daybook_ledger::{EntryId, LedgerId};

use crate::peer::entry;
use crate::rig::{JOURNAL, LEDGERS, Rig, settle};

const BYTES: usize = 7000;

/// A stopped bookie with entries 0 to 15 of a fenced ledger in two entry logs, and 16 to 19 in its journal.
async fn used() -> (Rig, LedgerId) {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let ledger = rig.open_ledger(rig.id()).await.id;
    peer.interleave(&[ledger], 0..20, BYTES).await;
    peer.fence(ledger).await;
    settle().await;
    rig.stop().await;
    (rig, ledger)
}

/// Expects that nothing is written.
fn look(rig: &Rig, path: &str) -> Inspection {
    let before = rig.disk.counts().operations;
    let inspection = inspect(&*rig.disk.boot(), &[path.into()], |_, _| ()).unwrap();
    assert_eq!(rig.disk.counts().operations, before);
    inspection
}

fn place(rig: &Rig, ledger: LedgerId, id: u32) -> (PathBuf, usize) {
    rig.locate(&entry(ledger, id, BYTES).payload.joined())
}

fn named<'a>(inspection: &'a Inspection, path: &Path) -> &'a [EntryRun] {
    let damage = inspection.damage.iter().find(|damage| damage.path == path);
    &damage.unwrap_or_else(|| panic!("{path:?} is not among {:?}", inspection.damage)).entries
}

fn run(ledger: LedgerId, first: u32, last: u32) -> [EntryRun; 1] {
    [EntryRun { ledger, first: EntryId(first), last: EntryId(last) }]
}

#[tokio::test(start_paused = true)]
async fn it_says_what_is_held_in_all_directories_or_in_one() {
    let (rig, ledger) = used().await;
    let (_, in_logs) = (0..20).partition::<Vec<_>, _>(|id| place(&rig, ledger, *id).0.starts_with(JOURNAL));
    let in_logs = in_logs.len() as u64;
    for (path, whole, entries, fenced) in
        [("/data", true, 20, Some(true)), (JOURNAL, false, 20 - in_logs, Some(true)), (LEDGERS, false, in_logs, None)]
    {
        let Inspection { bookies, damage, .. } = look(&rig, path);
        assert!(damage.is_empty(), "{damage:?}");
        let [held] = &bookies[0].ledgers[..] else { panic!("{bookies:?}") };
        assert_eq!((bookies[0].whole, held.id, held.entries, held.fenced), (whole, ledger, entries, fenced), "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_names_each_damaged_file_and_entry() {
    let (rig, ledger) = used().await;
    let ((log, payload), (other_log, header)) = (place(&rig, ledger, 3), place(&rig, ledger, 12));
    let (journal, unsealed) = place(&rig, ledger, 18);
    let index = rig.files("index").remove(0);
    rig.disk.flip_bit(&log, 8 * payload);
    rig.disk.flip_bit(&other_log, 8 * (header - 10));
    rig.disk.flip_bit(&journal, 8 * unsealed);
    rig.disk.flip_bit(&index, 8 * 70);

    let inspection = look(&rig, "/data");
    assert_eq!(named(&inspection, &log), run(ledger, 3, 3));
    assert_eq!(named(&inspection, &other_log), run(ledger, 12, 12));
    assert_eq!(named(&inspection, &journal), run(ledger, 18, 18));
    assert_eq!(named(&inspection, &index), []);
    assert_eq!((inspection.damage.len(), inspection.bookies[0].ledgers[0].entries), (4, 17));
}

#[tokio::test(start_paused = true)]
async fn it_names_the_entries_of_a_file_that_is_gone_and_a_journal_that_cannot_be_replayed() {
    let (rig, ledger) = used().await;
    let (log, _) = place(&rig, ledger, 0);
    let last = (0..20).rfind(|id| place(&rig, ledger, *id).0 == log).unwrap();
    let (journal, payload) = place(&rig, ledger, 18);
    rig.disk.wipe(log);
    assert_eq!(named(&look(&rig, "/data"), journal.parent().unwrap()), run(ledger, 0, last));

    rig.disk.flip_bit(&journal, 8 * (payload - 10));
    let inspection = look(&rig, "/data");
    assert!(inspection.damage[0].problem.ends_with("will take a new id"), "{:?}", inspection.damage);
    assert_eq!(named(&inspection, &journal), []);
}

#[tokio::test(start_paused = true)]
async fn a_torn_tail_is_not_damage() {
    let (rig, ledger) = used().await;
    let (journal, payload) = place(&rig, ledger, 19);
    rig.disk.tamper(journal, |bytes| bytes.truncate(payload + 1000));
    let inspection = look(&rig, "/data");
    assert!(inspection.damage.is_empty(), "{:?}", inspection.damage);
    assert_eq!(inspection.bookies[0].ledgers[0].entries, 19);
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_is_in_use_absent_or_not_a_bookies_is_refused() {
    let (rig, _) = used().await;
    let disk = rig.disk.boot();
    disk.create_directory("/empty".as_ref()).unwrap();
    assert!(matches!(inspect(&*disk, &["/empty".into()], |_, _| ()), Err(InspectError::NotOurs(_))));
    assert!(matches!(inspect(&*disk, &["/absent".into()], |_, _| ()), Err(InspectError::Disk(_))));
    let _lock = disk.lock(LEDGERS.as_ref()).unwrap();
    assert!(matches!(inspect(&*disk, &["/data".into()], |_, _| ()), Err(InspectError::Locked(_))));
}
