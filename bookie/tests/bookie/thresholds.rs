//! A bookie on a small disk stops short of filling it, and frees itself.

use std::time::Duration;

use daybook_bookie::Fault;
use daybook_ledger::LedgerId;
use daybook_ledger::protocol::{Answer, Call, Disk, DiskState, Need, Refusal, Request, Response, Room};
use tokio::time::sleep;

use crate::peer::{Peer, adds, entry, fenced, synced};
use crate::rig::{FILE_BYTES, INDEX, JOURNAL, LEDGERS, Rig, collect, settle};

/// On a disk this small the reserve has its least size, which is eight of the rig's files.
const CAPACITY: u64 = 4 << 20;
const RESERVE: u64 = 8 * FILE_BYTES;
/// Free space that is between the two thresholds.
const TIGHT: u64 = RESERVE + CAPACITY / 40;
const BYTES: usize = 7000;

fn small(seed: u64) -> Rig {
    let mut rig = Rig::new(seed);
    rig.config.measure_interval = Duration::from_secs(1);
    // Whatever is collected in these tests has not waited for it.
    rig.config.flush_interval = Duration::from_secs(3600);
    rig.disk.set_capacity("/", CAPACITY);
    rig
}

/// With the ballast, which is the bookie's to use.
fn free(rig: &Rig, path: &str) -> u64 {
    let ballast = rig.disk.files(path).into_iter().filter(|file| file.ends_with("ballast"));
    rig.disk.free_bytes(path) + ballast.map(|file| rig.disk.contents(file).len() as u64).sum::<u64>()
}

/// Has someone else take all but `left` of a device.
async fn squeeze(rig: &Rig, path: &str, left: u64) {
    settle().await;
    rig.disk.fill(path, left.saturating_sub(free(rig, path) - rig.disk.free_bytes(path)));
    settle().await;
}

async fn ledger(rig: &mut Rig) -> LedgerId {
    rig.open_ledger(rig.id()).await.id
}

async fn room(peer: &mut Peer) -> Room {
    let Ok(Answer::Health(health)) = peer.call(Call::Ping).await else { panic!("the wrong kind of answer") };
    health.room
}

async fn disks(peer: &mut Peer) -> Vec<Disk> {
    let Ok(Answer::Disks(disks)) = peer.call(Call::Disks).await else { panic!("the wrong kind of answer") };
    disks
}

async fn states(peer: &mut Peer) -> Vec<DiskState> {
    disks(peer).await.iter().map(|disk| disk.state).collect()
}

/// Whether the entry was taken. If not, it was refused as full.
async fn add(peer: &mut Peer, ledger: LedgerId, id: u32, need: Need) -> bool {
    peer.send([Request::Add(entry(ledger, id, BYTES), need)]).await;
    let response = peer.next().await.expect("an add was not answered");
    assert!([synced(ledger, id + 1), Response::Rejected { ledger, refusal: Refusal::Full }].contains(&response));
    response == synced(ledger, id + 1)
}

/// Adds to the ledgers in turn, and returns how many entries they all have when one is refused.
async fn add_until_full(peer: &mut Peer, ledgers: &[LedgerId], need: Need) -> u32 {
    for id in 0.. {
        for ledger in ledgers {
            if !add(peer, *ledger, id, need).await {
                return id;
            }
        }
    }
    unreachable!()
}

#[tokio::test(start_paused = true)]
async fn deleting_one_of_two_interleaved_ledgers_makes_a_full_bookie_writable_again() {
    let mut rig = small(1);
    let mut peer = rig.start().await;
    let (doomed, kept) = (rig.open_ledger(rig.id()).await, ledger(&mut rig).await);
    let count = add_until_full(&mut peer, &[kept, doomed.id], Need::Ordinary).await;
    assert!((RESERVE - FILE_BYTES..RESERVE).contains(&free(&rig, "/")), "{} bytes are free", free(&rig, "/"));
    assert_eq!(room(&mut peer).await, Room::Reserve);
    let expected = |path: &str| Disk {
        path: path.into(),
        used_bytes: CAPACITY - free(&rig, "/"),
        total_bytes: CAPACITY,
        warning_bytes: CAPACITY - RESERVE - CAPACITY / 20,
        full_bytes: CAPACITY - RESERVE,
        state: DiskState::Full,
    };
    settle().await;
    assert_eq!(disks(&mut peer).await, [JOURNAL, LEDGERS, INDEX].map(expected));
    peer.check(doomed.id, 0..count, BYTES).await;

    rig.delete(&doomed).await;
    assert_eq!((room(&mut peer).await, states(&mut peer).await), (Room::Plenty, vec![DiskState::Fine; 3]));
    let next = peer.probe(kept).await.entries.0;
    assert!(add(&mut peer, kept, next, Need::Ordinary).await);
    assert_eq!(rig.health.death(), None);
    rig.reboot().await.check(kept, 0..next + 1, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn the_reserve_takes_what_is_essential_and_its_end_only_fences_and_deletions() {
    let mut rig = small(1);
    let mut peer = rig.start().await;
    let (doomed, kept) = (rig.open_ledger(rig.id()).await, ledger(&mut rig).await);
    let count = add_until_full(&mut peer, &[kept, doomed.id], Need::Ordinary).await;

    let (recovered, essential) = (ledger(&mut rig).await, ledger(&mut rig).await);
    assert!(!add(&mut peer, essential, 0, Need::Ordinary).await);
    assert_eq!(peer.fill(recovered, 0..2, BYTES).await, Ok(fenced(2)));
    let taken = add_until_full(&mut peer, &[essential], Need::Essential).await;
    assert!(taken > 20, "the reserve took {taken} entries");
    assert!(free(&rig, "/") > FILE_BYTES * 3 / 2, "{} bytes are free", free(&rig, "/"));
    assert_eq!(peer.fill(recovered, 2..4, BYTES).await, Err(Refusal::Full));
    assert_eq!(peer.fill(recovered, 0..2, BYTES).await, Ok(fenced(2)), "what it has already needs no room");

    assert_eq!(peer.fence(essential).await, fenced(taken));
    rig.delete(&doomed).await;
    assert_eq!(room(&mut peer).await, Room::Plenty);
    let mut peer = rig.reboot().await;
    peer.check(kept, 0..count, BYTES).await;
    peer.check(essential, 0..taken, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_never_waits_does_not_run_far_into_the_reserve() {
    let mut rig = small(1);
    rig.config.measure_interval = Duration::from_secs(3600);
    let mut peer = rig.start().await;
    let ledger = ledger(&mut rig).await;
    for id in 0..1000 {
        peer.send(adds(ledger, id..id + 1, BYTES)).await;
    }
    settle().await;
    assert!((RESERVE - 2 * FILE_BYTES..RESERVE + FILE_BYTES).contains(&free(&rig, "/")), "{}", free(&rig, "/"));
    assert_eq!(room(&mut peer).await, Room::Reserve);
}

#[tokio::test(start_paused = true)]
async fn a_read_only_bookie_stays_so_until_it_is_below_the_warning() {
    let mut rig = small(1);
    let mut peer = rig.start().await;
    let steps = [
        (TIGHT, DiskState::Warning, Room::Plenty),
        (RESERVE - FILE_BYTES, DiskState::Full, Room::Reserve),
        (TIGHT, DiskState::Full, Room::Reserve),
        (CAPACITY / 2, DiskState::Fine, Room::Plenty),
    ];
    settle().await;
    for (left, state, expected) in steps {
        rig.disk.vacate("/");
        rig.disk.fill("/", left - 2 * FILE_BYTES);
        settle().await;
        assert_eq!((states(&mut peer).await[0], room(&mut peer).await), (state, expected), "with {left} bytes left");
    }
}

#[tokio::test(start_paused = true)]
async fn above_the_warning_any_dead_entry_is_collected_at_once_even_in_the_journal() {
    let mut rig = small(1);
    let mut peer = rig.start().await;
    let (early, late) = (rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await);
    let kept = ledger(&mut rig).await;
    // One dies before its file is sealed, and one after. The second is in the file that is being written too.
    peer.write(early.id, 0..1, 100).await;
    rig.delete(&early).await;
    peer.interleave(&[kept], 0..10, BYTES).await;
    peer.write(late.id, 0..1, 100).await;
    peer.interleave(&[kept], 10..26, BYTES).await;
    peer.write(late.id, 1..2, 100).await;
    rig.delete(&late).await;
    let dead = [(early.id, 0), (late.id, 0), (late.id, 1)].map(|(ledger, id)| entry(ledger, id, 100).payload.joined());
    let stored = |rig: &Rig| {
        let files = rig.snapshot();
        dead.each_ref().map(|dead| files.iter().any(|(bytes, _)| bytes.windows(100).any(|window| window == dead)))
    };
    assert_eq!(stored(&rig), [true; 3]);

    squeeze(&rig, "/", TIGHT).await;
    assert_eq!(stored(&rig), [false; 3]);
    let settled = rig.disk.counts().operations;
    sleep(Duration::from_secs(60)).await;
    assert_eq!(rig.disk.counts().operations, settled);
    rig.reboot().await.check(kept, 0..26, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_others_fill_loses_nothing_and_a_bookie_started_on_it_frees_itself() {
    let mut rig = small(1);
    let mut peer = rig.start().await;
    let (doomed, kept) = (rig.open_ledger(rig.id()).await, ledger(&mut rig).await);
    peer.interleave(&[kept, doomed.id], 0..150, BYTES).await;
    settle().await;
    // These are admitted before the bookie can know, so it has to write them.
    rig.disk.fill("/", 0);
    peer.write(kept, 150..153, BYTES).await;
    assert_eq!(room(&mut peer).await, Room::None);
    assert!(!add(&mut peer, kept, 153, Need::Essential).await);
    assert_eq!(rig.health.death(), None);

    rig.disk.fill("/", 0);
    let mut peer = rig.reboot().await;
    peer.check(doomed.id, 0..150, BYTES).await;
    assert_eq!(peer.fence(doomed.id).await, fenced(150));
    rig.delete(&doomed).await;
    assert_eq!((room(&mut peer).await, rig.health.death()), (Room::Plenty, None));
    peer.write(kept, 153..160, BYTES).await;
    rig.reboot().await.check(kept, 0..160, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_journal_with_no_space_at_all_waits_for_some() {
    let mut rig = small(1);
    let mut peer = rig.start().await;
    let ledger = ledger(&mut rig).await;
    peer.write(ledger, 0..1, BYTES).await;
    settle().await;
    rig.disk.set_capacity("/", 0);
    peer.send(adds(ledger, 1..4, BYTES)).await;
    assert_eq!(peer.next().await, None);
    assert_eq!((room(&mut peer).await, rig.health.death()), (Room::None, None));
    peer.check(ledger, 0..1, BYTES).await;

    rig.disk.set_capacity("/", CAPACITY);
    assert_eq!(peer.next().await, Some(synced(ledger, 4)));
    rig.reboot().await.check(ledger, 0..4, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_full_directory_takes_no_files_while_its_fellows_have_room() {
    let mut rig = small(1);
    rig.config.journal_directories.push("/full/journal".into());
    rig.config.ledger_directories.insert(0, "/full/ledgers".into());
    rig.config.index_directories.insert(0, "/full/index".into());
    rig.disk.mount("/full");
    rig.disk.set_capacity("/full", CAPACITY);
    let mut peer = rig.start().await;
    let lucky = ledger(&mut rig).await;
    settle().await;
    let unlucky = ledger(&mut rig).await;
    squeeze(&rig, "/full", RESERVE / 2).await;

    // A ledger keeps to its journal, so its writer has to roll. New ones go to the other.
    assert_eq!(room(&mut peer).await, Room::Plenty);
    assert!(!add(&mut peer, unlucky, 0, Need::Ordinary).await);
    let files = rig.disk.files("/full");
    let ledgers = [lucky, ledger(&mut rig).await, ledger(&mut rig).await];
    peer.interleave(&ledgers, 0..20, BYTES).await;
    settle().await;
    assert_eq!(rig.disk.files("/full"), files);
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_shares_its_device_does_not_fill_it_while_another_has_room() {
    let mut rig = small(1);
    rig.config.ledger_directories.push("/second".into());
    // As on a disk of any real size, several files fit between the thresholds.
    rig.config.warning_usage = 0.8;
    rig.disk.mount("/second");
    rig.disk.set_capacity("/second", CAPACITY);
    let mut peer = rig.start().await;
    let ledger = ledger(&mut rig).await;
    let count = add_until_full(&mut peer, &[ledger], Need::Ordinary).await;
    assert!(free(&rig, "/second") < RESERVE + 4 * FILE_BYTES, "{} bytes are free", free(&rig, "/second"));
    rig.reboot().await.check(ledger, 0..count, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn any_one_kind_of_directory_makes_the_bookie_read_only_and_lets_it_go_again() {
    for directory in [JOURNAL, LEDGERS, INDEX] {
        let mut rig = Rig::new(1);
        rig.config.measure_interval = Duration::from_secs(1);
        rig.disk.mount(directory);
        rig.disk.set_capacity(directory, CAPACITY);
        let mut peer = rig.start().await;
        let ledger = ledger(&mut rig).await;
        squeeze(&rig, directory, RESERVE / 2).await;
        assert_eq!(room(&mut peer).await, Room::Reserve, "{directory}");
        rig.disk.vacate(directory);
        settle().await;
        assert!(add(&mut peer, ledger, 0, Need::Ordinary).await, "{directory}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_sealed_file_stays_beside_the_journal_until_a_ledger_directory_has_room() {
    let mut rig = small(1);
    rig.disk.mount(LEDGERS);
    rig.disk.set_capacity(LEDGERS, CAPACITY);
    let mut peer = rig.start().await;
    let ledger = ledger(&mut rig).await;
    rig.disk.stall(INDEX);
    peer.interleave(&[ledger], 0..8, BYTES).await;
    squeeze(&rig, LEDGERS, 0).await;
    rig.disk.heal();
    settle().await;
    assert_eq!((rig.files("log").len(), rig.files("journal").len()), (0, 3));
    peer.check(ledger, 0..8, BYTES).await;

    rig.disk.vacate(LEDGERS);
    settle().await;
    assert_eq!((rig.files("log").len(), rig.files("journal").len()), (1, 2));
    rig.reboot().await.check(ledger, 0..8, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_whose_journal_is_full_among_others_is_listed_as_stalled_at_once() {
    let mut rig = Rig::new(1);
    rig.config.measure_interval = Duration::from_secs(1);
    rig.config.journal_directories.push("/second".into());
    rig.disk.mount("/second");
    rig.disk.set_capacity("/second", CAPACITY);
    let mut peer = rig.start().await;
    let ledgers = [rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await];
    squeeze(&rig, "/second", RESERVE / 2).await;
    assert_eq!(room(&mut peer).await, Room::Plenty);
    for ledger in &ledgers {
        rig.close(ledger, 1).await;
    }
    // Too soon for the other to have stalled for want of a source.
    sleep(Duration::from_secs(2)).await;
    let stalled = async |ledger| rig.record(ledger).await.unwrap().stalled.len();
    assert_eq!(stalled(&ledgers[0]).await + stalled(&ledgers[1]).await, 1, "each journal has one of the two");
}

#[tokio::test(start_paused = true)]
async fn a_failed_directory_is_named() {
    let mut rig = Rig::new(1);
    rig.config.index_directories.push("/bad".into());
    let mut peer = rig.start().await;
    let ledger = ledger(&mut rig).await;
    rig.disk.fail("/bad", Fault::Sync);
    peer.interleave(&[ledger], 0..30, BYTES).await;
    collect(&rig).await;
    assert_eq!(states(&mut peer).await, [DiskState::Fine, DiskState::Fine, DiskState::Fine, DiskState::Failed]);
    assert_eq!(room(&mut peer).await, Room::Plenty);
}

#[tokio::test(start_paused = true)]
async fn without_read_only_mode_a_full_bookie_ends() {
    let mut rig = small(1);
    rig.config.read_only_mode = false;
    rig.start().await;
    squeeze(&rig, "/", TIGHT).await;
    assert_eq!(rig.health.death(), None);
    squeeze(&rig, "/", RESERVE / 2).await;
    assert!(rig.health.death().unwrap().reason.contains("readOnlyModeEnabled"));
}

#[tokio::test(start_paused = true)]
async fn a_disk_with_no_free_byte_takes_an_added_directory_or_a_new_id() {
    for change in ["ledgers", "journal", "id"] {
        let mut rig = small(1);
        let mut peer = rig.start().await;
        let (id, ledger) = (rig.id(), ledger(&mut rig).await);
        peer.interleave(&[ledger], 0..20, BYTES).await;
        settle().await;
        rig.stop().await;
        match change {
            "ledgers" => rig.config.ledger_directories.push("/more".into()),
            "journal" => rig.config.journal_directories.insert(0, "/more".into()),
            _ => rig.disk.wipe(LEDGERS),
        }
        rig.disk.fill("/", 0);
        let mut peer = rig.start().await;
        assert_eq!(rig.id() == id, change != "id");
        assert_eq!(rig.disk.files("/").iter().filter(|file| file.ends_with("ballast")).count(), 1, "{change}");
        if rig.id() == id {
            peer.check(ledger, 0..20, BYTES).await;
        }
    }
}
