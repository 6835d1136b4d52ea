//! The call from a coordinator to a leader.
//!
//! Kafka has no request for the time of an offset. So this is a ListOffsets for the latest offset, served only on the
//! peer port, in which a tagged field holds the topic's id and the commit. The answer's timestamp is that of the first
//! record from there on, and a tagged field holds the partition's start. A partition may be named many times, and the
//! answers keep the order of the questions.

use std::ops::RangeInclusive;

use bytes::{Buf, Bytes};
use daybook_cluster::{PartitionId, TopicId};
use daybook_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use daybook_wire::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use daybook_wire::messages::{ListOffsetsRequest, ListOffsetsResponse};
use daybook_wire::{NO_TIMESTAMP, ResponseError};
use uuid::Uuid;

/// The first with tagged fields.
pub(super) const VERSIONS: RangeInclusive<i16> = 6..=6;
const QUESTION_TAG: i32 = 100;
const START_TAG: i32 = 100;
const LATEST: i64 = -1;
const NOTHING_WAITS: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Question {
    pub(crate) partition: PartitionId,
    pub(crate) from: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Answer {
    pub(super) start: i64,
    /// The high watermark.
    pub(super) end: i64,
    pub(super) waiting: Waiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waiting {
    Nothing,
    /// A timestamp, which is not negative.
    Since(i64),
    /// The record has no timestamp, or was not read in time.
    Unknown,
}

pub(super) fn request(questions: &[Question]) -> ListOffsetsRequest {
    let partitions = questions.iter().map(|Question { partition, from }| {
        let field = Bytes::from([&partition.topic.0.as_bytes()[..], &from.to_be_bytes()].concat());
        let latest = ListOffsetsPartition::default().with_partition_index(partition.index).with_timestamp(LATEST);
        latest.with_unknown_tagged_field(QUESTION_TAG, field)
    });
    ListOffsetsRequest::default().with_topics(vec![ListOffsetsTopic::default().with_partitions(partitions.collect())])
}

pub(super) fn questions(request: &ListOffsetsRequest) -> Vec<Result<Question, ResponseError>> {
    let read = |asked: &ListOffsetsPartition| {
        let mut field = &asked.unknown_tagged_fields.get(&QUESTION_TAG)?[..];
        let topic = TopicId(Uuid::from_u128(field.try_get_u128().ok()?));
        Some(Question {
            partition: PartitionId { topic, index: asked.partition_index },
            from: field.try_get_i64().ok()?,
        })
    };
    let asked = request.topics.iter().flat_map(|topic| &topic.partitions);
    asked.map(|asked| read(asked).ok_or(ResponseError::InvalidRequest)).collect()
}

pub(super) fn response(answers: Vec<Result<Answer, ResponseError>>) -> ListOffsetsResponse {
    let partitions = answers.into_iter().map(|answer| match answer {
        Ok(Answer { start, end, waiting }) => {
            let start = Bytes::copy_from_slice(&start.to_be_bytes());
            let answer = ListOffsetsPartitionResponse::default().with_unknown_tagged_field(START_TAG, start);
            answer.with_offset(end).with_timestamp(match waiting {
                Waiting::Nothing => NOTHING_WAITS,
                Waiting::Since(timestamp) => timestamp,
                Waiting::Unknown => NO_TIMESTAMP,
            })
        }
        Err(error) => ListOffsetsPartitionResponse::default().with_error_code(error.code()),
    });
    let topic = ListOffsetsTopicResponse::default().with_partitions(partitions.collect());
    ListOffsetsResponse::default().with_topics(vec![topic])
}

pub(super) fn answers(response: &ListOffsetsResponse) -> impl Iterator<Item = Option<Answer>> {
    response.topics.iter().flat_map(|topic| &topic.partitions).map(|answer| {
        let waiting = match answer.timestamp {
            NOTHING_WAITS => Waiting::Nothing,
            ..0 => Waiting::Unknown,
            timestamp => Waiting::Since(timestamp),
        };
        let start = answer.unknown_tagged_fields.get(&START_TAG)?.clone().try_get_i64().ok()?;
        (answer.error_code == 0 && answer.offset >= 0).then_some(Answer { start, end: answer.offset, waiting })
    })
}
