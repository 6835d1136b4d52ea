//! What a partition makes of a transactional Produce, with its coordinator's help.

use daybook_tests::{Connection, batch_of, now_ms, produce_request};
use daybook_wire::ResponseError::{self, *};
use daybook_wire::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use daybook_wire::messages::{ProduceRequest, ProduceResponse, WriteTxnMarkersRequest};
use daybook_wire::{Batch, BatchBuilder};

use super::producer::{FIRST, Producer, SECOND};
use super::standalone;
use crate::groups::requests::{Group, outcome};

fn batch(producer: &Producer, sequence: i32) -> Batch {
    let batch = BatchBuilder::new().producer(producer.id.0, producer.epoch, sequence).transactional();
    batch.record(now_ms(), None, Some(b"value")).build()
}

fn request(producer: &Producer, sequence: i32) -> ProduceRequest {
    produce_request("t", 0, &batch(producer, sequence)).with_transactional_id(Some(producer.name.clone()))
}

fn offsets(response: &ProduceResponse) -> Vec<Result<i64, ResponseError>> {
    let results = response.responses[0].partition_responses.iter();
    results.map(|result| outcome(result.error_code).map(|()| result.base_offset)).collect()
}

#[test]
fn each_version_is_refused_in_its_own_terms_until_the_partition_is_added() {
    let server = standalone(&[]);
    let topic_id = server.client().metadata(&["t"]).topics[0].topic_id;
    let mut connection = server.connect();
    for (offset, version) in (0..).zip(3..=13) {
        let producer = Producer::start(server.address(), &format!("version-{version}"), FIRST);
        let mut send = |producer: &Producer| {
            let mut request = request(producer, 0);
            request.topic_data[0].topic_id = topic_id;
            offsets(&connection.call(&request, version))[0]
        };
        let mut stranger = producer.clone();
        stranger.id.0 += 1000;
        assert_eq!(send(&stranger), Err(InvalidProducerIdMapping));
        if version < 12 {
            assert_eq!(send(&producer), Err(if version < 11 { InvalidTxnState } else { TransactionAbortable }));
            producer.add("t", &[0]).unwrap();
        }
        assert_eq!([send(&producer), send(&producer)], [Ok(offset); 2], "version {version}");
        assert_eq!(producer.describe().unwrap().topics[0].partitions, [0]);
    }
}

#[test]
fn a_connections_batches_keep_their_order_while_the_first_is_checked() {
    let server = standalone(&[]);
    let (mut producer, mut connection) = (Producer::start(server.address(), "id", SECOND), server.connect());
    let plain = produce_request("t", 0, &batch_of(&["plain"]));
    let pending = [request(&producer, 0), plain, request(&producer, 1)].map(|request| connection.send(&request, 12));
    assert_eq!(pending.map(|pending| offsets(&connection.receive(pending))[0]), [0, 1, 2].map(Ok));

    // The next transaction's first batch may well arrive before the marker of this one.
    producer.commit().unwrap();
    producer.write("t", 0, "next").unwrap();
    let stored = server.client().fetch("t", 0, 3).unwrap();
    assert_eq!(stored.iter().map(Batch::is_control).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_request_with_two_producers_or_no_transactional_id_writes_nothing() {
    let server = standalone(&[]);
    let [one, other] = ["one", "other"].map(|name| Producer::start(server.address(), name, SECOND));
    let beside = |second: &Batch| {
        let mut both = request(&one, 0);
        both.topic_data[0].partition_data.append(&mut produce_request("t", 1, second).topic_data[0].partition_data);
        both
    };
    let mut connection = server.connect();
    assert_eq!(offsets(&connection.call(&beside(&batch(&other, 0)), 12)), [Err(InvalidProducerIdMapping); 2]);
    let mixed = beside(&batch_of(&["plain"]));
    let nameless = mixed.clone().with_transactional_id(None);
    assert_eq!(offsets(&connection.call(&nameless, 12)), [Err(TransactionalIdAuthorizationFailed); 2]);
    assert_eq!(offsets(&connection.call(&mixed, 12)), [Ok(0); 2]);
}

#[test]
fn a_late_copy_of_a_marker_cannot_end_the_next_transaction() {
    const LATER_EPOCH_TAG: i32 = 127;
    let server = standalone(&[]);
    let (mut producer, group) = (Producer::start(server.address(), "id", SECOND), Group::new(server.address(), "g"));
    // Java's hash of a single letter is its code.
    let offsets_partition = i32::from(b'g') % 4;
    for last in [false, true] {
        producer.write("t", 0, "value").unwrap();
        producer.send_offset(&group, 1).unwrap();
        if !last {
            producer.abort().unwrap();
        }
    }
    let copy = |connection: &mut Connection, topic, index| {
        let topic = WritableTxnMarkerTopic::default().with_name(daybook_tests::topic_name(topic));
        let marker = WritableTxnMarker::default()
            .with_producer_id(producer.id)
            .with_producer_epoch(producer.epoch)
            .with_coordinator_epoch(i32::MAX)
            .with_topics(vec![topic.with_partition_indexes(vec![index])])
            .with_unknown_tagged_field(LATER_EPOCH_TAG, Default::default());
        let response = connection.call(&WriteTxnMarkersRequest::default().with_markers(vec![marker]), 1);
        outcome(response.markers[0].topics[0].partitions[0].error_code)
    };
    for (topic, index) in [("t", 0), ("__consumer_offsets", offsets_partition)] {
        assert_eq!(copy(&mut server.connect(), topic, index), Err(InvalidProducerEpoch));
    }
}
