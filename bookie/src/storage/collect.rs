//! Giving back the space of deleted ledgers and of padding, and sorting what reads badly.
//!
//! A file with nothing live in it is unlinked at once. One that is mostly waste is rewritten, but only when it has lost
//! nothing for a while, since deletions come in bursts and the rest may be about to die too. Above the
//! warning threshold nothing waits, and any file with a dead entry is rewritten, the emptiest first. One whose
//! ledgers are finely interleaved is rewritten while the bookie is idle.
//!
//! Only adjacent files are merged, and the new file's name covers theirs. So a shelf stays in the order of its journal,
//! and a restart can tell from names alone which files a crash has left over.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::protocol::Room;
use tokio::time::{Instant, sleep, timeout_at};

use super::Shelf;
use super::log_file::LogFile;
use super::paged::Layout;
use super::rewrite::{CopyError, rewrite, space_for, split};
use crate::config::Config;
use crate::directory::{Directory, FULL_RETRY};
use crate::disk::BLOCK_BYTES;
use crate::error::DiskError;
use crate::format::{FileKind, LogName};
use crate::metrics;

const MAX_MERGED_FILES: usize = 64;
/// Parts are never merged, so a file is split into no more than this many for each full file's worth that it holds.
const MAX_PARTS_OF_A_FULL_FILE: u64 = 64;
/// How often to look whether the last reader has let go of a file.
const READER_POLL: Duration = Duration::from_millis(5);

/// The few blocks of allowance are more than a rewritten file can waste, so none is rewritten for ever.
pub(crate) fn is_mostly_waste(length: u64, live_bytes: u64) -> bool {
    length > 2 * live_bytes + 3 * BLOCK_BYTES as u64
}

pub(crate) struct Collector {
    shelf: Arc<Shelf>,
    delay: Duration,
    file_entries: u64,
    file_per_ledger: bool,
    random: fastrand::Rng,
    /// Of each file that the journal has released.
    tallies: BTreeMap<LogName, Tally>,
    /// This shelf's part of the gauge.
    reported_interleaved: i64,
}

/// What is live in a file.
#[derive(Clone, Copy)]
struct Tally {
    length: u64,
    bytes: u64,
    entries: u64,
    ledgers: u64,
    has_dead: bool,
    interleaved: bool,
    /// When it last lost anything.
    since: Instant,
    /// A directory failed while it was copied, so it stays until it is dead.
    pinned: bool,
}

enum Count {
    Dead,
    /// The file is damaged, and may hold more than its index lists.
    Unknown,
    Live(Tally),
}

impl Tally {
    fn is_wasteful(&self) -> bool {
        !self.pinned && is_mostly_waste(self.length, self.bytes)
    }

    /// In thousandths.
    fn live_share(&self) -> u64 {
        self.bytes * 1000 / self.length.max(1)
    }
}

/// What is to be done with a file, the most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    /// Its disk needs the space.
    Reclaim {
        live_share: u64,
    },
    /// It is damaged, and what it has lost is no longer missed.
    Replace,
    /// No ledger directory had room when it was sealed.
    Deliver,
    Split,
    /// It is mostly waste, or finely interleaved.
    Compact {
        due: Instant,
    },
}

impl Collector {
    pub(crate) fn new(shelf: Arc<Shelf>, config: &Config, random: fastrand::Rng) -> Self {
        let (delay, file_entries) = (config.flush_interval, config.file_entries as u64);
        let (file_per_ledger, tallies) = (config.file_per_ledger, BTreeMap::new());
        Self { shelf, delay, file_entries, file_per_ledger, random, tallies, reported_interleaved: 0 }
    }

    /// Returns only if the bookie can no longer write.
    pub(crate) async fn run(mut self) -> DiskError {
        loop {
            if let Err(error) = self.step().await {
                return error;
            }
        }
    }

    async fn step(&mut self) -> Result<(), DiskError> {
        let dead = self.survey().await;
        if !dead.is_empty() {
            return self.replace(dead, Vec::new()).await;
        }
        let interleaved = self.tallies.values().filter(|tally| tally.interleaved).count() as i64;
        metrics::INTERLEAVED_FILES.add(interleaved - std::mem::replace(&mut self.reported_interleaved, interleaved));
        let (files, storage) = (self.shelf.files(), &self.shelf.storage);
        let idle_at = storage.lull.idle_at(storage.directories.file_bytes());
        let next = files.iter().enumerate().filter_map(|(at, file)| Some((self.chore(file, idle_at)?, at))).min();
        let inputs = match next {
            Some((Chore::Compact { due }, _)) if due > Instant::now() => {
                drop(files);
                let _ = timeout_at(due, self.shelf.changed.notified()).await;
                return Ok(());
            }
            Some((Chore::Split, at)) => files[at..=at].to_vec(),
            Some((_, at)) => self.with_neighbours(&files, at),
            None => {
                drop(files);
                self.shelf.changed.notified().await;
                return Ok(());
            }
        };
        drop(files);

        let mut outputs = Vec::new();
        let outcome = if let Some((Chore::Split, _)) = next {
            split(&self.shelf, &inputs[0], &mut self.random, &mut outputs).await
        } else {
            rewrite(&self.shelf, &inputs, inputs[0].name.salt.later(&mut self.random))
                .await
                .map(|output| outputs.push(output))
        };
        match outcome {
            Ok(()) => return self.replace(inputs, outputs).await,
            // The file is left alone until the scrub has dealt with it.
            Err(CopyError::Damaged) => {}
            Err(CopyError::Disk(error)) if error.is_full() => sleep(FULL_RETRY).await,
            Err(CopyError::Disk(error)) => {
                // After a failed sync the new file may yet appear, and no other may then cover only part of its span.
                self.pin(inputs.iter());
                self.shelf.storage.outlive(error)?;
            }
        }
        self.remove(outputs).await
    }

    /// Nothing is begun that there is no room to finish.
    fn chore(&self, file: &LogFile, idle_at: Instant) -> Option<Chore> {
        let tally = self.tallies.get(&file.name).filter(|tally| !tally.pinned && !file.is_damaged())?;
        let (directories, home) = (&self.shelf.storage.directories, file.home());
        let pressed = home.directory.is_pressed() || directories.for_index(0)?.is_pressed();
        let large_parts = tally.bytes * MAX_PARTS_OF_A_FULL_FILE >= tally.ledgers * directories.file_bytes();
        // A restart prefers a file to its parts, so one that cannot be unlinked is not split.
        let splits = self.file_per_ledger && file.name.ledger.is_none() && large_parts && !home.directory.is_failed();
        let chore = if pressed && (tally.has_dead || tally.is_wasteful()) {
            Chore::Reclaim { live_share: tally.live_share() }
        } else if file.is_mended() {
            Chore::Replace
        } else if home.kind == FileKind::Journal && directories.for_log(None, 0)?.room(tally.bytes) == Room::Plenty {
            Chore::Deliver
        } else if splits && !pressed {
            Chore::Split
        } else if tally.is_wasteful() {
            Chore::Compact { due: tally.since + self.delay }
        } else if tally.interleaved && !pressed {
            Chore::Compact { due: if tally.has_dead { idle_at.max(tally.since + self.delay) } else { idle_at } }
        } else {
            return None;
        };
        self.has_room(tally.bytes, tally.entries, if chore == Chore::Split { tally.ledgers } else { 1 })
            .then_some(chore)
    }

    /// Collection may use all of the reserve.
    fn has_room(&self, bytes: u64, entries: u64, files: u64) -> bool {
        let directories = &self.shelf.storage.directories;
        let (Some(logs), Some(indexes)) = (directories.for_log(None, 0), directories.for_index(0)) else {
            return false;
        };
        let (log_bytes, index_bytes) = space_for(bytes, entries, files);
        let shared = if logs.shares_device_with(indexes) { index_bytes } else { 0 };
        logs.free_bytes() >= log_bytes + shared && indexes.free_bytes() >= index_bytes
    }

    fn pin<'a>(&mut self, files: impl Iterator<Item = &'a Arc<LogFile>>) {
        for file in files {
            self.tallies.entry(file.name).and_modify(|tally| tally.pinned = true);
        }
    }

    /// Brings the tallies up to date, and returns the files that are dead.
    async fn survey(&mut self) -> Vec<Arc<LogFile>> {
        let (files, deaths) = {
            let mut contents = self.shelf.contents.lock().unwrap();
            (contents.files.clone(), contents.deaths.take())
        };
        let mut dead = Vec::new();
        for file in files.iter().filter(|file| file.is_released()) {
            let before = self.tallies.get(&file.name).copied();
            if before.is_some() && !deaths.is_some_and(|deaths| deaths.overlaps(file.name.span)) {
                continue;
            }
            file.home().directory.pause().await;
            match (self.tally(file), before) {
                (Count::Dead, _) => dead.push(file.clone()),
                (Count::Unknown, Some(before)) if !before.pinned => drop(self.tallies.remove(&file.name)),
                (Count::Unknown, _) => {}
                (Count::Live(tally), Some(before)) if tally.bytes == before.bytes => {}
                (Count::Live(tally), _) => {
                    let pinned = before.is_some_and(|before| before.pinned);
                    self.tallies.insert(file.name, Tally { pinned, ..tally });
                }
            }
        }
        dead
    }

    fn tally(&self, file: &LogFile) -> Count {
        let (span, since) = (file.name.span, Instant::now());
        let listed = file.consult(&self.shelf.storage, |index| Ok((index.rows()?, index.layout()?)));
        self.shelf.with_catalog(|catalog| match listed {
            Ok(((summary, mut rows), Layout { has_dead, interleaved })) if !summary.partial || file.is_mended() => {
                let listed = rows.len();
                rows.retain(|row| catalog.is_live(row.ledger, span));
                let (bytes, entries) = (rows.iter().map(|row| row.bytes).sum(), rows.iter().map(|row| row.count).sum());
                let (length, ledgers, has_dead) = (summary.length, rows.len() as u64, has_dead || rows.len() < listed);
                let tally = Tally { length, bytes, entries, ledgers, has_dead, interleaved, since, pinned: false };
                if ledgers > 0 { Count::Live(tally) } else { Count::Dead }
            }
            // Nothing says what is in it, so it stays while any ledger could be.
            _ if catalog.ledgers.values().any(|held| held.may_be_in(span)) => Count::Unknown,
            _ => Count::Dead,
        })
    }

    /// The file, and those beside it that are worth taking along.
    fn with_neighbours(&self, files: &[Arc<LogFile>], at: usize) -> Vec<Arc<LogFile>> {
        let (name, file_bytes) = (files[at].name, self.shelf.storage.directories.file_bytes());
        let (mut taken, Tally { mut bytes, mut entries, .. }): (Range<_>, _) = (at..at + 1, self.tallies[&name]);
        // A sound file joins only one that is half its size or more, so a byte is copied a logarithmic number of times.
        let mut take = |file: Option<&Arc<LogFile>>| {
            // The parts of a file that was split stay apart.
            let file = file.filter(|file| file.name.ledger.is_none() && name.ledger.is_none() && !file.is_damaged());
            let Some(tally) = file.and_then(|file| self.tallies.get(&file.name)) else { return false };
            let worthwhile = tally.is_wasteful() || (!tally.pinned && tally.bytes <= 2 * bytes);
            let together = (bytes + tally.bytes, entries + tally.entries);
            let fits = together.0 <= file_bytes && together.1 <= self.file_entries;
            let joins = worthwhile && fits && self.has_room(together.0, together.1, 1);
            if joins {
                (bytes, entries) = together;
            }
            joins
        };
        while taken.len() < MAX_MERGED_FILES {
            if take(files.get(taken.end)) {
                taken.end += 1;
            } else if take(files[..taken.start].last()) {
                taken.start -= 1;
            } else {
                break;
            }
        }
        files[taken].to_vec()
    }

    /// Takes `old`, which is in order, off the shelf and off the disk.
    async fn replace(&mut self, old: Vec<Arc<LogFile>>, new: Vec<Arc<LogFile>>) -> Result<(), DiskError> {
        {
            let mut contents = self.shelf.contents.lock().unwrap();
            let files = Arc::make_mut(&mut contents.files);
            files.retain(|file| old.binary_search_by_key(&file.name, |old| old.name).is_err());
            let at = new.first().map_or(0, |new| files.partition_point(|file| file.name < new.name));
            files.splice(at..at, new);
        }
        self.remove(old).await
    }

    async fn remove(&mut self, old: Vec<Arc<LogFile>>) -> Result<(), DiskError> {
        let mut touched = Vec::<Arc<Directory>>::new();
        for file in old {
            self.tallies.remove(&file.name);
            let file = after_readers(file).await;
            file.home().directory.pause().await;
            let hurry = self.shelf.storage.directories.all.iter().any(|directory| directory.is_pressed());
            match file.remove(hurry) {
                Ok(indexes) => touched.extend(indexes),
                Err(error) => self.shelf.storage.outlive(error)?,
            }
            metrics::COLLECTED_FILES.inc();
        }
        let storage = &self.shelf.storage;
        for directory in &storage.directories.all {
            if touched.iter().any(|other| Arc::ptr_eq(directory, other)) {
                directory.sync().or_else(|error| storage.outlive(error))?;
            }
        }
        Ok(())
    }
}

/// Waits out the reads that took the list of files while this one was still on it.
async fn after_readers(mut file: Arc<LogFile>) -> LogFile {
    loop {
        match Arc::try_unwrap(file) {
            Ok(file) => return file,
            Err(shared) => file = shared,
        }
        sleep(READER_POLL).await;
    }
}
