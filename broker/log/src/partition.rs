//! Opening a partition, and appending to it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use daybook_ledger::{
    Client, Identity, Locked, Log, OpenError, Payload, Policy, Position, Stamp, Takeover, Unwritable,
};
use daybook_wire::Batch;
use tokio::sync::oneshot;

use crate::error::AppendError;
use crate::producers::{Gaps, Producers, TurnedAway};
use crate::retention;
use crate::state::State;
use crate::tail::{Origin, TailCache};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionConfig {
    pub policy: Policy,
    pub retention: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub producer_expiration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub start: i64,
    /// Everything below it is committed.
    pub high_watermark: i64,
    /// The offset that the next batch gets.
    pub end: i64,
}

impl Offsets {
    pub(crate) fn of(log: &Locked<'_, State>) -> Self {
        Self { start: offset(log.start()), high_watermark: offset(log.committed()), end: offset(log.next()) }
    }
}

pub(crate) fn offset(position: Position) -> i64 {
    position.0.cast_signed()
}

/// A partition, for one leader epoch. Dropping it is as good as a crash.
pub struct Partition {
    pub(crate) log: Log<State>,
}

impl Partition {
    /// Makes one attempt to take the partition over.
    pub async fn open(
        client: &Client,
        cache: &TailCache,
        identity: Identity,
        config: PartitionConfig,
        now_ms: i64,
    ) -> Result<Self, OpenError> {
        let mut takeover = Takeover::begin(client, identity).await?;
        let producers = takeover.note.take().map(Producers::decode).transpose();
        let mut producers = producers.map_err(|error| OpenError::Format(error.to_string()))?.unwrap_or_default();
        while let Some(entry) = takeover.next_entry().await? {
            let batch = Batch::from_stored(entry.payload.0).map_err(|error| OpenError::Format(error.to_string()))?;
            producers.record(&batch, now_ms);
        }
        Ok(Self { log: takeover.finish(State::new(config, producers, cache.tail()), config.policy) })
    }

    /// Gives the batch its offsets before it returns, so the order of calls is the order in the log. `origin` stands
    /// for the buffer that the batch's records are a slice of.
    pub fn append(&self, mut batch: Batch, origin: &Origin, now_ms: i64) -> Result<Appending, AppendError> {
        let mut log = self.log.lock();
        if log.has_ended() {
            return Err(Unwritable::Ended.into());
        }
        let State { producers, turned_away, gaps, .. } = log.machine();
        let verdict = turned_away.check(&batch).and_then(|()| producers.check(&batch));
        if let Some(earlier) = gaps.review(&batch, verdict)? {
            let appended = Appended { base_offset: earlier.base_offset, max_timestamp: earlier.max_timestamp };
            return Ok(Appending { appended, committed: log.machine().await_again(earlier.base_offset) });
        }
        if let Err(refusal) = log.admits(batch.size()) {
            let State { turned_away, producers, .. } = log.machine();
            if refusal != Unwritable::TooLarge {
                turned_away.remember(&batch, producers);
            }
            return Err(refusal.into());
        }

        batch.place(offset(log.next()), self.epoch());
        let appended = Appended { base_offset: batch.base_offset(), max_timestamp: batch.max_timestamp() };
        let length = (batch.next_offset() - batch.base_offset()).cast_unsigned();
        // Records without timestamps age from their arrival, or retention would delete them at once.
        let stamp = Stamp(if batch.max_timestamp() < 0 { now_ms } else { batch.max_timestamp() });
        let committed = log.machine().expect(batch.clone(), origin.clone(), now_ms);
        log.append(Payload(batch.into_parts()), length, stamp);
        Ok(Appending { appended, committed: Some(committed) })
    }

    pub fn offsets(&self) -> Offsets {
        Offsets::of(&self.log.lock())
    }

    pub fn epoch(&self) -> i32 {
        self.log.identity().epoch.0.cast_signed()
    }

    /// How many copies a batch appended now can be expected to get.
    pub fn copies(&self) -> usize {
        self.log.lock().copies()
    }

    /// The bytes of one copy.
    pub fn size(&self) -> u64 {
        self.log.lock().segments().map(|segment| segment.extent.size).sum()
    }

    pub fn configure(&self, config: PartitionConfig) {
        let mut log = self.log.lock();
        log.machine().config = config;
        log.set_policy(config.policy);
    }

    /// Starts the deletion of what retention no longer keeps, and forgets producers that have long been silent.
    pub fn expire(&self, now_ms: i64) {
        let mut log = self.log.lock();
        let config = log.machine().config;
        log.machine().producers.expire(retention::before(now_ms, config.producer_expiration));
        log.machine().turned_away = TurnedAway::default();
        log.machine().gaps = Gaps::default();
        let segments: Vec<_> = log.segments().collect();
        if let Some(position) = retention::expired_until(&segments, &config, now_ms) {
            log.trim(position);
        }
    }

    /// Takes no more batches, waits for those that it has taken, and closes the ledger, which spares the next owner a
    /// recovery. That lasts as long as bookies or the metadata store are away.
    pub async fn close(&self) {
        self.log.close().await;
    }

    /// Waits until the partition has been closed, or has found that it has another owner.
    pub async fn ended(&self) {
        self.log.ended().await;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    pub max_timestamp: i64,
}

/// Resolves when the batch is committed. Dropping it takes nothing back.
pub struct Appending {
    appended: Appended,
    committed: Option<oneshot::Receiver<()>>,
}

impl Future for Appending {
    type Output = Result<Appended, AppendError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(committed) = &mut self.committed {
            ready!(Pin::new(committed).poll(context)).map_err(|_| AppendError::OutcomeUnknown)?;
        }
        Poll::Ready(Ok(self.appended))
    }
}
