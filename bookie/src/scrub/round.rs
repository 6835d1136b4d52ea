//! Which file is scrubbed next, and when.
//!
//! A round takes in the files that a shelf had when it began, so it ends however fast new ones come. Its place is saved
//! after each file, and the next file is due soon after a start. So it ends however often the bookie restarts.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{Buf, BufMut};
use tokio::time::Instant;

use crate::directory::Directory;
use crate::disk::Caching;
use crate::format::{FileKind, LogName, Sequence, envelope};
use crate::metrics;
use crate::storage::LogFile;

const FILE: &str = "scrub";
const MAGIC: &[u8; 8] = b"DAYBOOKS";
const MAX_FILE_BYTES: usize = 256;
/// A bookie that has just started has better things to do.
const MAX_FIRST_DELAY: Duration = Duration::from_secs(300);

pub(super) struct Rounds {
    directory: Arc<Directory>,
    period: Duration,
    /// None if there is to be no scrubbing.
    next_at: Option<Instant>,
    round: Option<Round>,
    /// The saved place has been read.
    resumed: bool,
}

#[derive(Clone, Copy)]
struct Round {
    /// The last file to be taken.
    at: LogName,
    /// The newest journal file when it began.
    until: Sequence,
    files: u32,
}

impl Rounds {
    pub(super) fn new(directory: Arc<Directory>, period: Duration, files: usize) -> Self {
        let next_at = (!period.is_zero()).then(|| Instant::now() + MAX_FIRST_DELAY.min(period / files.max(1) as u32));
        Self { directory, period, next_at, round: None, resumed: false }
    }

    pub(super) fn next_at(&self) -> Option<Instant> {
        self.next_at
    }

    /// The next of `files`, if its time has come.
    pub(super) fn due(&mut self, files: &[Arc<LogFile>]) -> Option<Weak<LogFile>> {
        let now = Some(Instant::now()).filter(|now| self.next_at.is_some_and(|at| at <= *now))?;
        if !std::mem::replace(&mut self.resumed, true) {
            self.round = self.load();
        }
        let going_on = self.round.and_then(|round| {
            let next = files.iter().filter(|file| file.name > round.at).min_by_key(|file| file.name);
            let next = next.filter(|file| file.name.span.first <= round.until);
            metrics::SCRUB_ROUNDS.inc_by(next.is_none().into());
            Some((next?, round))
        });
        let (file, round) = going_on.or_else(|| {
            let first = files.iter().min_by_key(|file| file.name)?;
            Some((first, Round { at: first.name, until: files.last()?.name.span.last, files: files.len() as u32 }))
        })?;
        self.round = Some(Round { at: file.name, ..round });
        self.next_at = Some(now + self.period / round.files.max(1));
        Some(Arc::downgrade(file))
    }

    /// Saves that the file which was due is done.
    pub(super) async fn advance(&self) {
        let Some(round) = self.round else { return };
        let contents = envelope::wrap(MAGIC, |out| {
            out.put_u64_le(round.until.0);
            out.put_u32_le(round.files);
            out.extend(round.at.file(FileKind::Log).bytes());
        });
        self.directory.pause().await;
        if let Err(error) = self.directory.replace(FILE, &contents) {
            tracing::error!(%error, "cannot save the place of the scrub");
        }
    }

    /// A place that cannot be read only means that a round begins anew.
    fn load(&self) -> Option<Round> {
        let mut bytes = [0; MAX_FILE_BYTES];
        let length = self.directory.open_to_read(FILE, Caching::Cached).ok()?.read_at(&mut bytes, 0).ok()?;
        let mut from = envelope::open(MAGIC, &bytes[..length]).ok()?;
        let (until, files) = (Sequence(from.try_get_u64_le().ok()?), from.try_get_u32_le().ok()?);
        Some(Round { at: LogName::parse(str::from_utf8(from).ok()?)?.0, until, files })
    }
}
