//! A journal: the one way by which anything becomes durable.
//!
//! - Nothing is answered before it is synced, and neither is anything that a replay found.
//! - A block that holds an acknowledged record is never written again.
//! - After a failed write or sync the journal refuses everything, and the process ends. Out of space, it waits.
//!
//! Four workers serve a journal. The [committer](commit) writes it, the [sealer] turns its full files into entry logs,
//! the [`Scrubber`] looks for rot in them, and the [`Collector`] removes them when their time comes.

mod appender;
mod batch;
mod checkpoint;
mod commit;
mod replay;
mod sealer;

use std::sync::Arc;

use daybook_service::Health;
use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendError;

use crate::config::Config;
use crate::directory::Directory;
use crate::disk::{Disk, Worker};
use crate::error::{DiskError, StartError};
use crate::format::group::GroupBuffer;
use crate::format::{JournalId, LogName, Salt, Sequence, Span};
use crate::metrics;
use crate::scrub::Scrubber;
use crate::storage::{Catalog, Collector, Inventory, LogFile, Shelf, Storage};
use appender::Appender;
pub(crate) use batch::{Batch, Reply};
pub(crate) use checkpoint::FILE as CHECKPOINT_FILE;
use commit::{Active, Committer};
use replay::Unsealed;
pub(crate) use replay::{ReplayError, Replayed, replay};
use sealer::{Backlog, Full, Sealer};

/// Its senders bound what is in it.
pub(crate) struct Queue(mpsc::UnboundedSender<Batch>);

impl Queue {
    /// Fails once the journal has stopped.
    pub(crate) fn send(&self, batch: Batch) -> Result<(), SendError<()>> {
        let bytes = batch.bytes() as i64;
        metrics::QUEUED_BYTES.add(bytes);
        self.0.send(batch).map_err(|_| SendError(())).inspect_err(|_| metrics::QUEUED_BYTES.sub(bytes))
    }
}

/// Durably makes an empty journal.
pub(crate) fn begin(
    directory: &Arc<Directory>,
    journal: JournalId,
    random: &mut fastrand::Rng,
) -> Result<Replayed, DiskError> {
    let name = LogName { journal, span: Span::only(Sequence(0)), ledger: None, salt: Salt(random.u64(..)) };
    let catalog = Catalog::default();
    Appender::create(directory, name)?;
    directory.replace(checkpoint::FILE, &checkpoint::encode(name, &catalog))?;
    Ok(Replayed { catalog, full: Vec::new(), active: Unsealed::empty(name) })
}

/// A journal whose every record is synced, and which is not running yet.
pub(crate) struct Resumed {
    directory: Arc<Directory>,
    pub(crate) shelf: Arc<Shelf>,
    active: Active,
    backlog: Backlog,
}

/// Dropping it ends its workers wherever they are, as a crash would.
pub(crate) struct Journal {
    committer: Worker,
    sealer: Worker,
    collector: Worker,
    scrubber: Worker,
}

impl Replayed {
    pub(crate) fn resume(
        self,
        directory: &Arc<Directory>,
        storage: &Arc<Storage>,
        inventory: &mut Inventory,
        config: &Config,
    ) -> Result<Resumed, DiskError> {
        let unsealed: Vec<_> = self.full.iter().map(|(file, _)| file.name).chain([self.active.name]).collect();
        let sealed = inventory.sealed(&unsealed);
        let mut files = sealed.clone();
        let mut resume = |unsealed: Unsealed| {
            let appender = Appender::resume(directory, &unsealed)?;
            let file = LogFile::unsealed(unsealed.name, directory.clone(), unsealed.index);
            files.push(file.clone());
            Ok::<_, DiskError>((appender, file))
        };
        let mut full = Vec::new();
        for (unsealed, checkpoint) in self.full {
            let (appender, file) = resume(unsealed)?;
            full.push(Full { appender, file, checkpoint });
        }
        let (name, usage, unmarked) = (self.active.name, self.active.index.usage(), self.active.unmarked);
        let (appender, file) = resume(self.active)?;
        let mut active = Active::new(appender, file, usage);
        active.touch(unmarked, config);
        Ok(Resumed {
            directory: directory.clone(),
            shelf: Shelf::new(storage.clone(), self.catalog, files),
            active,
            backlog: Backlog { sealed, full, active: name },
        })
    }
}

impl Resumed {
    pub(crate) fn start(
        self,
        config: &Config,
        disk: &dyn Disk,
        health: &Health,
        random: &mut fastrand::Rng,
    ) -> Result<(Journal, Queue), StartError> {
        let Self { directory, shelf, active, backlog } = self;
        let part = |what: &str| format!("the {what} in {}", directory.path().display());
        let failure = |what: &str| {
            let (health, part) = (health.clone(), part(what));
            move |error: DiskError| health.fail(part, error)
        };
        let (queue, batches) = mpsc::unbounded_channel();
        // The two pass one file back and forth.
        let ((spare_sender, spares), (full_sender, full)) = (mpsc::channel(1), mpsc::channel(1));

        let committer = Committer {
            config: config.clone(),
            directory: directory.clone(),
            shelf: shelf.clone(),
            pulse: health.pulse(part("journal"), config.hang_limit),
            queue: batches,
            spares,
            full: full_sender,
            active,
            buffer: GroupBuffer::default(),
        };
        let sealer = Sealer {
            directory: directory.clone(),
            shelf: shelf.clone(),
            pulse: health.pulse(part("checkpoint of the journal"), config.hang_limit),
            random: random.fork(),
            spares: spare_sender,
            full,
        };
        let scrubber = Scrubber::new(shelf.clone(), directory.clone(), config);
        let collector = Collector::new(shelf, config, random.fork());
        let start = |name, task| Worker::start(disk, name, task).map_err(StartError::Thread);
        let journal = Journal {
            committer: start("journal", committer.run(failure("journal")).boxed())?,
            sealer: start("checkpoint", sealer.run(backlog, failure("checkpoint of the journal")).boxed())?,
            collector: start("collection", collector.run().map(failure("collection for the journal")).boxed())?,
            scrubber: start("scrub", scrubber.run().boxed())?,
        };
        Ok((journal, Queue(queue)))
    }
}

impl Journal {
    /// Waits until its queue, which must have been closed, is drained. The next start picks up any other work.
    pub(crate) async fn stop(self) {
        self.committer.join().await;
        self.sealer.cancel().await;
        self.collector.cancel().await;
        self.scrubber.cancel().await;
    }
}
