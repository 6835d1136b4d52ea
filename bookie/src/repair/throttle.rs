//! A limit on bytes a second, shared by all that repair fetches.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// This much unused time is saved up, so that time spent on reads and syncs does not come on top of the waits.
const MAX_CREDIT: Duration = Duration::from_millis(100);

pub(super) struct Throttle {
    bytes_per_second: u64,
    paid_until: Mutex<Instant>,
}

impl Throttle {
    pub(super) fn new(bytes_per_second: u64) -> Self {
        Self { bytes_per_second, paid_until: Instant::now().into() }
    }

    pub(super) async fn pay(&self, bytes: usize) {
        let until = {
            let mut paid_until = self.paid_until.lock().unwrap();
            let unused = paid_until.elapsed();
            *paid_until += unused.saturating_sub(MAX_CREDIT);
            *paid_until += Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
            *paid_until
        };
        sleep_until(until).await;
    }
}
