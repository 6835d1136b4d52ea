//! Produce.

use std::process::Command;

use daybook_tests::{
    Cluster, Process, Server, batch_of, fetch_request, now_ms, produce_request, topic_name, wait_until,
};
use daybook_wire::messages::FindCoordinatorRequest;
use daybook_wire::{BatchBuilder, Codec, Header, ResponseError::*, TimestampType};

use super::*;

#[test]
fn every_version_stores_what_it_is_sent_in_every_codec() {
    let server = Server::standalone(&["--topic=t:1"]);
    let topic_id = server.client().metadata(&["t"]).topics[0].topic_id;
    let mut connection = server.connect();
    let headers = [Header { key: b"twice", value: Some(b"1") }, Header { key: b"twice", value: None }];
    let mut stored: Vec<Batch> = Vec::new();
    for version in 3..=13 {
        for codec in Codec::ALL {
            let builder = BatchBuilder::new().codec(codec).record(now_ms(), None, None);
            let mut batch = builder.record_with_headers(now_ms(), Some(b"key"), Some(&[7; 3000]), &headers).build();
            let mut request = produce_request("t", 0, &batch).with_acks(if version % 2 == 0 { 1 } else { -1 });
            request.topic_data[0].topic_id = topic_id;
            let result = produced(&connection.call(&request, version));
            if codec == Codec::Zstd && version < 7 {
                assert_eq!(result, Err(UnsupportedCompressionType));
                continue;
            }
            let next = stored.last().map_or(0, Batch::next_offset);
            assert_eq!(result, Ok(next), "version {version}, {codec:?}");
            batch.place(next, 0);
            stored.push(batch);
        }
    }
    assert!(server.client().fetch("t", 0, 0).unwrap() == stored);
}

#[test]
fn each_partition_of_a_request_has_its_own_outcome() {
    let server = Server::standalone(&["--topic=t:2"]);
    let mut request = produce_request("t", 1, &batch_of(&["a"]));
    let sound = request.topic_data[0].partition_data[0].clone();
    let more = [sound.clone().with_index(2), sound.clone().with_index(-1), sound.clone().with_records(None), sound];
    request.topic_data[0].partition_data.extend(more);
    request.topic_data.push(request.topic_data[0].clone().with_name(topic_name("absent")));

    let mut connection = server.connect();
    for (round, version) in (0..).zip(3..=12) {
        let response = connection.call(&request, version);
        let outcomes = |topic: usize| -> Vec<_> {
            let results = response.responses[topic].partition_responses.iter();
            results.map(|result| (result.index, error(result.error_code), result.base_offset)).collect()
        };
        let unknown = Some(UnknownTopicOrPartition);
        let expected = [
            (1, None, 2 * round),
            (2, unknown, -1),
            (-1, unknown, -1),
            (1, Some(InvalidRecord), -1),
            (1, None, 2 * round + 1),
        ];
        assert_eq!(outcomes(0), expected);
        assert!(outcomes(1).iter().all(|outcome| outcome.1 == unknown));
    }
    assert_eq!(produced(&connection.call(&request, 13)), Err(UnknownTopicId));
}

#[test]
fn requests_in_flight_together_are_stored_in_the_order_sent() {
    let server = Server::standalone(&["--topic=t:1"]);
    let mut connection = server.connect();
    let values: Vec<_> = (0..600).map(|number| number.to_string()).collect();
    let send = |value| connection.send(&produce_request("t", 0, &batch_of(&[value])), BY_NAME);
    for (offset, pending) in (0..).zip(values.iter().map(send).collect::<Vec<_>>()) {
        assert_eq!(produced(&connection.receive(pending)), Ok(offset));
    }
    assert_eq!(server.client().values("t", 0), values);
}

#[test]
fn without_acks_success_is_silent_and_failure_closes_the_connection() {
    let server = Server::standalone(&["--topic=t:1"]);
    let mut connection = server.connect();
    connection.send(&produce_request("t", 0, &batch_of(&["a"])).with_acks(0).with_timeout_ms(0), BY_NAME);
    assert_eq!(base_offsets(&connection.call(&fetch_request("t", 0, 0), BY_NAME)), [(0, vec![0])]);

    connection.send(&produce_request("absent", 0, &batch_of(&["b"])).with_acks(0), BY_NAME);
    connection.expect_closed();
}

#[test]
fn what_is_not_a_clients_to_do_is_refused() {
    let server = Server::standalone(&["--topic=t:1", "--set=offsets.topic.num.partitions=1"]);
    let (mut connection, batch) = (server.connect(), batch_of(&["a"]));
    let two_acks = produce_request("t", 0, &batch).with_acks(2);
    assert_eq!(produced(&connection.call(&two_acks, BY_NAME)), Err(InvalidRequiredAcks));

    let transactional = BatchBuilder::new().producer(1, 0, 0).transactional().record(0, None, None).build();
    assert_eq!(produce(&mut connection, "t", 0, &transactional), Err(TransactionalIdAuthorizationFailed));
    assert_eq!(list_offset(&mut connection, "t", LATEST, 10), Ok((0, -1)));

    connection.call(&FindCoordinatorRequest::default().with_key("group".into()), 3);
    assert_eq!(server.client().produce_batch("__consumer_offsets", 0, &batch), Err(InvalidTopicException));
}

#[test]
fn a_topic_may_choose_the_timestamps_and_the_codec() {
    let server = Server::standalone(&[]);
    let settings = [("message.timestamp.type", "LogAppendTime"), ("compression.type", "lz4")];
    server.client().create_topic("t", 1, 1, &settings);
    let before = now_ms();
    let response = server.connect().call(&produce_request("t", 0, &stamped(Codec::Gzip, &[1, 2])), BY_NAME);
    let append_time = response.responses[0].partition_responses[0].log_append_time_ms;
    assert!((before..=now_ms()).contains(&append_time), "{append_time}");

    let [stored] = &server.client().fetch("t", 0, 0).unwrap()[..] else { panic!("not one batch") };
    assert_eq!((stored.codec(), stored.timestamp_type()), (Ok(Codec::Lz4), TimestampType::LogAppendTime));
    assert_eq!(stored.max_timestamp(), append_time);
    assert_eq!(server.client().values("t", 0), ["value", "value"]);
}

#[test]
#[ignore = "needs kcat"]
fn a_real_client_reads_what_the_broker_has_compressed() {
    let server = Server::standalone(&[]);
    // Enough for several blocks of each format.
    let values: Vec<_> = (0..300).map(|number| format!("{number:1000}")).collect();
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        server.client().create_topic(codec, 1, 1, &[("compression.type", codec)]);
        server.client().produce(codec, 0, &values);
        assert!(server.client().fetch(codec, 0, 0).unwrap()[0].size() < 100_000, "{codec} did not shrink it");

        let broker = server.address().to_string();
        let mut kcat =
            Process::spawn(Command::new("kcat").args(["-Ce", "-b", &broker, "-t", codec, "-Xcheck.crcs=true"]));
        assert!(kcat.wait().success());
        assert!(kcat.stdout().lines().eq(&values), "{codec}");
    }
}

#[test]
fn a_timestamp_a_year_ahead_is_refused_until_the_topic_allows_it() {
    const YEAR_MS: i64 = 365 * 24 * 3_600_000;
    let server = Server::standalone(&["--topic=t:1"]);
    let (mut connection, now) = (server.connect(), now_ms());
    let batch = stamped(Codec::None, &[now, now + YEAR_MS]);
    let response = connection.call(&produce_request("t", 0, &batch), BY_NAME);
    assert_eq!(produced(&response), Err(InvalidTimestamp));
    let result = &response.responses[0].partition_responses[0];
    assert_eq!(result.record_errors[0].batch_index, 1);
    assert!(result.error_message.as_ref().unwrap().contains("message.timestamp.after.max.ms"));

    set_topic_setting(&mut connection, "t", "message.timestamp.after.max.ms", "400d");
    wait_until("the new limit", || produce(&mut connection, "t", 0, &batch) == Ok(0));
    assert_eq!(list_offset(&mut connection, "t", now + 1, 10), Ok((1, now + YEAR_MS)));
}

#[test]
#[ignore = "needs etcd"]
fn a_write_without_a_quorum_times_out_unseen_and_its_retry_is_stored_once() {
    let mut cluster = Cluster::start(1, 1, &[]);
    cluster.client().create_topic("t", 1, 1, &[]);
    cluster.client().produce("t", 0, &["first"]);
    let mut connection = cluster.brokers[0].connect();
    let batch = BatchBuilder::new().producer(1, 0, 0).record(now_ms(), None, Some(b"second")).build();

    cluster.bookies[0].pause();
    let request = produce_request("t", 0, &batch).with_timeout_ms(100);
    assert_eq!(produced(&connection.call(&request, BY_NAME)), Err(RequestTimedOut));
    assert_eq!(base_offsets(&connection.call(&fetch_request("t", 0, 0), BY_NAME)), [(0, vec![0])]);

    cluster.bookies[0].resume();
    assert_eq!(cluster.client().produce_batch("t", 0, &batch), Ok(1));
    assert_eq!(cluster.client().values("t", 0), ["first", "second"]);
}
