//! Carrying over to a new id what its former ones held.
//!
//! The old files are sifted one at a time. What verifies and is still wanted is journaled under the new id, as repair's
//! copies are, and the file is then removed. So the disk needs room for one more file, and not for a second copy.
//!
//! - The new id is in a ledger's record before it keeps anything of the ledger, and is never a member there.
//! - A file goes only when all that is wanted of it is synced under the new id.
//! - Former ids are retired only once every file has been offered.
//! - Nothing is remembered on disk: after a crash, whatever is still in the old folders is offered again.

mod folders;
mod records;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as MapEntry;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::protocol::{Need, Refusal};
use daybook_ledger::registry::{self, Service};
use daybook_ledger::{BookieId, Entry, LedgerId};
use daybook_metadata::SharedStore;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::admission::Admission;
use crate::disk::{SharedDisk, offload};
use crate::error::DiskError;
use crate::format::ScanError;
use crate::metrics;
use crate::storage::{Sieve, Storage};
use folders::{Folders, OldFile};
use records::{Fate, Records};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(600);
/// How long the owners of open ledgers are given to close them, which spares copying what others have enough of.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long the follower is given to create a ledger whose record has just come to name this bookie.
const FOLLOWER_PAUSE: Duration = Duration::from_millis(100);
const MAX_FOLLOWER_PAUSES: usize = 100;

pub(crate) struct Rejoin {
    me: BookieId,
    former: Vec<BookieId>,
    disk: SharedDisk,
    store: SharedStore,
    admission: Arc<Admission>,
    storage: Arc<Storage>,
    /// The files that have been offered, and must stay.
    kept: BTreeMap<PathBuf, Kept>,
    /// Until the next pass.
    delay: Duration,
    /// It has logged that nothing more is to come, which is a person's cue for closing ledgers by force.
    announced: bool,
}

enum Kept {
    /// It holds entries of these ledgers, whose fates are not settled.
    For(BTreeMap<LedgerId, Fate>),
    /// Not all of it could be read. The next start tries again.
    Unread,
}

#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error(transparent)]
    Metadata(#[from] daybook_metadata::Error),
    #[error("metadata is frozen")]
    Frozen,
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("a copy was refused: {0}")]
    Refused(Refusal),
}

impl Rejoin {
    /// Repair waits from now until every old file has been offered.
    pub(crate) fn new(
        me: BookieId,
        former: Vec<BookieId>,
        disk: SharedDisk,
        store: SharedStore,
        admission: Arc<Admission>,
        storage: Arc<Storage>,
    ) -> Self {
        storage.set_rejoining(!former.is_empty());
        Self {
            me,
            former,
            disk,
            store,
            admission,
            storage,
            kept: BTreeMap::new(),
            delay: FIRST_RETRY,
            announced: false,
        }
    }

    /// Returns when there is nothing left to do.
    pub(crate) async fn run(mut self) {
        let started = Instant::now();
        while !self.former.is_empty() {
            match self.pass(started.elapsed() < PATIENCE).await {
                Ok(()) if self.kept.values().all(|kept| matches!(kept, Kept::Unread)) => return,
                Ok(()) => {}
                Err(error) => tracing::warn!(%error, "cannot carry over the data of a former id yet"),
            }
            sleep(self.delay).await;
            self.delay = LAST_RETRY.min(2 * self.delay);
        }
    }

    async fn pass(&mut self, patient: bool) -> Result<(), Setback> {
        let sites = self.storage.directories.all.iter().filter_map(|directory| directory.path().parent());
        let (disk, sites, former) =
            (self.disk.clone(), sites.map(PathBuf::from).collect::<Vec<_>>(), self.former.clone());
        let folders = offload(&*self.disk, move || Folders::find(&*disk, &sites, &former)).await?;
        metrics::FORMER_FILES.set(folders.files.len() as i64);
        if !folders.files.is_empty() {
            let mut records = Records::read(self.store.clone(), self.me, self.former.clone(), patient).await?;
            // All at once, so that the auditor sees that these copies are in hand, and makes none elsewhere.
            records.succeed_former_ids().await?;
            self.offer_all(&folders.files, &mut records).await?;
            if !self.announced && !self.kept.values().any(Kept::waits) {
                let files_kept = self.kept.len();
                tracing::info!(files_kept, "this bookie has carried over what it could from its former ids");
                self.announced = true;
            }
        }
        self.storage.set_rejoining(false);
        for id in &self.former {
            registry::set_service(&*self.store, *id, Service::Retired).await?;
        }
        if self.kept.is_empty() {
            let disk = self.disk.clone();
            offload(&*self.disk, move || folders.remove(&*disk)).await?;
        }
        Ok(())
    }

    /// A file that there is no room for holds up no other, since a later one may need none, and free some.
    async fn offer_all(&mut self, files: &[OldFile], records: &mut Records) -> Result<(), Setback> {
        let (mut need, mut outcome) = (Need::Essential, Ok(()));
        for file in files {
            if self.kept.get(&file.path).is_none_or(|kept| kept.is_due(records)) {
                match self.offer(file, records, need).await {
                    full @ Err(Setback::Refused(Refusal::Full)) => outcome = full,
                    other => other?,
                }
            }
            // The reserve is lent only while each copy frees its original.
            if outcome.is_err() || self.kept.contains_key(&file.path) {
                need = Need::Ordinary;
            }
        }
        outcome
    }

    /// Copies what is wanted of a file, and then removes it or notes why it stays.
    async fn offer(&mut self, file: &OldFile, records: &mut Records, need: Need) -> Result<(), Setback> {
        let (disk, its_file) = (self.disk.clone(), file.clone());
        let mut fates = BTreeMap::new();
        let mut sieve = offload(&*self.disk, move || its_file.sieve(&*disk)).await;
        let sifted = loop {
            let step = |mut sieve: Sieve| Ok::<_, ScanError>((sieve.step()?, sieve));
            match offload(&*self.disk, move || sieve.and_then(step)).await {
                Ok((Some(step), rest)) => {
                    sieve = Ok(rest);
                    self.copy(step.entries, &mut fates, records, need).await?;
                }
                Ok((None, done)) => break done.finish(),
                Err(error) => break Err(error),
            }
        };
        let damaged = match sifted {
            Ok(sifted) if !sifted.refused => sifted.flaw.is_some(),
            unread => {
                let reason = unread.map_or_else(|error| error.to_string(), |sifted| sifted.flaw.unwrap_or_default());
                tracing::error!(path = ?file.path, reason, "a file of a former id cannot all be read, so it stays");
                // What can be read of an open ledger may yet have to be rescued.
                fates.retain(|_, fate| *fate == Fate::Wait);
                self.kept.insert(file.path.clone(), if fates.is_empty() { Kept::Unread } else { Kept::For(fates) });
                return Ok(());
            }
        };
        // What does not verify is of no use to us. But it may be a log's last records, which nobody has yet given up.
        fates.retain(|_, fate| matches!(fate, Fate::Wait | Fate::Leave) || (damaged && *fate == Fate::Rescue));
        if let Some((ledger, _)) = fates.iter().find(|(_, fate)| **fate == Fate::Leave) {
            tracing::warn!(path = ?file.path, %ledger, "a file of a former id stays, for want of a record");
        }
        if !fates.is_empty() {
            self.kept.insert(file.path.clone(), Kept::For(fates));
            return Ok(());
        }
        records.confirm().await?;
        let (disk, its_file) = (self.disk.clone(), file.clone());
        offload(&*self.disk, move || its_file.remove(&*disk)).await?;
        self.kept.remove(&file.path);
        self.delay = FIRST_RETRY;
        metrics::FORMER_FILES.dec();
        Ok(())
    }

    /// Returns once those of the entries that are wanted are synced. `fates` has the ledgers met in their file so far.
    async fn copy(
        &self,
        mut entries: Vec<Entry>,
        fates: &mut BTreeMap<LedgerId, Fate>,
        records: &mut Records,
        need: Need,
    ) -> Result<(), Setback> {
        entries.sort_by_key(|entry| (entry.header.ledger, entry.header.id));
        for _ in 0..MAX_FOLLOWER_PAUSES {
            for entry in &entries {
                if let MapEntry::Vacant(fate) = fates.entry(entry.header.ledger) {
                    fate.insert(records.join(entry.header.ledger).await?);
                }
            }
            entries.retain(|entry| fates[&entry.header.ledger].wants(entry.header.id));
            let runs: Vec<_> = entries
                .chunk_by(|a, b| (a.header.ledger, a.header.id.next()) == (b.header.ledger, b.header.id))
                .collect();
            let outcomes = join_all(runs.iter().map(|run| self.admission.copy(run.to_vec(), need))).await;
            let mut unknown = Vec::new();
            for (run, outcome) in runs.into_iter().zip(outcomes) {
                match outcome {
                    Ok(_) => {
                        metrics::REJOINED_BYTES.inc_by(run.iter().map(Entry::encoded_length).sum::<usize>() as u64)
                    }
                    Err(Refusal::Missing) => unknown.extend_from_slice(run),
                    Err(refusal) => return Err(Setback::Refused(refusal)),
                }
            }
            if unknown.is_empty() {
                return Ok(());
            }
            // The follower has yet to create the ledger, or has just dropped it. Its record says which.
            sleep(FOLLOWER_PAUSE).await;
            entries = unknown;
            for entry in &entries {
                if fates.remove(&entry.header.ledger).is_some() {
                    records.refresh(entry.header.ledger).await?;
                }
            }
        }
        Err(Setback::Refused(Refusal::Missing))
    }
}

impl Kept {
    fn waits(&self) -> bool {
        matches!(self, Self::For(ledgers) if ledgers.values().any(|fate| *fate == Fate::Wait))
    }

    /// Whether reading the file again could free it, or save a ledger. It is read once for all that it has waited for.
    fn is_due(&self, records: &Records) -> bool {
        let Self::For(ledgers) = self else { return false };
        let now = || ledgers.iter().map(|(ledger, before)| (*before, records.fate(*ledger)));
        now().any(|(before, now)| before != now) && now().all(|(_, now)| now != Fate::Wait)
    }
}
