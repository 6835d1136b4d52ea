//! What each client has used: a token bucket that holds one second's worth, and may go into debt.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::Rate;

const BURST_SECONDS: f64 = 1.0;
/// What a response can carry, in milliseconds.
const MAX_DELAY: Duration = Duration::from_millis(i32::MAX as u64);
const FEWEST_TO_SWEEP: usize = 1024;

/// Clients choose their ids, so a bucket goes by a keyed hash of them, and is forgotten once it is full again.
#[derive(Default)]
pub struct Buckets {
    hasher: RandomState,
    buckets: HashMap<u64, Bucket>,
    sweep_at: usize,
}

struct Bucket {
    /// In tokens, not in time, so that a raised limit pays a debt off sooner.
    tokens: f64,
    per_second: f64,
    counted: Instant,
}

impl Buckets {
    /// Takes `amount`, and says how long it is until the bucket is out of debt.
    pub fn take(&mut self, rate: &Rate, amount: f64, now: Instant) -> Duration {
        if self.buckets.len() >= self.sweep_at {
            self.buckets.retain(|_, bucket| bucket.tokens_at(now) < bucket.per_second * BURST_SECONDS);
            self.sweep_at = FEWEST_TO_SWEEP.max(self.buckets.len() * 2);
        }
        let (key, per_second) =
            (self.hasher.hash_one((rate.quota, &rate.sharers, rate.is_for_newcomers)), rate.per_second);
        let bucket = self.buckets.entry(key).or_insert(Bucket { tokens: f64::INFINITY, per_second, counted: now });
        bucket.per_second = per_second;
        bucket.tokens = bucket.tokens_at(now) - amount;
        bucket.counted = bucket.counted.max(now);
        Duration::from_secs_f64((-bucket.tokens / per_second).max(0.0).min(MAX_DELAY.as_secs_f64()))
    }

    #[cfg(test)]
    pub(super) fn count(&self) -> usize {
        self.buckets.len()
    }
}

impl Bucket {
    fn tokens_at(&self, now: Instant) -> f64 {
        let earned = now.saturating_duration_since(self.counted).as_secs_f64() * self.per_second;
        (self.tokens + earned).min(self.per_second * BURST_SECONDS)
    }
}

impl Rate {
    /// The same limit with a bucket of its own, for the first requests of connections.
    pub fn for_newcomers(&self) -> Self {
        Self { is_for_newcomers: true, ..self.clone() }
    }

    /// The most that may be used at once with no delay.
    pub fn burst(&self) -> f64 {
        self.per_second * BURST_SECONDS
    }
}
