//! Reading an interleaved file for many ledgers at once, as when consumers catch up.
//!
//! Each reader wants small pieces from all over the file, and a device takes about as long over a small read as over a
//! large one. So once its readers together want enough of a file, it is loaded into the page cache in long runs.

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
    loaded: Arc<Mutex<Loaded>>,
}

/// How much of a file belongs to some of its ledgers.
#[derive(Clone, Copy)]
pub(super) struct Portion {
    pub(super) bytes: u64,
    pub(super) file_bytes: u64,
}

impl Portion {
    pub(super) fn is_worth_loading(self) -> bool {
        self.bytes * MIN_WANTED_SHARE >= self.file_bytes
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
        let coming = before.and_then(|before| crowds.get(&before)).is_some_and(|it| it.portion.is_worth_loading());
        let crowd = crowds.entry(file).or_insert_with(|| Crowd {
            seen: now,
            ledgers: BTreeSet::new(),
            portion: Portion { bytes: 0, ..portion },
            loaded: Arc::default(),
        });
        crowd.seen = now;
        if crowd.ledgers.insert(ledger) {
            crowd.portion.bytes += portion.bytes;
        }
        (coming || crowd.portion.is_worth_loading()).then(|| crowd.loaded.clone())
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
