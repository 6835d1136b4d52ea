//! A leader's side of lag: where its partitions end, and when the record at a commit was written.
//!
//! The end is in memory. A time means expanding a batch, which may have to come from a bookie, so that work is bounded
//! and its results are remembered: a group that has stopped costs one read, not one for every scrape. Ownership is not
//! confirmed, since a stale figure does no harm.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_log::Partition;
use daybook_wire::ResponseError;
use daybook_wire::messages::{ListOffsetsRequest, ListOffsetsResponse};
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::call::{self, Answer, Question, Waiting};
use crate::api::{Context, Route};
use crate::partitions::Partitions;

/// Over all calls.
const MAX_READS: usize = 4;
/// After this long, a call's remaining questions are answered from memory.
const READING_LIMIT: Duration = Duration::from_secs(1);
/// At this many, all are forgotten.
const MAX_REMEMBERED: usize = 1 << 16;

struct Leader {
    partitions: Partitions,
    reads: Semaphore,
    /// Each with the end up to which it was looked for.
    remembered: Mutex<HashMap<Place, (Waiting, i64)>>,
}

/// Compaction can take a record away, and each owner counts its rewrites from zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    question: Question,
    epoch: i32,
    rewrites: u64,
}

pub(crate) fn route(partitions: &Partitions) -> Route {
    let (partitions, reads) = (partitions.clone(), Semaphore::new(MAX_READS));
    Route::new(call::VERSIONS, Arc::new(Leader { partitions, reads, remembered: Mutex::default() }), handle)
}

async fn handle(leader: Arc<Leader>, _: Context, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let (leader, deadline) = (&leader, Instant::now() + READING_LIMIT);
    let answers = stream::iter(call::questions(&request)).map(|it| async move { leader.answer(it?, deadline).await });
    call::response(answers.buffered(MAX_READS).collect().await)
}

impl Leader {
    async fn answer(&self, question: Question, deadline: Instant) -> Result<Answer, ResponseError> {
        let served = self.partitions.served(question.partition).ok_or(ResponseError::NotLeaderOrFollower)?;
        let (log, offsets) = (&served.log, served.log.offsets());
        let (start, end) = (offsets.start, offsets.high_watermark);
        let from = question.from.max(start);
        if from >= end {
            return Ok(Answer { start, end, waiting: Waiting::Nothing });
        }
        let place = Place { question: Question { from, ..question }, epoch: log.epoch(), rewrites: log.rewrites() };
        let remembered = self.remembered.lock().unwrap().get(&place).copied();
        let waiting = match remembered {
            Some((waiting, earlier_end)) if waiting != Waiting::Nothing || earlier_end == end => Some(waiting),
            _ if Instant::now() >= deadline => None,
            _ => timeout_at(deadline, self.read(log, place, end)).await.ok().flatten(),
        };
        Ok(Answer { start, end, waiting: waiting.unwrap_or(Waiting::Unknown) })
    }

    async fn read(&self, log: &Partition, place: Place, end: i64) -> Option<Waiting> {
        let _turn = self.reads.acquire().await.expect("the semaphore is never closed");
        let waiting = match log.first_record(place.question.from..end).await.ok()? {
            None => Waiting::Nothing,
            Some(record) if record.timestamp < 0 => Waiting::Unknown,
            Some(record) => Waiting::Since(record.timestamp),
        };
        let mut remembered = self.remembered.lock().unwrap();
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(place, (waiting, end));
        Some(waiting)
    }
}
