//! What a client and a bookie say to each other: the handshake, requests, responses and the entries in them.

use std::fmt::Debug;

use bytes::{Buf, Bytes};
use daybook_ledger::protocol::{
    self, Answer, Call, CallId, DecodeError, Disk, DiskState, Health, Holding, Need, Refusal, Request, Response, Room,
    VERSIONS,
};
use daybook_ledger::{BookieId, EntryId, LedgerId};
use daybook_metadata::ClusterId;
use daybook_transport::{Connection, Frame, FrameBuilder, Memory, Transport};

use super::machine::{self, DISK, LEDGERS, Running, entry};
use super::sums;
use crate::targets::{input, simulate};

// What the first byte says that the frame after it holds.
const REQUESTS: u8 = 0;
const RESPONSES: u8 = 1;
const HELLO: u8 = 2;
/// Requests that a bookie is to act on.
const SERVED: u8 = 3;

const CLUSTER: ClusterId = ClusterId(5);
const BOOKIE: BookieId = BookieId(6);

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let (ledger, fresh) = (LEDGERS[0], LedgerId(20));
    let (entries, holding) = (vec![entry(ledger, 8), entry(ledger, 9)], Holding { entries: EntryId(3), fenced: true });
    let calls = [Call::Farewell, Call::Probe(ledger), Call::Fence(fresh), Call::Fill(entries.clone()), Call::Disks];
    let calls = calls.into_iter().chain([Call::List(ledger)]).chain(machine::reads(ledger).map(Call::Read));
    let adds = [Request::Add(entry(ledger, 7), Need::Ordinary), Request::Add(entry(fresh, 0), Need::Essential)];
    let requests = calls.map(|call| Request::Call(CallId(1), call)).chain(adds).map(|it| machine::frame([it]));

    let answers = [
        Ok(Answer::Health(Health { room: Room::Reserve, free_bytes: 1, leaving: true })),
        Ok(Answer::Holding(holding)),
        Ok(Answer::Entries(entries)),
        Ok(Answer::Disks(vec![Disk {
            path: "/".into(),
            used_bytes: 1,
            total_bytes: 2,
            warning_bytes: 1,
            full_bytes: 1,
            state: DiskState::Full,
        }])),
        Ok(Answer::Ledgers(vec![(ledger, holding)])),
        Err(Refusal::Missing),
    ];
    let others =
        [Response::Synced { ledger, entries: EntryId(1) }, Response::Rejected { ledger, refusal: Refusal::Full }];
    let responses = answers.into_iter().map(|answer| Response::Answer(CallId(1), answer)).chain(others);

    let hello = simulate(async {
        let (mut client, mut bookie) = connect().await;
        tokio::spawn(async move { protocol::greet(&mut client, VERSIONS, CLUSTER, BOOKIE).await });
        bookie.receiver.receive(usize::MAX).await.unwrap().unwrap()
    });
    let frames = requests.flat_map(|frame| [(REQUESTS, frame.clone()), (SERVED, frame)]);
    let frames = frames.chain(responses.map(|it| (RESPONSES, encoded(&it, Response::encode)))).chain([(HELLO, hello)]);
    frames.map(|(kind, mut frame)| input(&[kind], [sums::mark(&frame.copy_to_bytes(frame.remaining()))])).collect()
}

pub(crate) fn run(input: &[u8]) -> bool {
    let [kind, ref rest @ ..] = *input else { return false };
    let frame = Frame::from(Bytes::from(sums::fill(rest)));
    match kind {
        REQUESTS => survive(frame, Request::decode, Request::encode),
        RESPONSES => survive(frame, Response::decode, Response::encode),
        HELLO => simulate(shake_hands(frame)),
        SERVED => serve(frame),
        _ => false,
    }
}

/// Each message that is accepted must mean the same when it is sent again.
fn survive<T: Debug + Eq>(
    mut frame: Frame,
    decode: fn(&mut Frame) -> Result<T, DecodeError>,
    encode: fn(&T, &mut FrameBuilder),
) -> bool {
    while frame.has_remaining() {
        let Ok(message) = decode(&mut frame) else { return false };
        let mut again = encoded(&message, encode);
        assert_eq!((decode(&mut again), again.remaining()), (Ok(message), 0));
    }
    true
}

fn encoded<T>(message: &T, encode: fn(&T, &mut FrameBuilder)) -> Frame {
    let mut frame = FrameBuilder::default();
    encode(message, &mut frame);
    frame.finish()
}

/// A hello is the same both ways, so a bookie and a client must come to the same verdict on it.
async fn shake_hands(hello: Frame) -> bool {
    let (mut client, mut bookie) = connect().await;
    client.sender.send(hello.clone()).await.unwrap();
    bookie.sender.send(hello).await.unwrap();
    let version = protocol::welcome(&mut bookie, CLUSTER, BOOKIE).await.ok();
    assert_eq!(protocol::greet(&mut client, VERSIONS, CLUSTER, BOOKIE).await.ok(), version);
    version.inspect(|version| assert!(VERSIONS.contains(version))).is_some()
}

async fn connect() -> (Connection, Connection) {
    let network = Memory::default();
    let mut listener = network.listen("bookie").await.unwrap();
    (network.connect("bookie").await.unwrap(), listener.accept().await.unwrap())
}

/// A bookie closes the connection if, and only if, it cannot decode a request. No request makes it lose an entry.
fn serve(frame: Frame) -> bool {
    let (disk, sound) = (DISK.duplicate(1), survive(frame.clone(), Request::decode, Request::encode));
    simulate(async {
        let mut running = Running::start(&disk).await.unwrap();
        running.send(frame).await;
        assert_eq!(running.call(Call::Probe(LEDGERS[0])).await.is_some(), sound);
        assert_eq!(running.read_all(|_| {}).await, sound);
    });
    sound
}
