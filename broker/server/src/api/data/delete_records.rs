//! DeleteRecords: moving a partition's start up to an offset. It is answered once a quorum of bookies has that.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use daybook_auth::{Operation, Resource};
use daybook_wire::ResponseError;
use daybook_wire::messages::delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult};
use daybook_wire::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::read_failure;
use crate::api::Context;
use crate::clock;
use crate::partitions::{Finder, Partitions, Served, TopicRef};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;
const HIGH_WATERMARK: i64 = -1;
const NO_OFFSET: i64 = -1;
/// Kafka's timeout covers only the wait for other replicas, so a client that expects none may give none.
const LEAST_TIMEOUT: Duration = Duration::from_secs(5);
/// How many of a request's partitions may be waiting for bookies at once.
const MAX_DELETIONS: usize = 256;

pub(super) async fn handle(
    partitions: Partitions,
    context: Context,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let deadline = Instant::now() + clock::duration(request.timeout_ms).max(LEAST_TIMEOUT);
    // As in Kafka, a partition that is named again takes its last offset.
    let mut asked: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for topic in request.topics.into_iter().filter(|topic| !topic.partitions.is_empty()) {
        asked.entry(topic.name).or_default().extend(topic.partitions.iter().map(|it| (it.partition_index, it.offset)));
    }

    let (mut finder, mut deletions) = (Finder::new(&partitions), Vec::new());
    for (name, offsets) in &asked {
        let topic = TopicRef::Name(name.clone());
        let allowed = context.access.require(Operation::Delete, Resource::topic(name)).await;
        for (&index, &offset) in offsets {
            let found = match allowed {
                Ok(()) => finder.find(&topic, index).await,
                Err(denied) => Err(denied.into()),
            };
            deletions.push(answer(index, found, offset, deadline));
        }
    }
    let mut answers = stream::iter(deletions).buffered(MAX_DELETIONS).collect::<Vec<_>>().await.into_iter();
    let topics = asked.into_iter().map(|(name, offsets)| {
        let answers = answers.by_ref().take(offsets.len()).collect();
        DeleteRecordsTopicResult::default().with_name(name).with_partitions(answers)
    });
    DeleteRecordsResponse::default().with_topics(topics.collect())
}

async fn answer(
    index: i32,
    found: Result<Arc<Served>, ResponseError>,
    offset: i64,
    deadline: Instant,
) -> DeleteRecordsPartitionResult {
    let answer = DeleteRecordsPartitionResult::default().with_partition_index(index);
    match timeout_at(deadline, delete(found, offset)).await.unwrap_or(Err(ResponseError::RequestTimedOut)) {
        Ok(start) => answer.with_low_watermark(start),
        Err(error) => answer.with_low_watermark(NO_OFFSET).with_error_code(error.code()),
    }
}

async fn delete(found: Result<Arc<Served>, ResponseError>, offset: i64) -> Result<i64, ResponseError> {
    let served = found?;
    if served.topic.is_internal() {
        return Err(ResponseError::InvalidTopicException);
    } else if !served.deletable {
        return Err(ResponseError::PolicyViolation);
    }
    let offset = Some(offset).filter(|&offset| offset != HIGH_WATERMARK);
    served.log.delete_before(offset).await.map_err(|error| read_failure(&served, &error))
}
