//! Finding damage, and mending it from another bookie.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use daybook_bookie::{Bookie, inspect};
use daybook_ledger::protocol::{Answer, Call, Refusal, Room, Seek};
use daybook_ledger::record::{Copy, Ledger};
use daybook_ledger::{BookieId, EntryId};
use tokio::time::sleep;

use crate::peer::{Peer, entry, open};
use crate::rig::{INDEX, JOURNAL, Rig, collect, settle};

const ENTRIES: u32 = 30;
/// Eight such entries fill a file.
const BYTES: usize = 7000;
const PERIOD: Duration = Duration::from_secs(60);

/// Two bookies with a copy each of one ledger.
struct Pair {
    ours: Rig,
    other: Rig,
    id: BookieId,
    ledger: Ledger,
}

/// Starts a process on the network that the rig has already.
async fn start(rig: &mut Rig) -> Peer {
    rig.bookie = None;
    sleep(Duration::from_millis(1)).await;
    let (config, network) = (rig.config.clone(), Arc::new(rig.network.clone()));
    let start = Bookie::start(config, rig.disk.boot(), rig.store.clone(), network, &rig.health, rig.random.fork());
    rig.bookie = Some(start.await.unwrap());
    rig.connect().await
}

impl Pair {
    async fn open(scrub_period: Duration) -> Self {
        let mut ours = Rig::new(1);
        let mut other = Rig { store: ours.store.clone(), network: ours.network.clone(), ..Rig::new(2) };
        (ours.config.scrub_period, other.config.scrub_period) = (scrub_period, scrub_period);
        other.config.listen = "other".into();
        let mut peers = [start(&mut ours).await, start(&mut other).await];
        let (id, ledger) = (ours.id(), ours.open_ledger(ours.id()).await);
        ours.change(&ledger, |record| {
            record.ensemble.push(other.id());
            record.holders.insert(other.id(), Copy::Incomplete);
            record.copies = 2;
        })
        .await;
        for peer in &mut peers {
            peer.interleave(&[ledger.id], 0..ENTRIES, BYTES).await;
        }
        settle().await;
        Self { ours, other, id, ledger }
    }

    async fn closed(scrub_period: Duration) -> Self {
        let pair = Self::open(scrub_period).await;
        pair.ours.close(&pair.ledger, ENTRIES).await;
        settle().await;
        assert_eq!(pair.copy().await, Copy::Complete);
        pair
    }

    async fn copy(&self) -> Copy {
        self.ours.record(&self.ledger).await.unwrap().holders[&self.id]
    }

    /// The file that holds an entry, and the offset of its payload.
    fn place(&self, rig: &Rig, id: u32) -> (PathBuf, usize) {
        rig.locate(&entry(self.ledger.id, id, BYTES).payload.joined())
    }

    fn rot(&self, rig: &Rig, id: u32) {
        let (file, offset) = self.place(rig, id);
        rig.disk.flip_bit(file, 8 * (offset + 100));
    }

    /// With the other bookie gone, ours serves every entry under the id that it had, and nothing on its disk is bad.
    async fn expect_whole(&mut self) {
        self.other.cut_power();
        self.ours.cut_power();
        let inspection = inspect(&*self.ours.disk.boot(), &["/data".into()], |_, _| ()).unwrap();
        assert!(inspection.damage.is_empty(), "{:?}", inspection.damage);
        let mut peer = start(&mut self.ours).await;
        assert_eq!(self.ours.id(), self.id);
        peer.check(self.ledger.id, 0..ENTRIES, BYTES).await;
        for id in 1..ENTRIES {
            let header = entry(self.ledger.id, id, BYTES).header;
            assert_eq!(peer.seek(self.ledger.id, Seek::Position(header.start), ENTRIES).await, Ok(id));
            assert_eq!(peer.seek(self.ledger.id, Seek::Stamp(header.stamp), ENTRIES).await, Ok(id / 2 * 2));
        }
    }
}

fn index_of(rig: &Rig, log: &Path) -> PathBuf {
    rig.files("index").into_iter().find(|index| index.file_stem() == log.file_stem()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_scrub_finds_each_kind_of_damage_that_nobody_reads_and_it_is_mended() {
    let harms: [fn(&Rig, &Path, usize); 7] = [
        |rig, file, payload| rig.disk.flip_bit(file, 8 * payload),
        |rig, file, payload| rig.disk.flip_bit(file, 8 * (payload - 10)),
        |rig, file, payload| rig.disk.flip_bit(file, 8 * (payload / 4096 * 4096)),
        |rig, file, payload| rig.disk.tamper(file, |bytes| bytes.truncate(payload)),
        |rig, file, _| rig.disk.wipe(file),
        |rig, file, _| rig.disk.flip_bit(index_of(rig, file), 8 * 70),
        |rig, file, payload| {
            rig.disk.wipe(index_of(rig, file));
            rig.disk.flip_bit(file, 8 * (payload / 4096 * 4096));
        },
    ];
    for harm in harms {
        let mut pair = Pair::closed(PERIOD).await;
        let (file, payload) = pair.place(&pair.ours, 11);
        harm(&pair.ours, &file, payload);
        sleep(2 * PERIOD).await;
        assert_eq!(pair.copy().await, Copy::Complete);
        pair.expect_whole().await;
    }
}

#[tokio::test(start_paused = true)]
async fn damage_that_a_read_a_replay_or_a_start_meets_is_mended_with_no_scrub() {
    for finder in ["read", "replay", "start"] {
        let mut pair = Pair::closed(Duration::ZERO).await;
        match finder {
            "read" => {
                pair.rot(&pair.ours, 11);
                let refusal = pair.ours.connect().await.seek(pair.ledger.id, Seek::Entry(EntryId(11)), ENTRIES).await;
                assert_eq!(refusal, Err(Refusal::Damaged));
            }
            "replay" => pair.rot(&pair.ours, ENTRIES - 2),
            _ => {
                let (file, _) = pair.place(&pair.ours, 11);
                pair.ours.disk.wipe(index_of(&pair.ours, &file));
                pair.ours.disk.wipe(file);
            }
        }
        if finder != "read" {
            start(&mut pair.ours).await;
        }
        sleep(PERIOD).await;
        pair.expect_whole().await;
    }
}

#[tokio::test(start_paused = true)]
async fn rot_in_the_file_being_written_is_mended_before_it_costs_the_bookie_its_id() {
    let mut pair = Pair::closed(PERIOD).await;
    let (file, payload) = pair.place(&pair.ours, ENTRIES - 3);
    assert!(file.starts_with(JOURNAL));
    pair.ours.disk.flip_bit(file, 8 * (payload / 4096 * 4096));
    sleep(2 * PERIOD).await;
    pair.expect_whole().await;
}

#[tokio::test(start_paused = true)]
async fn mending_an_open_ledger_neither_fences_it_nor_lowers_what_was_promised() {
    let mut pair = Pair::open(PERIOD).await;
    pair.other.cut_power();
    pair.rot(&pair.ours, 11);
    sleep(2 * PERIOD).await;
    let mut peer = pair.ours.connect().await;
    assert_eq!(peer.probe(pair.ledger.id).await, open(ENTRIES));
    assert_eq!(peer.seek(pair.ledger.id, Seek::Entry(EntryId(11)), ENTRIES).await, Err(Refusal::Damaged));

    start(&mut pair.other).await;
    sleep(PERIOD).await;
    pair.expect_whole().await;
    pair.ours.connect().await.write(pair.ledger.id, ENTRIES..ENTRIES + 1, BYTES).await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_cannot_be_mended_is_not_called_complete_even_after_a_restart() {
    let mut pair = Pair::closed(PERIOD).await;
    pair.other.cut_power();
    let (file, _) = pair.place(&pair.ours, 11);
    pair.rot(&pair.ours, 11);
    sleep(2 * PERIOD).await;
    assert_eq!(pair.copy().await, Copy::Incomplete);

    pair.ours.cut_power();
    start(&mut pair.ours).await;
    for _ in 0..200 {
        assert_eq!(pair.copy().await, Copy::Incomplete);
        sleep(Duration::from_millis(10)).await;
    }
    collect(&pair.ours).await;
    assert!(pair.ours.files("log").contains(&file), "the damaged file has been thrown away");

    start(&mut pair.other).await;
    sleep(PERIOD).await;
    assert_eq!(pair.copy().await, Copy::Complete);
    pair.expect_whole().await;
}

#[tokio::test(start_paused = true)]
async fn what_is_good_in_a_damaged_file_mends_the_other_bookie() {
    let mut pair = Pair::closed(PERIOD).await;
    // Only the index can find the entry that lies behind our bad group header, and that is the one the other lacks.
    let (file, payload) = pair.place(&pair.ours, 12);
    pair.ours.disk.flip_bit(file, 8 * (payload / 4096 * 4096));
    pair.rot(&pair.ours, 11);
    pair.rot(&pair.other, 12);
    sleep(2 * PERIOD).await;
    pair.other.connect().await.check(pair.ledger.id, 0..ENTRIES, BYTES).await;
    pair.expect_whole().await;
}

#[tokio::test(start_paused = true)]
async fn a_damaged_file_that_collection_meets_is_mended_and_the_space_of_deleted_ledgers_returns() {
    let mut pair = Pair::open(Duration::ZERO).await;
    let (kept, dropped) = (pair.ledger.id, pair.ours.open_ledger(pair.id).await);
    let mut peer = pair.ours.connect().await;
    for id in 0..20 {
        peer.write(kept, ENTRIES + id..ENTRIES + id + 1, 1000).await;
        peer.write(dropped.id, id..id + 1, 20_000).await;
    }
    pair.other.connect().await.write(kept, ENTRIES..ENTRIES + 20, 1000).await;
    settle().await;
    let (file, offset) = pair.ours.locate(&entry(kept, ENTRIES + 7, 1000).payload.joined());
    pair.ours.disk.flip_bit(&file, 8 * offset);

    let before = pair.ours.bytes_under("/data");
    pair.ours.delete(&dropped).await;
    collect(&pair.ours).await;
    assert!(!pair.ours.files("log").contains(&file));
    assert!(pair.ours.bytes_under("/data") <= before - 20 * 20_000);
    pair.expect_whole().await;
    pair.ours.connect().await.check(kept, ENTRIES..ENTRIES + 20, 1000).await;
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_step_of_mending_loses_nothing_more() {
    for step in 0.. {
        let mut pair = Pair::closed(Duration::ZERO).await;
        pair.rot(&pair.ours, 11);
        let before = pair.ours.disk.counts().operations;
        pair.ours.disk.cut_power_after(step);
        let _ = pair.ours.connect().await.seek(pair.ledger.id, Seek::Entry(EntryId(11)), ENTRIES).await;
        settle().await;
        let finished = pair.ours.disk.counts().operations < before + step;
        pair.ours.disk.heal();
        pair.ours.cut_power();

        let mut peer = start(&mut pair.ours).await;
        let _ = peer.seek(pair.ledger.id, Seek::Entry(EntryId(11)), ENTRIES).await;
        settle().await;
        pair.expect_whole().await;
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_scrub_gets_through_every_file_though_restarts_come_sooner_than_its_period() {
    let mut pair = Pair::closed(Duration::from_secs(7 * 24 * 3600)).await;
    pair.rot(&pair.ours, 20);
    for _ in pair.ours.files("log") {
        start(&mut pair.ours).await;
        sleep(Duration::from_secs(330)).await;
    }
    pair.expect_whole().await;
}

#[tokio::test(start_paused = true)]
async fn the_scrub_spreads_one_reading_of_the_disk_over_its_period() {
    let pair = Pair::closed(PERIOD).await;
    sleep(PERIOD).await;
    let (stored, before) = (pair.ours.bytes_under("/data") as u64, pair.ours.disk.counts().bytes_read);
    sleep(PERIOD / 4).await;
    assert!(pair.ours.disk.counts().bytes_read - before < stored / 2);
    sleep(PERIOD * 3 / 4).await;
    let read = pair.ours.disk.counts().bytes_read - before;
    assert!((stored * 9 / 10..stored * 3 / 2).contains(&read), "{read} of {stored}");
}

#[tokio::test(start_paused = true)]
async fn a_full_bookie_mends_with_its_reserve() {
    let mut pair = Pair::closed(PERIOD).await;
    pair.ours.disk.set_capacity("/", 64 << 20);
    pair.ours.disk.fill("/", 1 << 20);
    sleep(PERIOD).await;
    let ping = pair.ours.connect().await.call(Call::Ping).await;
    assert!(matches!(ping, Ok(Answer::Health(health)) if health.room == Room::Reserve));
    pair.rot(&pair.ours, 11);
    sleep(2 * PERIOD).await;
    pair.expect_whole().await;
}

#[tokio::test(start_paused = true)]
async fn an_index_from_before_the_damage_does_not_hide_a_loss_after_a_power_cut_at_any_step() {
    for step in 0.. {
        let mut pair = Pair::closed(Duration::ZERO).await;
        pair.other.cut_power();
        // The corrected index goes to the emptier directory, and a start comes upon the old one last.
        pair.ours.config.index_directories.insert(0, "/second".into());
        pair.ours.disk.mount("/second");
        pair.ours.disk.fill(INDEX, pair.ours.disk.free_bytes(INDEX) / 2);
        let mut peer = start(&mut pair.ours).await;
        settle().await;
        pair.rot(&pair.ours, 11);
        let before = pair.ours.disk.counts().operations;
        pair.ours.disk.cut_power_after(step);
        let _ = peer.seek(pair.ledger.id, Seek::Entry(EntryId(11)), ENTRIES).await;
        settle().await;
        let finished = pair.ours.disk.counts().operations < before + step;
        pair.ours.disk.heal();
        pair.ours.cut_power();
        let indexes = pair.ours.files("index");
        let corrected = indexes.iter().any(|index| index.starts_with("/second"));
        assert!(!finished || (corrected && indexes.len() == pair.ours.files("log").len()), "{indexes:?}");

        start(&mut pair.ours).await;
        settle().await;
        assert_eq!(pair.copy().await == Copy::Incomplete, corrected, "after {step} operations");
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_sector_in_a_file_with_no_index_costs_only_its_entry() {
    let mut pair = Pair::closed(Duration::ZERO).await;
    pair.other.cut_power();
    let (file, payload) = pair.place(&pair.ours, 11);
    pair.ours.disk.make_unreadable(&file, payload + BYTES - 1);
    pair.ours.disk.wipe(INDEX);
    let mut peer = start(&mut pair.ours).await;
    settle().await;
    for id in 0..ENTRIES {
        let found = peer.seek(pair.ledger.id, Seek::Entry(EntryId(id)), id + 1).await;
        assert_eq!(found, if id == 11 { Err(Refusal::Damaged) } else { Ok(id) });
    }
}
