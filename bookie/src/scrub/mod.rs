//! Finding rot, and containing whatever damage is found, here or by a read, a replay or collection.
//!
//! A suspect file is sifted: its index is made to list what verifies, and no more. The entries that the catalog promises
//! and no index then lists are the shelf's losses, which repair fetches and journals again. Only then is the file
//! rewritten, so that nothing is thrown away that another bookie could lack.
//!
//! Nothing here touches the catalog. So the bookie never denies an entry or a fence, and never fences a ledger.

mod round;

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::config::Config;
use crate::directory::Directory;
use crate::format::ScanError;
use crate::metrics;
use crate::storage::{Condition, LogFile, Shelf};
use round::Rounds;

/// How often to look whether a file has come under suspicion, or has been mended.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// For the whole bookie. A file is read at this speed, and it is the pauses between files that make a round slow.
const MAX_BYTES_A_SECOND: f64 = (64 << 20) as f64;
/// A device that refused a read may relent, so files that are set aside are sifted again, ever more rarely.
const FIRST_RETRY: Duration = Duration::from_secs(10);
const LAST_RETRY: Duration = Duration::from_secs(6 * 3600);

pub(crate) struct Scrubber {
    shelf: Arc<Shelf>,
    rounds: Rounds,
    /// The losses that the shelf shows follow from every sifting so far.
    stock_taken: bool,
    retry: Option<(Instant, Duration)>,
    /// This shelf's part of the gauge.
    reported_losses: i64,
}

impl Scrubber {
    /// `directory` is that of the shelf's journal.
    pub(crate) fn new(shelf: Arc<Shelf>, directory: Arc<Directory>, config: &Config) -> Self {
        let rounds = Rounds::new(directory, config.scrub_period, shelf.files().len());
        Self { shelf, rounds, stock_taken: false, retry: None, reported_losses: 0 }
    }

    pub(crate) async fn run(mut self) {
        loop {
            for file in self.suspects() {
                self.sift(&file).await;
            }
            self.settle().await;
            if let Some(file) = self.rounds.due(&self.shelf.files()) {
                self.sift(&file).await;
                self.settle().await;
                self.rounds.advance().await;
            }
            let look = Instant::now() + LOOK_INTERVAL;
            sleep_until(self.rounds.next_at().map_or(look, |next| next.min(look))).await;
        }
    }

    fn suspects(&mut self) -> Vec<Weak<LogFile>> {
        let (mut suspects, set_aside) =
            (self.shelf.files_in(Condition::Suspect), self.shelf.files_in(Condition::SetAside));
        let now = Instant::now();
        self.retry = match self.retry {
            _ if set_aside.is_empty() => None,
            None => Some((now + FIRST_RETRY, FIRST_RETRY)),
            Some((at, delay)) if at <= now => {
                suspects.extend(set_aside);
                let delay = LAST_RETRY.min(2 * delay);
                Some((now + delay, delay))
            }
            waiting => waiting,
        };
        suspects.iter().map(Arc::downgrade).collect()
    }

    async fn settle(&mut self) {
        let stale = !self.stock_taken;
        self.stock_taken = !stale || self.shelf.take_stock().await;
        let losses = self.shelf.count_losses();
        if self.stock_taken && (stale || losses != self.reported_losses) {
            self.shelf.release_mended();
        }
        metrics::LOST_ENTRIES.add(losses - std::mem::replace(&mut self.reported_losses, losses));
    }

    async fn sift(&mut self, file: &Weak<LogFile>) {
        let was_sound = file.upgrade().is_some_and(|file| file.condition() == Condition::Sound);
        let outcome = self.try_to_sift(file).await;
        let Some(file) = file.upgrade() else { return };
        if let Err(error) = outcome {
            tracing::warn!(log = %file.name, %error, "cannot verify a log file, and will try again");
            file.change_condition(&[Condition::Sound, Condition::SetAside], Condition::Suspect);
            drop(file);
            return tokio::time::sleep(FIRST_RETRY).await;
        }
        if !was_sound || file.condition() != Condition::Sound {
            self.stock_taken = false;
            self.shelf.revisit(file.name.span);
            self.shelf.damage_found.notify_one();
        }
    }

    /// The file is held only at either end, so that collection need not wait to remove it.
    async fn try_to_sift(&self, file: &Weak<LogFile>) -> Result<(), ScanError> {
        let Some(directory) = file.upgrade().map(|file| file.home().directory) else { return Ok(()) };
        directory.pause().await;
        let Some((mut sieve, basis)) = file.upgrade().map(|file| file.begin_sifting()).transpose()? else {
            return Ok(());
        };
        let speed = MAX_BYTES_A_SECOND / self.shelf.storage.directories.journals.len() as f64;
        let mut started = Instant::now();
        while let Some(bytes_read) = sieve.step()?.map(|step| step.bytes_read) {
            metrics::SCRUBBED_BYTES.inc_by(bytes_read);
            sleep_until(started + Duration::from_secs_f64(bytes_read as f64 / speed)).await;
            directory.pause().await;
            if file.strong_count() == 0 {
                return Ok(());
            }
            started = Instant::now();
        }
        let sifted = sieve.finish()?;
        file.upgrade().map_or(Ok(()), |file| file.end_sifting(&self.shelf.storage, basis, sifted))
    }
}
