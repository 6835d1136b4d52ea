//! Reading an interleaved file for many ledgers at once, as when consumers catch up.
//!
//! Each reader wants small pieces from all over the file, and many devices take about as long over a small read as over
//! a large one. So once its readers together want enough of a file, it is loaded into the page cache in long runs. That
//! costs two more copies of every byte, so it is done only where a read for each entry would cost more.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_ledger::LedgerId;
use tokio::time::Instant;

use super::log_file::LogFile;
use crate::disk::Caching;
use crate::format::LogName;

/// A file is loaded if at least this share of it is wanted.
const MIN_WANTED_SHARE: u64 = 8;
/// Entries below this range are worth no read of their own on any device, and those above it are on all.
const MIDDLING_ENTRY_BYTES: Range<u64> = 16 << 10..128 << 10;
/// Within it, a file is loaded once entries keep taking this long each, as on a volume that rations its operations.
const SLOW_READ: Duration = Duration::from_millis(1);
/// A slow read counts one towards this, and a quick one takes back [`QUICK_WEIGHT`].
const SLOW_READS: u32 = 64;
const QUICK_WEIGHT: u32 = 3;
const REGION_BYTES: u64 = 4 << 20;
/// Small enough to stay in the processor's cache.
const SCRATCH_BYTES: usize = 128 << 10;
/// A file that nobody has read for this long is forgotten, since the page cache may have let go of it.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Crowds(Mutex<BTreeMap<LogName, Crowd>>);

struct Crowd {
    seen: Instant,
    ledgers: BTreeSet<LedgerId>,
    portion: Portion,
    slow_reads: u32,
    loaded: Arc<Mutex<Loaded>>,
}

/// How much of a file belongs to some of its ledgers.
#[derive(Clone, Copy)]
pub(super) struct Portion {
    pub(super) entries: u64,
    pub(super) bytes: u64,
    pub(super) file_bytes: u64,
}

impl Portion {
    pub(super) fn is_worth_loading(self) -> bool {
        self.bytes * MIN_WANTED_SHARE >= self.file_bytes
    }
}

impl Crowd {
    fn is_loading(&self) -> bool {
        let Range { start: least, end: most } = MIDDLING_ENTRY_BYTES;
        let below = if self.slow_reads < SLOW_READS { least } else { most };
        self.portion.is_worth_loading() && self.portion.bytes < below * self.portion.entries
    }
}

impl Crowds {
    /// Counts `ledger` among the readers of `file`, and answers if they are a crowd. So they are at once if the file
    /// before has one, which is on its way here: small reads made meanwhile would break up the long ones.
    pub(super) fn join(
        &self,
        file: LogName,
        before: Option<LogName>,
        ledger: LedgerId,
        portion: Portion,
    ) -> Option<Arc<Mutex<Loaded>>> {
        let (mut crowds, now) = (self.0.lock().unwrap(), Instant::now());
        // On a slow disk, loading may itself take that long.
        crowds.values_mut().filter(|crowd| Arc::strong_count(&crowd.loaded) > 1).for_each(|crowd| crowd.seen = now);
        crowds.retain(|_, crowd| now - crowd.seen < FORGOTTEN_AFTER);
        let before = before.and_then(|before| crowds.get(&before));
        let (coming, slow_reads) = before.map_or((false, 0), |it| (it.is_loading(), it.slow_reads));
        let crowd = crowds.entry(file).or_insert_with(|| Crowd {
            seen: now,
            ledgers: BTreeSet::new(),
            portion: Portion { entries: 0, bytes: 0, ..portion },
            // One file may be read in too few calls to tell.
            slow_reads,
            loaded: Arc::default(),
        });
        crowd.seen = now;
        if coming {
            crowd.slow_reads = crowd.slow_reads.max(slow_reads);
        }
        if crowd.ledgers.insert(ledger) {
            crowd.portion.entries += portion.entries;
            crowd.portion.bytes += portion.bytes;
        }
        (coming || crowd.is_loading()).then(|| crowd.loaded.clone())
    }

    /// Notes how long a reader that went to the disk by itself took for each entry.
    pub(super) fn time(&self, file: LogName, each: Duration) {
        let mut crowds = self.0.lock().unwrap();
        if let Some(Crowd { slow_reads, .. }) = crowds.get_mut(&file).filter(|it| it.slow_reads < SLOW_READS) {
            *slow_reads = if each < SLOW_READ { slow_reads.saturating_sub(QUICK_WEIGHT) } else { *slow_reads + 1 };
        }
    }
}

/// The regions of one file that have been brought into the page cache.
#[derive(Default)]
pub(super) struct Loaded(BTreeSet<u64>);

impl Loaded {
    /// It reads, since merely advising the kernel would queue all of a region at once, ahead of the journal's syncs.
    /// Errors are left for the reads of entries to meet.
    pub(super) fn cover(&mut self, file: &LogFile, range: Range<u64>) {
        let regions = range.start / REGION_BYTES..range.end.div_ceil(REGION_BYTES);
        let missing: Vec<_> = regions.filter(|region| self.0.insert(*region)).collect();
        if missing.is_empty() {
            return;
        }
        let (Ok(handle), mut scratch) = (file.open(Caching::Sequential), vec![0; SCRATCH_BYTES]) else { return };
        let offsets = |region| (region * REGION_BYTES..(region + 1) * REGION_BYTES).step_by(SCRATCH_BYTES);
        for offset in missing.into_iter().flat_map(offsets) {
            if !matches!(handle.read_at(&mut scratch, offset), Ok(SCRATCH_BYTES)) {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{JournalId, Salt, Sequence, Span};

    fn file(number: u64) -> LogName {
        LogName { journal: JournalId(1), span: Span::only(Sequence(number)), ledger: None, salt: Salt(number) }
    }

    /// Whether a reader that wants half of a file is told to load it.
    fn loads(crowds: &Crowds, number: u64, entry_bytes: u64) -> bool {
        let portion = Portion { entries: 10, bytes: 10 * entry_bytes, file_bytes: 20 * entry_bytes };
        crowds.join(file(number), Some(file(number - 1)), LedgerId(1), portion).is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn small_entries_are_always_loaded_large_ones_never_and_the_rest_once_reads_are_slow() {
        for (entry_bytes, at_first, when_slow) in
            [(4 << 10, true, true), (32 << 10, false, true), (1 << 20, false, false)]
        {
            let crowds = Crowds::default();
            loads(&crowds, 1, entry_bytes);
            for each in [SLOW_READ, SLOW_READ, SLOW_READ / 2].repeat(SLOW_READS as usize) {
                crowds.time(file(1), each);
            }
            assert_eq!(loads(&crowds, 1, entry_bytes), at_first, "{entry_bytes}");

            (0..SLOW_READS).for_each(|_| crowds.time(file(1), SLOW_READ));
            crowds.time(file(1), Duration::ZERO);
            for number in 1..4 {
                assert_eq!(loads(&crowds, number, entry_bytes), when_slow, "{entry_bytes} in file {number}");
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn slow_reads_add_up_from_file_to_file() {
        let crowds = Crowds::default();
        for number in 1..=4 {
            assert!(!loads(&crowds, number, 32 << 10));
            (0..SLOW_READS / 4).for_each(|_| crowds.time(file(number), SLOW_READ));
        }
        assert!(loads(&crowds, 5, 32 << 10));
    }
}
