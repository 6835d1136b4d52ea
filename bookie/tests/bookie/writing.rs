//! Adds, fences and fills: what is accepted, and when it is answered.

use std::time::Duration;

use daybook_bookie::Fault;
use daybook_ledger::protocol::{Answer, Call, CallId, Health, Need, Refusal, Request, Response, Room};
use daybook_ledger::{LedgerId, Payload};
use tokio::time::{Instant, sleep};

use crate::peer::{adds, entry, fenced, open, synced};
use crate::rig::{INDEX, JOURNAL, LEDGERS, Rig, collect, settle};

const A: LedgerId = LedgerId(1000);
const B: LedgerId = LedgerId(1001);

#[tokio::test(start_paused = true)]
async fn an_entry_is_synced_before_it_is_acknowledged() {
    for seed in 0..20 {
        let mut rig = Rig::new(seed);
        let mut peer = rig.start().await;
        for id in 0..5 {
            peer.write(A, id..id + 1, 3000).await;
            peer = rig.reboot().await;
            assert_eq!(peer.probe(A).await, open(id + 1), "seed {seed}");
        }
        peer.check(A, 0..5, 3000).await;
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_entry_that_extends_the_prefix_is_taken() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.send(adds(A, 1..2, 100)).await;
    peer.write(A, 0..2, 100).await;
    peer.send(adds(A, 3..5, 100).chain(adds(A, 1..2, 999))).await;
    assert_eq!(peer.next().await, None);
    assert_eq!(peer.probe(A).await, open(2));

    peer.write(A, 1..4, 100).await;
    let mut peer = rig.reboot().await;
    assert_eq!(peer.probe(A).await, open(4));
    peer.check(A, 0..4, 100).await;
}

#[tokio::test(start_paused = true)]
async fn a_payload_that_fails_its_checksum_is_not_stored() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.write(A, 0..1, 100).await;
    let mut bad = entry(A, 1, 100);
    bad.payload = Payload::from(bytes::Bytes::from(vec![0; 100]));

    peer.send([Request::Add(bad.clone(), Need::Ordinary), Request::Add(entry(A, 2, 100), Need::Ordinary)]).await;
    assert_eq!(peer.next().await, Some(Response::Rejected { ledger: A, refusal: Refusal::Damaged }));
    assert_eq!(peer.call(Call::Fill(vec![bad])).await, Err(Refusal::Damaged));
    assert_eq!(peer.probe(A).await, open(1));
}

#[tokio::test(start_paused = true)]
async fn a_fence_is_synced_before_it_is_answered() {
    for seed in 0..20 {
        let mut rig = Rig::new(seed);
        let mut peer = rig.start().await;
        peer.write(A, 0..2, 100).await;
        assert_eq!(peer.fence(A).await, fenced(2));
        assert_eq!(rig.reboot().await.fence(B).await, fenced(0));

        let mut peer = rig.reboot().await;
        peer.send(adds(A, 2..4, 100).chain(adds(B, 0..1, 100))).await;
        let rejected = |ledger| Response::Rejected { ledger, refusal: Refusal::Fenced };
        assert_eq!(peer.frame().await, [rejected(A), rejected(B)], "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fence_counts_and_waits_for_every_entry_accepted_before_it() {
    let mut rig = Rig::new(1);
    let mut writer = rig.start().await;
    let (mut first, mut second) = (rig.connect().await, rig.connect().await);
    rig.disk.stall(JOURNAL);
    writer.send(adds(A, 0..3, 100)).await;
    settle().await;
    first.send([Request::Call(CallId(1), Call::Fence(A))]).await;
    settle().await;
    // Neither has anything of its own to write, and both must wait all the same.
    second.send([Request::Call(CallId(1), Call::Fence(A)), Request::Call(CallId(2), Call::Probe(A))]).await;
    writer.send(adds(A, 3..4, 100)).await;
    assert_eq!((writer.next().await, first.next().await, second.next().await), (None, None, None));

    rig.disk.heal();
    let answer = |call| Response::Answer(CallId(call), Ok(Answer::Holding(fenced(3))));
    assert_eq!(first.frame().await, [answer(1)]);
    assert_eq!(second.frame().await, [answer(1), answer(2)]);
    assert_eq!(writer.next().await, Some(synced(A, 3)));
    assert_eq!(writer.next().await, Some(Response::Rejected { ledger: A, refusal: Refusal::Fenced }));
}

#[tokio::test(start_paused = true)]
async fn a_fill_fences_from_its_first_byte_and_may_leave_gaps() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    assert_eq!(peer.fill(A, 20..30, 5000).await, Ok(fenced(0)));
    let mut peer = rig.reboot().await;
    assert_eq!(peer.probe(A).await, fenced(0));
    peer.check(A, 20..30, 5000).await;

    assert_eq!(peer.fill(A, 0..15, 5000).await, Ok(fenced(15)));
    settle().await;
    let mut peer = rig.reboot().await;
    assert_eq!(peer.fill(A, 10..25, 5000).await, Ok(fenced(30)));
    collect(&rig).await;
    rig.reboot().await.check(A, 0..30, 5000).await;
}

#[tokio::test(start_paused = true)]
async fn all_that_waits_shares_one_write_one_sync_and_one_frame() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 1 << 20;
    let mut peer = rig.start().await;
    let mut other = rig.connect().await;
    settle().await;
    rig.disk.stall(JOURNAL);
    other.send(adds(LedgerId(7), 0..1, 10)).await;
    settle().await;
    for id in 0..50 {
        peer.send(adds(B, id..id + 1, 200).chain(adds(A, id..id + 1, 200))).await;
    }
    settle().await;

    let before = rig.disk.counts();
    rig.disk.heal();
    assert_eq!(peer.frame().await, [synced(A, 50), synced(B, 50)]);
    // The group that was held up, and one for all the rest.
    assert_eq!(rig.disk.counts().syncs - before.syncs, 2);
    assert_eq!(rig.disk.counts().bytes_written - before.bytes_written, 4096 + 7 * 4096);
}

#[tokio::test(start_paused = true)]
async fn an_idle_journal_writes_one_empty_group_and_then_nothing() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    settle().await;
    let started = Instant::now();
    peer.write(A, 0..1, 10_000).await;
    // The simulated disk takes up to 2 ms for a write, and as much for a sync.
    assert!(started.elapsed() <= Duration::from_millis(4));

    let before = rig.disk.counts();
    sleep(Duration::from_millis(95)).await;
    assert_eq!(rig.disk.counts(), before);
    sleep(Duration::from_millis(15)).await;
    let marked = rig.disk.counts();
    assert_eq!((marked.syncs, marked.bytes_written), (before.syncs + 1, before.bytes_written + 4096));

    assert_eq!(peer.probe(A).await, open(1));
    sleep(Duration::from_secs(3600)).await;
    assert_eq!(rig.disk.counts(), marked);
}

#[tokio::test(start_paused = true)]
async fn a_block_that_holds_an_acknowledged_entry_is_never_written_again() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    for id in 0..100 {
        peer.interleave(&[A, B], id..id + 1, 77).await;
        match id % 20 {
            5 => peer = rig.reboot().await,
            10 => peer = rig.start().await,
            15 => collect(&rig).await,
            _ => {}
        }
    }
    peer.check(A, 0..100, 77).await;
    assert_eq!(rig.disk.counts().overwrites, 0);
}

#[tokio::test(start_paused = true)]
async fn large_entries_reach_the_disk_once() {
    let mut rig = Rig::new(1);
    rig.config.file_bytes = 2 << 20;
    let mut peer = rig.start().await;
    peer.interleave(&[A], 0..100, 100_000).await;
    collect(&rig).await;

    assert_eq!(rig.files("log").len(), 4);
    let written = rig.disk.counts().bytes_written;
    assert!(written < 10_000_000 * 105 / 100, "{written} bytes were written");
    // The space reserved past the end of each sealed file has been given back.
    assert!(rig.bytes_under(LEDGERS) < 4 * ((2 << 20) + 110_000));
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_has_failed_once_acknowledges_nothing_more() {
    for (seed, fault) in (0..20).zip([Fault::Write, Fault::Sync].into_iter().cycle()) {
        let mut rig = Rig::new(seed);
        let mut peer = rig.start().await;
        peer.write(A, 0..2, 3000).await;
        settle().await;
        rig.disk.fail(JOURNAL, fault);
        peer.send(adds(A, 2..3, 3000)).await;
        let unwritable = Some(Response::Rejected { ledger: A, refusal: Refusal::Unwritable });
        assert_eq!(peer.next().await, unwritable);
        assert_eq!(rig.health.death().unwrap().part.split('/').next(), Some("the journal in "));

        rig.disk.heal();
        let before = rig.disk.counts().operations;
        peer.send(adds(A, 3..4, 3000)).await;
        assert_eq!(peer.next().await, unwritable);
        assert_eq!(peer.call(Call::Probe(A)).await, Err(Refusal::Unwritable));
        assert_eq!(peer.call(Call::Fence(A)).await, Err(Refusal::Unwritable));
        assert!(matches!(peer.call(Call::Ping).await, Ok(Answer::Health(Health { room: Room::None, .. }))));
        peer.check(A, 0..2, 3000).await;
        collect(&rig).await;
        assert_eq!(rig.disk.counts().operations, before);

        rig.reboot().await.check(A, 0..2, 3000).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_directory_takes_nothing_more_while_its_fellows_go_on() {
    for (own_device, fault) in [(false, Fault::Sync), (true, Fault::Sync), (true, Fault::Write)] {
        let mut rig = Rig::new(1);
        rig.config.ledger_directories.push("/bad/ledgers".into());
        rig.config.index_directories.push("/bad/index".into());
        if own_device {
            rig.disk.mount(JOURNAL);
        }
        let mut peer = rig.start().await;
        rig.disk.fail("/bad", fault);
        peer.interleave(&[A], 0..20, 20_000).await;
        settle().await;
        rig.disk.heal();
        let left = rig.disk.files("/bad");
        peer.interleave(&[A], 20..40, 20_000).await;
        settle().await;

        assert_eq!(rig.disk.files("/bad"), left);
        assert_eq!(rig.health.death(), None);
        peer.check(A, 0..40, 20_000).await;
        rig.reboot().await.check(A, 0..40, 20_000).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_failure_of_the_only_ledger_or_index_directory_ends_the_process() {
    for directory in [LEDGERS, INDEX] {
        let mut rig = Rig::new(1);
        let mut peer = rig.start().await;
        rig.disk.fail(directory, Fault::Sync);
        peer.write(A, 0..4, 20_000).await;
        settle().await;
        assert!(rig.health.death().unwrap().reason.contains(directory));
        rig.reboot().await.check(A, 0..4, 20_000).await;
    }
}
