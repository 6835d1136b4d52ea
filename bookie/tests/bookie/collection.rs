//! Space comes back, and nothing else goes with it.

use std::time::Duration;

use daybook_ledger::protocol::{Refusal, Seek};
use daybook_ledger::{EntryId, LedgerId};
use tokio::time::sleep;

use crate::peer::{Peer, entry, fenced};
use crate::rig::{FILE_BYTES, INDEX, JOURNAL, LEDGERS, Rig, collect, settle};

const KEPT: LedgerId = LedgerId(1000);
const OTHER: LedgerId = LedgerId(1001);

#[tokio::test(start_paused = true)]
async fn dead_files_are_unlinked_at_once_without_being_read() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let doomed = rig.open_ledger(rig.id()).await;
    peer.interleave(&[doomed.id], 0..40, 7000).await;
    settle().await;
    assert_eq!((rig.files("log").len(), rig.files("index").len()), (5, 5));

    let before = rig.disk.counts().bytes_read;
    rig.delete(&doomed).await;
    assert_eq!((rig.files("log").len(), rig.files("index").len()), (0, 0));
    assert_eq!(rig.disk.counts().bytes_read, before);
}

#[tokio::test(start_paused = true)]
async fn the_space_of_a_ledger_interleaved_with_a_lasting_one_returns() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let doomed = rig.open_ledger(rig.id()).await;
    for id in 0..50 {
        peer.write(doomed.id, id..id + 1, 12_000).await;
        peer.interleave(&[KEPT, OTHER], id..id + 1, 1000).await;
    }
    rig.delete(&doomed).await;
    collect(&rig).await;

    let (live, stored) = (2 * 50 * 1065, rig.bytes_under(LEDGERS));
    assert!((live..live * 3 / 2).contains(&stored), "{stored} bytes are stored");
    assert!(rig.bytes_under(JOURNAL) < 1000);
    // Sorted by ledger, so each entry follows the one before.
    let place = |id| rig.locate(&entry(KEPT, id, 1000).payload.joined());
    assert_eq!((place(0).0, place(0).1 + 1065), place(1));

    let settled = rig.disk.counts().operations;
    collect(&rig).await;
    assert_eq!(rig.disk.counts().operations, settled);
    let mut peer = rig.reboot().await;
    peer.check(KEPT, 0..50, 1000).await;
    peer.check(OTHER, 0..50, 1000).await;
}

#[tokio::test(start_paused = true)]
async fn a_trickle_of_small_entries_ends_up_in_few_files_without_its_padding() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 1 << 20;
    let mut peer = rig.start().await;
    for round in 0..40 {
        peer.interleave(&[KEPT], round * 10..(round + 1) * 10, 100).await;
        collect(&rig).await;
    }
    let files = rig.files("log").len();
    assert!(files <= 6, "there are {files} files");
    assert!(rig.bytes_under(LEDGERS) < 400 * 165 + files * 8300);
    rig.reboot().await.check(KEPT, 0..400, 100).await;
}

#[tokio::test(start_paused = true)]
async fn deleting_everything_returns_the_disk_to_its_baseline() {
    let mut rig = Rig::new(1);
    rig.disk.mount(JOURNAL);
    let mut peer = rig.start().await;
    settle().await;
    let baseline = (rig.disk.files("/").len(), rig.bytes_under("/"));
    let doomed = rig.open_ledger(rig.id()).await;
    peer.interleave(&[doomed.id], 0..20, 7000).await;
    rig.delete(&doomed).await;
    collect(&rig).await;
    assert_eq!((rig.disk.files("/").len(), rig.bytes_under("/")), baseline);
}

#[tokio::test(start_paused = true)]
async fn a_fence_outlives_the_file_that_it_was_journaled_in() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let doomed = rig.open_ledger(rig.id()).await;
    peer.interleave(&[KEPT], 0..8, 7000).await;
    peer.interleave(&[doomed.id], 0..2, 7000).await;
    peer.fence(KEPT).await;
    peer.fence(OTHER).await;
    peer.interleave(&[doomed.id], 2..20, 7000).await;
    rig.delete(&doomed).await;
    collect(&rig).await;
    assert_eq!(rig.files("log").len(), 1);

    rig.disk.wipe(INDEX);
    let mut peer = rig.reboot().await;
    assert_eq!((peer.probe(KEPT).await, peer.probe(OTHER).await), (fenced(8), fenced(0)));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_ledger_does_not_return_from_a_file_that_outlives_its_deletion() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let doomed = rig.open_ledger(rig.id()).await;
    peer.write(doomed.id, 0..1, 100).await;
    peer.write(KEPT, 0..1, FILE_BYTES as usize).await;
    rig.delete(&doomed).await;
    peer.interleave(&[OTHER], 0..20, 100).await;
    collect(&rig).await;
    rig.locate(&entry(doomed.id, 0, 100).payload.joined());

    rig.disk.wipe(INDEX);
    let mut peer = rig.reboot().await;
    assert_eq!(peer.probe(doomed.id).await, fenced(0));
    assert_eq!(peer.seek(doomed.id, Seek::Entry(EntryId(0)), 1).await, Err(Refusal::Missing));
}

#[tokio::test(start_paused = true)]
async fn a_damaged_file_is_not_copied_and_stays_until_it_is_dead() {
    // A bad payload; and a bad group header with no index to say what lay behind it.
    for header in [false, true] {
        let mut rig = Rig::new(1);
        let mut peer = rig.start().await;
        let ledger = rig.open_ledger(rig.id()).await;
        peer.interleave(&[ledger.id], 0..20, 100).await;
        settle().await;
        let (file, offset) = rig.locate(&entry(ledger.id, 5, 100).payload.joined());
        rig.disk.flip_bit(&file, 8 * if header { offset / 4096 * 4096 } else { offset });
        if header {
            rig.disk.wipe(INDEX);
        }
        let mut peer = rig.reboot().await;
        peer.interleave(&[KEPT], 0..40, 100).await;
        collect(&rig).await;

        assert!(rig.files("log").contains(&file));
        assert!(rig.bytes_under(LEDGERS) < 2 * FILE_BYTES as usize, "the sound files have not been rewritten");
        assert_eq!(peer.seek(ledger.id, Seek::Entry(EntryId(5)), 20).await, Err(Refusal::Damaged));
        peer.check(ledger.id, 0..5, 100).await;
        peer.check(ledger.id, 6..20, 100).await;
        rig.delete(&ledger).await;
        assert!(!rig.files("log").contains(&file));
    }
}

#[tokio::test(start_paused = true)]
async fn a_journal_on_its_own_device_is_copied_out_unless_it_is_damaged() {
    let mut rig = Rig::new(1);
    rig.disk.mount(JOURNAL);
    let mut peer = rig.start().await;
    peer.interleave(&[KEPT], 0..4, 7000).await;
    let (damaged, offset) = rig.locate(&entry(KEPT, 1, 7000).payload.joined());
    rig.disk.flip_bit(&damaged, 8 * offset);
    peer.interleave(&[KEPT], 4..30, 7000).await;
    settle().await;

    assert_eq!((rig.files("log").len(), rig.files("journal").len()), (2, 3));
    assert!(rig.files("journal").contains(&damaged));
    rig.reboot().await.check(KEPT, 2..30, 7000).await;
}

#[tokio::test(start_paused = true)]
async fn the_scrub_sees_no_damage_in_a_journal_file_that_is_delivered_under_it() {
    for seed in 0..4 {
        let mut rig = Rig::new(seed);
        rig.disk.mount(JOURNAL);
        // The scrub never rests, and takes several steps over a file of this size.
        (rig.config.file_bytes, rig.config.scrub_period) = (12 << 20, Duration::from_millis(1));
        let mut peer = rig.start().await;
        rig.disk.stall(LEDGERS);
        peer.interleave(&[KEPT], 0..14, 1 << 20).await;
        sleep(Duration::from_millis(1000 + 70 * seed)).await;
        assert_eq!(rig.files("log").len(), 0);

        rig.disk.heal();
        // The next round would put back what one had struck from the index, so a last look would show nothing.
        for _ in 0..15 {
            sleep(Duration::from_millis(40)).await;
            peer.check(KEPT, 10..11, 1 << 20).await;
        }
        assert_eq!(rig.files("log").len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn entries_stay_readable_while_delivery_rewriting_and_the_scrub_all_run() {
    for seed in 0..20 {
        let mut rig = Rig::new(seed);
        rig.disk.mount(JOURNAL);
        (rig.config.file_bytes, rig.config.scrub_period) = (1 << 20, Duration::from_millis(1));
        rig.config.flush_interval = Duration::from_millis(10);
        let mut peer = rig.start().await;
        let dying = rig.open_ledger(rig.id()).await;
        for id in 0..40 {
            peer.interleave(&[KEPT], id..id + 1, 10_000).await;
            peer.interleave(&[dying.id], id..id + 1, 100_000).await;
            sleep(Duration::from_millis(seed)).await;
            peer.check(KEPT, 0..id + 1, 10_000).await;
        }
        rig.delete(&dying).await;
        for _ in 0..20 {
            sleep(Duration::from_millis(10)).await;
            peer.check(KEPT, 0..40, 10_000).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn with_a_file_for_each_ledger_a_deletion_frees_all_its_space_without_copying() {
    let mut rig = Rig::new(1);
    rig.config.file_per_ledger = true;
    let mut peer = rig.start().await;
    let (doomed, kept) = (rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await);
    peer.interleave(&[doomed.id, kept.id], 0..22, 7000).await;
    settle().await;
    let of = |rig: &Rig, ledger: LedgerId| {
        let suffix = format!("-{:016x}.log", ledger.0);
        rig.files("log").iter().filter(|file| file.to_str().unwrap().ends_with(&suffix)).count()
    };
    assert_eq!((rig.files("log").len(), of(&rig, doomed.id), of(&rig, kept.id)), (10, 5, 5));
    let mut peer = rig.reboot().await;
    peer.check(doomed.id, 0..22, 7000).await;

    let before = rig.disk.counts().bytes_written;
    rig.delete(&doomed).await;
    assert_eq!((rig.files("log").len(), of(&rig, kept.id)), (5, 5));
    assert!(rig.disk.counts().bytes_written - before < 5 * 4096);
    peer.check(kept.id, 0..22, 7000).await;
}

#[tokio::test(start_paused = true)]
async fn with_a_file_for_each_ledger_a_trickle_still_ends_up_in_few_files() {
    let mut rig = Rig::new(1);
    (rig.config.file_bytes, rig.config.file_per_ledger) = (1 << 20, true);
    let mut peer = rig.start().await;
    for round in 0..20 {
        peer.interleave(&[KEPT, OTHER], round * 10..(round + 1) * 10, 100).await;
        collect(&rig).await;
    }
    let files = rig.files("log").len();
    assert!((1..=8).contains(&files), "there are {files} files");
    rig.reboot().await.check(KEPT, 0..200, 100).await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_finds_a_file_and_its_rewrite_keeps_the_rewrite() {
    // Salts are random, so one seed could pass by luck.
    for seed in 0..6 {
        for step in 0.. {
            let mut rig = Rig::new(seed);
            let mut peer = rig.start().await;
            let doomed = rig.open_ledger(rig.id()).await;
            peer.write(KEPT, 0..1, 100).await;
            peer.write(doomed.id, 0..1, FILE_BYTES as usize).await;
            rig.delete(&doomed).await;
            let [original] = &rig.files("log")[..] else { panic!("one file should be sealed") };
            rig.disk.kill_after(step);
            collect(&rig).await;
            let logs = rig.files("log");
            assert!(logs.contains(original), "no step has left both");
            if logs.len() == 2 {
                rig.disk.heal();
                rig.start().await.check(KEPT, 0..1, 100).await;
                assert!(!rig.files("log").contains(original));
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn finely_interleaved_files_are_sorted_once_and_only_when_the_bookie_is_idle() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 1 << 20;
    let mut peer = rig.start().await;
    let ledgers: Vec<_> = (1000..1010).map(LedgerId).collect();
    peer.interleave(&ledgers, 0..50, 5000).await;
    let unsorted = rig.files("log");
    for _ in 0..20 {
        assert!(reads_for(&rig, &mut peer, KEPT).await >= 40);
        sleep(Duration::from_secs(1)).await;
    }
    assert!(unsorted.iter().all(|file| rig.files("log").contains(file)));

    collect(&rig).await;
    assert!(reads_for(&rig, &mut peer, KEPT).await <= 4);
    let settled = rig.disk.counts().operations;
    collect(&rig).await;
    assert_eq!(rig.disk.counts().operations, settled);
    let mut peer = rig.reboot().await;
    for ledger in ledgers {
        peer.check(ledger, 0..50, 5000).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_interleaved_file_is_loaded_whole_for_a_crowd_of_readers_but_not_for_one() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 1 << 20;
    let mut peer = rig.start().await;
    let ledgers: Vec<_> = (1000..1020).map(LedgerId).collect();
    peer.interleave(&ledgers, 0..40, 5000).await;
    let before = rig.disk.counts().bytes_read;
    peer.check(KEPT, 0..40, 5000).await;
    assert!(rig.disk.counts().bytes_read - before < rig.config.file_bytes / 2);

    for &ledger in &ledgers {
        peer.check(ledger, 0..40, 5000).await;
    }
    // The simulated disk has no page cache, so it counts both the loading and the reads.
    let (read, sealed) = (rig.disk.counts().bytes_read - before, rig.bytes_under(LEDGERS) as u64);
    assert!((2 * sealed..3 * sealed).contains(&read), "{read} bytes were read of {sealed}");
}

/// How often the disk is read for the first 40 entries.
async fn reads_for(rig: &Rig, peer: &mut Peer, ledger: LedgerId) -> u64 {
    let before = rig.disk.counts().reads;
    peer.check(ledger, 0..40, 5000).await;
    rig.disk.counts().reads - before
}

#[tokio::test(start_paused = true)]
async fn a_file_whose_ledgers_lie_in_long_runs_is_written_only_once() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 4 << 20;
    let mut peer = rig.start().await;
    peer.interleave(&[KEPT, OTHER], 0..4, 600_000).await;
    let file = rig.locate(&entry(KEPT, 0, 600_000).payload.joined()).0;
    collect(&rig).await;
    assert_eq!(rig.files("log")[0].file_stem(), file.file_stem());
}
