//! What a bookie is started with.

use std::path::{Path, PathBuf};
use std::time::Duration;

use daybook_settings::Address;

/// The sizes are ceilings: nothing is reserved until it is needed.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub listen: String,
    /// Where clients are told to connect, if not to the address that was bound. Port 0 stands for the one bound.
    pub advertise: Option<Address>,
    pub zone: Option<String>,
    /// Each kind needs at least one directory. One path may serve as several kinds.
    pub journal_directories: Vec<PathBuf>,
    pub ledger_directories: Vec<PathBuf>,
    pub index_directories: Vec<PathBuf>,
    /// How long a file may be mostly waste before it is sealed, and again before it is rewritten.
    pub flush_interval: Duration,
    /// The shares of a disk above which it is collected at once, and above which it is full.
    pub warning_usage: f64,
    pub full_usage: f64,
    /// This much free space counts as below both.
    pub ample_bytes: Option<u64>,
    /// Whether a full bookie goes on. If not, the process ends.
    pub read_only_mode: bool,
    /// How often to look at what others have done to the disks.
    pub measure_interval: Duration,
    /// Whether each sealed file is split into a file for each ledger.
    pub file_per_ledger: bool,
    /// A journal file is full at this many bytes, or fewer on a small disk, or at this many entries.
    pub file_bytes: u64,
    pub file_entries: usize,
    pub index_cache_bytes: usize,
    /// Requests that have left a socket and are not yet synced. Three groups keep a journal busy, and whatever else waits
    /// is in its writer's memory anyway.
    pub queue_bytes: usize,
    /// Answers to reads that are being fetched or sent.
    pub read_bytes: usize,
    /// A journal that spends this long on one write or sync counts as hung.
    pub hang_limit: Duration,
    /// While this bookie is the auditor, the copies of one that has been away this long are made again.
    pub lost_delay: Duration,
    /// The most that repair fetches from other bookies.
    pub repair_bytes_per_second: u64,
    /// About how long the scrub takes to read every file. Zero turns it off.
    pub scrub_period: Duration,
}

impl Config {
    /// The defaults, with one directory of each kind under `data_dir`.
    pub fn new(listen: &str, data_dir: &Path) -> Self {
        Self {
            listen: listen.into(),
            advertise: None,
            zone: None,
            journal_directories: vec![data_dir.join("journal")],
            ledger_directories: vec![data_dir.join("ledgers")],
            index_directories: vec![data_dir.join("index")],
            flush_interval: Duration::from_secs(60),
            warning_usage: 0.90,
            full_usage: 0.95,
            ample_bytes: None,
            read_only_mode: true,
            measure_interval: Duration::from_secs(1),
            file_per_ledger: false,
            file_bytes: 128 << 20,
            file_entries: 250_000,
            index_cache_bytes: 16 << 20,
            queue_bytes: 12 << 20,
            read_bytes: 64 << 20,
            hang_limit: Duration::from_secs(60),
            lost_delay: Duration::from_mins(10),
            repair_bytes_per_second: 64 << 20,
            scrub_period: Duration::from_secs(7 * 24 * 3600),
        }
    }
}
