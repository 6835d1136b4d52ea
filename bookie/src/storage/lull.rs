//! Telling when a bookie has had little to do for a while, so that work which nobody waits for can have the disks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;

/// A bookie is idle once this long has passed in which it has journaled and served under this share of a full file.
const WAIT: Duration = Duration::from_secs(5);
const MAX_SHARE_OF_A_FILE: u64 = 16;

#[derive(Default)]
pub(super) struct Lull {
    since: Mutex<Option<Instant>>,
    bytes: AtomicU64,
}

impl Lull {
    pub(super) fn count(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// From when on the bookie is idle, unless it has been busy by the time that this is asked again.
    pub(super) fn idle_at(&self, file_bytes: u64) -> Instant {
        let mut since = self.since.lock().unwrap();
        if self.bytes.load(Ordering::Relaxed) > file_bytes / MAX_SHARE_OF_A_FILE {
            self.bytes.store(0, Ordering::Relaxed);
            *since = None;
        }
        *since.get_or_insert_with(Instant::now) + WAIT
    }
}
