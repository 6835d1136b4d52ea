//! Appending the records of one request.
//!
//! All are checked before any is sent, so a bad one writes nothing. A partition's batches go one after another, and
//! none follows one that has failed, so what it takes is always the first of its records, in their order.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use axum::body::Bytes;
use daybook_admin::{Code, Data, Error, MAX_APPEND_RECORDS, NewRecord, Placed};
use daybook_cluster::Topic;
use daybook_server::{Admin, Refusal};
use daybook_wire::{Batch, BatchBuilder, BatchError, HEAD_BYTES, Header, NO_TIMESTAMP, Rules};
use tokio::time::Instant;

use super::partitioner::partition_of;
use crate::positions::{self, SEE_STATUS};
use crate::refusals::refused;

/// The most that the lengths, the time and the offset of a record take in a batch, or the lengths of a header.
const FRAMING_BYTES: usize = 40;
/// No batch is sent after this long, so that the answer comes while its client still waits.
const SENDING_TIME: Duration = Duration::from_secs(20);

/// A batch, and where its records are in the request.
struct Packed {
    batch: Bytes,
    places: Vec<usize>,
}

/// `turn` picks the partition for the records that have no key.
pub(super) async fn append(
    admin: &Admin,
    topic: &Topic,
    records: Vec<NewRecord>,
    turn: usize,
) -> Result<Vec<Placed>, Error> {
    if topic.is_internal() {
        return Err(Error::new(
            Code::InvalidValue,
            "only the brokers may write to an internal topic",
            "Choose another",
        ));
    } else if records.len() > MAX_APPEND_RECORDS {
        let message = format!("a request has at most {MAX_APPEND_RECORDS} records");
        return Err(Error::new(Code::BodyTooLarge, message, "Send fewer"));
    }
    let rules = admin.leaders().rules(topic).map_err(refused)?;
    let mut queues = pack(topic, &records, &rules, led_partition(admin, topic, turn))?;
    let (mut placed, began) = (vec![None; records.len()], Instant::now());
    drop(records);

    let mut refusals = Vec::new();
    while !queues.is_empty() && refusals.is_empty() && began.elapsed() < SENDING_TIME {
        let batches = queues.iter().map(|(&partition, queue)| (partition, queue[0].batch.clone())).collect();
        for (partition, answer) in admin.leaders().append(topic, batches).await {
            let sent = queues.get_mut(&partition).and_then(VecDeque::pop_front).expect("it had a batch to send");
            match answer {
                Ok(first) => {
                    (first..).zip(sent.places).for_each(|(offset, at)| placed[at] = Some(Placed { partition, offset }))
                }
                Err(refusal) => refusals.push((partition, refusal)),
            }
        }
        queues.retain(|_, queue| !queue.is_empty());
    }
    placed.iter().copied().collect::<Option<_>>().ok_or_else(|| unfinished(&placed, &refusals))
}

fn led_partition(admin: &Admin, topic: &Topic, turn: usize) -> i32 {
    let view = admin.cluster().view();
    let led: Vec<_> = topic.partition_ids().filter(|&id| view.leader(id).is_some()).collect();
    turn.checked_rem(led.len()).map_or(0, |at| led[at].index)
}

fn pack(
    topic: &Topic,
    records: &[NewRecord],
    rules: &Rules,
    keyless: i32,
) -> Result<BTreeMap<i32, VecDeque<Packed>>, Error> {
    let mut runs = BTreeMap::<i32, Vec<(usize, Vec<usize>)>>::new();
    for (at, record) in records.iter().enumerate() {
        let by_key = || record.key.as_ref().map_or(keyless, |key| partition_of(&key.0, topic.partitions));
        let partition = record.partition.unwrap_or_else(by_key);
        positions::check_partition(topic, partition)?;
        if record.timestamp.is_some_and(|timestamp| timestamp < NO_TIMESTAMP) {
            return Err(invalid(at, "its timestamp is below -1, which stands for none"));
        } else if record.headers.iter().any(|header| str::from_utf8(&header.key.0).is_err()) {
            return Err(invalid(at, "a header's key is not UTF-8"));
        }
        let (runs, size) = (runs.entry(partition).or_default(), size_at_most(record));
        match runs.last_mut().filter(|(bytes, _)| bytes + size <= rules.max_bytes) {
            Some((bytes, places)) => {
                *bytes += size;
                places.push(at);
            }
            None => runs.push((HEAD_BYTES + size, vec![at])),
        }
    }
    let now_ms = positions::now_ms();
    let queue = |runs: Vec<_>| runs.into_iter().map(|(_, places)| build(records, places, rules, now_ms)).collect();
    runs.into_iter().map(|(partition, runs)| Result::map(queue(runs), |queue| (partition, queue))).collect()
}

fn bytes(data: &Option<Data>) -> Option<&[u8]> {
    data.as_ref().map(|data| &data.0[..])
}

fn size_at_most(record: &NewRecord) -> usize {
    let length = |data| bytes(data).map_or(0, <[u8]>::len);
    let headers = record.headers.iter().map(|header| FRAMING_BYTES + header.key.0.len() + length(&header.value));
    FRAMING_BYTES + length(&record.key) + length(&record.value) + headers.sum::<usize>()
}

fn build(records: &[NewRecord], places: Vec<usize>, rules: &Rules, now_ms: i64) -> Result<Packed, Error> {
    let builder = places.iter().map(|&at| &records[at]).fold(BatchBuilder::new(), |builder, record| {
        let headers =
            Vec::from_iter(record.headers.iter().map(|it| Header { key: &it.key.0, value: bytes(&it.value) }));
        let timestamp = record.timestamp.unwrap_or(now_ms);
        builder.record_with_headers(timestamp, bytes(&record.key), bytes(&record.value), &headers)
    });
    let batch = builder.build().to_bytes();
    // Compressing is left to the leader.
    let Err(error) = Batch::validate(batch.clone(), &Rules { codec: None, ..*rules }, now_ms) else {
        return Ok(Packed { batch, places });
    };
    let reason = match &error {
        BatchError::InvalidRecord { reason, .. } => (*reason).into(),
        BatchError::TooLarge { size, limit } => format!("it takes {size} bytes, and max.message.bytes is {limit}"),
        BatchError::TimestampOutOfRange { timestamp, earliest, latest, .. } => {
            format!("its timestamp is {timestamp}, and the topic takes those from {earliest} to {latest}")
        }
        other => other.to_string(),
    };
    Err(invalid(places[error.record_index().unwrap_or(0) as usize], &reason))
}

fn invalid(at: usize, reason: &str) -> Error {
    let hint = "Nothing was written. Change the record or the topic's settings";
    Error::new(Code::InvalidValue, format!("records[{at}] is refused: {reason}"), hint)
}

pub(super) fn unfinished(placed: &[Option<Placed>], refusals: &[(i32, Refusal)]) -> Error {
    let unknown = refusals.iter().find(|(_, refusal)| refusal.leaves_outcome_unknown());
    let cause = match unknown.or(refusals.first()) {
        Some((partition, refusal)) => format!("partition {partition}: {refusal}"),
        None => format!("they took over {SENDING_TIME:?}"),
    };
    let mut taken = BTreeMap::<i32, usize>::new();
    placed.iter().flatten().for_each(|placed| *taken.entry(placed.partition).or_default() += 1);
    let taken =
        Vec::from_iter(taken.iter().map(|(partition, count)| format!("the first {count} for partition {partition}")));
    let written = if taken.is_empty() { String::new() } else { format!(". Written are {}", taken.join(", ")) };
    let (code, outcome, hint) = match (unknown, taken.is_empty()) {
        (Some(_), _) => (
            Code::OutcomeUnknown,
            "records may or may not have been written",
            "Read the topic to see. Sending them again may store them twice",
        ),
        (None, false) => (Code::PartlyWritten, "only some records were written", "Send only the others again"),
        (None, true) => (Code::NotWritten, "no record was written", SEE_STATUS),
    };
    Error::new(code, format!("{outcome}: {cause}{written}"), hint)
}
