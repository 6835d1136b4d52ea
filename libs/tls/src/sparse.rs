//! Keeping a warning that strangers can cause from filling the log.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_secs(10);

/// Lets one line through in an interval.
#[derive(Debug, Default)]
pub struct Sparse(Mutex<(Option<Instant>, u64)>);

impl Sparse {
    pub const fn new() -> Self {
        Self(Mutex::new((None, 0)))
    }

    /// If a line may be logged now, how many were held back since the last.
    pub fn admit(&self) -> Option<u64> {
        let (last, held_back) = &mut *self.0.lock().unwrap();
        if last.is_some_and(|last| last.elapsed() < INTERVAL) {
            *held_back += 1;
            return None;
        }
        *last = Some(Instant::now());
        Some(std::mem::take(held_back))
    }
}
