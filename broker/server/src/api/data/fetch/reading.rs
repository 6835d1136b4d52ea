//! One partition's part in a fetch, and the limits that all the parts share.
//!
//! A response's first batch is given whatever its size, so that a consumer always gets on.

use std::sync::Arc;

use daybook_log::{Abort, Fetched, Isolation, News, Offsets, ReadError, ReadLimit, Watcher, aborts_among};
use daybook_wire::{AbortedTransaction, Batch, FetchedPartition, ResponseError};
use tokio::time::Instant;

use super::memory::Share;
use super::wanted::{Key, Place, Wanted};
use crate::api::data::read_failure;
use crate::partitions::Served;

const UNKNOWN: Offsets = Offsets { start: -1, last_stable: -1, high_watermark: -1, end: -1 };

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) min_bytes: usize,
    pub(super) max_bytes: usize,
    pub(super) deadline: Instant,
    /// What is watched now need not be looked at by the client's next fetch.
    pub(super) in_session: bool,
}

/// What the response holds so far.
pub(super) struct Tally<'a> {
    terms: Terms,
    share: &'a mut Share,
    bytes: usize,
    /// A batch has not fitted, so what the bookies sent for other partitions would probably be thrown away.
    full: bool,
}

impl<'a> Tally<'a> {
    pub(super) fn new(terms: Terms, share: &'a mut Share) -> Self {
        Self { terms, share, bytes: 0, full: false }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn has_enough(&self) -> bool {
        self.bytes >= self.terms.min_bytes
    }

    pub(super) fn room(&self) -> usize {
        self.terms.max_bytes.min(self.share.allowance()).saturating_sub(self.bytes)
    }

    pub(super) fn limit(&self, reading: &Reading) -> ReadLimit {
        ReadLimit { max_bytes: reading.room.min(self.room()), at_least_one: self.bytes == 0 }
    }

    /// Counts what the response holds, and `more` that is on its way, against the memory of all fetches.
    pub(super) fn expect(&mut self, more: usize) {
        self.share.resize(self.bytes + more);
    }
}

pub(super) struct Gathered {
    pub(super) place: Place,
    pub(super) key: Key,
    pub(super) fetched: FetchedPartition,
    /// It has batches, and there was room for none.
    pub(super) passed_over: bool,
    /// Until this reports, the same question would get the same answer, which has no batches.
    pub(super) watcher: Option<Watcher>,
}

pub(super) struct Reading {
    pub(super) place: Place,
    /// The client seems to have read further than this log goes, which has yet to be confirmed.
    pub(super) seems_overrun: bool,
    pub(super) key: Key,
    state: State,
    next_offset: i64,
    last_fetched_epoch: i32,
    /// What is left of the partition's own limit.
    room: usize,
    isolation: Isolation,
    batches: Vec<Batch>,
    /// Those of every read, so some may be repeated or lie past the batches that fitted.
    aborts: Vec<Abort>,
    offsets: Offsets,
    watcher: Option<Watcher>,
}

enum State {
    Open(Arc<Served>),
    /// The client has read what this log does not hold: this is the last epoch that they share, and its end.
    Diverged((i32, i64)),
    Failed(ResponseError),
}

impl Reading {
    pub(super) fn new(
        place: Place,
        wanted: &Wanted,
        isolation: Isolation,
        found: Result<Arc<Served>, ResponseError>,
    ) -> Self {
        let mut reading = Self {
            place,
            seems_overrun: false,
            key: wanted.key.clone(),
            offsets: found.as_ref().map_or(UNKNOWN, |served| served.log.offsets()),
            state: found.map_or_else(State::Failed, State::Open),
            next_offset: wanted.offset,
            last_fetched_epoch: wanted.last_fetched_epoch,
            room: wanted.max_bytes,
            isolation,
            batches: Vec::new(),
            aborts: Vec::new(),
            watcher: None,
        };
        reading.seems_overrun = reading.overrun().is_some();
        reading
    }

    /// What to tell a client that has read further than this log goes.
    fn overrun(&self) -> Option<State> {
        let State::Open(served) = &self.state else { return None };
        if self.last_fetched_epoch >= 0 {
            match served.log.epoch_end(self.last_fetched_epoch) {
                (_, ..0) => return Some(State::Failed(ResponseError::OffsetOutOfRange)),
                (epoch, end) if end < self.next_offset => return Some(State::Diverged((epoch, end))),
                _ => {}
            }
        }
        (self.next_offset > self.offsets.high_watermark).then_some(State::Failed(ResponseError::OffsetOutOfRange))
    }

    /// To a broker that has been replaced without knowing it, its successor's consumers seem to have overrun. Told so,
    /// they would reset their positions.
    pub(super) async fn confirm_overrun(&mut self) {
        self.seems_overrun = false;
        let State::Open(served) = &self.state else { return };
        let confirmed = served.log.confirm().await;
        self.offsets = served.log.offsets();
        if let Some(state) = confirmed.map_or_else(|error| Some(State::Failed(error.code())), |()| self.overrun()) {
            self.state = state;
        }
    }

    /// Takes what is in memory, and returns whether the bookies must be asked instead.
    pub(super) fn read_tail(&mut self, limit: ReadLimit, tally: &mut Tally<'_>, news: &News) -> bool {
        let State::Open(served) = &self.state else { return false };
        let may_wait = !tally.has_enough() || (tally.terms.in_session && !self.is_behind());
        self.watcher = may_wait.then(|| news.watcher(self.place));
        match served.log.read_tail(self.next_offset, limit, self.isolation, self.watcher.as_ref()).transpose() {
            Some(read) => self.take(read, tally),
            None if tally.full => self.offsets = served.log.offsets(),
            None => return true,
        }
        false
    }

    pub(super) async fn read(&self, limit: ReadLimit) -> Result<Fetched, ReadError> {
        let State::Open(served) = &self.state else { unreachable!("only an open partition asks for the bookies") };
        match self.isolation {
            Isolation::Uncommitted => served.log.read(self.next_offset, limit).await,
            Isolation::Committed => served.log.read_committed(self.next_offset, limit).await,
        }
    }

    /// Bookies send a first batch whatever its size, so one that is over its limit ends the fetch's cold reads.
    pub(super) fn take_cold(&mut self, read: Result<Fetched, ReadError>, tally: &mut Tally<'_>) {
        let oversized = |fetched: &Fetched| fetched.batches.first().is_some_and(|batch| batch.size() > self.room);
        tally.full |= read.as_ref().is_ok_and(oversized);
        self.take(read, tally);
        tally.full |= self.is_passed_over();
    }

    fn take(&mut self, read: Result<Fetched, ReadError>, tally: &mut Tally<'_>) {
        let State::Open(served) = &self.state else { unreachable!("only an open partition is read") };
        match read {
            Ok(fetched) => self.take_what_fits(fetched, tally),
            Err(error) => self.state = State::Failed(read_failure(served, &error)),
        }
        tally.expect(0);
    }

    fn take_what_fits(&mut self, Fetched { batches, aborts, offsets }: Fetched, tally: &mut Tally<'_>) {
        self.offsets = offsets;
        self.aborts.extend(aborts);
        self.batches.reserve(batches.len());
        let before = self.batches.len();
        for batch in batches {
            if tally.bytes > 0 && batch.size() > self.room.min(tally.room()) {
                break;
            }
            (self.next_offset, self.room) = (batch.next_offset(), self.room.saturating_sub(batch.size()));
            tally.bytes += batch.size();
            self.batches.push(batch);
        }
        if let State::Open(served) = &self.state {
            served.traffic.fetched.count(&self.batches[before..]);
        }
        tally.full |= self.is_passed_over() && tally.room() < self.room;
    }

    /// Takes back whatever has been read.
    pub(super) fn refuse(&mut self, error: ResponseError) {
        (self.state, self.batches) = (State::Failed(error), Vec::new());
    }

    fn is_behind(&self) -> bool {
        self.next_offset < self.isolation.end(self.offsets)
    }

    fn is_passed_over(&self) -> bool {
        matches!(self.state, State::Open(_)) && self.batches.is_empty() && self.is_behind()
    }

    /// Whether the client has something to act on, or more to fetch, so that waiting would only delay it.
    pub(super) fn is_finished(&self) -> bool {
        !matches!(self.state, State::Open(_)) || self.is_behind()
    }

    pub(super) fn finish(self) -> Gathered {
        let (passed_over, is_quiet) = (self.is_passed_over(), !self.is_finished() && self.batches.is_empty());
        let (error, diverging_epoch, offsets) = match self.state {
            // An error that is real will be there for the next fetch too.
            State::Failed(error) if self.batches.is_empty() => (error.code(), None, UNKNOWN),
            State::Diverged(epoch_end) => (0, Some(epoch_end), self.offsets),
            State::Open(_) | State::Failed(_) => (0, None, self.offsets),
        };
        let was_read = error == 0 && diverging_epoch.is_none();
        // For a partition that does not exist or is forbidden, Kafka's list is empty rather than null.
        let is_unknown = matches!(
            ResponseError::try_from_code(error),
            Some(
                ResponseError::UnknownTopicOrPartition
                    | ResponseError::UnknownTopicId
                    | ResponseError::TopicAuthorizationFailed
            )
        );
        let aborted_transactions = (was_read && self.isolation == Isolation::Committed || is_unknown).then(|| {
            let told = |Abort { producer_id, first_offset, .. }| AbortedTransaction { producer_id, first_offset };
            aborts_among(&self.batches, self.aborts).into_iter().map(told).collect()
        });
        let fetched = FetchedPartition {
            index: self.key.index,
            error_code: error,
            high_watermark: offsets.high_watermark,
            last_stable_offset: offsets.last_stable,
            log_start_offset: offsets.start,
            diverging_epoch,
            current_leader: None,
            aborted_transactions,
            batches: self.batches,
        };
        Gathered { place: self.place, key: self.key, fetched, passed_over, watcher: self.watcher.filter(|_| is_quiet) }
    }
}
