//! What a seed makes of the cluster. Every size is small, so that a short run reaches every limit.

use std::path::PathBuf;
use std::time::Duration;

use daybook_bookie::Config;
use daybook_ledger::ClientConfig;
use daybook_log::{Allowance, Compaction, PartitionConfig};
use fastrand::Rng;

use crate::rig::config;

pub(super) const BROKERS: usize = 3;

/// The copies wanted and the minimum. The usual pair comes most often.
const POLICIES: [(usize, usize); 12] =
    [(3, 2), (3, 2), (3, 2), (3, 2), (3, 1), (3, 3), (2, 2), (2, 2), (2, 1), (1, 1), (4, 2), (5, 3)];

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) bookies: usize,
    pub(super) topics: usize,
    /// None if 0.
    zones: usize,
    /// What a topic starts with.
    copies: usize,
    /// No topic's minimum is ever lower, so one fewer disks than this may be lost at a time.
    pub(super) minimum_copies: usize,
    /// No topic ever wants more, and this many bookies stay in service.
    pub(super) most_copies: usize,
}

/// How one topic's clients and its cleaner behave.
#[derive(Clone, Copy, Debug)]
pub(super) struct Habits {
    /// All producers but the first write in transactions.
    pub(super) transacts: bool,
    pub(super) deletes_records: bool,
    pub(super) allowance: Allowance,
}

impl Shape {
    pub(super) fn new(random: &mut Rng) -> Self {
        let (copies, minimum_copies) = pick(random, POLICIES);
        let bookies = copies + random.usize(..=2);
        let most_copies = bookies.min(copies + random.usize(..=1));
        Self {
            bookies,
            topics: random.usize(2..=3),
            zones: pick(random, [0, 0, 2, 3]),
            copies,
            minimum_copies,
            most_copies,
        }
    }

    pub(super) fn bookie(&self, index: usize, random: &mut Rng) -> Config {
        let mut directories = |kind: &str| -> Vec<PathBuf> {
            (0..random.usize(1..=2)).map(|n| format!("/data/{kind}-{n}").into()).collect()
        };
        Config {
            zone: index.checked_rem(self.zones).map(|zone| format!("zone-{zone}")),
            journal_directories: directories("journal"),
            ledger_directories: directories("ledgers"),
            flush_interval: milliseconds(random, 500..5_000),
            file_bytes: pick(random, [64 << 10, 256 << 10]),
            index_cache_bytes: pick(random, [16 << 10, 1 << 20]),
            file_per_ledger: random.u8(..5) == 0,
            lost_delay: milliseconds(random, 500..8_000),
            repair_bytes_per_second: pick(random, [50_000, 64 << 20]),
            scrub_period: milliseconds(random, 2_000..20_000),
            ..Config::new(&format!("bookie-{index}"), "/data".as_ref())
        }
    }

    pub(super) fn client(random: &mut Rng) -> ClientConfig {
        ClientConfig {
            max_lag: milliseconds(random, 1_000..10_000),
            max_lag_bytes: random.usize(5_000..200_000),
            idle_close: milliseconds(random, 300..5_000),
            ..ClientConfig::default()
        }
    }

    pub(super) fn topic(&self, random: &mut Rng) -> PartitionConfig {
        let mut config = config(self.copies, self.minimum_copies);
        config.policy.roll_bytes = pick(random, [4_000, 15_000, 50_000, u64::MAX]);
        config.policy.essential = random.u8(..4) == 0;
        match random.u8(..4) {
            0 => config.retention = Some(milliseconds(random, 0..3_000)),
            1 => config.retention_bytes = Some(random.u64(..30_000)),
            _ => {}
        }
        config.compaction = random.bool().then(|| Compaction {
            delete_retention: milliseconds(random, 0..2_000),
            min_lag: Duration::from_millis(pick(random, [0, 0, 1_000])),
            max_lag: pick(random, [None, Some(Duration::from_secs(2))]),
            min_dirty_ratio: pick(random, [0.0, 0.5, 0.9]),
        });
        config
    }

    pub(super) fn habits(random: &mut Rng) -> Habits {
        let allowance = Allowance {
            key_map_bytes: pick(random, [200, 1 << 10]),
            bytes_per_second: pick(random, [None, Some(200_000)]),
        };
        Habits { transacts: random.u8(..3) != 0, deletes_records: random.u8(..4) == 0, allowance }
    }

    /// Other copies and another minimum for a topic.
    pub(super) fn copies(&self, random: &mut Rng) -> (usize, usize) {
        let copies = random.usize(self.minimum_copies..=self.most_copies);
        (copies, copies.min(self.minimum_copies + usize::from(random.u8(..3) == 0)))
    }
}

pub(super) fn pick<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).expect("there is a choice")
}

fn milliseconds(random: &mut Rng, range: std::ops::Range<u64>) -> Duration {
    Duration::from_millis(random.u64(range))
}
