//! What the thresholds come to, in bytes, on a device of some size.
//!
//! ```text
//! |---------- fine ----------|-- warning --|-------------- the reserve --------------|
//!                                          |-- essential entries --|-- two files --|
//! ```

use daybook_ledger::protocol::DiskState;

use crate::config::Config;
use crate::disk::BLOCK_BYTES;

/// The reserve is at least this many files' worth: two for collection, one for what was admitted just before the
/// device became full, and the rest for essential entries.
const FILES_IN_RESERVE: u64 = 8;
const FILES_IN_FLOOR: u64 = 2;
const MIN_RESERVE_BYTES: u64 = 512 << 10;

/// What a bookie's settings say about every device.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    warning: f64,
    full: f64,
    ample_bytes: u64,
    file_bytes: u64,
}

/// Amounts of free space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Marks {
    warning: u64,
    reserve: u64,
    /// The largest that a file may be here.
    pub(super) file_bytes: u64,
}

/// The amounts of used space past which a device is in each state.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub(super) warning: u64,
    pub(super) full: u64,
}

impl Limits {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            warning: config.warning_usage,
            full: config.full_usage,
            ample_bytes: config.ample_bytes.unwrap_or(u64::MAX),
            file_bytes: config.file_bytes,
        }
    }

    pub(super) fn marks(&self, total_bytes: u64) -> Marks {
        let free_at = |usage: f64| ((total_bytes as f64 * (1.0 - usage)).round() as u64).min(self.ample_bytes);
        let reserve = free_at(self.full).max(MIN_RESERVE_BYTES);
        Marks {
            warning: reserve + free_at(self.warning).saturating_sub(free_at(self.full)),
            reserve,
            file_bytes: self.file_bytes.min(share_of(reserve)),
        }
    }
}

impl Marks {
    /// The end of the reserve, which takes no entries.
    pub(super) fn floor(&self) -> u64 {
        FILES_IN_FLOOR * self.file_bytes
    }

    /// How much may be admitted and not yet written.
    pub(super) fn queue_bytes(&self) -> u64 {
        share_of(self.reserve)
    }

    pub(super) fn thresholds(&self, total_bytes: u64) -> Thresholds {
        Thresholds { warning: total_bytes.saturating_sub(self.warning), full: total_bytes.saturating_sub(self.reserve) }
    }

    pub(super) fn state(&self, free_bytes: u64, before: DiskState) -> DiskState {
        if free_bytes >= self.warning {
            DiskState::Fine
        } else if free_bytes < self.reserve || before == DiskState::Full {
            DiskState::Full
        } else {
            DiskState::Warning
        }
    }
}

fn share_of(reserve: u64) -> u64 {
    (reserve / FILES_IN_RESERVE).next_multiple_of(BLOCK_BYTES as u64)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const GIB: u64 = 1 << 30;

    fn marks(total_bytes: u64, ample_bytes: Option<u64>) -> Marks {
        Limits::new(&Config { ample_bytes, ..Config::new("", Path::new("/")) }).marks(total_bytes)
    }

    #[test]
    fn a_full_device_stays_full_until_it_is_below_the_warning() {
        use DiskState::{Fine, Full, Warning};
        let (marks, mut state) = (marks(100 * GIB, None), Fine);
        for (used, expected) in [(90, Fine), (91, Warning), (95, Warning), (96, Full), (91, Full), (90, Fine)] {
            state = marks.state((100 - used) * GIB, state);
            assert_eq!(state, expected, "at {used}%");
        }
    }

    #[test]
    fn small_disks_get_smaller_files() {
        let sizes = [100 * GIB, 20 * GIB, 10 * GIB, 160 << 20, 1 << 20].map(|total| marks(total, None).file_bytes);
        assert_eq!(sizes, [128 << 20, 128 << 20, 64 << 20, 1 << 20, 64 << 10]);
    }

    #[test]
    fn ample_space_counts_as_below_both_thresholds() {
        let laptop = marks(1000 * GIB, Some(2 * GIB));
        assert_eq!(laptop.state(2 * GIB, DiskState::Full), DiskState::Fine);
        assert_eq!(laptop.state(2 * GIB - 1, DiskState::Fine), DiskState::Full);
        assert_eq!(marks(10 * GIB, Some(2 * GIB)), marks(10 * GIB, None));
    }
}
