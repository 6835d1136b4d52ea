//! One page of records: the partitions' lanes are filled from their leaders, and merged by timestamp.
//!
//! A record is given only when every lane has one to compare it with, or has no more. Once a page has read all that it
//! may, it gives what it has found anyway. So the order within a partition is exact, and between partitions it is as
//! good as the bounds allow.

use std::collections::BTreeMap;
use std::time::Duration;

use daybook_admin::{Code, Error, Record, RecordPage};
use daybook_cluster::Topic;
use daybook_server::{Leaders, Place, Refusal};
use daybook_wire::ResponseError;
use tokio::time::Instant;

use super::cursor::{Cursor, Way};
use super::lane::{Filter, Lane, MAX_RECORD_BYTES, Room};
use crate::positions::{self, failed};

/// A page ends with the record that passes this weight.
const PAGE_BYTES: usize = 2 << 20;
/// What is asked of the leaders at once, and what the lanes share.
const ROUND_BYTES: usize = 4 << 20;
const MAX_BYTES_PER_PARTITION: usize = 512 << 10;
/// A page that has got anywhere reads no more after this many bytes, or this long.
const SCAN_BYTES: usize = 64 << 20;
const SCAN_TIME: Duration = Duration::from_secs(1);

struct Reading<'a> {
    leaders: &'a Leaders,
    topic: &'a Topic,
    cursor: &'a Cursor,
    filter: &'a Filter<'a>,
    lanes: Vec<Lane>,
    began: Instant,
    scanned_bytes: usize,
}

/// The page, and its cursor.
pub(super) async fn read(
    leaders: &Leaders,
    topic: &Topic,
    cursor: &Cursor,
    filter: &Filter<'_>,
    limit: usize,
) -> Result<(RecordPage, Cursor), Error> {
    let lanes = cursor.partitions().zip(&cursor.ranges);
    let lanes = lanes.map(|(partition, range)| Lane::new(partition, cursor.way, range.clone(), limit)).collect();
    let mut reading = Reading { leaders, topic, cursor, filter, lanes, began: Instant::now(), scanned_bytes: 0 };
    let (mut records, mut weight, mut may_read) = (Vec::<Record>::new(), 0, true);
    while records.len() < limit && weight < PAGE_BYTES {
        while may_read && reading.lanes.iter().any(|lane| lane.wants().is_some()) {
            may_read = reading.fill(limit - records.len()).await? && !reading.is_spent();
        }
        let Some(lane) = reading.next_lane() else { break };
        if let Some(found) = lane.head().filter(|found| found.record.is_none()) {
            if records.is_empty() {
                return Err(too_large(lane.partition, found.offset));
            }
            break;
        }
        let found = lane.pop().expect("the lane has a head");
        weight += found.weight;
        records.extend(found.record);
    }

    let lanes = reading.lanes;
    let next = Cursor { ranges: lanes.iter().map(Lane::rest).collect(), ..cursor.clone() };
    let page = RecordPage {
        records,
        cursor: next.to_string(),
        done: next.ranges.iter().all(|range| range.is_empty()),
        scanned: lanes.iter().zip(&cursor.ranges).map(|(lane, at_first)| lane.scanned(at_first)).sum(),
        remaining: lanes.iter().map(Lane::remaining).fold(0, u64::saturating_add),
        skipped: lanes.iter().map(|lane| lane.skipped).sum(),
        tail: None,
    };
    Ok((page, next))
}

impl Reading<'_> {
    /// Reads once for every lane that wants it. Says whether that got any of them further.
    async fn fill(&mut self, records: usize) -> Result<bool, Error> {
        let wanted: BTreeMap<_, _> = self.lanes.iter().filter_map(|it| Some((it.partition, it.wants()?))).collect();
        let bytes_each = (ROUND_BYTES / wanted.len()).min(MAX_BYTES_PER_PARTITION);
        let answers = self.leaders.read(self.topic, wanted.clone(), bytes_each).await;
        let (room, first) = (Room { records, bytes: ROUND_BYTES / self.lanes.len() }, self.lanes[0].partition);
        let (mut has_moved, mut out_of_range) = (false, Vec::new());
        for (partition, answer) in answers {
            let slice = match answer {
                Ok(slice) => slice,
                Err(refusal) if refusal.error == ResponseError::OffsetOutOfRange => {
                    out_of_range.push(partition);
                    continue;
                }
                Err(refusal) => return Err(failed(self.topic, partition, &refusal)),
            };
            // Time is no reason to drop what has arrived: one slow leader would hide the others' records.
            let (is_spent, from) = (has_moved && self.is_full() && self.has_got_somewhere(), wanted[&partition]);
            let lane = &mut self.lanes[(partition - first) as usize];
            lane.note(&slice);
            if !is_spent && slice.covers.is_some() {
                let taken = lane.take(from, &slice, self.filter, room, ROUND_BYTES);
                let unreadable = |error| Refusal { error: ResponseError::CorruptMessage, message: format!("{error}") };
                let expanded = taken.map_err(|error| failed(self.topic, partition, &unreadable(error)))?;
                self.scanned_bytes += expanded.max(slice.bytes);
                has_moved = true;
                // Expanding batches is long work, and other requests share this thread.
                tokio::task::yield_now().await;
            }
        }
        let starts = self.leaders.offsets(self.topic, &out_of_range, Place::Start).await;
        for (partition, start) in positions::all(self.topic, starts)? {
            if start <= wanted[&partition] {
                let message = "it ends before the cursor".into();
                return Err(failed(
                    self.topic,
                    partition,
                    &Refusal { error: ResponseError::OffsetOutOfRange, message },
                ));
            }
            self.lanes[(partition - first) as usize].skip_to(start);
            has_moved = true;
        }
        Ok(has_moved)
    }

    /// Never before it has got somewhere, or the next page would do the same again.
    fn is_spent(&self) -> bool {
        (self.is_full() || self.began.elapsed() >= SCAN_TIME) && self.has_got_somewhere()
    }

    fn is_full(&self) -> bool {
        self.scanned_bytes >= SCAN_BYTES || self.lanes.iter().map(|lane| lane.held).sum::<usize>() > 2 * ROUND_BYTES
    }

    fn has_got_somewhere(&self) -> bool {
        self.lanes.iter().zip(&self.cursor.ranges).any(|(lane, range)| lane.head().is_some() || lane.rest() != *range)
    }

    fn next_lane(&mut self) -> Option<&mut Lane> {
        let lanes = self.lanes.iter_mut().filter(|lane| lane.head().is_some());
        let time = |lane: &&mut Lane| lane.head().map(|found| found.timestamp);
        if self.cursor.way == Way::Backward { lanes.max_by_key(time) } else { lanes.min_by_key(time) }
    }
}

fn too_large(partition: i32, offset: i64) -> Error {
    let message = format!("the record at offset {offset} of partition {partition} has over {MAX_RECORD_BYTES} bytes");
    Error::new(Code::Unsupported, message, "Read it with a Kafka client, or give positions that leave it out")
}
