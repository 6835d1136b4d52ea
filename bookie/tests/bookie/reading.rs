//! Finding entries, wherever they lie, and never serving a wrong one.

use std::time::Duration;

use daybook_bookie::Fault;
use daybook_ledger::protocol::{Call, Refusal, Seek};
use daybook_ledger::{EntryId, Header, LedgerId, Position, Stamp};

use crate::peer::{Peer, entries, entry, open};
use crate::rig::{INDEX, JOURNAL, Rig, collect, settle};

const A: LedgerId = LedgerId(1000);
const B: LedgerId = LedgerId(1001);

fn at(id: u32) -> Seek {
    Seek::Entry(EntryId(id))
}

/// Every kind of seek to every one of `count` entries, and past both ends.
async fn check_seeks(peer: &mut Peer, ledger: LedgerId, count: u32) {
    for id in 1..count {
        let Header { start, end, stamp, .. } = entry(ledger, id, 0).header;
        assert_eq!(peer.seek(ledger, at(id), count).await, Ok(id));
        assert_eq!(peer.seek(ledger, Seek::Position(start), count).await, Ok(id));
        assert_eq!(peer.seek(ledger, Seek::Position(Position(end.0 - 1)), count).await, Ok(id));
        assert_eq!(peer.seek(ledger, Seek::Stamp(stamp), count).await, Ok(id / 2 * 2));
        assert_eq!(peer.seek(ledger, Seek::Stamp(Stamp(stamp.0 - 1)), count).await, Ok(id / 2 * 2));
        assert_eq!(peer.seek(ledger, Seek::Position(start), id).await, Err(Refusal::Missing));
    }
    assert_eq!(peer.seek(ledger, Seek::Position(Position(0)), count).await, Ok(0));
    for beyond in [at(count), Seek::Position(Position(u64::MAX)), Seek::Stamp(Stamp(i64::MAX))] {
        assert_eq!(peer.seek(ledger, beyond, u32::MAX).await, Err(Refusal::Missing));
    }
}

#[tokio::test(start_paused = true)]
async fn entries_are_found_by_id_position_and_stamp_in_every_kind_of_file() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    // One ledger is in every file, and the other only in some.
    for round in 0..10 {
        peer.interleave(&[A], round * 12..(round + 1) * 12, 500).await;
        if round % 3 == 0 {
            peer.write(B, round..round + 3, 500).await;
        }
    }
    assert!(rig.files("log").len() > 5);
    check_seeks(&mut peer, A, 120).await;
    check_seeks(&mut peer, B, 12).await;

    collect(&rig).await;
    let mut peer = rig.reboot().await;
    check_seeks(&mut peer, A, 120).await;
    check_seeks(&mut peer, B, 12).await;
    assert_eq!(peer.seek(LedgerId(5), at(0), 1).await, Err(Refusal::Missing));
}

#[tokio::test(start_paused = true)]
async fn a_read_crosses_files_and_stops_at_its_bound_or_its_size() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.interleave(&[A, B], 0..40, 5000).await;
    let length = 5000 + Header::BYTES as u32;

    assert_eq!(peer.read(A, at(3), 35, u32::MAX).await, Ok(entries(A, 3..35, 5000)));
    assert_eq!(peer.read(A, at(3), 99, 20 * length).await, Ok(entries(A, 3..23, 5000)));
    assert_eq!(peer.read(A, at(3), 99, 20 * length + 1).await, Ok(entries(A, 3..24, 5000)));
    assert_eq!(peer.read(A, at(3), 99, 0).await, Ok(entries(A, 3..4, 5000)));
    assert_eq!(peer.read(A, at(3), 3, u32::MAX).await, Err(Refusal::Missing));
}

#[tokio::test(start_paused = true)]
async fn adjacent_entries_come_in_one_read_of_the_disk() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 8 << 20;
    let mut peer = rig.start().await;
    peer.interleave(&[A, B], 0..200, 1000).await;
    let before = rig.disk.counts().reads;
    assert_eq!(peer.read(A, at(0), 200, 1 << 20).await.unwrap().len(), 200);
    assert_eq!(rig.disk.counts().reads - before, 1);
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_is_not_synced_is_not_served() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.write(A, 0..2, 100).await;
    rig.disk.stall(JOURNAL);
    peer.send(crate::peer::adds(A, 2..3, 100)).await;
    assert_eq!(peer.read(A, at(0), 3, 1 << 20).await, Ok(entries(A, 0..2, 100)));
    assert_eq!(peer.seek(A, at(2), 3).await, Err(Refusal::Missing));
}

#[tokio::test(start_paused = true)]
async fn a_spare_answers_only_where_it_is_sure_of_the_first_match() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.fill(A, 11..15, 100).await.unwrap();
    peer.fill(A, 0..3, 100).await.unwrap();
    let header = |id| entry(A, id, 0).header;

    assert_eq!(peer.read(A, at(1), 15, 1 << 20).await, Ok(entries(A, 1..3, 100)));
    assert_eq!(peer.seek(A, at(5), 15).await, Err(Refusal::Missing));
    assert_eq!(peer.seek(A, Seek::Position(header(10).start), 15).await, Err(Refusal::Missing));
    assert_eq!(peer.seek(A, Seek::Position(header(11).start), 15).await, Ok(11));
    // Entry 10 has the same stamp as entry 11.
    assert_eq!(peer.seek(A, Seek::Stamp(header(11).stamp), 15).await, Err(Refusal::Missing));
    assert_eq!(peer.seek(A, Seek::Stamp(header(12).stamp), 15).await, Ok(12));
}

#[tokio::test(start_paused = true)]
async fn the_next_note_is_found_across_files_but_not_across_a_gap() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let mut written = entries(A, 0..50, 5000);
    for note in [40, 48] {
        written[note].header.end = written[note].header.start;
    }
    written.remove(45);
    for run in written.chunk_by(|before, entry| before.header.id.next() == entry.header.id) {
        for entries in run.chunks(5) {
            peer.call(Call::Fill(entries.to_vec())).await.unwrap();
        }
    }
    let missing = Err(Refusal::Missing);
    for (from, until, found) in [(0, 50, Ok(0)), (1, 50, Ok(40)), (40, 50, Ok(40)), (1, 40, missing), (41, 50, missing)]
    {
        assert_eq!(peer.seek(A, Seek::Note(EntryId(from)), until).await, found, "from {from} until {until}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_entry_is_never_served_and_spoils_no_other() {
    // In a sealed file and in the unsealed one, in the payload and in the header.
    for (id, shift) in [(3, 100), (3, -10), (28, 100), (28, -10)] {
        let mut rig = Rig::new(1);
        let mut peer = rig.start().await;
        peer.interleave(&[A], 0..30, 7000).await;
        settle().await;
        let (file, offset) = rig.locate(&entry(A, id, 7000).payload.joined());
        rig.disk.flip_bit(file, offset.strict_add_signed(shift) * 8);

        assert_eq!(peer.read(A, at(0), 30, 1 << 20).await, Ok(entries(A, 0..id, 7000)));
        assert_eq!(peer.seek(A, at(id), 30).await, Err(Refusal::Damaged));
        peer.check(A, id + 1..30, 7000).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_or_damaged_index_is_rebuilt_from_its_log() {
    let mut rig = Rig::new(1);
    rig.start().await.interleave(&[A, B], 0..40, 4000).await;
    settle().await;
    let id = rig.id();
    rig.stop().await;
    let indexes = rig.files("index");
    let originals: Vec<_> = indexes.iter().map(|file| rig.disk.contents(file)).collect();

    rig.disk.wipe(&indexes[0]);
    rig.disk.flip_bit(&indexes[1], 8 * 100);
    rig.disk.tamper(&indexes[2], Vec::clear);
    rig.disk.tamper(&indexes[3], |bytes| *bytes = originals[0].clone());
    for _ in 0..2 {
        let mut peer = rig.start().await;
        assert_eq!(rig.id(), id);
        check_seeks(&mut peer, B, 40).await;
        peer.check(A, 0..40, 4000).await;
        assert!(indexes.iter().map(|file| rig.disk.contents(file)).eq(originals.iter().cloned()));
        rig.stop().await;
        rig.disk.wipe(INDEX);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_index_directory_failing_under_a_rebuild_ends_the_process() {
    let mut rig = Rig::new(1);
    rig.start().await.interleave(&[A], 0..40, 4000).await;
    settle().await;
    rig.stop().await;
    rig.disk.wipe(INDEX);
    rig.start().await;
    rig.disk.fail(INDEX, Fault::Sync);

    let death = tokio::time::timeout(Duration::from_secs(60), rig.health.died()).await.unwrap();
    assert!(death.to_string().contains("directory"), "{death}");
}

#[tokio::test(start_paused = true)]
async fn a_lost_entry_log_fails_its_reads_and_is_never_denied() {
    let mut rig = Rig::new(1);
    rig.start().await.interleave(&[A], 0..30, 7000).await;
    settle().await;
    rig.cut_power();
    // Eight entries fill a file.
    rig.disk.wipe(&rig.files("log")[1]);
    let mut peer = rig.start().await;

    assert_eq!(peer.probe(A).await, open(30));
    assert_eq!(peer.read(A, at(0), 30, 1 << 20).await, Ok(entries(A, 0..8, 7000)));
    let lost = entry(A, 12, 0).header;
    for seek in [at(12), Seek::Position(lost.start), Seek::Stamp(lost.stamp)] {
        assert_eq!(peer.seek(A, seek, 30).await, Err(Refusal::Damaged));
        assert_eq!(peer.seek(A, seek, 14).await, Err(Refusal::Damaged));
    }
    peer.check(A, 16..30, 7000).await;
}
