//! The loop that commits in groups. Whatever arrives during one write and sync makes up the next group, so no timer
//! ever holds an entry back.

use std::sync::Arc;
use std::time::Duration;

use daybook_service::Pulse;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::appender::Appender;
use super::sealer::Full;
use super::{Batch, checkpoint};
use crate::config::Config;
use crate::directory::{Directory, FULL_RETRY};
use crate::error::DiskError;
use crate::format::group::{GroupBuffer, Record};
use crate::metrics;
use crate::storage::{Condition, LogFile, MemoryIndex, Shelf, Usage, is_mostly_waste};

/// A group takes no more batches once it has this many bytes.
const GROUP_BYTES: usize = 4 << 20;
/// How long a journal is idle before it writes an empty group, which shows that the one before was not torn.
const MARK_DELAY: Duration = Duration::from_millis(100);
/// While the next file is not ready, the journal goes on in this one up to this many times its size.
const MAX_OVERRUN: u64 = 2;
/// A file is not sealed early for less than this share of a full one.
const MIN_SEALED_SHARE: u64 = 128;

pub(super) struct Committer {
    pub(super) config: Config,
    pub(super) directory: Arc<Directory>,
    pub(super) shelf: Arc<Shelf>,
    pub(super) pulse: Pulse,
    pub(super) queue: mpsc::UnboundedReceiver<Batch>,
    pub(super) spares: mpsc::Receiver<Appender>,
    pub(super) full: mpsc::Sender<Full>,
    pub(super) active: Active,
    pub(super) buffer: GroupBuffer,
}

/// The file that is being written.
pub(super) struct Active {
    appender: Appender,
    file: Arc<LogFile>,
    usage: Usage,
    mark_at: Option<Instant>,
    /// When to look whether the file is mostly waste, if it has changed since the last look.
    review_at: Option<Instant>,
    wasteful: bool,
}

impl Active {
    pub(super) fn new(appender: Appender, file: Arc<LogFile>, usage: Usage) -> Self {
        Self { appender, file, usage, mark_at: None, review_at: None, wasteful: false }
    }

    /// Starts the timers that follow a group with records.
    pub(super) fn touch(&mut self, unmarked: bool, config: &Config) {
        let now = Instant::now();
        self.mark_at = unmarked.then(|| now + MARK_DELAY);
        self.review_at.get_or_insert(now + config.flush_interval);
    }
}

impl Committer {
    /// Returns when the queue has been closed and drained.
    pub(super) async fn run(mut self, fail: impl FnOnce(DiskError)) {
        let mut group = Vec::new();
        if let Err(error) = self.serve(&mut group).await {
            fail(error);
            group.into_iter().for_each(Batch::refuse);
            while let Some(batch) = self.queue.recv().await {
                batch.refuse();
            }
        }
    }

    async fn serve(&mut self, group: &mut Vec<Batch>) -> Result<(), DiskError> {
        loop {
            let due = self.active.wasteful || self.exceeds(1) || self.holds_wanted_space();
            let overrun = self.exceeds(MAX_OVERRUN);
            let timer = self.active.mark_at.into_iter().chain(self.active.review_at).min();
            tokio::select! {
                biased;
                spare = self.spares.recv(), if due => self.roll(spare).await?,
                batch = self.queue.recv(), if !overrun => {
                    let Some(batch) = batch else { return self.mark().await };
                    self.gather(batch, group);
                    self.commit(group).await?;
                }
                // Once it is sealed, no restart has to replay it, which could cost the bookie its id.
                () = self.shelf.damage_found.notified() => {
                    self.active.wasteful |= self.active.file.condition() != Condition::Sound;
                }
                () = async { sleep_until(timer.expect("the guard holds")).await }, if timer.is_some() => {
                    if timer == self.active.mark_at { self.mark().await? } else { self.review() }
                }
                () = self.shelf.pressed.notified() => {}
            }
        }
    }

    fn file_bytes(&self) -> u64 {
        self.shelf.storage.directories.file_bytes()
    }

    fn exceeds(&self, times: u64) -> bool {
        self.active.appender.length() >= times * self.file_bytes()
            || self.active.usage.entries as u64 >= times * self.config.file_entries as u64
    }

    /// Above the warning threshold dead entries are collected at once, and only a sealed file can be.
    fn holds_wanted_space(&self) -> bool {
        self.active.usage.has_dead && self.directory.is_pressed()
    }

    fn gather(&mut self, first: Batch, group: &mut Vec<Batch>) {
        let mut bytes = first.bytes();
        group.push(first);
        while bytes < GROUP_BYTES
            && let Ok(batch) = self.queue.try_recv()
        {
            bytes += batch.bytes();
            group.push(batch);
        }
        metrics::QUEUED_BYTES.sub(bytes as i64);
        if bytes > 0 {
            metrics::GROUP_BYTES.observe(bytes as f64);
        }
    }

    async fn commit(&mut self, group: &mut Vec<Batch>) -> Result<(), DiskError> {
        // Batches with no records only wait for the ones before them, and those are synced.
        if group.iter().any(|batch| !batch.records.is_empty()) {
            let (started, entries_before) = (Instant::now(), self.active.usage.entries);
            let parts: Vec<_> = group.iter().map(|batch| &batch.records[..]).collect();
            let offset = self.append(&parts).await?;
            self.active.usage = self.shelf.apply(&self.active.file, offset, parts.iter().copied().flatten());
            self.active.touch(true, &self.config);
            metrics::SYNC_SECONDS.observe(started.elapsed().as_secs_f64());
            metrics::JOURNAL_ENTRIES.inc_by((self.active.usage.entries - entries_before) as u64);
        }
        Batch::confirm(group);
        Ok(())
    }

    /// Writes and syncs one group, and returns where it starts.
    async fn append(&mut self, parts: &[&[Record]]) -> Result<u64, DiskError> {
        let bytes = parts.iter().copied().flatten().map(Record::encoded_length).sum();
        let file_bytes = self.file_bytes();
        let appender = &mut self.active.appender;
        self.directory.pause().await;
        while let Err(error) = self.pulse.busy(|| appender.reserve(bytes, file_bytes)) {
            // Others have taken even the ballast. A stop does not wait for them.
            if !error.is_full() || self.queue.is_closed() {
                return Err(error);
            }
            sleep(FULL_RETRY).await;
        }
        let written = self.pulse.busy(|| appender.write(&mut self.buffer, parts.iter().copied().flatten()))?;
        self.directory.pause().await;
        self.pulse.busy(|| appender.sync(written))
    }

    async fn mark(&mut self) -> Result<(), DiskError> {
        if self.active.mark_at.take().is_some() {
            self.append(&[]).await?;
        }
        Ok(())
    }

    fn review(&mut self) {
        let least = self.file_bytes() / MIN_SEALED_SHARE;
        let active = &mut self.active;
        let length = active.appender.length();
        active.review_at = None;
        active.wasteful |= length >= least && is_mostly_waste(length, active.usage.live_bytes);
    }

    /// Ends the file, goes on in the spare, and leaves the rest to the sealer.
    async fn roll(&mut self, spare: Option<Appender>) -> Result<(), DiskError> {
        let appender = spare.ok_or_else(|| self.no_sealer())?;
        let next = appender.name();
        // Synced before the next file is written, so that replay knows which file must exist.
        self.append(&[&[Record::End(next.salt)]]).await?;
        let checkpoint = self.shelf.with_catalog(|catalog| checkpoint::encode(next, catalog));
        let file = LogFile::unsealed(next, self.directory.clone(), MemoryIndex::default());
        self.shelf.push(file.clone());
        let Active { appender, file, .. } =
            std::mem::replace(&mut self.active, Active::new(appender, file, Usage::default()));
        self.full.send(Full { appender, file, checkpoint }).await.map_err(|_| self.no_sealer())
    }

    fn no_sealer(&self) -> DiskError {
        let cause = std::io::Error::other("checkpoints have failed");
        DiskError { action: "begin a file in", path: self.directory.path().into(), cause }
    }
}
