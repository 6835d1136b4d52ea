//! Reading as a `read_committed` consumer does.

use std::collections::{BTreeMap, HashSet};
use std::ops::{Range, RangeInclusive};

use daybook_cluster::Topic;
use daybook_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use daybook_wire::messages::fetch_response::{AbortedTransaction, PartitionData};
use daybook_wire::messages::{FetchRequest, FetchResponse};
use daybook_wire::{Batch, BatchError, Outcome};

use super::{Answers, Leaders, Terms, check};
use crate::api::admin::Refusal;

/// These name a topic by its id, so one that is created again is not taken for the old.
const VERSIONS: RangeInclusive<i16> = 13..=18;
const READ_COMMITTED: i8 = 1;

/// A run of a partition.
pub struct Slice {
    /// Without markers, and without what was aborted.
    pub batches: Vec<Batch>,
    /// From the first batch to the last, with those that are left out. `None` if there was nothing, or no room.
    pub covers: Option<Range<i64>>,
    /// What was read, which stays in memory while any of the batches does.
    pub bytes: usize,
    /// All that can be read of the partition now.
    pub readable: Range<i64>,
}

impl Leaders {
    /// Reads from these offsets, and `bytes_each` at most. But each leader gives a first batch whatever its size.
    ///
    /// It never waits for records. Calls that were parked on a leader would take the places of those that
    /// transactions need.
    pub async fn read(&self, topic: &Topic, from: BTreeMap<i32, i64>, bytes_each: usize) -> Answers<Slice> {
        let bytes = |count: usize| i32::try_from(bytes_each.saturating_mul(count)).unwrap_or(i32::MAX);
        let request = |asked: Vec<(i32, i64)>| {
            let request =
                FetchRequest::default().with_isolation_level(READ_COMMITTED).with_max_bytes(bytes(asked.len()));
            let partitions = asked.into_iter().map(|(index, offset)| {
                FetchPartition::default()
                    .with_partition(index)
                    .with_fetch_offset(offset)
                    .with_partition_max_bytes(bytes(1))
            });
            request.with_topics(vec![
                FetchTopic::default().with_topic_id(topic.id.0).with_partitions(partitions.collect()),
            ])
        };
        let read = |response: FetchResponse| {
            let answers = response.responses.into_iter().flat_map(|topic| topic.partitions);
            answers.map(|fetched| (fetched.partition_index, slice(fetched))).collect()
        };
        self.ask(topic, from, Terms::reading(VERSIONS), request, read).await
    }
}

fn slice(fetched: PartitionData) -> Result<Slice, Refusal> {
    check(fetched.error_code)?;
    let unreadable = |error: BatchError| Refusal::new(error.code(), error.to_string());
    let records = fetched.records.unwrap_or_default();
    let bytes = records.len();
    let all = Batch::split_fetched(records).map_err(unreadable)?;
    let covers = all.first().zip(all.last()).map(|(first, last)| first.base_offset()..last.next_offset());
    let batches = committed(all, fetched.aborted_transactions.unwrap_or_default()).map_err(unreadable)?;
    Ok(Slice { batches, covers, bytes, readable: fetched.log_start_offset..fetched.last_stable_offset })
}

/// An aborted transaction is all that its producer wrote from its first offset to its marker.
fn committed(batches: Vec<Batch>, mut aborts: Vec<AbortedTransaction>) -> Result<Vec<Batch>, BatchError> {
    aborts.sort_by_key(|abort| abort.first_offset);
    let (mut aborts, mut aborting, mut kept) = (aborts.into_iter().peekable(), HashSet::new(), Vec::new());
    for batch in batches {
        while let Some(abort) = aborts.next_if(|abort| abort.first_offset < batch.next_offset()) {
            aborting.insert(abort.producer_id.0);
        }
        if batch.is_control() {
            if batch.marker()?.is_some_and(|marker| marker.outcome == Outcome::Abort) {
                aborting.remove(&batch.producer_id());
            }
        } else if !(batch.is_transactional() && aborting.contains(&batch.producer_id())) {
            kept.push(batch);
        }
    }
    Ok(kept)
}
