//! Frames, batches and numbers that no sound client would send.

use std::io::Write;

use daybook_tests::{Server, batch_of, eventually, fetch_request, produce_request};
use daybook_wire::{MAX_EXPANDED_BYTES, ResponseError::*};

use super::*;

#[test]
fn a_bad_frame_closes_only_its_connection_with_one_line_that_says_why() {
    let server = Server::standalone(&["--topic=t:1"]);
    let mut bystander = server.connect();
    let request = |api: u8, version: u8, body: &[u8]| {
        [&[0, 0, 0, 10 + body.len() as u8, 0, api, 0, version, 0, 0, 0, 1, 0xff, 0xff], body].concat()
    };
    let frames = [
        (i32::MAX.to_be_bytes().to_vec(), "socket.request.max.bytes"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "speaks Kafka's protocol"),
        (vec![0x16, 0x03, 0x01, 0x02, 0x00], "TLS"),
        (vec![0, 0, 0, 2, 0, 3], "shorter than a header"),
        (request(200, 0, &[]), "API key 200"),
        (request(38, 1, &[]), "CreateDelegationToken is not served"),
        (request(0, 2, &[]), "version 2 of Produce"),
        (request(3, 1, &i32::MAX.to_be_bytes()), "bad Metadata request"),
        (request(3, 12, &[0, 0xff, 0xff, 0xff, 0xff, 0x07]), "bad Metadata request"),
    ];
    for (offset, (frame, reason)) in (0..).zip(frames) {
        let mut connection = server.connect();
        let address = format!("{} ", connection.stream().local_addr().unwrap());
        connection.stream().write_all(&frame).unwrap();
        connection.expect_closed();
        assert_eq!(produce(&mut bystander, "t", 0, &batch_of(&["a"])), Ok(offset));

        let lines = eventually("the line in the log", || {
            let log = server.log();
            let lines = log.lines().filter(|line| format!("{line} ").contains(&address));
            Some(lines.map(String::from).collect::<Vec<_>>()).filter(|lines| !lines.is_empty()).ok_or(log)
        });
        assert!(matches!(&lines[..], [line] if line.contains(reason)), "{reason}: {lines:?}");
    }
}

#[test]
fn a_bad_batch_gets_kafkas_code_and_stores_nothing() {
    let server = Server::standalone(&["--topic=t:1"]);
    let sound = batch_of(&["a", "b"]);
    let mut flipped = sound.to_bytes().to_vec();
    *flipped.last_mut().unwrap() ^= 1;
    let lying = Batch::from_stored([patched(&sound, 23, &2_i32.to_be_bytes()), Bytes::new()]).unwrap();
    let bomb = BatchBuilder::new().codec(Codec::Zstd).record(0, None, Some(&vec![0; MAX_EXPANDED_BYTES])).build();

    let faults = [
        (flipped.into(), CorruptMessage, "checksum"),
        (patched(&lying, 57, &3_i32.to_be_bytes()), InvalidRecord, "fewer records"),
        (patched(&sound, 16, &[1]), InvalidRecord, "message format 1"),
        ([sound.to_bytes(), sound.to_bytes()].concat().into(), InvalidRecord, "only one batch"),
        (batch_of(&[vec![0; 2 << 20]]).to_bytes(), MessageTooLarge, "max.message.bytes"),
        (bomb.to_bytes(), MessageTooLarge, "expands"),
    ];
    let mut connection = server.connect();
    for (records, code, reason) in faults {
        let response = connection.call(&raw_produce_request("t", Some(records)), BY_NAME);
        assert_eq!(produced(&response), Err(code), "{reason}");
        let message = response.responses[0].partition_responses[0].error_message.clone().unwrap();
        assert!(message.contains(reason), "{message}");
    }
    assert_eq!(produce(&mut connection, "t", 0, &sound), Ok(0));
}

#[test]
fn extreme_numbers_are_answered_and_harm_nobody() {
    let server = Server::standalone(&["--topic=t:1"]);
    let mut connection = server.connect();
    assert_eq!(produce(&mut connection, "t", 0, &batch_of(&["a"])), Ok(0));
    for (small, large) in [(i32::MIN, i64::MIN), (-7, -7), (i32::MAX, i64::MAX)] {
        let limits =
            fetch_request("t", 0, 0).with_max_bytes(small).with_min_bytes(small.min(1)).with_max_wait_ms(small);
        assert_eq!(base_offsets(&connection.call(&limits, BY_NAME)), [(0, vec![0])]);
        let far = connection.call(&fetch_of("t", [(0, large), (small, 0)]), BY_NAME);
        let errors: Vec<_> = partitions(&far).map(|partition| error(partition.error_code)).collect();
        assert_eq!(errors, [Some(OffsetOutOfRange), Some(UnknownTopicOrPartition)]);

        let expected = if large < 0 { Err(UnsupportedVersion) } else { Ok((-1, -1)) };
        assert_eq!(list_offset(&mut connection, "t", large, 10), expected);
        let request = produce_request("t", small, &stamped(Codec::None, &[large])).with_timeout_ms(small);
        assert_eq!(produced(&connection.call(&request, BY_NAME)), Err(UnknownTopicOrPartition));
        assert_eq!(produce(&mut connection, "t", 0, &stamped(Codec::None, &[large, i64::MAX])), Err(InvalidTimestamp));
    }
    assert_eq!(server.client().values("t", 0), ["a"]);
}
