//! Transactions with no coordinator: the test writes the markers itself, as an administrator would.

use daybook_tests::{Server, batch_of};
use daybook_wire::Outcome::{self, Abort, Commit};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::describe_producers_request::TopicRequest;
use daybook_wire::messages::describe_producers_response::ProducerState;
use daybook_wire::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use daybook_wire::messages::{DescribeProducersRequest, TransactionalId, WriteTxnMarkersRequest};

use super::*;

const READ_COMMITTED: i8 = 1;
/// The newest version of Produce that does not add its partition to the transaction.
const NOT_ADDING: i16 = 11;

fn unverified() -> Server {
    Server::standalone(&["--topic=t:1", "--set=transaction.partition.verification.enable=false"])
}

#[track_caller]
fn write(connection: &mut Connection, producer: i64, sequence: i32) -> Result<i64, ResponseError> {
    let batch = BatchBuilder::new().producer(producer, 3, sequence).transactional().record(1000, None, None).build();
    let request = produce_request("t", 0, &batch).with_transactional_id(Some(TransactionalId("id".into())));
    produced(&connection.call(&request, NOT_ADDING))
}

fn marker(topic: &str, producer: i64, outcome: Outcome) -> WritableTxnMarker {
    WritableTxnMarker::default()
        .with_producer_id(producer.into())
        .with_producer_epoch(3)
        .with_coordinator_epoch(8)
        .with_transaction_result(outcome == Commit)
        .with_topics(vec![
            WritableTxnMarkerTopic::default().with_name(topic_name(topic)).with_partition_indexes(vec![0]),
        ])
}

#[track_caller]
fn send(connection: &mut Connection, marker: WritableTxnMarker) -> Option<ResponseError> {
    let response = connection.call(&WriteTxnMarkersRequest::default().with_markers(vec![marker]), 1);
    error(response.markers[0].topics[0].partitions[0].error_code)
}

/// Those of partition 0.
#[track_caller]
pub(super) fn producers(connection: &mut Connection, topic: &str) -> Result<Vec<ProducerState>, ResponseError> {
    let topics = vec![TopicRequest::default().with_name(topic_name(topic)).with_partition_indexes(vec![0])];
    let mut response = connection.call(&DescribeProducersRequest::default().with_topics(topics), 0);
    let answer = response.topics[0].partitions.remove(0);
    error(answer.error_code).map_or(Ok(answer.active_producers), Err)
}

/// The last stable offset, and the producers and first offsets of the aborts.
fn stability(response: &FetchResponse) -> (i64, Option<Vec<(i64, i64)>>) {
    let PartitionData { last_stable_offset, aborted_transactions, .. } = &response.responses[0].partitions[0];
    let aborts = aborted_transactions.as_ref().map(|all| all.iter().map(|it| (*it.producer_id, it.first_offset)));
    (*last_stable_offset, aborts.map(Iterator::collect))
}

#[test]
fn every_version_reads_only_as_far_as_its_isolation_allows_from_memory_and_from_a_bookie() {
    let mut server = unverified();
    let mut connection = server.connect();
    assert_eq!([1, 2].map(|producer| write(&mut connection, producer, 0)), [Ok(0), Ok(1)]);
    assert_eq!([marker("t", 1, Commit), marker("t", 2, Abort)].map(|it| send(&mut connection, it)), [None; 2]);
    assert_eq!(write(&mut connection, 1, 1), Ok(4));
    let late = daybook_tests::now_ms() + 600_000;
    assert_eq!(produce(&mut connection, "t", 0, &stamped(Codec::None, &[late])), Ok(5));

    let mut fetch = fetch_of("t", [(0, 0)]);
    fetch.topics[0].topic_id = server.client().metadata(&["t"]).topics[0].topic_id;
    for restarted in [false, true] {
        if restarted {
            server.restart();
        }
        let (_, mut connection) = server.client().leader("t", 0);
        for (isolation, end, aborts) in [(0, 6, None), (READ_COMMITTED, 4, Some(vec![(2, 1)]))] {
            for version in 4..=18 {
                let response = connection.call(&fetch.clone().with_isolation_level(isolation), version);
                assert_eq!(base_offsets(&response), [(0, (0..end).collect())]);
                assert_eq!(stability(&response), (4, aborts.clone()));
            }
            for version in 2..=10 {
                let found = [LATEST, 0, late].map(|timestamp| {
                    let request = list_offsets_request("t", timestamp).with_isolation_level(isolation);
                    connection.call(&request, version).topics[0].partitions[0].offset
                });
                assert_eq!(found, [end, 0, if end > 5 { 5 } else { -1 }]);
            }
        }
    }
}

#[test]
fn a_marker_wakes_a_waiting_fetch_and_is_news_to_a_session() {
    let server = unverified();
    let (mut writer, mut reader, mut follower) = (server.connect(), server.connect(), server.connect());
    write(&mut writer, 1, 0).unwrap();
    let fetch = fetch_of("t", [(0, 0)]).with_isolation_level(READ_COMMITTED);
    let opened = follower.call(&fetch.clone().with_session_epoch(0), BY_NAME);
    assert_eq!((base_offsets(&opened), stability(&opened)), (vec![(0, vec![])], (0, Some(vec![]))));
    let parked = reader.send(&fetch.with_min_bytes(1).with_max_wait_ms(FOR_EVER_MS), BY_NAME);

    // A record that it may not see yet does not end its wait.
    produce(&mut writer, "t", 0, &batch_of(&["plain"])).unwrap();
    assert_eq!(send(&mut writer, marker("t", 1, Abort)), None);
    let next = FetchRequest::default().with_isolation_level(READ_COMMITTED).with_session_id(opened.session_id);
    for response in [reader.receive(parked), follower.call(&next.with_session_epoch(1), BY_NAME)] {
        assert_eq!(base_offsets(&response), [(0, vec![0, 1, 2])]);
        assert_eq!(stability(&response), (3, Some(vec![(1, 0)])));
    }
}

#[test]
fn an_administrator_finds_a_hanging_transaction_and_aborts_it() {
    let server = unverified();
    let mut connection = server.connect();
    write(&mut connection, 1, 0).unwrap();
    assert_eq!(send(&mut connection, marker("t", 1, Commit)), None);
    assert_eq!([1, 2].map(|sequence| write(&mut connection, 1, sequence)), [Ok(2), Ok(3)]);
    let hanging = ProducerState::default()
        .with_producer_id(1.into())
        .with_producer_epoch(3)
        .with_last_sequence(2)
        .with_last_timestamp(1000)
        .with_coordinator_epoch(8)
        .with_current_txn_start_offset(2);
    assert_eq!(producers(&mut connection, "t"), Ok(vec![hanging]));
    let outside = BatchBuilder::new().producer(1, 3, 3).record(0, None, None).build();
    assert_eq!(produce(&mut connection, "t", 0, &outside), Err(InvalidTxnState));

    let abort = marker("t", 1, Abort);
    for (wrong, refusal) in [
        (abort.clone().with_producer_epoch(2), InvalidProducerEpoch),
        (abort.clone().with_coordinator_epoch(7), TransactionCoordinatorFenced),
        (marker("t", -1, Abort), InvalidRequest),
        (marker("absent", 1, Abort), UnknownTopicOrPartition),
    ] {
        assert_eq!(send(&mut connection, wrong), Some(refusal));
    }
    assert_eq!(send(&mut connection, abort), None);
    assert_eq!(producers(&mut connection, "t").unwrap()[0].current_txn_start_offset, -1);
    let response = connection.call(&fetch_of("t", [(0, 0)]).with_isolation_level(READ_COMMITTED), BY_NAME);
    assert_eq!(stability(&response), (5, Some(vec![(1, 2)])));
    let described = ["absent", "a/b"].map(|topic| producers(&mut connection, topic));
    assert_eq!(described, [Err(UnknownTopicOrPartition), Err(InvalidTopicException)]);
}
