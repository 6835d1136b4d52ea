//! Checkpoints: turning full journal files into entry logs, beside the journal and never in its way.

use std::convert::Infallible;
use std::sync::Arc;

use daybook_service::Pulse;
use tokio::sync::mpsc;

use super::appender::Appender;
use super::checkpoint;
use crate::directory::{Directory, until_room};
use crate::error::DiskError;
use crate::format::{LogName, Salt};
use crate::metrics;
use crate::storage::{LogFile, Shelf, deliver};

/// A journal file that has ended.
pub(super) struct Full {
    pub(super) appender: Appender,
    pub(super) file: Arc<LogFile>,
    /// The catalog as of its end.
    pub(super) checkpoint: Vec<u8>,
}

pub(super) struct Sealer {
    pub(super) directory: Arc<Directory>,
    pub(super) shelf: Arc<Shelf>,
    pub(super) pulse: Pulse,
    pub(super) random: fastrand::Rng,
    pub(super) spares: mpsc::Sender<Appender>,
    pub(super) full: mpsc::Receiver<Full>,
}

/// What the last process left undone.
pub(super) struct Backlog {
    /// Some may still be in the journal directory.
    pub(super) sealed: Vec<Arc<LogFile>>,
    pub(super) full: Vec<Full>,
    pub(super) active: LogName,
}

impl Sealer {
    pub(super) async fn run(mut self, backlog: Backlog, fail: impl FnOnce(DiskError)) {
        let Err(error) = self.serve(backlog).await;
        fail(error);
    }

    async fn serve(&mut self, backlog: Backlog) -> Result<Infallible, DiskError> {
        let Backlog { mut sealed, full, active: mut newest } = backlog;
        for full in full {
            sealed.push(self.seal(full).await?);
        }
        loop {
            // A spare comes only after a checkpoint, and that bounds what a restart has to replay.
            newest = newest.successor(Salt(self.random.u64(..)));
            self.prepare(newest).await?;
            for file in sealed.drain(..) {
                deliver(&self.shelf, &file, &mut self.pulse).await?;
            }
            let Some(full) = self.full.recv().await else { return std::future::pending().await };
            sealed.push(self.seal(full).await?);
        }
    }

    async fn prepare(&mut self, name: LogName) -> Result<(), DiskError> {
        self.directory.pause().await;
        let spare = until_room(|| self.pulse.busy(|| Appender::create(&self.directory, name))).await?;
        self.pulse.busy(|| self.directory.sync())?;
        // A journal that has stopped needs none.
        let _ = self.spares.send(spare).await;
        Ok(())
    }

    /// The checkpoint comes last: until it is durable, a restart replays the file and does all this again.
    async fn seal(&mut self, Full { appender, file, checkpoint }: Full) -> Result<Arc<LogFile>, DiskError> {
        let storage = &self.shelf.storage;
        self.directory.pause().await;
        self.pulse.busy(|| appender.trim())?;
        if let Some(indexes) = storage.directories.for_index(file.name.span.last.0) {
            indexes.pause().await;
        }
        until_room(|| self.pulse.busy(|| file.seal(storage, appender.length()))).await?;
        self.directory.pause().await;
        until_room(|| self.pulse.busy(|| self.directory.replace(checkpoint::FILE, &checkpoint))).await?;
        metrics::CHECKPOINTS.inc();
        Ok(file)
    }
}
