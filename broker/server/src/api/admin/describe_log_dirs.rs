//! DescribeLogDirs: the size of one copy of each partition that is open on this broker.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use daybook_auth::{Operation, Resource};
use daybook_wire::StrBytes;
use daybook_wire::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use daybook_wire::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse, TopicName};

use crate::api::Context;
use crate::partitions::Partitions;

pub(super) const VERSIONS: RangeInclusive<i16> = 1..=4;

/// A broker has no directory, and tools expect a path.
const DIRECTORY: &str = "/bookies";
/// The disks are shared by all brokers, so a tool that added up what each said of them would be misled.
const UNKNOWN_BYTES: i64 = -1;

pub(super) async fn handle(
    partitions: Partitions,
    context: Context,
    request: DescribeLogDirsRequest,
) -> DescribeLogDirsResponse {
    if let Err(denied) = context.access.require(Operation::Describe, Resource::CLUSTER).await {
        return DescribeLogDirsResponse::default().with_error_code(denied.code());
    }
    let wanted: Option<HashSet<(&str, i32)>> = request.topics.as_ref().map(|topics| {
        topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (&**topic.topic, index))).collect()
    });
    let mut sizes = BTreeMap::<_, BTreeMap<_, _>>::new();
    for served in partitions.open() {
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(&(&*served.topic.name, served.index))) {
            sizes.entry(served.topic.name.clone()).or_default().insert(served.index, served.log.size());
        }
    }
    let partition = |(index, size): (i32, u64)| {
        DescribeLogDirsPartition::default().with_partition_index(index).with_partition_size(size.cast_signed())
    };
    let topics = sizes.into_iter().map(|(name, sizes)| {
        DescribeLogDirsTopic::default()
            .with_name(TopicName(name.to_string().into()))
            .with_partitions(sizes.into_iter().map(partition).collect())
    });
    let directory = DescribeLogDirsResult::default()
        .with_log_dir(StrBytes::from_static_str(DIRECTORY))
        .with_topics(topics.collect())
        .with_total_bytes(UNKNOWN_BYTES)
        .with_usable_bytes(UNKNOWN_BYTES);
    DescribeLogDirsResponse::default().with_results(vec![directory])
}
