//! Opening a partition, looking after it, and closing it.

use std::time::Duration;

use daybook_ledger::{Client, Identity, Locked, Log, OpenError, Policy, Position, Takeover};
use daybook_wire::Batch;

use crate::compaction::Compaction;
use crate::deletion::trim_to_start;
use crate::note::Note;
use crate::producers::{ActiveProducer, Gaps, TurnedAway};
use crate::retention;
use crate::state::State;
use crate::tail::TailCache;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PartitionConfig {
    pub policy: Policy,
    pub retention: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub compaction: Option<Compaction>,
    pub producer_expiration: Duration,
}

impl PartitionConfig {
    /// Only closed ledgers are compacted, so none stays open for longer than a record may wait.
    pub(crate) fn log_policy(&self) -> Policy {
        let max_lag = self.compaction.and_then(|compaction| compaction.max_lag).unwrap_or(Duration::MAX);
        Policy { roll_age: self.policy.roll_age.min(max_lag), ..self.policy }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offsets {
    pub start: i64,
    /// No transaction is open below it, unless that began before the start.
    pub last_stable: i64,
    /// Everything below it is committed.
    pub high_watermark: i64,
    /// The offset that the next batch gets.
    pub end: i64,
}

impl Offsets {
    pub(crate) fn of(log: &mut Locked<'_, State>) -> Self {
        let (kept_from, high_watermark, end) = (offset(log.start()), offset(log.committed()), offset(log.next()));
        let state = log.machine();
        let start = state.start.max(kept_from);
        let last_stable = state.transactions.first_unstable().map_or(high_watermark, |first| first.max(start));
        Self { start, last_stable, high_watermark, end }
    }
}

/// What the metrics show of a partition, as of one moment.
#[derive(Clone, Copy, Debug)]
pub struct Vitals {
    pub offsets: Offsets,
    pub policy: Policy,
    /// See [`Partition::copies`].
    pub copies: usize,
    /// See [`Partition::size`].
    pub size: u64,
}

fn size(log: &Locked<'_, State>) -> u64 {
    log.segments().map(|segment| segment.extent.size).sum()
}

pub(crate) fn offset(position: Position) -> i64 {
    position.0.cast_signed()
}

fn unreadable(error: impl ToString) -> OpenError {
    OpenError::Format(error.to_string())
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
        let note = takeover.note.take().map(|state| Note::decode(&state)).transpose().map_err(unreadable)?;
        let (note, producers) = note.unwrap_or_default();
        let mut state = State::new(config, note, producers, cache.tail());
        while let Some(entry) = takeover.next_entry().await? {
            let batch = Batch::from_stored(entry.payload.0).map_err(unreadable)?;
            state.replay(&batch, now_ms).map_err(unreadable)?;
        }
        let log = takeover.finish(state, config.log_policy());
        trim_to_start(&mut log.lock());
        Ok(Self { log })
    }

    pub fn offsets(&self) -> Offsets {
        Offsets::of(&mut self.log.lock())
    }

    /// In the order of their ids, and counting the batches that are not yet committed.
    pub fn producers(&self) -> Vec<ActiveProducer> {
        let mut log = self.log.lock();
        let State { producers, transactions, .. } = log.machine();
        producers.active(|id| transactions.first_offset(id))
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
        size(&self.log.lock())
    }

    pub fn vitals(&self) -> Vitals {
        let mut log = self.log.lock();
        let (offsets, policy) = (Offsets::of(&mut log), log.machine().config.policy);
        Vitals { offsets, policy, copies: log.copies(), size: size(&log) }
    }

    /// Rises whenever compaction replaces some ledgers.
    pub fn rewrites(&self) -> u64 {
        self.log.lock().rewrites()
    }

    pub fn configure(&self, config: PartitionConfig) {
        let mut log = self.log.lock();
        log.machine().config = config;
        log.set_policy(config.log_policy());
    }

    /// Starts the deletion of what retention no longer keeps, and forgets producers that have long been silent.
    pub fn expire(&self, now_ms: i64) {
        let mut log = self.log.lock();
        let state = log.machine();
        let config = state.config;
        let in_transaction = |id| state.transactions.first_offset(id).is_some();
        state.producers.expire(retention::before(now_ms, config.producer_expiration), in_transaction);
        state.guards.expire(now_ms);
        (state.turned_away, state.gaps) = (TurnedAway::default(), Gaps::default());
        trim_to_start(&mut log);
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
