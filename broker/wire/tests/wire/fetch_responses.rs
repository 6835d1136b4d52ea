//! Our encoding of Fetch responses, against `kafka-protocol`'s.

use std::io::IoSlice;

use bytes::{Buf, Bytes};
use daybook_wire::messages::fetch_response::{
    AbortedTransaction, EpochEndOffset, FetchableTopicResponse, LeaderIdAndEpoch, NodeEndpoint, PartitionData,
};
use daybook_wire::messages::{FetchResponse, TopicName};
use daybook_wire::{Batch, BatchBuilder, Fetched, FetchedPartition, FetchedTopic, Response};
use uuid::Uuid;

fn batch(bytes: usize) -> Batch {
    BatchBuilder::new().record(1, None, Some(&vec![7; bytes])).build()
}

fn of(partitions: Vec<FetchedPartition>) -> Fetched {
    let topic = FetchedTopic { name: TopicName("orders".into()), id: Uuid::from_u128(9), partitions };
    Fetched { topics: vec![topic], ..Fetched::default() }
}

#[test]
fn every_version_is_encoded_byte_for_byte_as_the_library_would() {
    let batches = vec![batch(10), batch(5000), batch(70_000), batch(1)];
    let joined = Bytes::from(batches.iter().flat_map(Batch::to_bytes).collect::<Vec<_>>());
    assert_eq!(Batch::split_fetched(joined.clone()).unwrap(), batches);
    let leader = LeaderIdAndEpoch::default().with_leader_id(2.into()).with_leader_epoch(8);
    let endpoint = NodeEndpoint::default().with_node_id(2.into()).with_host("broker".into()).with_port(9092);
    let endpoints = vec![endpoint.clone(), endpoint.with_rack(Some("a".into()))];

    let full = FetchedPartition {
        index: 3,
        high_watermark: 40,
        last_stable_offset: 39,
        log_start_offset: 5,
        aborted_transactions: Some(vec![daybook_wire::AbortedTransaction { producer_id: 7, first_offset: 6 }]),
        batches,
        ..FetchedPartition::default()
    };
    let moved = FetchedPartition {
        error_code: 6,
        diverging_epoch: Some((4, 30)),
        current_leader: Some(leader.clone()),
        ..FetchedPartition::default()
    };
    let ours = Fetched { error_code: 71, session_id: 12, node_endpoints: endpoints.clone(), ..of(vec![full, moved]) };

    let aborted = AbortedTransaction::default().with_producer_id(7.into()).with_first_offset(6);

    for version in 4..=18 {
        let full = PartitionData::default()
            .with_partition_index(3)
            .with_high_watermark(40)
            .with_last_stable_offset(39)
            .with_log_start_offset(5)
            .with_aborted_transactions(Some(vec![aborted.clone()]))
            .with_records(Some(joined.clone()));
        let moved = PartitionData::default()
            .with_error_code(6)
            .with_aborted_transactions(None)
            .with_last_stable_offset(0)
            .with_log_start_offset(0)
            .with_diverging_epoch(EpochEndOffset::default().with_epoch(4).with_end_offset(30))
            .with_current_leader(leader.clone());
        let topic = FetchableTopicResponse::default()
            .with_topic(TopicName("orders".into()))
            .with_topic_id(Uuid::from_u128(9))
            .with_partitions(vec![full, moved]);
        let theirs = FetchResponse::default()
            .with_error_code(71)
            .with_session_id(if version >= 7 { 12 } else { 0 })
            .with_responses(vec![topic])
            .with_node_endpoints(endpoints.clone());
        let (ours, theirs) = (ours.encode(version, 1).unwrap(), theirs.encode(version, 1).unwrap());
        assert!(ours.into_bytes() == theirs.into_bytes(), "version {version} differs");
    }
}

#[test]
fn large_records_are_shared_and_small_ones_are_gathered() {
    let batches = vec![batch(10), batch(10), batch(5000), batch(10), batch(9000)];
    let frame = of(vec![FetchedPartition { batches: batches.clone(), ..Default::default() }]).encode(12, 1).unwrap();
    let mut slices = [IoSlice::new(&[]); 16];
    assert_eq!(frame.chunks_vectored(&mut slices), 5);
    assert_eq!(slices[1].as_ptr(), batches[2].clone().into_parts()[1].as_ptr());
    assert_eq!(slices[3].as_ptr(), batches[4].clone().into_parts()[1].as_ptr());
}

#[test]
fn a_frame_may_be_written_in_parts_of_any_size() {
    let response = of(vec![FetchedPartition { batches: vec![batch(3000), batch(3000)], ..Default::default() }]);
    let (mut frames, second) = (response.encode(12, 1).unwrap(), response.encode(12, 2).unwrap());
    let whole = [frames.clone().into_bytes(), second.clone().into_bytes()].concat();
    frames.append(second);
    for written in 0..=whole.len() {
        let mut rest = frames.clone();
        rest.advance(written);
        assert!(rest.into_bytes() == whole[written..], "after {written} bytes");
    }
}
