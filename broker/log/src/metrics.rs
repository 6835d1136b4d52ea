//! What partitions count.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntGauge, register_int_counter, register_int_gauge};

pub(crate) static TAIL_CACHE_BYTES: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("daybook_tail_cache_bytes", "Memory that the tail cache keeps alive.").unwrap()
});

pub(crate) static TAIL_CACHE_MISSES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_tail_cache_misses_total", "Reads of a partition that went to a bookie.").unwrap()
});

pub(crate) static NOTES_READ: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_abort_notes_read_total", "Notes read from bookies to find aborted transactions.")
        .unwrap()
});

pub(crate) static COMPACTION_READ_BYTES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_compaction_read_bytes_total", "Bytes of batches that the cleaner has read.").unwrap()
});

pub(crate) static COMPACTION_WRITTEN_BYTES: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("daybook_compaction_written_bytes_total", "Bytes of batches that the cleaner has written.")
        .unwrap()
});

/// Makes every metric appear, even before it has counted anything.
pub fn register() {
    LazyLock::force(&TAIL_CACHE_BYTES);
    for counter in [&TAIL_CACHE_MISSES, &NOTES_READ, &COMPACTION_READ_BYTES, &COMPACTION_WRITTEN_BYTES] {
        LazyLock::force(counter);
    }
}
