//! Coming back from a crash: a torn tail is dropped, and damage is never passed over.

use std::path::PathBuf;

use daybook_bookie::BLOCK_BYTES;
use daybook_ledger::protocol::{Refusal, Seek};
use daybook_ledger::{BookieId, EntryId, Header, LedgerId};

use crate::peer::{adds, entry, fenced, open};
use crate::rig::{INDEX, LEDGERS, Rig, settle};

const A: LedgerId = LedgerId(1000);
const B: LedgerId = LedgerId(1001);
const GROUP_HEADER_BYTES: usize = 32;

fn record_bytes(payload: usize) -> usize {
    1 + Header::BYTES + payload
}

/// A crashed bookie whose journal has entry 0 in its first group, and `last` entries of `bytes` in its second and last.
async fn two_groups(last: u32, bytes: usize) -> (Rig, BookieId, PathBuf) {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.write(A, 0..1, bytes).await;
    peer.write(A, 1..1 + last, bytes).await;
    let id = rig.id();
    rig.cut_power();
    let file = rig.files("journal").remove(0);
    (rig, id, file)
}

#[tokio::test(start_paused = true)]
async fn a_journal_cut_at_any_byte_of_its_tail_drops_the_torn_group_and_goes_on() {
    let (original, id, file) = two_groups(3, 60).await;
    let end = BLOCK_BYTES + GROUP_HEADER_BYTES + 3 * record_bytes(60);
    for cut in (BLOCK_BYTES - 2..end + 2).chain([2 * BLOCK_BYTES - 1, 2 * BLOCK_BYTES + 1]) {
        // The file ends there, or the space reserved for it does not.
        for zeros in [0, 3 * BLOCK_BYTES - cut] {
            let mut rig = original.duplicate(cut as u64);
            rig.disk.tamper(&file, |bytes| {
                bytes.truncate(cut);
                bytes.resize(cut + zeros, 0);
            });
            let mut peer = rig.start().await;
            let kept = if cut < end { 1 } else { 4 };
            assert_eq!((rig.id(), peer.probe(A).await), (id, open(kept)), "cut at {cut}");
            peer.write(A, kept..5, 60).await;
            rig.reboot().await.check(A, 0..5, 60).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_last_group_that_lacks_any_of_its_sectors_is_torn() {
    let (original, id, file) = two_groups(3, 3000).await;
    for sector in 0..(GROUP_HEADER_BYTES + 3 * record_bytes(3000)).div_ceil(512) {
        let mut rig = original.duplicate(sector as u64);
        rig.disk.tamper(&file, |bytes| bytes[BLOCK_BYTES + sector * 512..][..512].fill(0));
        let mut peer = rig.start().await;
        assert_eq!((rig.id(), peer.probe(A).await), (id, open(1)), "sector {sector}");
        // Nothing of the torn group is left for a later tear to bring to light.
        assert!(rig.disk.contents(&file)[BLOCK_BYTES..].iter().all(|byte| *byte == 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flipped_bit_before_the_last_mark_is_never_taken_for_a_tear() {
    let mut original = Rig::new(1);
    let mut peer = original.start().await;
    peer.write(A, 0..1, 40).await;
    peer.fence(A).await;
    peer.write(B, 0..1, 40).await;
    // Only the empty group of an idle journal vouches for the last of these.
    settle().await;
    let id = original.id();
    original.cut_power();
    let file = original.files("journal").remove(0);

    let header_end = GROUP_HEADER_BYTES + record_bytes(0);
    for (group, length) in [(0, record_bytes(40)), (1, 13), (2, record_bytes(40))] {
        for byte in 0..GROUP_HEADER_BYTES + length {
            let mut rig = original.duplicate(byte as u64);
            rig.disk.flip_bit(&file, (group * BLOCK_BYTES + byte) * 8 + byte % 8);
            let damaged = rig.disk.contents(&file);
            let mut peer = rig.start().await;
            if byte < header_end {
                assert_ne!(rig.id(), id, "group {group}, byte {byte}");
                assert_eq!((peer.probe(A).await, peer.probe(B).await), (open(0), open(0)));
                assert_eq!(rig.disk.contents(&file), damaged);
            } else {
                // A bad payload at a known place is only a failed read.
                assert_eq!((rig.id(), peer.probe(A).await, peer.probe(B).await), (id, fenced(1), open(1)));
                let ledger = if group == 0 { A } else { B };
                assert_eq!(peer.seek(ledger, Seek::Entry(EntryId(0)), 1).await, Err(Refusal::Damaged));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_has_lost_a_file_or_part_of_one_is_damaged() {
    // With its checkpoint held up, the journal has a full file and the one after it.
    let mut original = Rig::new(1);
    let mut peer = original.start().await;
    original.disk.stall(INDEX);
    peer.interleave(&[A], 0..12, 7000).await;
    let id = original.id();
    original.cut_power();
    original.disk.heal();
    let [full, active] = &original.files("journal")[..] else { panic!("there should be two journal files") };
    let checkpoint = full.with_file_name("checkpoint");

    let harms: [&dyn Fn(&Rig); 7] = [
        &|rig| rig.disk.wipe(full),
        &|rig| rig.disk.wipe(active),
        &|rig| rig.disk.wipe(&checkpoint),
        &|rig| rig.disk.flip_bit(&checkpoint, 200),
        &|rig| rig.disk.tamper(full, |bytes| bytes.truncate(16 * BLOCK_BYTES)),
        &|rig| rig.disk.tamper(full, |bytes| bytes[2 * BLOCK_BYTES..].fill(0)),
        &|rig| rig.disk.tamper(active, |bytes| bytes[..6 * BLOCK_BYTES].fill(0)),
    ];
    for (number, harm) in harms.into_iter().enumerate() {
        let mut rig = original.duplicate(number as u64);
        harm(&rig);
        assert_ne!(rig.try_start().await.unwrap(), id, "harm {number}");
    }
    assert_eq!(original.try_start().await.unwrap(), id);
    original.connect().await.check(A, 0..12, 7000).await;
}

#[tokio::test(start_paused = true)]
async fn a_payload_cannot_pass_for_a_group() {
    // A torn group whose payload holds the blocks of another journal, at the very offsets that they name.
    let mut other = Rig::new(2);
    other.start().await.interleave(&[B], 0..4, 10).await;
    let mut forged = entry(A, 1, 0);
    let skipped = BLOCK_BYTES + GROUP_HEADER_BYTES + record_bytes(0);
    let blocks = other.disk.contents(&other.files("journal")[0])[skipped..4 * BLOCK_BYTES].to_vec();
    forged.payload = bytes::Bytes::from(blocks).into();
    forged.header.payload_length = forged.payload.len() as u32;
    forged.header.payload_checksum = forged.payload.checksum();

    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.write(A, 0..1, 10).await;
    peer.send([daybook_ledger::protocol::Request::Add(forged, daybook_ledger::protocol::Need::Ordinary)]).await;
    peer.next().await.unwrap();
    rig.disk.tamper(&rig.files("journal")[0], |bytes| bytes[BLOCK_BYTES..][..512].fill(0));
    assert_eq!(rig.reboot().await.probe(A).await, open(1));
}

#[tokio::test(start_paused = true)]
async fn what_a_killed_process_left_unsynced_is_synced_before_it_is_answered() {
    let mut found_unsynced = 0;
    for seed in 0..20 {
        let mut rig = Rig::new(seed);
        let mut peer = rig.start().await;
        peer.write(A, 0..1, 3000).await;
        settle().await;
        let before = rig.disk.counts();
        peer.send(adds(A, 1..2, 3000)).await;
        while rig.disk.counts().bytes_written == before.bytes_written {
            tokio::time::advance(std::time::Duration::from_micros(500)).await;
        }
        found_unsynced += u32::from(rig.disk.counts().syncs == before.syncs);

        assert_eq!(rig.start().await.probe(A).await, open(2));
        assert_eq!(rig.reboot().await.probe(A).await, open(2), "seed {seed}");
    }
    assert!(found_unsynced >= 5, "only {found_unsynced} kills came between the write and the sync");
}

#[tokio::test(start_paused = true)]
async fn a_journal_far_larger_than_every_cache_is_replayed() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 16 << 20;
    (rig.config.index_cache_bytes, rig.config.queue_bytes, rig.config.read_bytes) = (4096, 4096, 1 << 20);
    let mut peer = rig.start().await;
    // Groups smaller and larger than what replay reads at once.
    peer.interleave(&[A], 0..30, 150_000).await;
    peer.write(A, 30..60, 150_000).await;
    peer.write(B, 0..2500, 20).await;
    peer.write(B, 2500..5000, 20).await;

    rig.config.file_entries = 5000;
    let mut peer = rig.reboot().await;
    settle().await;
    assert_eq!(rig.files("index").len(), 1);
    peer.check(A, 0..60, 150_000).await;
    peer.check(B, 0..5000, 20).await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_reads_no_sealed_file_before_it_serves() {
    let mut read = Vec::new();
    for files in [2, 40] {
        let mut rig = Rig::new(1);
        let mut peer = rig.start().await;
        for id in 0..files {
            peer.interleave(&[A, B], id..id + 1, 33_000).await;
            settle().await;
        }
        assert_eq!(rig.files("log").len(), files as usize);
        rig.cut_power();
        // This holds up only the collector, which surveys the indexes in the background.
        rig.disk.stall(LEDGERS);
        let before = rig.disk.counts().bytes_read;
        assert_eq!(rig.start().await.probe(B).await, open(files));
        read.push(rig.disk.counts().bytes_read - before);
    }
    assert_eq!(read[0], read[1]);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_checkpoint_bounds_the_journal_and_loses_nothing() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    rig.disk.stall(INDEX);
    // One full file, and the next one twice over.
    peer.interleave(&[A], 0..24, 7000).await;
    peer.send(adds(A, 24..25, 7000)).await;
    assert_eq!(peer.next().await, None);
    assert_eq!(rig.files("journal").len(), 2);

    rig.disk.heal();
    assert_eq!(peer.next().await, Some(crate::peer::synced(A, 25)));
    rig.reboot().await.check(A, 0..25, 7000).await;
}
