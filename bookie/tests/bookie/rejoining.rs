//! What a bookie that has taken a new id makes of its former one's data.

use std::path::PathBuf;
use std::time::Duration;

use daybook_ledger::protocol::{Refusal, Seek};
use daybook_ledger::record::{Copy, Ledger};
use daybook_ledger::registry::{self, Service};
use daybook_ledger::{BookieId, EntryId, Generation, LedgerId, era};
use daybook_metadata::Txn;
use tokio::time::sleep;

use crate::peer::{entry, fenced, open};
use crate::rig::{JOURNAL, LEDGERS, Rig, STRANGER, settle};

const ENTRIES: u32 = 20;
const BYTES: usize = 3000;

/// A stopped bookie with the only copies of two interleaved ledgers, which are still open.
async fn used(mut rig: Rig, entries: u32) -> (Rig, BookieId, [Ledger; 2]) {
    let mut peer = rig.start().await;
    let id = rig.id();
    let ledgers = [rig.open_ledger(id).await, rig.open_ledger(id).await];
    peer.interleave(&[ledgers[0].id, ledgers[1].id], 0..entries, BYTES).await;
    settle().await;
    rig.stop().await;
    (rig, id, ledgers)
}

async fn closed(rig: Rig, entries: u32) -> (Rig, BookieId, [Ledger; 2]) {
    let (rig, id, ledgers) = used(rig, entries).await;
    for ledger in &ledgers {
        rig.close(ledger, entries).await;
        rig.change(ledger, |record| record.holders = [(id, Copy::Complete)].into()).await;
    }
    (rig, id, ledgers)
}

fn spoil_checkpoint(rig: &Rig, id: BookieId) {
    rig.disk.flip_bit(format!("{JOURNAL}/{id}/checkpoint"), 100);
}

fn left_of(rig: &Rig, id: BookieId) -> Vec<PathBuf> {
    let mut files = rig.disk.files("/");
    files.retain(|file| file.parent().unwrap().ends_with(id.to_string()));
    files
}

async fn service(rig: &Rig, id: BookieId) -> Service {
    rig.registrations().await.into_iter().find(|registration| registration.id == id).unwrap().service
}

async fn expect_carried_over(rig: &mut Rig, old: BookieId, ledgers: &[Ledger], entries: u32) {
    assert_ne!(rig.id(), old);
    assert_eq!((left_of(rig, old), service(rig, old).await), (vec![], Service::Retired));
    let mut peer = rig.reboot().await;
    for ledger in ledgers {
        assert_eq!(rig.record(ledger).await.unwrap().holders.get(&rig.id()), Some(&Copy::Complete));
        assert_eq!(peer.probe(ledger.id).await, fenced(entries));
        peer.check(ledger.id, 0..entries, BYTES).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_journal_costs_no_closed_ledger_its_only_copy() {
    let (mut rig, old, ledgers) = closed(Rig::new(1), ENTRIES).await;
    spoil_checkpoint(&rig, old);
    rig.start().await;
    settle().await;
    let names = rig.disk.duplicate(1).boot().list(LEDGERS.as_ref()).unwrap();
    assert!(!names.contains(&old.to_string()), "the old folder is still there");
    expect_carried_over(&mut rig, old, &ledgers, ENTRIES).await;
}

#[tokio::test(start_paused = true)]
async fn what_did_not_verify_or_was_lost_leaves_a_copy_incomplete_and_the_rest_is_served() {
    let (mut rig, _, [rotten, cut]) = closed(Rig::new(1), ENTRIES).await;
    let (file, offset) = rig.locate(&entry(rotten.id, 3, BYTES).payload.joined());
    rig.disk.flip_bit(file, 8 * offset);
    // Eight entries of each fill a file, so the last four go with the journal.
    rig.disk.wipe(JOURNAL);
    let mut peer = rig.start().await;
    settle().await;

    assert_eq!((peer.probe(rotten.id).await, peer.probe(cut.id).await), (fenced(3), fenced(16)));
    assert_eq!(peer.seek(rotten.id, Seek::Entry(EntryId(3)), ENTRIES).await, Err(Refusal::Missing));
    peer.check(rotten.id, 4..16, BYTES).await;
    peer.check(cut.id, 0..16, BYTES).await;
    for ledger in [rotten, cut] {
        assert_eq!(rig.record(&ledger).await.unwrap().holders[&rig.id()], Copy::Incomplete);
    }
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_step_of_carrying_over_loses_nothing() {
    for step in (0..).step_by(3) {
        let (mut rig, old, ledgers) = closed(Rig::new(step), ENTRIES).await;
        spoil_checkpoint(&rig, old);
        rig.try_start().await.unwrap();
        let before = rig.disk.counts().operations;
        rig.disk.cut_power_after(step);
        settle().await;
        let finished = rig.disk.counts().operations < before + step;
        rig.reboot().await;
        settle().await;
        expect_carried_over(&mut rig, old, &ledgers, ENTRIES).await;
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_removed_or_retired_until_its_copy_is_synced() {
    let (mut rig, old, ledgers) = closed(Rig::new(1), ENTRIES).await;
    spoil_checkpoint(&rig, old);
    let logs = rig.files("log");
    rig.try_start().await.unwrap();
    rig.disk.stall(format!("{JOURNAL}/{}", rig.id()));
    settle().await;
    assert_eq!((rig.files("log"), service(&rig, old).await), (logs, Service::Active));
    rig.disk.heal();
    settle().await;
    expect_carried_over(&mut rig, old, &ledgers, ENTRIES).await;
}

#[tokio::test(start_paused = true)]
async fn a_disk_with_no_room_for_a_second_copy_is_carried_over() {
    let rig = Rig::new(1);
    rig.disk.set_capacity("/", 4 << 20);
    let (mut rig, old, ledgers) = closed(rig, 300).await;
    assert!(rig.disk.free_bytes("/") < 2 * 300 * BYTES as u64);
    spoil_checkpoint(&rig, old);
    rig.start().await;
    sleep(Duration::from_secs(60)).await;
    expect_carried_over(&mut rig, old, &ledgers, 300).await;
}

#[tokio::test(start_paused = true)]
async fn a_retired_bookie_takes_a_new_id_and_brings_back_only_what_is_short_of_copies() {
    let (mut rig, old, [orphan, replaced]) = closed(Rig::new(1), ENTRIES).await;
    registry::set_service(&*rig.store, old, Service::Retired).await.unwrap();
    rig.change(&orphan, |record| record.holders.clear()).await;
    rig.change(&replaced, |record| record.holders = [(STRANGER, Copy::Complete)].into()).await;
    let mut peer = rig.start().await;
    settle().await;

    assert_eq!(peer.probe(replaced.id).await, open(0));
    assert_eq!(rig.record(&replaced).await.unwrap().holders.len(), 1);
    expect_carried_over(&mut rig, old, &[orphan], ENTRIES).await;
}

#[tokio::test(start_paused = true)]
async fn the_data_of_an_open_ledger_stays_while_its_owner_may_be_closing_it() {
    let (mut rig, old, [ledger, deleted]) = used(Rig::new(1), ENTRIES).await;
    rig.change(&ledger, |record| (record.ensemble, record.quorum) = (vec![old, STRANGER], 2)).await;
    rig.change(&deleted, |record| record.delete()).await;
    spoil_checkpoint(&rig, old);
    let (logs, record) = (rig.files("log"), rig.record(&ledger).await);
    let mut peer = rig.start().await;
    sleep(Duration::from_secs(20)).await;
    assert_eq!((rig.files("log"), rig.record(&ledger).await), (logs, record));
    assert_eq!((peer.probe(ledger.id).await.entries, service(&rig, old).await), (EntryId(0), Service::Retired));

    rig.close(&ledger, ENTRIES - 2).await;
    sleep(Duration::from_secs(120)).await;
    assert_eq!(peer.probe(deleted.id).await.entries, EntryId(0));
    expect_carried_over(&mut rig, old, &[ledger], ENTRIES - 2).await;
}

#[tokio::test(start_paused = true)]
async fn an_open_ledger_that_nobody_can_recover_is_kept_by_a_spare_that_has_no_vote() {
    let (mut rig, old, [ledger, _]) = used(Rig::new(1), ENTRIES).await;
    spoil_checkpoint(&rig, old);
    let mut peer = rig.start().await;
    settle().await;
    let record = rig.record(&ledger).await.unwrap();
    assert_eq!((record.ensemble, record.holders[&rig.id()]), (vec![old], Copy::Incomplete));
    assert_eq!(peer.probe(ledger.id).await, fenced(ENTRIES));
    peer.check(ledger.id, 0..ENTRIES, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn nothing_is_thrown_away_on_the_word_of_a_frozen_or_restored_store() {
    for frozen in [true, false] {
        let (mut rig, old, ledgers) = closed(Rig::new(1), ENTRIES).await;
        if frozen {
            let txn = ledgers.iter().fold(Txn::new(), |txn, ledger| txn.delete(&ledger.key));
            let _ = rig.store.transact(&txn).await.unwrap();
            let freeze = era::read(&*rig.store).await.unwrap().freeze(era::Witness::Restore);
            let _ = rig.store.transact(&freeze).await.unwrap();
        } else {
            rig.start().await.interleave(&[LedgerId(1 << 40)], 0..ENTRIES, BYTES).await;
            rig.stop().await;
        }
        let (needle, _) =
            rig.locate(&entry(if frozen { ledgers[0].id } else { LedgerId(1 << 40) }, 1, BYTES).payload.joined());
        spoil_checkpoint(&rig, old);
        let mut peer = rig.start().await;
        sleep(Duration::from_secs(60)).await;
        assert!(left_of(&rig, old).contains(&needle));
        assert_eq!(peer.probe(LedgerId(1 << 40)).await, open(0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_ledger_whose_other_members_stay_silent_is_rescued_though_they_are_not_retired() {
    let (mut rig, old, [ledger, _]) = used(Rig::new(1), ENTRIES).await;
    rig.change(&ledger, |record| (record.ensemble, record.quorum) = (vec![old, STRANGER, BookieId(2)], 2)).await;
    spoil_checkpoint(&rig, old);
    let mut peer = rig.start().await;
    sleep(Duration::from_secs(60)).await;
    assert_eq!(rig.record(&ledger).await.unwrap().holders.get(&rig.id()), Some(&Copy::Incomplete));
    assert_eq!(peer.probe(ledger.id).await, fenced(ENTRIES));
    peer.check(ledger.id, 0..ENTRIES, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_ledger_whose_record_a_restore_may_have_dropped_keeps_its_files_and_holds_up_nothing() {
    let (mut rig, old, [dropped, kept]) = closed(Rig::new(1), ENTRIES).await;
    let restored = era::Era { generation: Generation(1), frozen: None };
    let _ = rig.store.transact(&Txn::new().delete(&dropped.key).put(era::KEY, &restored)).await.unwrap();
    spoil_checkpoint(&rig, old);
    let logs = rig.files("log");
    rig.start().await;
    sleep(Duration::from_secs(60)).await;
    assert!(!logs.is_empty() && logs.iter().all(|log| left_of(&rig, old).contains(log)));
    assert_eq!(rig.record(&kept).await.unwrap().holders[&rig.id()], Copy::Complete);
    assert_eq!(service(&rig, old).await, Service::Retired);
}

#[tokio::test(start_paused = true)]
async fn dead_files_make_room_for_an_earlier_one_that_had_none() {
    let mut rig = Rig::new(1);
    rig.config.measure_interval = Duration::from_secs(1);
    rig.disk.set_capacity("/", 4 << 20);
    let mut peer = rig.start().await;
    let old = rig.id();
    let (live, dead) = (rig.open_ledger(old).await, rig.open_ledger(old).await);
    peer.interleave(&[live.id], 0..ENTRIES, BYTES).await;
    peer.interleave(&[dead.id], 0..300, BYTES).await;
    settle().await;
    rig.stop().await;
    rig.close(&live, ENTRIES).await;
    rig.change(&dead, |record| record.delete()).await;
    spoil_checkpoint(&rig, old);
    rig.try_start().await.unwrap();
    rig.disk.fill("/", 0);
    sleep(Duration::from_secs(60)).await;
    expect_carried_over(&mut rig, old, &[live], ENTRIES).await;
}
