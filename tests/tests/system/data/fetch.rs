//! Fetch, without sessions.

use std::collections::BTreeSet;
use std::net::Shutdown;
use std::time::{Duration, Instant};

use daybook_tests::{Cluster, Server, batch_of, fetch_request, wait_until};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::DeleteTopicsRequest;

use super::*;

#[test]
fn every_version_reads_the_same_from_memory_and_from_a_bookie() {
    let mut server = Server::standalone(&["--topic=t:1"]);
    let topic_id = server.client().metadata(&["t"]).topics[0].topic_id;
    server.client().produce("t", 0, &["a", "b"]);
    server.client().produce("t", 0, &["c", "d"]);
    server.client().produce("t", 0, &["e".repeat(100_000)]);
    let stored = server.client().fetch("t", 0, 0).unwrap();
    assert_eq!(stored.len(), 3);

    let mut request = fetch_request("t", 0, 3);
    request.topics[0].topic_id = topic_id;
    for _ in ["from memory", "from the bookie"] {
        let (_, mut connection) = server.client().leader("t", 0);
        for version in 4..=18 {
            let response = connection.call(&request, version);
            let partition = &response.responses[0].partitions[0];
            assert_eq!(
                (error(partition.error_code), partition.high_watermark, partition.last_stable_offset),
                (None, 5, 5)
            );
            assert!(batches(partition) == stored[1..], "version {version}");
        }
        server.restart();
    }
}

#[test]
fn an_error_ends_the_wait_at_once() {
    let server = Server::standalone(&["--topic=t:1"]);
    server.client().produce_batch("t", 0, &stamped(Codec::Zstd, &[1])).unwrap();
    let mut connection = server.connect();
    let mut outcome = |request: FetchRequest, version| {
        let response = connection.call(&request.with_min_bytes(1).with_max_wait_ms(FOR_EVER_MS), version);
        error(response.responses[0].partitions[0].error_code)
    };
    for version in 4..=12 {
        assert_eq!(outcome(fetch_request("t", 0, 2), version), Some(OffsetOutOfRange));
        assert_eq!(outcome(fetch_request("t", 1, 0), version), Some(UnknownTopicOrPartition));
        assert_eq!(outcome(fetch_request("absent", 0, 0), version), Some(UnknownTopicOrPartition));
        assert_eq!(outcome(fetch_request("t", 0, 0), version), None, "zstd is sent at any version");
    }
    assert_eq!(outcome(fetch_request("t", 0, 0), 13), Some(UnknownTopicId));
}

#[test]
fn limits_hold_but_the_first_batch_is_always_given() {
    let mut server = Server::standalone(&["--topic=t:3", "--set=fetch.max.bytes=5000"]);
    let batch = batch_of(&[[7; 1000]]);
    let size = batch.size() as i32;
    for partition in [1, 1, 1, 2, 2, 2] {
        server.client().produce_batch("t", partition, &batch).unwrap();
    }
    for _ in ["from memory", "from the bookie"] {
        let [_, _, mut connection] = [0, 1, 2].map(|partition| server.client().leader("t", partition).1);
        let mut counts = |max_bytes, partition_max_bytes| -> Vec<usize> {
            let mut request = fetch_of("t", [(0, 0), (2, 0), (1, 0)]).with_max_bytes(max_bytes);
            request.topics[0].partitions.iter_mut().for_each(|it| it.partition_max_bytes = partition_max_bytes);
            base_offsets(&connection.call(&request, BY_NAME)).iter().map(|(_, offsets)| offsets.len()).collect()
        };
        assert_eq!(counts(1, i32::MAX), [0, 1, 0]);
        assert_eq!(counts(i32::MAX, 1), [0, 1, 0]);
        assert_eq!(counts(i32::MAX, 2 * size), [0, 2, 2]);
        assert_eq!(counts(3 * size, 2 * size), [0, 2, 1]);
        assert_eq!(counts(3 * size - 1, 2 * size), [0, 2, 0]);
        assert_eq!(counts(i32::MAX, i32::MAX), [0, 3, 1], "the broker's own limit");
        server.restart();
    }
}

#[test]
fn a_consumer_that_stalls_makes_others_responses_smaller_until_it_has_gone() {
    const BATCHES: usize = 24;
    let server = Server::standalone(&[
        "--topic=t:1",
        "--set=queued.max.request.bytes=12MiB",
        "--set=socket.send.buffer.bytes=64KiB",
    ]);
    for _ in 0..BATCHES {
        server.client().produce("t", 0, &[vec![7; 500_000]]);
    }
    let mut request = fetch_request("t", 0, 0);
    request.topics[0].partitions[0].partition_max_bytes = i32::MAX;
    let (mut stalled, mut other) = (server.connect(), server.connect());
    let mut batches_for_other = || base_offsets(&other.call(&request, BY_NAME))[0].1.len();

    stalled.send(&request, BY_NAME);
    stalled.stream().peek(&mut [0]).unwrap();
    assert_eq!(batches_for_other(), 2);
    drop(stalled);
    wait_until("the memory to come back", || batches_for_other() == BATCHES);
}

#[test]
fn an_idle_fetch_waits_its_full_time_and_a_record_wakes_it() {
    let server = Server::standalone(&["--topic=t:2"]);
    let mut connection = server.connect();
    let request = fetch_of("t", [(0, 0), (1, 0)]).with_min_bytes(1);
    let began = Instant::now();
    assert_eq!(
        base_offsets(&connection.call(&request.clone().with_max_wait_ms(300), BY_NAME)),
        [(0, vec![]), (1, vec![])]
    );
    assert!(began.elapsed() >= Duration::from_millis(300));

    let parked = connection.send(&request.with_max_wait_ms(FOR_EVER_MS), BY_NAME);
    server.client().produce("t", 1, &["a"]);
    assert_eq!(base_offsets(&connection.receive(parked)), [(0, vec![]), (1, vec![0])]);
}

#[test]
fn a_fetch_gathers_until_it_has_its_minimum() {
    let server = Server::standalone(&["--topic=t:2"]);
    let (mut connection, batch) = (server.connect(), batch_of(&["a"]));
    let request = fetch_of("t", [(0, 0), (1, 0)]).with_min_bytes(3 * batch.size() as i32);
    let parked = connection.send(&request.with_max_wait_ms(FOR_EVER_MS), BY_NAME);
    for partition in [0, 1, 0] {
        server.client().produce_batch("t", partition, &batch).unwrap();
    }
    assert_eq!(base_offsets(&connection.receive(parked)), [(0, vec![0, 1]), (1, vec![0])]);
}

#[test]
fn deleting_a_topic_wakes_its_fetches() {
    let server = Server::standalone(&["--topic=t:1"]);
    let (_, mut connection) = server.client().leader("t", 0);
    let parked = connection.send(&fetch_request("t", 0, 0).with_min_bytes(1).with_max_wait_ms(FOR_EVER_MS), BY_NAME);
    server.connect().call(&DeleteTopicsRequest::default().with_topic_names(vec![topic_name("t")]), 5);
    let woken = error(connection.receive(parked).responses[0].partitions[0].error_code);
    assert!(matches!(woken, Some(NotLeaderOrFollower | UnknownTopicOrPartition)), "{woken:?}");
}

#[test]
fn a_client_that_hangs_up_ends_its_wait() {
    let server = Server::standalone(&["--topic=t:1"]);
    let (_, mut connection) = server.client().leader("t", 0);
    let parked = connection.send(&fetch_request("t", 0, 0).with_min_bytes(1).with_max_wait_ms(FOR_EVER_MS), BY_NAME);
    connection.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(base_offsets(&connection.receive(parked)), [(0, vec![])]);
    connection.expect_closed();
}

#[test]
fn a_partition_that_is_named_again_is_read_once() {
    let server = Server::standalone(&["--topic=t:2"]);
    for partition in [0, 0, 1] {
        server.client().produce("t", partition, &["a"]);
    }
    let response = server.connect().call(&fetch_of("t", [(0, 0), (1, 0), (0, 1)]), BY_NAME);
    assert_eq!(base_offsets(&response), [(0, vec![1]), (1, vec![0])]);
}

#[test]
fn a_batch_that_does_not_fit_ends_the_reads_from_bookies() {
    const PARTITIONS: i32 = 24;
    let mut server = Server::standalone(&[&format!("--topic=t:{PARTITIONS}")]);
    for partition in 0..PARTITIONS {
        server.client().produce("t", partition, &[vec![7; if partition == 0 { 10 } else { 9000 }]]);
    }
    server.restart();
    let reads = |first| {
        let mut request = fetch_of("t", (first..PARTITIONS).map(|partition| (partition, 0)));
        request.topics[0].partitions.iter_mut().for_each(|it| it.partition_max_bytes = 5000);
        let before = server.metric("daybook_tail_cache_misses_total");
        let response = server.connect().call(&request, BY_NAME);
        assert_eq!(partitions(&response).flat_map(batches).count(), 1);
        server.metric("daybook_tail_cache_misses_total") - before
    };
    wait_until("the partitions to open", || server.metric("daybook_partitions_open") == f64::from(PARTITIONS));
    assert_eq!(reads(1), 1.0);
    assert_eq!(reads(0), 17.0, "the first, and the 16 that were asked for together");
}

#[test]
#[ignore = "needs etcd"]
fn an_unreadable_partition_is_logged_once_for_each_cause_and_by_name() {
    let mut cluster = Cluster::start(1, 1, &[]);
    cluster.client().create_topic("t", 1, 1, &[]);
    cluster.client().produce("t", 0, &["a"]);
    cluster.brokers[0].restart();
    wait_until("the partition to open", || cluster.brokers[0].metric("daybook_partitions_open") == 1.0);
    cluster.bookies[0].kill();
    let mut connection = cluster.brokers[0].connect();
    for _ in 0..4 {
        let response = connection.call(&fetch_request("t", 0, 0), BY_NAME);
        assert_eq!(error(response.responses[0].partitions[0].error_code), Some(KafkaStorageError));
    }
    let log = cluster.brokers[0].log();
    let causes: Vec<_> = log.lines().filter_map(|line| Some(line.split_once("cannot read a partition")?.1)).collect();
    assert_eq!(causes.len(), BTreeSet::from_iter(&causes).len(), "{causes:?}");
    assert!(causes[0].ends_with("topic=\"t\" partition=0"), "{causes:?}");
}
