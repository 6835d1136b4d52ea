//! The bookie protocol as bytes: what is encoded comes back, and what is damaged is refused.

use std::ops::RangeInclusive;

use bytes::{Buf, Bytes};
use daybook_ledger::protocol::{
    self, Answer, Call, CallId, DecodeError, Disk, DiskState, HandshakeError, Health, Holding, Need, Read, Refusal,
    Request, Response, Room, Seek,
};
use daybook_ledger::{BookieId, Entry, EntryError, EntryId, Header, LedgerId, Payload, Position, Stamp};
use daybook_metadata::ClusterId;
use daybook_transport::{Frame, FrameBuilder, Memory, Transport};

const LEDGER: LedgerId = LedgerId(77);

fn entry(id: u32, bytes: usize) -> Entry {
    let payload = Payload([Bytes::from_static(b"head"), vec![id as u8; bytes].into()]);
    let header = Header {
        ledger: LEDGER,
        id: EntryId(id),
        committed: EntryId(1),
        note: EntryId(2),
        start: Position(30),
        end: Position(40),
        stamp: Stamp(-5),
        size: 600,
        payload_length: payload.len() as u32,
        payload_checksum: payload.checksum(),
    };
    Entry { header, payload }
}

fn requests() -> Vec<Request> {
    let read = |from| Call::Read(Read { ledger: LEDGER, from, until: EntryId(9), max_bytes: 100 });
    let calls = [
        Call::Ping,
        Call::Farewell,
        Call::Probe(LEDGER),
        Call::Fence(LEDGER),
        Call::Disks,
        Call::List(LEDGER),
        Call::Fill(vec![entry(3, 5), entry(4, 2000)]),
    ];
    let reads = [Seek::Entry(EntryId(1)), Seek::Position(Position(2)), Seek::Stamp(Stamp(-3)), Seek::Note(EntryId(4))]
        .map(read);
    let calls = calls.into_iter().chain(reads).map(|call| Request::Call(CallId(8), call));
    calls.chain([Request::Add(entry(3, 0), Need::Essential), Request::Add(entry(4, 2000), Need::Ordinary)]).collect()
}

fn responses() -> Vec<Response> {
    let answers = [
        Ok(Answer::Disks(vec![Disk {
            path: "/data".into(),
            used_bytes: 9,
            total_bytes: 10,
            warning_bytes: 8,
            full_bytes: 9,
            state: DiskState::Warning,
        }])),
        Ok(Answer::Ledgers(vec![(LEDGER, Holding { entries: EntryId(2), fenced: false })])),
        Err(Refusal::Full),
        Ok(Answer::Health(Health { room: Room::Reserve, free_bytes: 5, leaving: true })),
        Ok(Answer::Holding(Holding { entries: EntryId(6), fenced: true })),
        Ok(Answer::Entries(vec![entry(3, 5), entry(4, 5)])),
        Err(Refusal::Missing),
        Err(Refusal::Damaged),
        Err(Refusal::Unwritable),
    ];
    let about_adds = [
        Response::Synced { ledger: LEDGER, entries: EntryId(7) },
        Response::Rejected { ledger: LEDGER, refusal: Refusal::Fenced },
    ];
    answers.map(|answer| Response::Answer(CallId(8), answer)).into_iter().chain(about_adds).collect()
}

fn encode<T>(messages: &[T], encode: fn(&T, &mut FrameBuilder)) -> Frame {
    let mut frame = FrameBuilder::default();
    messages.iter().for_each(|message| encode(message, &mut frame));
    frame.finish()
}

fn decode<T>(mut frame: Frame, decode: fn(&mut Frame) -> Result<T, DecodeError>) -> Result<Vec<T>, DecodeError> {
    std::iter::from_fn(|| frame.has_remaining().then(|| decode(&mut frame))).collect()
}

fn joined(mut frame: Frame) -> Bytes {
    frame.copy_to_bytes(frame.remaining())
}

#[test]
fn every_message_comes_back_from_pieces_and_from_one_buffer() {
    let frame = encode(&requests(), Request::encode);
    assert_eq!(decode(joined(frame.clone()).into(), Request::decode), Ok(requests()));
    assert_eq!(decode(frame, Request::decode), Ok(requests()));
    assert_eq!(decode(encode(&responses(), Response::encode), Response::decode), Ok(responses()));
}

#[test]
fn a_message_that_is_cut_short_is_refused() {
    for request in requests() {
        let bytes = joined(encode(&[request], Request::encode));
        (1..bytes.len()).for_each(|cut| assert!(decode(bytes.slice(..cut).into(), Request::decode).is_err()));
    }
    for response in responses() {
        let bytes = joined(encode(&[response], Response::encode));
        (1..bytes.len()).for_each(|cut| assert!(decode(bytes.slice(..cut).into(), Response::decode).is_err()));
    }
}

#[test]
fn a_flipped_bit_is_blamed_on_the_header_or_on_the_payload() {
    let sound = entry(3, 20);
    let bytes = [&sound.header.encode()[..], &sound.payload.joined()].concat();
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let in_payload = EntryError::Payload { ledger: LEDGER, entry: EntryId(3) };
        let expected = if bit / 8 < Header::BYTES { EntryError::Header } else { in_payload };
        assert_eq!(Entry::take(&mut &damaged[..]).and_then(|entry| entry.verify()), Err(expected));
    }
}

#[test]
fn a_list_of_entries_must_be_a_run() {
    for entries in [vec![], vec![entry(3, 1), entry(5, 1)]] {
        let frame = encode(&[Request::Call(CallId(1), Call::Fill(entries))], Request::encode);
        assert_eq!(decode(frame, Request::decode), Err(DecodeError::NotARun));
    }
}

/// What the client and the bookie, which is bookie 1 of cluster 1, each make of a greeting.
async fn shake(versions: RangeInclusive<u16>, cluster: u128, bookie: u64) -> [Result<u16, HandshakeError>; 2] {
    let network = Memory::default();
    let mut listener = network.listen("bookie").await.unwrap();
    let (mut near, mut far) = (network.connect("bookie").await.unwrap(), listener.accept().await.unwrap());
    let greeting = protocol::greet(&mut near, versions, ClusterId(cluster), BookieId(bookie));
    tokio::join!(greeting, protocol::welcome(&mut far, ClusterId(1), BookieId(1))).into()
}

#[tokio::test]
async fn a_peer_that_also_offers_a_newer_version_is_served() {
    assert_eq!(shake(1..=2, 1, 1).await.map(Result::unwrap), [1, 1]);
}

#[tokio::test]
async fn both_sides_name_the_cause_of_a_refusal() {
    for (versions, cluster, bookie, cause) in [
        (2..=2, 1, 1, "2..=2"),
        (1..=1, 2, 1, "00000000000000000000000000000002"),
        (1..=1, 1, 2, "bookie 0000000000000002 was called, but the one at that address is 0000000000000001"),
    ] {
        for side in shake(versions, cluster, bookie).await {
            let message = side.unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
