//! `daybook metadata backup` and `daybook metadata restore`, which talk to etcd and the bookies, and to no broker.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use daybook_cluster::{Restoration, TopicFate};
use daybook_ledger::BookieId;
use daybook_ledger::restore::{self, Awaited, Harm, Loaded};
use daybook_metadata::Backup;
use daybook_transport::Tcp;
use serde::Serialize;
use serde_json::json;

use crate::arguments::MetadataFlags;
use crate::failure::Failure;
use crate::server;
use crate::terminal::{ConfirmFlags, OutputFlags, tell};

/// How often the bookies that are awaited are named, while they stay the same.
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Subcommand)]
pub(crate) enum MetadataVerb {
    /// Save the metadata to a file, while the cluster runs
    Backup(BackupFlags),
    /// Bring old metadata up to what the bookies hold. Stop the brokers first
    Restore(RestoreFlags),
}

#[derive(Args)]
pub(crate) struct BackupFlags {
    /// Where to write. A file that is there is replaced, once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    metadata: MetadataFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Args)]
pub(crate) struct RestoreFlags {
    /// A backup to put into an empty etcd. Leave it out if etcd was restored by other means
    file: Option<PathBuf>,
    /// Retire these bookies for good, with all that only they hold, rather than wait for them
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = bookie_id)]
    give_up: Vec<BookieId>,
    #[command(flatten)]
    metadata: MetadataFlags,
    #[command(flatten)]
    confirm: ConfirmFlags,
    #[command(flatten)]
    output: OutputFlags,
}

/// What a restore does.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Effect {
    cluster: String,
    already_restored: bool,
    bookies_heard: Vec<BookieId>,
    bookies_given_up: Vec<BookieId>,
    ledgers_kept: usize,
    ledgers_adopted: usize,
    records_dropped: usize,
    topics_brought_back: Vec<String>,
    topics_grown: Vec<String>,
    topics_replaced: Vec<String>,
    losses: Vec<String>,
}

pub(crate) fn run(verb: &MetadataVerb) -> Result<(), Failure> {
    // The question blocks this thread, and a bookie that comes up meanwhile is still to be noticed.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(Failure::failed)?;
    match verb {
        MetadataVerb::Backup(flags) => runtime.block_on(back_up(flags)),
        MetadataVerb::Restore(flags) => runtime.block_on(restore(flags)),
    }
}

fn bookie_id(text: &str) -> Result<BookieId, &'static str> {
    BookieId::try_from(text.to_owned())
        .ok()
        .filter(|_| text.len() == 16)
        .ok_or("a bookie's id is 16 hexadecimal digits")
}

async fn back_up(flags: &BackupFlags) -> Result<(), Failure> {
    let store = server::connect_to_etcd(&flags.metadata).await?;
    let (backup, file) = (Backup::take(&*store).await.map_err(Failure::failed)?, &flags.file);
    save(&backup, file).map_err(|error| Failure::Failed(format!("cannot write {file:?}: {error}")))?;
    let (cluster, revision, keys) = (backup.cluster, backup.revision, backup.items().len());
    let line = format!("Saved {keys} keys of cluster {cluster}, as of revision {revision}, to {file:?}.");
    flags.output.show(&json!({ "cluster": cluster, "revision": revision, "keys": keys }), &[line])
}

/// A crash leaves the old file or the new one.
fn save(backup: &Backup, file: &Path) -> io::Result<()> {
    // The rename would put a plain file in the place of a device or a link, such as /dev/stdout.
    if file.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a plain file"));
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut out = BufWriter::new(tempfile::Builder::new().prefix(".daybook-backup-").tempfile_in(folder)?);
    backup.write(&mut out)?;
    let unfinished = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    unfinished.as_file().sync_all()?;
    unfinished.persist(file)?;
    File::open(folder)?.sync_all()
}

async fn restore(flags: &RestoreFlags) -> Result<(), Failure> {
    let read = |file: &PathBuf| {
        let backup = File::open(file).map_err(Into::into).and_then(|file| Backup::read(BufReader::new(file)));
        backup.map_err(|error| Failure::Failed(format!("cannot read {file:?}: {error}")))
    };
    let backup = flags.file.as_ref().map(read).transpose()?;
    let store = server::connect_to_etcd(&flags.metadata).await?;
    if let Some(backup) = backup {
        if restore::load(&store, &backup).await.map_err(Failure::failed)? == Loaded::AlreadyRestored {
            let effect = Effect { cluster: backup.cluster.to_string(), already_restored: true, ..Effect::default() };
            return flags.output.show(&effect, &["This backup has been restored here already.".into()]);
        }
        tell(&[format!("The backup's {} keys are in etcd, and the bookies can start.", backup.items().len())]);
    }

    let mut told = (Vec::new(), Instant::now());
    let waiting = |awaited: &[Awaited]| {
        if told.0 != awaited || told.1.elapsed() >= REMINDER_INTERVAL {
            tell(&reminder(awaited));
            told = (awaited.to_vec(), Instant::now());
        }
    };
    let give_up: BTreeSet<_> = flags.give_up.iter().copied().collect();
    let restoration = Restoration::prepare(store, Arc::new(Tcp), &give_up, waiting, server::random()).await;
    let restoration = restoration.map_err(Failure::failed)?;

    let effect = Effect::of(&restoration);
    flags.confirm.confirm(&effect.lines(), "Restore it?").inspect_err(|_| {
        tell(&["Metadata stays frozen until a restore is carried out.".into()]);
    })?;
    restoration.finish().await.map_err(Failure::failed)?;
    flags.output.show(&effect, &["The metadata is restored. Start the brokers.".into()])
}

fn reminder(awaited: &[Awaited]) -> Vec<String> {
    let line = |Awaited { id, address }: &Awaited| match address {
        Some(address) => format!("Waiting for bookie {id}, last at {address}."),
        None => format!("Waiting for bookie {id}, which joined after the backup."),
    };
    let advice = "Start each of them. If one is gone for good, run this again with --give-up ID.";
    awaited.iter().map(line).chain([advice.into()]).collect()
}

fn loss(name: &str, harm: &Harm) -> String {
    match harm {
        Harm::Gap { from, until } => format!("{name}: no bookie has the offsets from {from} up to {until}"),
        Harm::Tail { from } => format!("{name}: offsets from {from} on may be lost, and are then used again"),
        Harm::Displaced { ledger, first, entries } => format!(
            "{name}: ledger {ledger}, with {entries} entries from offset {first}, is no part of the log and is deleted"
        ),
    }
}

impl Effect {
    fn of(restoration: &Restoration) -> Self {
        let Restoration { cluster, plan, topics, .. } = restoration;
        let named = |fate| topics.iter().filter(|it| it.fate == fate).map(|it| it.topic.name.to_string()).collect();
        let mut effect = Self {
            cluster: cluster.to_string(),
            bookies_heard: plan.heard.iter().copied().collect(),
            bookies_given_up: plan.given_up.iter().map(|bookie| bookie.id).collect(),
            topics_brought_back: named(TopicFate::BroughtBack),
            topics_grown: named(TopicFate::Grown),
            topics_replaced: named(TopicFate::Replaced),
            ..Self::default()
        };
        for (name, log) in plan.logs.iter().filter_map(|(id, log)| Some((restoration.name_of(id)?, log))) {
            effect.ledgers_kept += log.ledgers;
            effect.ledgers_adopted += log.adopted;
            effect.records_dropped += log.dropped;
            effect.losses.extend(log.harms.iter().rev().map(|harm| loss(&name, harm)));
        }
        effect.losses.extend(plan.rivals.iter().map(|(name, harm)| loss(name, harm)));
        let undescribed = |ledger| format!("ledger {ledger} has no first note that can be read, and is deleted");
        effect.losses.extend(plan.undescribed.iter().map(undescribed));
        effect
    }

    fn lines(&self) -> Vec<String> {
        let ids = |ids: &[BookieId]| ids.iter().map(ToString::to_string).collect::<Vec<_>>();
        let Self { cluster, ledgers_kept, ledgers_adopted, records_dropped, .. } = self;
        let mut lines = vec![
            format!("Cluster {cluster} keeps {ledgers_kept} ledgers, of which metadata lacked {ledgers_adopted}."),
            format!("Records of ledgers that no bookie holds, which are dropped: {records_dropped}."),
        ];
        let lists = [
            ("Bookies heard. Any that is missing here must be started first", &ids(&self.bookies_heard)),
            ("Bookies retired for good. Ledgers that only they know of are lost unseen", &ids(&self.bookies_given_up)),
            ("Topics brought back, with retention off and default settings", &self.topics_brought_back),
            ("Topics that get their later partitions back", &self.topics_grown),
            ("Topics that were deleted and made again. What is left of the older is deleted", &self.topics_replaced),
            ("Data that is given up", &self.losses),
        ];
        for (heading, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            lines.push(format!("{heading}:"));
            lines.extend(list.iter().map(|item| format!("  {item}")));
        }
        lines
    }
}
