//! Keeping compaction out of the way of requests, with which it shares the threads and the bookies.

use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until};

/// The thread is given up after this many records or batches,
const STEPS_PER_TURN: u32 = 256;
/// or after this many bytes.
const BYTES_PER_TURN: usize = 256 << 10;

pub(super) struct Pace {
    bytes_per_second: Option<u64>,
    /// When the bytes moved so far will have been paid for.
    paid: Instant,
    steps: u32,
    bytes: usize,
}

impl Pace {
    pub(super) fn new(bytes_per_second: Option<u64>) -> Self {
        Self { bytes_per_second, paid: Instant::now(), steps: 0, bytes: 0 }
    }

    /// Counts work on so many bytes in memory.
    pub(super) async fn step(&mut self, bytes: usize) {
        self.steps += 1;
        self.bytes += bytes;
        if self.steps >= STEPS_PER_TURN || self.bytes >= BYTES_PER_TURN {
            (self.steps, self.bytes) = (0, 0);
            yield_now().await;
        }
    }

    /// Counts bytes that were read from bookies or written to them.
    pub(super) async fn moved(&mut self, bytes: usize) {
        /// A timer is too coarse to pay for each small batch, and no more than this is saved up during a stall.
        const SLACK: Duration = Duration::from_millis(10);

        if let Some(rate) = self.bytes_per_second {
            let now = Instant::now();
            self.paid = self.paid.max(now - SLACK) + Duration::from_secs_f64(bytes as f64 / rate.max(1) as f64);
            if self.paid > now + SLACK {
                sleep_until(self.paid).await;
            }
        }
        self.step(bytes).await;
    }
}
