//! The APIs that write and read partitions, spoken directly and at every version.

mod bad_input;
mod compaction;
mod delete_records;
mod fetch;
mod markers;
mod moves;
mod offsets;
mod produce;
mod retention;
mod sessions;
mod versions;

use bytes::Bytes;
use daybook_tests::{Connection, produce_request, topic_name};
use daybook_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use daybook_wire::messages::fetch_response::PartitionData;
use daybook_wire::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use daybook_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use daybook_wire::messages::list_offsets_response::ListOffsetsPartitionResponse;
use daybook_wire::messages::produce_response::PartitionProduceResponse;
use daybook_wire::messages::{
    FetchRequest, FetchResponse, IncrementalAlterConfigsRequest, ListOffsetsRequest, ProduceRequest, ProduceResponse,
};
use daybook_wire::{Batch, BatchBuilder, Codec, ResponseError};

/// The newest version of Produce and of Fetch that takes topics by name.
const BY_NAME: i16 = 12;
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
/// Longer than any test will wait, so a fetch that returns was not timed out.
const FOR_EVER_MS: i32 = 500_000;

fn error(code: i16) -> Option<ResponseError> {
    ResponseError::try_from_code(code)
}

fn stamped(codec: Codec, timestamps: &[i64]) -> Batch {
    let record = |batch: BatchBuilder, &timestamp| batch.record(timestamp, None, Some(b"value"));
    timestamps.iter().fold(BatchBuilder::new().codec(codec), record).build()
}

/// `batch` with bytes of its header overwritten, and its checksum made right again.
fn patched(batch: &Batch, at: usize, bytes: &[u8]) -> Bytes {
    let mut batch = batch.to_bytes().to_vec();
    batch[at..][..bytes.len()].copy_from_slice(bytes);
    let checksum = crc_fast::crc32_iscsi(&batch[21..]);
    batch[17..21].copy_from_slice(&checksum.to_be_bytes());
    batch.into()
}

/// A request that holds `records` for partition 0, whatever they are.
fn raw_produce_request(topic: &str, records: Option<Bytes>) -> ProduceRequest {
    let mut request = produce_request(topic, 0, &stamped(Codec::None, &[0]));
    request.topic_data[0].partition_data[0].records = records;
    request
}

/// The offset or the error of a response's only partition.
fn produced(response: &ProduceResponse) -> Result<i64, ResponseError> {
    let PartitionProduceResponse { error_code, base_offset, .. } = response.responses[0].partition_responses[0];
    error(error_code).map_or(Ok(base_offset), Err)
}

#[track_caller]
fn produce(connection: &mut Connection, topic: &str, partition: i32, batch: &Batch) -> Result<i64, ResponseError> {
    produced(&connection.call(&produce_request(topic, partition, batch), BY_NAME))
}

/// A fetch of these partitions, each from its offset.
fn fetch_of(topic: &str, positions: impl IntoIterator<Item = (i32, i64)>) -> FetchRequest {
    let partition = |(index, offset)| {
        FetchPartition::default().with_partition(index).with_fetch_offset(offset).with_partition_max_bytes(1 << 20)
    };
    let partitions = positions.into_iter().map(partition).collect();
    FetchRequest::default()
        .with_topics(vec![FetchTopic::default().with_topic(topic_name(topic)).with_partitions(partitions)])
}

fn partitions(response: &FetchResponse) -> impl Iterator<Item = &PartitionData> {
    response.responses.iter().flat_map(|topic| &topic.partitions)
}

fn batches(partition: &PartitionData) -> Vec<Batch> {
    Batch::split_fetched(partition.records.clone().unwrap_or_default()).unwrap()
}

/// Each partition of a response, with the base offsets of its batches.
fn base_offsets(response: &FetchResponse) -> Vec<(i32, Vec<i64>)> {
    assert_eq!(error(response.error_code), None);
    let offsets = |partition: &PartitionData| {
        assert_eq!(error(partition.error_code), None);
        (partition.partition_index, batches(partition).iter().map(Batch::base_offset).collect())
    };
    partitions(response).map(offsets).collect()
}

fn list_offsets_request(topic: &str, timestamp: i64) -> ListOffsetsRequest {
    let partitions = vec![ListOffsetsPartition::default().with_timestamp(timestamp)];
    let topic = ListOffsetsTopic::default().with_name(topic_name(topic)).with_partitions(partitions);
    ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![topic])
}

/// The offset and the timestamp that partition 0 has for `timestamp`.
#[track_caller]
fn list_offset(
    connection: &mut Connection,
    topic: &str,
    timestamp: i64,
    version: i16,
) -> Result<(i64, i64), ResponseError> {
    let response = connection.call(&list_offsets_request(topic, timestamp), version);
    let ListOffsetsPartitionResponse { error_code, offset, timestamp, .. } = response.topics[0].partitions[0];
    error(error_code).map_or(Ok((offset, timestamp)), Err)
}

#[track_caller]
pub(crate) fn set_topic_setting(
    connection: &mut Connection,
    topic: &'static str,
    name: &'static str,
    value: &'static str,
) {
    const TOPIC: i8 = 2;
    let setting = AlterableConfig::default().with_name(name.into()).with_value(Some(value.into()));
    let resource = AlterConfigsResource::default().with_resource_type(TOPIC).with_resource_name(topic.into());
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource.with_configs(vec![setting])]);
    assert_eq!(error(connection.call(&request, 1).responses[0].error_code), None);
}
