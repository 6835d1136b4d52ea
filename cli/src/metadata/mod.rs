//! `daybook metadata`: backups and restores, which talk to etcd and the bookies, and to no broker.

mod effect;
mod files;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use clap::{Args, Subcommand};
use daybook_cluster::Restoration;
use daybook_ledger::restore::{self, Awaited, Loaded};
use daybook_ledger::{BookieId, era};
use daybook_metadata::{Backup, ClusterId, SharedStore};
use daybook_tls::{ClientOptions, Connector, Identity, Name};
use daybook_transport::SharedTransport;
use serde_json::json;

use self::effect::Effect;
use crate::admission::{self, PinFlags};
use crate::failure::Failure;
use crate::links::{self, MetadataFlags};
use crate::progress::Progress;
use crate::server;
use crate::terminal::{ConfirmFlags, OutputFlags, tell};
use crate::tls_flags::TlsFlags;

/// How often the bookies that are awaited are named, while they stay the same.
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Subcommand)]
pub(crate) enum MetadataVerb {
    /// Save the metadata to a file, while the cluster runs
    #[command(after_help = "Examples:
  daybook metadata backup today.backup --metadata http://127.0.0.1:2379
  daybook metadata backup /backups --keep 24 --metadata https://etcd:2379 --ca ca.crt --cert tls.pem")]
    Backup(BackupFlags),
    /// Check that a backup is whole, and say what it is of. Needs no etcd
    #[command(after_help = "Examples:
  daybook metadata verify today.backup")]
    Verify(VerifyFlags),
    /// Bring old metadata up to what the bookies hold. Stop the brokers first
    #[command(after_help = "Examples:
  daybook metadata restore today.backup --metadata http://127.0.0.1:2379
  daybook metadata restore --metadata http://127.0.0.1:2379 --give-up 381440cd3c87f387")]
    Restore(RestoreFlags),
}

#[derive(Args)]
pub(crate) struct BackupFlags {
    /// Where to write. A file that is there is replaced, once the new one is whole
    file: PathBuf,
    /// Take FILE for a folder: add a dated file to it, and delete all but this many of the cluster's
    #[arg(long, value_name = "N")]
    keep: Option<NonZero<usize>>,
    #[command(flatten)]
    reach: ReachFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Args)]
pub(crate) struct VerifyFlags {
    /// A backup, or a folder of dated ones for its newest that is sound
    file: PathBuf,
    #[command(flatten)]
    pin: PinFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Args)]
pub(crate) struct RestoreFlags {
    /// A backup to put into an empty etcd, or a folder of dated ones. Leave it out if etcd was restored by other means
    file: Option<PathBuf>,
    /// Retire these bookies for good, with all that only they hold, rather than wait for them
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = bookie_id)]
    give_up: Vec<BookieId>,
    /// Wait until this many bookies are heard, though the backup and the ledgers name fewer
    #[arg(long, value_name = "N", default_value = "0")]
    bookies: usize,
    /// Fail if the bookies keep it waiting for this long, such as 5m [default: wait for ever]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    patience: Option<Duration>,
    /// Fail if any data would be given up, even with --yes
    #[arg(long)]
    refuse_loss: bool,
    #[command(flatten)]
    reach: ReachFlags,
    #[command(flatten)]
    confirm: ConfirmFlags,
    #[command(flatten)]
    output: OutputFlags,
}

// The TLS flags stand for a server's `cluster.tls` settings, and the others for its `metadata.tls`.
#[derive(Args)]
struct ReachFlags {
    #[command(flatten)]
    metadata: MetadataFlags,
    #[command(flatten)]
    tls: TlsFlags,
    /// A PEM file of etcd's CAs, if they are not those of --ca
    #[arg(long, value_name = "FILE")]
    metadata_ca: Option<PathBuf>,
    /// A PEM file of the certificate that such an etcd is shown
    #[arg(long, value_name = "FILE", requires = "metadata_ca")]
    metadata_cert: Option<PathBuf>,
    /// A PEM file of its key [default: the file of --metadata-cert]
    #[arg(long, value_name = "FILE", requires = "metadata_cert")]
    metadata_cert_key: Option<PathBuf>,
}

pub(crate) fn run(verb: &MetadataVerb) -> Result<(), Failure> {
    // The question blocks this thread, and a bookie that comes up meanwhile is still to be noticed.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(Failure::failed)?;
    match verb {
        MetadataVerb::Backup(flags) => runtime.block_on(back_up(flags)),
        MetadataVerb::Verify(flags) => verify(flags),
        MetadataVerb::Restore(flags) => runtime.block_on(restore(flags)),
    }
}

fn bookie_id(text: &str) -> Result<BookieId, &'static str> {
    BookieId::try_from(text.to_owned())
        .ok()
        .filter(|_| text.len() == 16)
        .ok_or("a bookie's id is 16 hexadecimal digits")
}

impl ReachFlags {
    async fn store(&self) -> Result<SharedStore, Failure> {
        let tls = if self.metadata_ca.is_some() {
            let key = self.metadata_cert_key.clone().or(self.metadata_cert.clone());
            let identity = self.metadata_cert.clone().zip(key).map(|(cert, key)| Identity { cert, key });
            Some(Connector::new(&ClientOptions { ca: self.metadata_ca.clone(), identity, name: Name::Host })?)
        } else {
            self.metadata.wants_tls().then(|| self.tls.connector()).transpose()?
        };
        links::connect_to_etcd(&self.metadata, tls.as_ref()).await
    }
}

async fn back_up(flags: &BackupFlags) -> Result<(), Failure> {
    if !flags.reach.metadata.wants_tls() {
        flags.reach.tls.refuse_as_unused("--metadata")?;
    }
    let pinned = admission::pinned(&flags.reach.metadata.pin)?;
    let store = flags.reach.store().await?;
    let backup = Progress::during("Reading the metadata", Backup::take(&*store)).await.map_err(Failure::failed)?;
    if let Some(ours) = pinned.filter(|pinned| *pinned != backup.cluster) {
        return Err(Failure::Failed(format!("the metadata store holds cluster {}, and not {ours}", backup.cluster)));
    }
    // Such a backup could take the place of the one that the restore is being made from.
    let era = era::Known::decode(backup.items().iter().find(|item| item.key == era::KEY)).map_err(Failure::failed)?;
    if let Some(witness) = era.era.frozen {
        return Err(Failure::Failed(witness.explain()));
    }
    let saved = match flags.keep {
        Some(keep) => files::save_dated(&backup, &flags.file, keep, SystemTime::now()),
        None => files::save(&backup, &flags.file).map(|()| flags.file.clone()),
    };
    let file = saved.map_err(|error| Failure::Failed(format!("cannot write {:?}: {error}", flags.file)))?;
    show(&flags.output, "Saved", &backup, &file)
}

fn verify(flags: &VerifyFlags) -> Result<(), Failure> {
    let (backup, file) = files::open(&flags.file, admission::pinned(&flags.pin)?)?;
    show(&flags.output, "Verified", &backup, &file)
}

fn show(output: &OutputFlags, done: &str, backup: &Backup, file: &Path) -> Result<(), Failure> {
    let (cluster, revision, keys) = (backup.cluster, backup.revision, backup.items().len());
    let line = format!("{done} {keys} keys of cluster {cluster}, as of revision {revision}, in {file:?}.");
    let file = file.to_string_lossy();
    output.show(&json!({ "cluster": cluster, "revision": revision, "keys": keys, "file": file }), &[line])
}

async fn restore(flags: &RestoreFlags) -> Result<(), Failure> {
    let pinned = admission::pinned(&flags.reach.metadata.pin)?;
    let backup = flags.file.as_ref().map(|file| files::open(file, pinned)).transpose()?;
    let member = flags.reach.tls.cluster()?;
    if member.is_none() && !flags.reach.metadata.wants_tls() {
        flags.reach.tls.refuse_as_unused("--metadata")?;
    }
    let transport = links::transport(member.as_ref())?;
    let store = flags.reach.store().await?;
    if let Some((backup, file)) = backup {
        let loaded = Progress::during("Writing the backup into etcd", restore::load(&store, &backup)).await;
        if loaded.map_err(Failure::failed)? == Loaded::AlreadyRestored {
            let line = "This backup has been restored here already.";
            return flags.output.show(&Effect::of_none(backup.cluster), &[line.into()]);
        }
        tell(&[format!("The {} keys of {file:?} are in etcd, and the bookies can start.", backup.items().len())]);
    } else if let Some((ours, other)) = pinned.zip(ClusterId::read(&*store).await.map_err(Failure::failed)?)
        && ours != other
    {
        return Err(Failure::Failed(format!("the metadata store holds cluster {other}, and not {ours}")));
    }

    let restoration = hear_the_bookies(flags, &store, &transport).await?;
    let effect = Effect::of(&restoration);
    let consent = match effect.losses.first().filter(|_| flags.refuse_loss) {
        Some(first) => {
            tell(&effect.lines());
            Err(Failure::Failed(format!("data would be given up (1 of {}): {first}", effect.losses.len())))
        }
        None => flags.confirm.confirm(&effect.lines(), "Restore it?"),
    };
    consent.inspect_err(|_| tell(&["Metadata stays frozen until a restore is carried out.".into()]))?;
    Progress::during("Restoring", restoration.finish()).await.map_err(Failure::failed)?;
    flags.output.show(&effect, &["The metadata is restored. Start the brokers.".into()])
}

async fn hear_the_bookies(
    flags: &RestoreFlags,
    store: &SharedStore,
    transport: &SharedTransport,
) -> Result<Restoration, Failure> {
    let give_up: BTreeSet<_> = flags.give_up.iter().copied().collect();
    let progress = Progress::spinner("Asking the bookies what they hold");
    let (impatient, mut out_of_patience) = tokio::sync::mpsc::channel(1);
    let (mut awaited, mut since, mut told) = (Vec::new(), Instant::now(), Instant::now());
    // Patience is spent only while the same bookies are silent, and never on a survey that merely takes long.
    let mut waiting = |whom: Vec<String>| {
        let is_news = whom != awaited;
        if is_news {
            (awaited, since) = (whom, Instant::now());
        }
        if is_news || told.elapsed() >= REMINDER_INTERVAL {
            let advice = "Start each of them. If one is gone for good, run this again with --give-up ID.".into();
            progress.tell(&Vec::from_iter(awaited.iter().map(|whom| format!("Waiting for {whom}.")).chain([advice])));
            told = Instant::now();
        }
        if flags.patience.is_some_and(|patience| since.elapsed() >= patience) {
            let _ = impatient.try_send(awaited.join("; "));
        }
    };
    let hearing = async {
        loop {
            let silent = |silent: &[Awaited]| waiting(silent.iter().map(describe).collect());
            let prepared = Restoration::prepare(store.clone(), transport.clone(), &give_up, silent, server::random());
            let restoration = prepared.await.map_err(Failure::failed)?;
            let (heard, wanted) = (restoration.plan.heard.len(), flags.bookies);
            if heard >= wanted {
                return Ok(restoration);
            }
            waiting(vec![format!("bookies that joined after the backup: {heard} of {wanted} are heard")]);
            tokio::time::sleep(SURVEY_INTERVAL).await;
        }
    };
    tokio::select! {
        outcome = hearing => outcome,
        Some(whom) = out_of_patience.recv() => Err(Failure::Failed(format!("waited in vain for {whom}"))),
    }
}

fn describe(Awaited { id, address }: &Awaited) -> String {
    match address {
        Some(address) => format!("bookie {id}, last at {address}"),
        None => format!("bookie {id}, which joined after the backup"),
    }
}
