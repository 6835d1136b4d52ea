//! ListOffsets, OffsetForLeaderEpoch, and the leader epochs that clients send.

use daybook_tests::{Server, fetch_request, now_ms};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::OffsetForLeaderEpochRequest;
use daybook_wire::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};

use super::*;

const NOTHING: Result<(i64, i64), ResponseError> = Ok((-1, -1));

#[test]
fn every_version_finds_offsets_by_time_and_by_place() {
    let mut server = Server::standalone(&["--topic=t:1", "--topic=empty:1"]);
    let at = now_ms() - 1000;
    for (codec, deltas) in [(Codec::None, [10, 30, 20]), (Codec::Gzip, [25, 90, 90]), (Codec::Zstd, [40, 50, 60])] {
        server.client().produce_batch("t", 0, &stamped(codec, &deltas.map(|delta| at + delta))).unwrap();
    }
    for _ in ["in an open ledger", "in a closed one"] {
        let [_, mut connection] = ["empty", "t"].map(|topic| server.client().leader(topic, 0).1);
        for version in 1..=10 {
            let mut find = |topic, timestamp| list_offset(&mut connection, topic, timestamp, version);
            let since = |first, answer| if version >= first { answer } else { Err(UnsupportedVersion) };
            assert_eq!(find("t", EARLIEST), Ok((0, -1)));
            assert_eq!(find("t", LATEST), Ok((9, -1)));
            assert_eq!(find("t", 0), Ok((0, at + 10)));
            assert_eq!(find("t", at + 20), Ok((1, at + 30)));
            assert_eq!(find("t", at + 50), Ok((4, at + 90)));
            assert_eq!(find("t", at + 91), NOTHING);
            assert_eq!(find("t", -3), since(7, Ok((4, at + 90))), "the largest timestamp");
            assert_eq!(find("t", -4), since(8, Ok((0, -1))), "the earliest local offset");
            assert_eq!(find("t", -5), since(9, NOTHING), "the latest tiered offset");
            assert_eq!([LATEST, 0, -3].map(|place| find("empty", place)), [Ok((0, -1)), NOTHING, since(7, NOTHING)]);
            assert_eq!(find("absent", LATEST), Err(UnknownTopicOrPartition));
        }
        server.restart();
    }
}

/// An exporter asks this of every partition at every scrape.
#[test]
fn the_earliest_and_latest_offsets_are_not_read_from_a_bookie() {
    let mut server = Server::standalone(&["--topic=t:1"]);
    server.client().produce("t", 0, &["a", "b"]);
    server.restart();
    let (_, mut connection) = server.client().leader("t", 0);
    let bytes_read = || server.metric("daybook_ledger_read_bytes_total");
    let before = bytes_read();
    assert!(before > 0.0, "the takeover's reads are counted");
    assert_eq!(
        [EARLIEST, LATEST].map(|place| list_offset(&mut connection, "t", place, 10)),
        [Ok((0, -1)), Ok((2, -1))]
    );
    assert_eq!(bytes_read(), before);
}

#[test]
fn a_partition_that_is_listed_twice_is_refused() {
    let server = Server::standalone(&["--topic=t:2"]);
    let mut request = list_offsets_request("t", LATEST);
    let first = request.topics[0].partitions[0].clone();
    request.topics[0].partitions.extend([first.clone().with_partition_index(1), first]);
    let answers = server.connect().call(&request, 10).topics.remove(0).partitions;
    let errors: Vec<_> = answers.iter().map(|answer| error(answer.error_code)).collect();
    assert_eq!(errors, [Some(InvalidRequest), None]);
}

/// As sarama 1.43 sends them.
#[test]
fn batches_that_give_no_largest_timestamp_are_found_by_time_and_stored_once() {
    let mut server = Server::standalone(&["--topic=t:1"]);
    let at = now_ms() - 1000;
    let requests = [(0, Codec::None), (2, Codec::Snappy)].map(|(sequence, codec)| {
        let batch = BatchBuilder::new().codec(codec).producer(1, 0, sequence);
        let batch = batch.record(at + i64::from(sequence), None, None).record(at + i64::from(sequence) + 1, None, None);
        raw_produce_request("t", Some(patched(&batch.build(), 35, &(-1_i64).to_be_bytes())))
    });
    for _ in ["sent", "sent again after a crash"] {
        let (_, mut connection) = server.client().leader("t", 0);
        assert_eq!(requests.each_ref().map(|request| produced(&connection.call(request, BY_NAME))), [Ok(0), Ok(2)]);
        for offset in 0..4 {
            assert_eq!(list_offset(&mut connection, "t", at + offset, 10), Ok((offset, at + offset)));
        }
        assert_eq!(list_offset(&mut connection, "t", LATEST, 10), Ok((4, -1)));
        server.restart();
    }
}

/// The server after writing two records in one epoch, none in the next and one in the third, with those epochs.
fn three_epochs() -> (Server, [i32; 3]) {
    let mut server = Server::standalone(&["--topic=t:1"]);
    let epochs = [&["a", "b"][..], &[], &["c"]].map(|values| {
        server.restart();
        server.client().leader("t", 0);
        if !values.is_empty() {
            server.client().produce("t", 0, values);
        }
        server.client().metadata(&["t"]).topics[0].partitions[0].leader_epoch
    });
    assert!(epochs[0] < epochs[1] && epochs[1] < epochs[2], "{epochs:?}");
    (server, epochs)
}

fn epoch_request(epoch: i32, current: i32) -> OffsetForLeaderEpochRequest {
    let partition = OffsetForLeaderPartition::default().with_leader_epoch(epoch).with_current_leader_epoch(current);
    let topic = OffsetForLeaderTopic::default().with_topic(topic_name("t")).with_partitions(vec![partition]);
    OffsetForLeaderEpochRequest::default().with_topics(vec![topic])
}

#[test]
fn every_epoch_up_to_the_present_has_an_end() {
    let (server, [first, second, third]) = three_epochs();
    let mut connection = server.connect();
    for version in 2..=4 {
        let mut end_of = |epoch| {
            let answer = connection.call(&epoch_request(epoch, third), version).topics.remove(0).partitions.remove(0);
            assert_eq!(error(answer.error_code), None);
            (answer.leader_epoch, answer.end_offset)
        };
        assert_eq!(end_of(0), (0, 0));
        assert_eq!(end_of(first), (first, 2));
        assert_eq!(end_of(second), (first, 2));
        assert_eq!(end_of(third), (third, 3));
        assert_eq!(end_of(third + 1), (-1, -1));
    }
    let epochs: Vec<_> = server.client().fetch("t", 0, 0).unwrap().iter().map(Batch::leader_epoch).collect();
    assert_eq!(epochs, [first, third]);
    let mut epoch_of =
        |place| connection.call(&list_offsets_request("t", place), 4).topics[0].partitions[0].leader_epoch;
    assert_eq!([epoch_of(EARLIEST), epoch_of(0), epoch_of(LATEST)], [first, first, third]);
}

#[test]
fn a_client_in_another_epoch_is_told_which_of_them_is_behind() {
    let (server, [first, _, present]) = three_epochs();
    let mut connection = server.connect();
    for (epoch, expected) in
        [(first, Some(FencedLeaderEpoch)), (present, None), (present + 1, Some(UnknownLeaderEpoch))]
    {
        let (mut fetch, mut list) = (fetch_request("t", 0, 0), list_offsets_request("t", LATEST));
        fetch.topics[0].partitions[0].current_leader_epoch = epoch;
        list.topics[0].partitions[0].current_leader_epoch = epoch;
        let codes = [
            connection.call(&fetch, BY_NAME).responses[0].partitions[0].error_code,
            connection.call(&list, 10).topics[0].partitions[0].error_code,
            connection.call(&epoch_request(first, epoch), 4).topics[0].partitions[0].error_code,
        ];
        assert_eq!(codes.map(error), [expected; 3]);
    }

    let mut overran = fetch_request("t", 0, 3);
    overran.topics[0].partitions[0].last_fetched_epoch = first;
    let diverging = connection.call(&overran, BY_NAME).responses.remove(0).partitions.remove(0).diverging_epoch;
    assert_eq!((diverging.epoch, diverging.end_offset), (first, 2));
}
