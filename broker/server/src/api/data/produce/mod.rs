//! Produce: batches are checked and appended in the order that they arrive, and then wait for their quorums.

mod refusal;
mod transactional;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use daybook_auth::Operation;
use daybook_log::{Appending, Origin};
use daybook_wire::messages::produce_response::{
    LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse, TopicProduceResponse,
};
use daybook_wire::messages::{ProduceRequest, ProduceResponse};
use daybook_wire::{Batch, ResponseError, Rules, TimestampType};
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};

use self::refusal::{Refusal, refuse};
use self::transactional::Held;
use super::hints::Hints;
use crate::api::{Context, Errors, Handled, Reply};
use crate::partitions::{Finder, Partitions, Served, TopicRef};
use crate::transactions::Verifier;
use crate::{clock, metrics};

pub(super) const VERSIONS: RangeInclusive<i16> = 3..=13;
/// librdkafka before 2.11.1 compresses only for a broker that advertises version 0, though it never sends that.
pub(super) const ADVERTISED_FROM: i16 = 0;
const ZSTD_FROM: i16 = 7;
const TOPIC_IDS_FROM: i16 = 13;

const ACKS_NONE: i16 = 0;
const ACKS_LEADER: i16 = 1;
const ACKS_ALL: i16 = -1;
/// Kafka heeds a request's timeout only with `acks=all`, so with any other a client may give none.
const LEAST_TIMEOUT_BELOW_ACKS_ALL: Duration = Duration::from_secs(30);
/// How long one request may spend expanding batches before other connections get the thread.
const TIME_SLICE: Duration = Duration::from_millis(2);

/// What Produce uses.
pub(super) struct Producing {
    pub(super) partitions: Partitions,
    pub(super) verifier: Verifier,
    /// Whether a producer that adds partitions to its transactions itself is checked on.
    pub(super) verify: bool,
}

/// Where a batch's result goes in the response.
#[derive(Clone, Copy)]
struct Place {
    topic: usize,
    partition: usize,
}

impl Place {
    fn result(self, response: &mut ProduceResponse) -> &mut PartitionProduceResponse {
        &mut response.responses[self.topic].partition_responses[self.partition]
    }
}

/// A batch that is on its way to the bookies.
struct InFlight {
    place: Place,
    appending: Appending,
    timestamp_type: TimestampType,
}

pub(super) async fn start(producing: Arc<Producing>, context: Context, request: ProduceRequest) -> Handled {
    let (began, acks) = (Instant::now(), request.acks);
    let least_timeout = if acks == ACKS_ALL { Duration::ZERO } else { LEAST_TIMEOUT_BELOW_ACKS_ALL };
    let deadline = began + clock::duration(request.timeout_ms).max(least_timeout);
    let (mut response, in_flight) = append_all(&producing, &context, request).await;

    Handled::Waiting(Box::pin(async move {
        // Even with no response to send, since the request's memory is charged for as long as this waits. The last
        // batch is usually the last to commit, so starting with it costs one wake-up for them all.
        for InFlight { place, mut appending, timestamp_type } in in_flight.into_iter().rev() {
            let result = place.result(&mut response);
            let outcome = match (&mut appending).now_or_never() {
                Some(outcome) => Ok(outcome),
                None => timeout_at(deadline, appending).await,
            };
            match outcome {
                Ok(Ok(appended)) => {
                    result.base_offset = appended.base_offset;
                    if timestamp_type == TimestampType::LogAppendTime {
                        result.log_append_time_ms = appended.max_timestamp;
                    }
                }
                Ok(Err(error)) => refuse(result, &error.into()),
                Err(_elapsed) => refuse(result, &Refusal::TimedOut),
            }
        }
        if acks == ACKS_NONE {
            return reply_without_acks(&response);
        }
        add_hints(&mut response, &producing.partitions, &context);
        context.reply(response)
    }))
}

async fn append_all(
    producing: &Producing,
    context: &Context,
    request: ProduceRequest,
) -> (ProduceResponse, Vec<InFlight>) {
    let (mut finder, origin) = (Finder::new(&producing.partitions), Origin::new(context.frame_bytes));
    let (mut topics, mut in_flight, mut held) = (Vec::with_capacity(request.topic_data.len()), Vec::new(), Vec::new());
    let known_acks = matches!(request.acks, ACKS_NONE | ACKS_LEADER | ACKS_ALL);
    let fault = transactional::fault(&request, &context.access).await;
    let (mut slice_began, mut now_ms) = (Instant::now(), clock::now_ms());
    for sent in request.topic_data {
        let topic = TopicRef::new(context.version >= TOPIC_IDS_FROM, &sent.name, sent.topic_id);
        let mut results = Vec::with_capacity(sent.partition_data.len());
        let allowed = match &fault {
            None => finder.require(&context.access, Operation::Write, &topic).await.map_err(Refusal::Plain),
            Some(fault) => Err(fault.clone()),
        };
        for data in sent.partition_data {
            let found = match &allowed {
                Ok(()) => finder.find(&topic, data.index).await.map_err(Refusal::Plain),
                Err(refusal) => Err(refusal.clone()),
            };
            if slice_began.elapsed() > TIME_SLICE {
                tokio::task::yield_now().await;
                (slice_began, now_ms) = (Instant::now(), clock::now_ms());
            }
            let place = Place { topic: topics.len(), partition: results.len() };
            let mut result = PartitionProduceResponse::default().with_index(data.index);
            let started = found.and_then(|served| {
                if !known_acks {
                    return Err(Refusal::Acks);
                }
                result.log_start_offset = served.log.offsets().start;
                let (batch, own) = validate(&served, data.records.unwrap_or_default(), context.version, now_ms)?;
                let origin = own.as_ref().unwrap_or(&origin);
                if batch.is_transactional() && batch.producer_id() >= 0 {
                    held.push(Held { place, served, batch, origin: origin.clone() });
                } else {
                    let appending = served.log.append(batch, origin, now_ms)?;
                    in_flight.push(InFlight { place, appending, timestamp_type: served.rules.timestamp_type });
                }
                Ok(())
            });
            if let Err(refusal) = started {
                refuse(&mut result, &refusal);
            }
            results.push(result);
        }
        let response = TopicProduceResponse::default().with_name(sent.name).with_topic_id(sent.topic_id);
        topics.push(response.with_partition_responses(results));
    }

    let mut response = ProduceResponse::default().with_responses(topics);
    if let Some(id) = &request.transactional_id {
        // Boxed, or its size would be that of every request's future.
        let started = Box::pin(transactional::append(producing, id, &held, context.version)).await;
        for (&Held { place, ref served, .. }, started) in held.iter().zip(started) {
            match started {
                Ok(appending) => {
                    in_flight.push(InFlight { place, appending, timestamp_type: served.rules.timestamp_type })
                }
                Err(refusal) => refuse(place.result(&mut response), &refusal),
            }
        }
    }
    (response, in_flight)
}

/// The batch, and its origin if that is no longer the request's frame.
fn validate(served: &Served, sent: Bytes, version: i16, now_ms: i64) -> Result<(Batch, Option<Origin>), Refusal> {
    if served.topic.is_internal() {
        return Err(Refusal::Internal);
    }
    let rules = Rules { zstd_allowed: version >= ZSTD_FROM, ..served.rules };
    let batch = Batch::validate(sent, &rules, now_ms).inspect_err(|_| metrics::BATCHES_REFUSED.inc())?;
    served.traffic.produced.count(std::slice::from_ref(&batch));
    // It may have been recompressed, and so be far larger than the frame that it has left.
    Ok(if rules.codec.is_some() { (batch.detached(), Some(Origin::new(batch.size()))) } else { (batch, None) })
}

/// Closing the connection is the only way to make such a producer look for a new leader.
fn reply_without_acks(response: &ProduceResponse) -> Reply {
    response.count_errors();
    let mut results = response.responses.iter().flat_map(|topic| &topic.partition_responses);
    match results.find_map(|result| ResponseError::try_from_code(result.error_code)) {
        Some(error) => Reply::Close(format!("a Produce with acks=0 failed with {error}")),
        None => Reply::Nothing,
    }
}

fn add_hints(response: &mut ProduceResponse, partitions: &Partitions, context: &Context) {
    let mut hints = Hints::new(partitions.cluster(), &context.listener);
    for results in &mut response.responses {
        let topic = TopicRef::new(context.version >= TOPIC_IDS_FROM, &results.name, results.topic_id);
        for result in &mut results.partition_responses {
            if let Some((id, epoch)) = hints.leader(result.error_code, &topic, result.index) {
                result.current_leader = LeaderIdAndEpoch::default().with_leader_id(id).with_leader_epoch(epoch);
            }
        }
    }
    response.node_endpoints.extend(hints.endpoints().map(|endpoint| {
        let node = NodeEndpoint::default().with_node_id(endpoint.id).with_rack(endpoint.rack);
        node.with_host(endpoint.host).with_port(endpoint.port)
    }));
}
