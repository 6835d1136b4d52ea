//! Compaction: taking out of a partition each record whose key has a later one.
//!
//! A *round* maps the keys after the *clean point*, as many as fit, and then passes over the log from its start,
//! rewriting each run of ledgers that changes. Every output's record says how far the log is then clean, so a new owner
//! knows what is left to do without reading anything.
//!
//! - Runs are swapped in the order of the log. So by the time a tombstone or a marker is given its horizon, all that it
//!   deletes or ends has gone, wherever a crash falls. It goes itself only in a later round.
//! - Nothing at or after the last stable offset is removed or removes anything, and an aborted record removes nothing.
//! - A batch reaches the clean point, and another each output's end, if only emptied ones. So no consumer is stuck.
//! - An output's notes list the aborts of its own markers. Producers' state is in the latest note, which is left alone.

mod keys;
mod output;
mod pace;
mod plan;
mod round;
mod sieve;

use std::time::Duration;

use daybook_ledger::{Position, RewriteError};
use daybook_wire::BatchError;

pub use self::plan::Need;
use self::plan::Survey;
use self::round::Round;
use crate::error::ReadError;
use crate::partition::Partition;

/// A topic's terms for compaction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compaction {
    /// How long a tombstone or a marker outlasts the round that leaves it nothing to delete or to end.
    pub delete_retention: Duration,
    pub min_lag: Duration,
    pub max_lag: Option<Duration>,
    pub min_dirty_ratio: f64,
}

/// What a round may use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub key_map_bytes: usize,
    /// Reads and writes together.
    pub bytes_per_second: Option<u64>,
}

/// The runs that were swapped before it stay swapped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CleanError {
    /// The partition has moved, has been trimmed, or is no longer compacted. Nothing is wrong.
    #[error("the partition has changed meanwhile")]
    Interrupted,
    #[error("{0}")]
    Read(ReadError),
    #[error("{0}")]
    Write(RewriteError),
    #[error("the batch at offset {offset} cannot be compacted: {error}")]
    Batch { offset: i64, error: BatchError },
}

impl Partition {
    /// What [`Self::clean`] would do. It takes no I/O to find out.
    pub fn need(&self, now_ms: i64) -> Option<Need> {
        self.survey(now_ms)?.need()
    }

    /// Sees to the partition's need, if it has one, and returns how many runs of ledgers it has replaced. Only one call
    /// may be under way at a time. Cancelling it does no harm.
    pub async fn clean(&self, allowance: Allowance, now_ms: i64) -> Result<usize, CleanError> {
        let Some(survey) = self.survey(now_ms) else { return Ok(0) };
        let round = Round::new(self, &survey, allowance);
        match survey.need() {
            None => Ok(0),
            Some(Need::Unsettled) => {
                let mut log = self.log.lock();
                let end = log.committed();
                log.settle(end);
                Ok(0)
            }
            Some(Need::Crowded) => round.merge().await,
            // With no new keys there are no new horizons, each of which would ask for a round of its own.
            Some(Need::Expired) => round.sieve(&[]).await,
            Some(Need::Dirty(_) | Need::Overdue) => round.sieve(&survey.segments[survey.dirty()]).await,
        }
    }

    fn survey(&self, now_ms: i64) -> Option<Survey> {
        let mut log = self.log.lock();
        let config = log.machine().config;
        let compaction = config.compaction.filter(|_| log.is_serving())?;
        let unstable = log.machine().transactions.first_unstable();
        Some(Survey {
            last_stable: unstable.map_or(log.committed(), |first| Position(first.cast_unsigned())),
            segments: log.segments().collect(),
            rewritable: log.rewritable().count(),
            idle: log.is_idle(),
            config,
            compaction,
            now_ms,
        })
    }
}

impl From<ReadError> for CleanError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::NotLeader | ReadError::OutOfRange => Self::Interrupted,
            error => Self::Read(error),
        }
    }
}

impl From<daybook_ledger::ReadError> for CleanError {
    fn from(error: daybook_ledger::ReadError) -> Self {
        ReadError::from(error).into()
    }
}

impl From<RewriteError> for CleanError {
    fn from(error: RewriteError) -> Self {
        match error {
            RewriteError::Ended | RewriteError::Overtaken => Self::Interrupted,
            error => Self::Write(error),
        }
    }
}
