//! The handshake, bad input, and peers or disks that do not keep up.

use std::time::Duration;

use bytes::Bytes;
use daybook_ledger::protocol::{
    Answer, Call, CallId, HandshakeError, Read, Request, Response, Room, Seek, VERSIONS, greet,
};
use daybook_ledger::{EntryId, LedgerId};
use daybook_metadata::ClusterId;
use daybook_transport::{FrameBuilder, Transport};
use tokio::time::{Instant, timeout};

use crate::peer::{Peer, adds, open, synced};
use crate::rig::{JOURNAL, Rig, settle};

const A: LedgerId = LedgerId(1000);

fn reads(count: u64) -> impl Iterator<Item = Request> {
    let read = Read { ledger: A, from: Seek::Entry(EntryId(0)), until: EntryId(1), max_bytes: 1 << 20 };
    (0..count).map(move |call| Request::Call(CallId(1000 + call), Call::Read(read)))
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_also_offers_a_newer_version_is_served() {
    let mut rig = Rig::new(1);
    rig.start().await;
    let mut connection = rig.network.connect("bookie").await.unwrap();
    let versions = *VERSIONS.start()..=VERSIONS.end() + 1;
    assert_eq!(greet(&mut connection, versions, rig.cluster().await, rig.id()).await.unwrap(), *VERSIONS.end());
    Peer::new(connection).write(A, 0..1, 100).await;
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_offers_only_a_newer_version_is_refused_by_name() {
    let mut rig = Rig::new(1);
    rig.start().await;
    let mut connection = rig.network.connect("bookie").await.unwrap();
    let newer = VERSIONS.end() + 1;
    let error = greet(&mut connection, newer..=newer, rig.cluster().await, rig.id()).await.unwrap_err();
    assert!(matches!(&error, HandshakeError::Version { theirs, .. } if *theirs == VERSIONS), "{error}");
    assert!(connection.receiver.receive(100).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_peer_of_another_cluster_or_one_that_says_nothing_is_turned_away() {
    let mut rig = Rig::new(1);
    rig.start().await;
    let mut foreign = rig.network.connect("bookie").await.unwrap();
    let greeting = greet(&mut foreign, VERSIONS, ClusterId(1), rig.id()).await;
    assert!(matches!(greeting, Err(HandshakeError::Cluster { .. })));
    assert!(foreign.receiver.receive(100).await.unwrap().is_none());

    let (mut silent, started) = (rig.network.connect("bookie").await.unwrap(), Instant::now());
    assert!(silent.receiver.receive(100).await.unwrap().is_none());
    assert_eq!(started.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_frame_closes_only_its_connection() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    let false_count = [&[1][..], &[0; 8], &[4], &[0xff; 8]].concat();
    for garbage in [vec![9], vec![0; 30], vec![0; 200], false_count] {
        let mut connection = rig.connect().await.connection;
        connection.sender.send(Bytes::from(garbage).into()).await.unwrap();
        let started = Instant::now();
        assert!(connection.receiver.receive(100).await.unwrap().is_none());
        assert!(started.elapsed().is_zero());
    }
    peer.write(A, 0..1, 100).await;
}

#[tokio::test(start_paused = true)]
async fn a_stalled_journal_holds_the_sender_back_and_still_answers_pings() {
    let mut rig = Rig::new(1);
    rig.config.queue_bytes = 100_000;
    let mut peer = rig.start().await;
    rig.disk.stall(JOURNAL);
    let mut sent = 0;
    loop {
        let mut frame = FrameBuilder::default();
        adds(A, sent..sent + 1, 10_000).for_each(|add| add.encode(&mut frame));
        if timeout(Duration::from_secs(1), peer.connection.sender.send(frame.finish())).await.is_err() {
            break;
        }
        sent += 1;
        // Nine fit in the queue, one waits for room, and the transport holds eight.
        assert!(sent <= 18, "nothing holds the sender back");
    }
    assert!(
        matches!(rig.connect().await.call(Call::Ping).await, Ok(Answer::Health(health)) if health.room == Room::Plenty)
    );

    rig.disk.heal();
    while peer.next().await.expect("not all was acknowledged") != synced(A, sent) {}
    // An entry larger than the whole queue goes through alone.
    peer.write(A, sent..sent + 1, 200_000).await;
}

#[tokio::test(start_paused = true)]
async fn an_add_does_not_wait_for_the_reads_before_it() {
    let mut rig = Rig::new(1);
    let mut peer = rig.start().await;
    peer.write(A, 0..1, 100).await;
    peer.send(reads(2000).chain(adds(A, 1..2, 100))).await;
    let mut answers = 0;
    while matches!(peer.next().await.unwrap(), Response::Answer(..)) {
        answers += 1;
    }
    assert!(answers < 200, "the acknowledgement came after {answers} answers");
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_reads_no_answers_costs_little_starves_nobody_and_is_cut_off() {
    let mut rig = Rig::new(1);
    rig.config.read_bytes = 8 << 20;
    let mut peer = rig.start().await;
    peer.write(A, 0..1, 100).await;
    let mut deaf = rig.connect().await;
    let before = rig.disk.counts().reads;
    deaf.send(reads(500)).await;
    settle().await;
    // The transport holds eight answers, and the connection's share of the memory two.
    assert_eq!(rig.disk.counts().reads - before, 10);
    peer.check(A, 0..1, 100).await;
    assert_eq!(peer.probe(A).await, open(1));

    tokio::time::sleep(Duration::from_secs(60)).await;
    assert!(deaf.connection.sender.send(Bytes::new().into()).await.is_err());
}
