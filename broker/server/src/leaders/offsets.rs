//! How far partitions go, and how large they are.

use std::ops::RangeInclusive;

use daybook_cluster::Topic;
use daybook_wire::messages::describe_log_dirs_request::DescribableLogDirTopic;
use daybook_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use daybook_wire::messages::{
    DescribeLogDirsRequest, DescribeLogDirsResponse, ListOffsetsRequest, ListOffsetsResponse,
};

use super::{Answers, Leaders, Terms, check, name_of};

/// On the peer port, version 6 is the call about lag.
const OFFSETS_VERSIONS: RangeInclusive<i16> = 7..=10;
/// And version 2 of this is the call about throughput.
const SIZES_VERSIONS: RangeInclusive<i16> = 1..=1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Start,
    /// The high watermark.
    End,
    /// Where the first transaction that is still open begins, or else the end.
    StableEnd,
    /// The first record stamped at or after this. With none, the offset is negative.
    Time(i64),
}

impl Leaders {
    pub async fn offsets(&self, topic: &Topic, partitions: &[i32], place: Place) -> Answers<i64> {
        let timestamp = match place {
            Place::Start => -2,
            Place::End | Place::StableEnd => -1,
            Place::Time(time) => time.max(0),
        };
        let request = |asked: Vec<(i32, ())>| {
            let at =
                |(index, ())| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(timestamp);
            let partitions = asked.into_iter().map(at).collect();
            ListOffsetsRequest::default()
                .with_isolation_level((place == Place::StableEnd).into())
                .with_topics(vec![ListOffsetsTopic::default().with_name(name_of(topic)).with_partitions(partitions)])
        };
        let read = |response: ListOffsetsResponse| {
            let answers = response.topics.into_iter().flat_map(|topic| topic.partitions);
            answers.map(|it| (it.partition_index, check(it.error_code).map(|()| it.offset))).collect()
        };
        let questions = partitions.iter().map(|&index| (index, ())).collect();
        self.ask(topic, questions, Terms::reading(OFFSETS_VERSIONS), request, read).await
    }

    /// The bytes of one copy.
    pub async fn sizes(&self, topic: &Topic, partitions: &[i32]) -> Answers<u64> {
        let request = |asked: Vec<(i32, ())>| {
            let partitions = asked.into_iter().map(|(index, ())| index).collect();
            let topic = DescribableLogDirTopic::default().with_topic(name_of(topic)).with_partitions(partitions);
            DescribeLogDirsRequest::default().with_topics(Some(vec![topic]))
        };
        let read = |response: DescribeLogDirsResponse| {
            let answers = response.results.into_iter().flat_map(|it| it.topics).flat_map(|topic| topic.partitions);
            answers.map(|it| (it.partition_index, Ok(it.partition_size.cast_unsigned()))).collect()
        };
        let questions = partitions.iter().map(|&index| (index, ())).collect();
        self.ask(topic, questions, Terms::reading(SIZES_VERSIONS), request, read).await
    }
}
