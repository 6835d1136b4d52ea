//! What the ledger records make a bookie do, and what they do not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use daybook_ledger::EntryId;
use daybook_ledger::protocol::{Refusal, Response, Seek};
use daybook_ledger::record::{Copy, Record};
use daybook_metadata::{
    Changes, Embedded, Error, KeyRange, LeaseId, Outcome, Page, Revision, SharedStore, Store, Txn, Watch, Write,
};
use tokio::time::sleep;

use crate::peer::{adds, fenced, open};
use crate::rig::{JOURNAL, Rig, STRANGER, collect, settle};

#[tokio::test(start_paused = true)]
async fn a_writer_that_slept_through_its_ledgers_deletion_can_add_nothing() {
    for (seed, written) in (0..10).zip([0, 20].into_iter().cycle()) {
        let mut rig = Rig::new(seed);
        rig.config.journal_directories.push("/second".into());
        let mut peer = rig.start().await;
        let ledger = rig.open_ledger(rig.id()).await;
        peer.interleave(&[ledger.id], 0..written, 7000).await;
        rig.delete(&ledger).await;
        // Until no file is left in which the deletion or the horizon was journaled.
        let other = rig.open_ledger(rig.id()).await;
        peer.interleave(&[other.id], 0..20, 7000).await;
        collect(&rig).await;

        let mut peer = rig.reboot().await;
        peer.send(adds(ledger.id, 0..1, 100)).await;
        assert_eq!(peer.next().await, Some(Response::Rejected { ledger: ledger.id, refusal: Refusal::Fenced }));
        assert_eq!((peer.probe(ledger.id).await, peer.fence(ledger.id).await), (fenced(0), fenced(0)));
        assert_eq!(peer.fill(ledger.id, 0..1, 100).await, Err(Refusal::Missing));
        assert_eq!(peer.seek(ledger.id, Seek::Entry(EntryId(0)), 1).await, Err(Refusal::Missing));
    }
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_step_of_a_deletion_neither_revives_the_ledger_nor_shuts_out_another() {
    for step in 0.. {
        let mut finished = false;
        for seed in 0..4 {
            let mut rig = Rig::new(step * 4 + seed);
            rig.config.journal_directories.push("/second".into());
            let mut peer = rig.start().await;
            let (id, doomed) = (rig.id(), rig.open_ledger(rig.id()).await);
            peer.write(doomed.id, 0..1, 100).await;
            settle().await;

            // The horizon must pass the first of these, whose writer has yet to send anything.
            let before = rig.disk.counts().operations;
            rig.disk.cut_power_after(step);
            let waiting = rig.open_ledger(id).await;
            rig.change(&doomed, Record::delete).await;
            settle().await;
            finished = rig.disk.counts().operations < before + step;

            let reported = rig.record(&doomed).await.is_none();
            let mut peer = rig.reboot().await;
            let holding = peer.probe(doomed.id).await;
            assert!(holding == fenced(0) || (holding == open(1) && !reported), "step {step}: {holding:?}");
            peer.write(waiting.id, 0..1, 100).await;
            settle().await;
            assert_eq!((peer.probe(doomed.id).await, rig.record(&doomed).await), (fenced(0), None));
        }
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_bookie_leaves_a_record_only_once_its_deletion_is_synced() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let (first, second) = (rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await);
    peer.write(second.id, 0..1, 100).await;
    rig.delete(&first).await;

    rig.disk.stall(JOURNAL);
    rig.change(&second, |record| record.holders = [(rig.id(), Copy::Drop), (STRANGER, Copy::Complete)].into()).await;
    settle().await;
    assert_eq!(rig.record(&second).await.unwrap().holders.len(), 2);
    rig.disk.heal();
    settle().await;
    assert_eq!(rig.record(&second).await.unwrap().holders, [(STRANGER, Copy::Complete)].into());
}

#[tokio::test(start_paused = true)]
async fn the_horizon_waits_for_the_last_page_of_a_listing() {
    let mut rig = Rig::new(1);
    let id = rig.try_start().await.unwrap();
    rig.stop().await;
    // Keys are random, so both pages have ledgers to create and ledgers to drop.
    let mut ledgers = Vec::new();
    for _ in 0..1200 {
        ledgers.push(rig.open_ledger(id).await);
    }
    let (doomed, kept) = ledgers.split_at(20);
    for ledger in doomed {
        rig.change(ledger, Record::delete).await;
    }

    rig.store = Arc::new(Distant { store: rig.store.clone(), away: Arc::default() });
    let mut peer = rig.start().await;
    settle().await;
    for ledger in kept {
        assert_eq!(peer.probe(ledger.id).await, open(0));
    }
    for ledger in doomed {
        assert_eq!((peer.probe(ledger.id).await, rig.record(ledger).await), (fenced(0), None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_or_unreadable_record_deletes_nothing() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let (missing, unreadable) = (rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await);
    peer.interleave(&[missing.id, unreadable.id], 0..10, 7000).await;
    let mut txn = Txn::new().delete(&missing.key);
    txn.writes.push(Write::Put { key: unreadable.key.clone(), value: "{\"format\":99}".into(), lease: None });
    assert_ne!(rig.store.transact(&txn).await.unwrap(), Outcome::Refused);
    let later = rig.open_ledger(rig.id()).await;
    rig.delete(&later).await;
    collect(&rig).await;

    let mut peer = rig.reboot().await;
    collect(&rig).await;
    peer.check(missing.id, 0..10, 7000).await;
    peer.check(unreadable.id, 0..10, 7000).await;
}

#[tokio::test(start_paused = true)]
async fn below_the_horizon_only_a_record_makes_a_spare_and_that_is_fenced() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let (old, doomed) = (rig.open_ledger(STRANGER).await, rig.open_ledger(rig.id()).await);
    rig.delete(&doomed).await;
    assert_eq!(peer.fill(old.id, 5..8, 100).await, Err(Refusal::Missing));

    let new = rig.open_ledger(STRANGER).await;
    for ledger in [&old, &new] {
        rig.change(ledger, |record| record.holders.extend([(rig.id(), Copy::Incomplete)])).await;
        settle().await;
        assert_eq!(peer.probe(ledger.id).await, fenced(0));
        assert_eq!(peer.fill(ledger.id, 5..8, 100).await, Ok(fenced(0)));
        rig.close(ledger, 8).await;
        settle().await;
        assert_eq!(rig.record(ledger).await.unwrap().holders[&rig.id()], Copy::Incomplete);
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_was_dropped_does_not_show_through_the_next() {
    // The first copy lies in sealed files, or in the file that the second goes into.
    for count in [20, 3] {
        let mut rig = Rig::new(1);
        let mut peer = rig.start().await;
        let (id, ledger, neighbour) = (rig.id(), rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await);
        peer.interleave(&[ledger.id, neighbour.id], 0..count, 2000).await;
        rig.change(&ledger, |record| record.holders = [(id, Copy::Drop), (STRANGER, Copy::Complete)].into()).await;
        settle().await;
        rig.change(&ledger, |record| record.holders.extend([(id, Copy::Incomplete)])).await;
        settle().await;

        // A member once more, but its writer has been told that the ledger is fenced.
        assert_eq!(peer.probe(ledger.id).await, fenced(0));
        assert_eq!(peer.fill(ledger.id, 0..2, 55).await, Ok(fenced(2)));
        for _ in 0..2 {
            assert_eq!(peer.read(ledger.id, Seek::Entry(EntryId(0)), 99, 1 << 20).await.unwrap().len(), 2);
            peer.check(ledger.id, 0..2, 55).await;
            collect(&rig).await;
            peer = rig.reboot().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_lagging_member_calls_its_copy_complete_once_it_has_synced_every_entry() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let (id, ledger) = (rig.id(), rig.open_ledger(rig.id()).await);
    peer.write(ledger.id, 0..3, 100).await;
    rig.close(&ledger, 5).await;
    settle().await;
    rig.disk.stall(JOURNAL);
    peer.send(adds(ledger.id, 3..5, 100)).await;
    settle().await;
    assert_eq!(rig.record(&ledger).await.unwrap().holders[&id], Copy::Incomplete);

    rig.disk.heal();
    settle().await;
    assert_eq!(rig.record(&ledger).await.unwrap().holders[&id], Copy::Complete);
}

#[tokio::test(start_paused = true)]
async fn records_of_other_bookies_cost_no_write_and_neither_does_a_restart() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let own = rig.open_ledger(rig.id()).await;
    peer.write(own.id, 0..1, 100).await;
    settle().await;
    let before = rig.disk.counts().bytes_written;
    for _ in 0..20 {
        let ledger = rig.open_ledger(STRANGER).await;
        rig.change(&ledger, Record::delete).await;
        settle().await;
    }
    rig.close(&own, 1).await;
    rig.reboot().await;
    settle().await;
    assert_eq!(rig.disk.counts().bytes_written, before);
}

#[tokio::test(start_paused = true)]
async fn the_bookie_serves_while_metadata_is_away_and_catches_up_after() {
    let store = Arc::new(Embedded::in_memory());
    let away = Arc::new(AtomicBool::new(false));
    let mut rig = Rig::new(1);
    rig.store = Arc::new(Distant { store: store.clone(), away: away.clone() });
    let mut peer = rig.start().await;
    rig.store = store;
    let (id, lagging, doomed) = (rig.id(), rig.open_ledger(rig.id()).await, rig.open_ledger(rig.id()).await);
    settle().await;
    rig.close(&lagging, 2).await;
    settle().await;

    away.store(true, Ordering::Relaxed);
    rig.change(&doomed, Record::delete).await;
    peer.write(lagging.id, 0..2, 100).await;
    let unseen = rig.open_ledger(id).await.id;
    peer.interleave(&[unseen], 0..20, 7000).await;
    collect(&rig).await;
    peer.check(unseen, 0..20, 7000).await;
    assert_eq!(peer.fence(unseen).await, fenced(20));
    assert_eq!(rig.record(&lagging).await.unwrap().holders[&id], Copy::Incomplete);
    assert_eq!(rig.health.death(), None);

    away.store(false, Ordering::Relaxed);
    settle().await;
    assert_eq!(rig.record(&lagging).await.unwrap().holders[&id], Copy::Complete);
    assert_eq!(rig.record(&doomed).await, None);
}

/// A store that takes time to list, and can be out of reach.
struct Distant {
    store: SharedStore,
    away: Arc<AtomicBool>,
}

struct DistantWatch {
    watch: Box<dyn Watch>,
    away: Arc<AtomicBool>,
    held: Option<Result<Changes, Error>>,
}

impl Distant {
    fn reach(&self) -> Result<&SharedStore, Error> {
        if self.away.load(Ordering::Relaxed) { Err(Error::Unavailable("away".into())) } else { Ok(&self.store) }
    }
}

#[async_trait]
impl Store for Distant {
    async fn range(&self, range: &KeyRange, limit: usize, at: Option<Revision>) -> Result<Page, Error> {
        sleep(Duration::from_millis(10)).await;
        self.reach()?.range(range, limit, at).await
    }

    async fn transact(&self, txn: &Txn) -> Result<Outcome, Error> {
        self.reach()?.transact(txn).await
    }

    fn watch(&self, prefix: &str, after: Revision) -> Box<dyn Watch> {
        Box::new(DistantWatch { watch: self.store.watch(prefix, after), away: self.away.clone(), held: None })
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, Error> {
        self.reach()?.grant(ttl).await
    }

    async fn renew(&self, lease: LeaseId) -> Result<(), Error> {
        self.reach()?.renew(lease).await
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), Error> {
        self.reach()?.revoke(lease).await
    }
}

#[async_trait]
impl Watch for DistantWatch {
    async fn next(&mut self) -> Result<Changes, Error> {
        if self.held.is_none() {
            self.held = Some(self.watch.next().await);
        }
        while self.away.load(Ordering::Relaxed) {
            sleep(Duration::from_secs(1)).await;
        }
        self.held.take().unwrap()
    }
}
