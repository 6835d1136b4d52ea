//! Appending to partitions, and trimming them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use daybook_cluster::Topic;
use daybook_ledger::Unwritable;
use daybook_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use daybook_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use daybook_wire::messages::produce_response::PartitionProduceResponse;
use daybook_wire::messages::{DeleteRecordsRequest, DeleteRecordsResponse, ProduceRequest, ProduceResponse};
use daybook_wire::{ResponseError, Rules};

use super::{Answers, Leaders, Terms, check, name_of};
use crate::api::admin::Refusal;
use crate::partitions;

const PRODUCE_VERSIONS: RangeInclusive<i16> = 9..=12;
const DELETE_VERSIONS: RangeInclusive<i16> = 2..=2;
const ACKS_ALL: i16 = -1;
/// Shorter than the call's own, so that the leader's reason comes first.
const QUORUM_TIMEOUT_MS: i32 = 7000;
const WRITE_TIMEOUT: Duration = Duration::from_secs(9);

impl Leaders {
    /// What the leaders will demand of a batch.
    pub fn rules(&self, topic: &Topic) -> Result<Rules, Refusal> {
        Ok(partitions::resolve(topic, &self.settings.current())?.rules)
    }

    /// Whether its cleanup policy lets records be deleted.
    pub fn is_trimmable(&self, topic: &Topic) -> Result<bool, Refusal> {
        Ok(partitions::resolve(topic, &self.settings.current())?.deletable)
    }

    /// Gives each batch's first offset. A batch is sent again only when it surely was not written.
    pub async fn append(&self, topic: &Topic, batches: BTreeMap<i32, Bytes>) -> Answers<i64> {
        let request = |asked: Vec<(i32, Bytes)>| {
            let data = |(index, batch)| PartitionProduceData::default().with_index(index).with_records(Some(batch));
            let data = asked.into_iter().map(data).collect();
            let topic = TopicProduceData::default().with_name(name_of(topic)).with_partition_data(data);
            let request = ProduceRequest::default().with_transactional_id(None).with_acks(ACKS_ALL);
            request.with_timeout_ms(QUORUM_TIMEOUT_MS).with_topic_data(vec![topic])
        };
        let read = |response: ProduceResponse| {
            let answers = response.responses.into_iter().flat_map(|topic| topic.partition_responses);
            answers.map(|answer| (answer.index, appended(answer))).collect()
        };
        let terms = Terms { versions: PRODUCE_VERSIONS, timeout: WRITE_TIMEOUT, repeatable: false };
        self.ask(topic, batches, terms, request, read).await
    }

    /// Moves each partition's start up to an offset, and gives where it is then.
    pub async fn trim(&self, topic: &Topic, before: BTreeMap<i32, i64>) -> Answers<i64> {
        let request = |asked: Vec<(i32, i64)>| {
            let cut =
                |(index, offset)| DeleteRecordsPartition::default().with_partition_index(index).with_offset(offset);
            let cuts = asked.into_iter().map(cut).collect();
            let topic = DeleteRecordsTopic::default().with_name(name_of(topic)).with_partitions(cuts);
            DeleteRecordsRequest::default().with_timeout_ms(QUORUM_TIMEOUT_MS).with_topics(vec![topic])
        };
        let read = |response: DeleteRecordsResponse| {
            let answers = response.topics.into_iter().flat_map(|topic| topic.partitions);
            answers.map(|it| (it.partition_index, check(it.error_code).map(|()| it.low_watermark))).collect()
        };
        let terms = Terms { versions: DELETE_VERSIONS, timeout: WRITE_TIMEOUT, repeatable: true };
        self.ask(topic, before, terms, request, read).await
    }
}

impl Refusal {
    /// Whether a batch that [`Leaders::append`] refused in this way may be in its partition, now or later.
    pub fn leaves_outcome_unknown(&self) -> bool {
        matches!(self.error, ResponseError::NetworkException | ResponseError::RequestTimedOut)
    }
}

fn appended(answer: PartitionProduceResponse) -> Result<i64, Refusal> {
    let Err(refusal) = check(answer.error_code) else { return Ok(answer.base_offset) };
    let Some(message) = answer.error_message.map(|message| message.to_string()) else { return Err(refusal) };
    // One code stands for a move before the write and for one during it. Only the reason tells them apart, so any but
    // the one that is known to be harmless counts as the second.
    let is_unknown = refusal.error == ResponseError::NotLeaderOrFollower && message != Unwritable::Ended.to_string();
    Err(Refusal::new(if is_unknown { ResponseError::RequestTimedOut } else { refusal.error }, message))
}

#[cfg(test)]
mod tests {
    use daybook_log::AppendError;

    use super::*;

    #[test]
    fn a_move_during_a_write_leaves_its_outcome_unknown_and_one_before_it_does_not() {
        let is_unknown = |error: AppendError| {
            let answer = PartitionProduceResponse::default().with_error_code(error.code().code());
            appended(answer.with_error_message(Some(error.to_string().into()))).unwrap_err().leaves_outcome_unknown()
        };
        assert!(is_unknown(AppendError::OutcomeUnknown));
        assert!(!is_unknown(Unwritable::Ended.into()));
        assert!(!is_unknown(Unwritable::Backlog.into()));
    }
}
