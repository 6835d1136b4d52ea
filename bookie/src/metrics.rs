//! What a bookie reports on `/metrics`.

use std::sync::LazyLock;

use daybook_ledger::audit::{Obstacle, Reach, Report};
use daybook_ledger::protocol::{Disk, DiskState};
use daybook_ledger::registry::Service;
use prometheus::{
    Gauge, GaugeVec, Histogram, IntCounter, IntGauge, IntGaugeVec, exponential_buckets, register_gauge,
    register_gauge_vec, register_histogram, register_int_counter, register_int_gauge, register_int_gauge_vec,
};

macro_rules! metrics {
    ($($metric:ident: $kind:ty = $register:ident!($name:literal, $($rest:tt)*);)*) => {
        $(pub(crate) static $metric: LazyLock<$kind> = LazyLock::new(|| {
            $register!(concat!("daybook_bookie_", $name), $($rest)*).expect("a metric is registered once")
        });)*

        /// Makes every metric appear, even before it has counted anything.
        pub(crate) fn register() {
            $(LazyLock::force(&$metric);)*
            set_audit(None);
        }
    };
}

metrics! {
    CONNECTIONS: IntGauge = register_int_gauge!("connections", "Open connections.");
    LEDGERS: IntGauge = register_int_gauge!("ledgers", "Ledgers held.");
    FREE_BYTES: Gauge = register_gauge!("free_bytes", "Free space on the devices of the ledger directories.");
    DISK_USED_BYTES: GaugeVec =
        register_gauge_vec!("disk_used_bytes", "Used space on the device of a directory.", &["directory"]);
    DISK_TOTAL_BYTES: GaugeVec =
        register_gauge_vec!("disk_total_bytes", "The size of the device of a directory.", &["directory"]);
    DISK_WARNING_BYTES: GaugeVec =
        register_gauge_vec!("disk_warning_bytes", "The used space past which collection hurries.", &["directory"]);
    DISK_FULL_BYTES: GaugeVec =
        register_gauge_vec!("disk_full_bytes", "The used space past which a directory is full.", &["directory"]);
    DISK_STATE: IntGaugeVec =
        register_int_gauge_vec!("disk_state", "1 for the state that a directory is in.", &["directory", "state"]);
    READ_ONLY: IntGauge = register_int_gauge!("read_only", "1 while the bookie has no room for ordinary entries.");
    FULL_REFUSALS: IntCounter = register_int_counter!("full_refusals_total", "Writes refused for want of room.");
    FAILED_DIRECTORIES: IntGauge =
        register_int_gauge!("failed_directories", "Directories given up after a failed write or sync.");
    JOURNAL_ENTRIES: IntCounter = register_int_counter!("journal_entries_total", "Entries synced.");
    JOURNAL_BYTES: IntCounter = register_int_counter!("journal_bytes_total", "Bytes journaled, with padding.");
    SYNC_SECONDS: Histogram =
        register_histogram!("journal_sync_seconds", "Time to write and sync one group.", latencies());
    GROUP_BYTES: Histogram = register_histogram!("journal_group_bytes", "The records that share one sync.", sizes());
    QUEUED_BYTES: IntGauge = register_int_gauge!("journal_queued_bytes", "Records that wait for a journal's next group.");
    CHECKPOINTS: IntCounter = register_int_counter!("checkpoints_total", "Journal files sealed.");
    COPIED_BYTES: IntCounter =
        register_int_counter!("copied_bytes_total", "Bytes written again, by collection or to another device.");
    COLLECTED_FILES: IntCounter = register_int_counter!("collected_files_total", "Entry logs removed by collection.");
    INTERLEAVED_FILES: IntGauge = register_int_gauge!("interleaved_files", "Entry logs that wait to be sorted by ledger.");
    READ_BYTES: IntCounter = register_int_counter!("read_bytes_total", "Bytes of entries served.");
    READ_SECONDS: Histogram = register_histogram!("read_seconds", "Time to find and fetch one read.", latencies());
    DAMAGED_READS: IntCounter = register_int_counter!("damaged_reads_total", "Reads refused as damaged.");
    INDEX_MISSES: IntCounter = register_int_counter!("index_cache_misses_total", "Index pages read from disk.");
    INDEX_REBUILDS: IntCounter = register_int_counter!("index_rebuilds_total", "Indexes rebuilt from their logs.");
    LOST_ENTRIES: IntGauge = register_int_gauge!("lost_entries", "Entries that are damaged or missing, and not mended yet.");
    MENDED_ENTRIES: IntCounter = register_int_counter!("mended_entries_total", "Lost entries that were stored again.");
    SCRUBBED_BYTES: IntCounter = register_int_counter!("scrubbed_bytes_total", "Bytes read to look for damage.");
    SCRUB_ROUNDS: IntCounter = register_int_counter!("scrub_rounds_total", "Times that the scrub got through a journal's files.");
    REPAIR_BACKLOG: IntGauge = register_int_gauge!("repair_ledgers", "Ledgers of which this bookie has more to fetch.");
    REPAIRED_BYTES: IntCounter = register_int_counter!("repair_bytes_total", "Bytes fetched from others and stored.");
    REPAIR_FAILURES: IntCounter = register_int_counter!("repair_failures_total", "Fetches that no holder could serve.");
    AUDITOR: IntGauge = register_int_gauge!("auditor", "1 on the bookie that is the auditor.");
    UNDER_REPLICATED: IntGauge = register_int_gauge!("under_replicated_ledgers", "Closed ledgers short of copies.");
    BADLY_ZONED: IntGauge = register_int_gauge!("badly_zoned_ledgers", "Closed ledgers in too few zones.");
    UNREADABLE: IntGauge = register_int_gauge!("unreadable_ledgers", "Closed ledgers with no whole copy in reach.");
    BYTES_TO_COPY: Gauge = register_gauge!("bytes_to_copy", "The size of all copies that are still to be made.");
    POOL_BOOKIES: IntGaugeVec =
        register_int_gauge_vec!("pool_bookies", "Bookies that are not retired, as the auditor sees them.", &["reach"]);
    DRAINING_BOOKIES: IntGauge = register_int_gauge!("draining_bookies", "Draining bookies that are not drained yet.");
    DRAINING_LEDGERS: IntGauge = register_int_gauge!("draining_ledgers", "Copies that are still on draining bookies.");
    DRAIN_BLOCKED: IntGaugeVec =
        register_int_gauge_vec!("drain_blocked_ledgers", "Copies that cannot leave a draining bookie.", &["reason"]);
    COPIES_ADDED: IntCounter = register_int_counter!("copies_added_total", "Copies that the auditor has asked for.");
    COPIES_DROPPED: IntCounter = register_int_counter!("copies_dropped_total", "Copies that the auditor has dropped.");
    FORMER_FILES: IntGauge = register_int_gauge!("former_files", "Log files left in the folders of former ids.");
    REJOINED_BYTES: IntCounter = register_int_counter!("rejoined_bytes_total", "Bytes carried over from former ids.");
    DAMAGE: IntCounter = register_int_counter!("damage_total", "Times that stored data was found bad or missing.");
}

/// Only the auditor has a report. The others show zeros, so that a sum over all bookies is right.
pub(crate) fn set_audit(report: Option<&Report>) {
    AUDITOR.set(report.is_some().into());
    UNDER_REPLICATED.set(report.map_or(0, |report| report.under_replicated.ledgers) as i64);
    BADLY_ZONED.set(report.map_or(0, |report| report.badly_zoned.ledgers) as i64);
    UNREADABLE.set(report.map_or(0, |report| report.unreadable.ledgers) as i64);
    BYTES_TO_COPY.set(report.map_or(0, |report| report.bytes_to_copy) as f64);

    let pool = || report.into_iter().flat_map(|it| it.bookies.values()).filter(|it| it.service != Service::Retired);
    let reaches = [
        ("connected", Reach::Connected),
        ("away", Reach::Away),
        ("lost", Reach::Lost),
        ("superseded", Reach::Superseded),
    ];
    for (label, reach) in reaches {
        POOL_BOOKIES.with_label_values(&[label]).set(pool().filter(|it| it.reach == reach).count() as i64);
    }
    let draining = || pool().filter(|it| it.service == Service::Draining && !it.is_drained());
    DRAINING_BOOKIES.set(draining().count() as i64);
    DRAINING_LEDGERS.set(draining().map(|it| it.records as i64).sum());
    let obstacles = [
        ("open", Obstacle::Open),
        ("no_target", Obstacle::NoTarget),
        ("unreadable", Obstacle::Unreadable),
        ("holder_away", Obstacle::HolderAway),
    ];
    for (label, obstacle) in obstacles {
        let blocked = draining().filter_map(|it| it.obstacles.get(&obstacle));
        DRAIN_BLOCKED.with_label_values(&[label]).set(blocked.map(|tally| tally.ledgers as i64).sum());
    }
}

pub(crate) fn set_disk(disk: &Disk) {
    let path = disk.path.as_str();
    DISK_USED_BYTES.with_label_values(&[path]).set(disk.used_bytes as f64);
    DISK_TOTAL_BYTES.with_label_values(&[path]).set(disk.total_bytes as f64);
    DISK_WARNING_BYTES.with_label_values(&[path]).set(disk.warning_bytes as f64);
    DISK_FULL_BYTES.with_label_values(&[path]).set(disk.full_bytes as f64);
    let states = [
        ("fine", DiskState::Fine),
        ("warning", DiskState::Warning),
        ("full", DiskState::Full),
        ("failed", DiskState::Failed),
    ];
    for (label, state) in states {
        DISK_STATE.with_label_values(&[path, label]).set((disk.state == state).into());
    }
}

/// From 256 bytes to 16 MiB.
fn sizes() -> Vec<f64> {
    exponential_buckets(256.0, 4.0, 9).expect("the buckets rise")
}

/// From 100 microseconds to 13 seconds.
fn latencies() -> Vec<f64> {
    exponential_buckets(0.0001, 2.0, 18).expect("the buckets rise")
}
