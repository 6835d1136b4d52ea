//! DeleteRecords, and what producers and consumers find afterwards.

use daybook_tests::{Server, batch_of, eventually, now_ms};
use daybook_wire::ResponseError::*;
use daybook_wire::messages::DeleteRecordsRequest;
use daybook_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};

use super::markers::producers;
use super::*;

const HIGH_WATERMARK: i64 = -1;

#[track_caller]
fn delete(connection: &mut Connection, topic: &str, offset: i64, version: i16) -> Result<i64, ResponseError> {
    let partitions = vec![DeleteRecordsPartition::default().with_offset(offset)];
    let topics = vec![DeleteRecordsTopic::default().with_name(topic_name(topic)).with_partitions(partitions)];
    let request = DeleteRecordsRequest::default().with_timeout_ms(FOR_EVER_MS).with_topics(topics);
    let result = connection.call(&request, version).topics.remove(0).partitions.remove(0);
    error(result.error_code).map_or(Ok(result.low_watermark), Err)
}

#[test]
fn every_version_moves_the_start_for_good() {
    let mut server = Server::standalone(&["--topic=t:1"]);
    server.client().produce("t", 0, &["a", "b", "c", "d"]);
    for (start, version) in (1..).zip(0..=2) {
        let mut connection = server.connect();
        assert_eq!(delete(&mut connection, "t", start, version), Ok(start));
        assert_eq!(delete(&mut connection, "t", 0, version), Ok(start));
        assert_eq!([5, -2].map(|offset| delete(&mut connection, "t", offset, version)), [Err(OffsetOutOfRange); 2]);
    }
    server.restart();

    let (_, mut connection) = server.client().leader("t", 0);
    assert_eq!([EARLIEST, 0].map(|time| list_offset(&mut connection, "t", time, 10).unwrap().0), [3, 3]);
    assert_eq!(server.client().fetch("t", 0, 2), Err(OffsetOutOfRange));
    let fetched = connection.call(&fetch_of("t", [(0, 3)]), BY_NAME);
    assert_eq!((base_offsets(&fetched), fetched.responses[0].partitions[0].log_start_offset), (vec![(0, vec![0])], 3));
    assert_eq!(delete(&mut connection, "t", HIGH_WATERMARK, 2), Ok(4));
    assert_eq!(produce(&mut connection, "t", 0, &batch_of(&["e"])), Ok(4));
}

#[test]
fn only_a_topic_whose_policy_deletes_may_be_cut() {
    let server = Server::standalone(&["--set=offsets.topic.num.partitions=1"]);
    server.client().create_topic("compacted", 1, 1, &[("cleanup.policy", "compact")]);
    server.client().create_topic("both", 1, 1, &[("cleanup.policy", "compact,delete")]);
    server.client().coordinator("g");
    let (_, mut connection) = server.client().leader("__consumer_offsets", 0);
    assert_eq!(
        ["both", "compacted", "__consumer_offsets", "absent"].map(|topic| delete(&mut connection, topic, 0, 2)),
        [Ok(0), Err(PolicyViolation), Err(InvalidTopicException), Err(UnknownTopicOrPartition)]
    );
}

#[test]
fn a_producer_is_remembered_past_its_deleted_batches_and_goes_on_once_it_is_forgotten() {
    let batch = |sequence| BatchBuilder::new().producer(7, 0, sequence).record(now_ms(), None, None).build();
    let mut server = Server::standalone(&["--topic=t:1"]);
    assert_eq!([0, 1].map(|sequence| server.client().produce_batch("t", 0, &batch(sequence))), [Ok(0), Ok(1)]);
    assert_eq!(delete(&mut server.connect(), "t", HIGH_WATERMARK, 2), Ok(2));
    assert_eq!(server.client().produce_batch("t", 0, &batch(1)), Ok(1));
    server.restart();
    assert_eq!([0, 1, 2].map(|sequence| server.client().produce_batch("t", 0, &batch(sequence))), [0, 1, 2].map(Ok));

    let forgetful = ["--topic=t:1", "--set=producer.id.expiration.ms=1", "--set=log.retention.check.interval.ms=50"];
    let server = Server::standalone(&forgetful);
    assert_eq!(server.client().produce_batch("t", 0, &batch(0)), Ok(0));
    assert_eq!(delete(&mut server.connect(), "t", HIGH_WATERMARK, 2), Ok(1));
    eventually("the producer to be forgotten", || match producers(&mut server.connect(), "t") {
        Ok(none) if none.is_empty() => Ok(()),
        known => Err(known),
    });
    assert_eq!(produce(&mut server.connect(), "t", 0, &batch(1)), Ok(1));
}
