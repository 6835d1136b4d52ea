//! `daybook standalone`: the same broker and bookie as in a cluster, on the embedded store and the memory transport.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use daybook_bookie::Config;
use daybook_metadata::{Embedded, SharedStore};
use daybook_server::Broker;
use daybook_server::settings::{BrokerSettings, Role};
use daybook_service::{Health, Parts};
use daybook_settings::bookie::{BOOKIE_TABLE, FULL_THRESHOLD, WARNING_THRESHOLD};
use daybook_settings::broker::BROKER_TABLE;
use daybook_settings::cluster::{self, TlsSettings};
use daybook_settings::{Source, Values};
use daybook_transport::{Memory, SharedTransport};

use crate::arguments::Sources;
use crate::broker::FirstUserFlags;
use crate::failure::Failure;
use crate::http_ports::HttpPorts;
use crate::server::{self, Server};
use crate::server_flags::ServerFlags;
use crate::{bookie, broker, data_dir, metrics};

const DEFAULT_DATA_DIR: &str = "daybook-data";
const METADATA_FILE: &str = "metadata.redb";
/// On the memory transport, where any name will do.
const BOOKIE_ADDRESS: &str = "bookie:1";
/// A laptop's disk is often nearly full and has plenty of room, so by default this much counts as below both thresholds.
const AMPLE_BYTES: u64 = 2 << 30;

#[derive(Args)]
pub(crate) struct StandaloneFlags {
    /// Where the data is kept [default: ./daybook-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<String>,
    /// Keep the data in a temporary directory, and delete it on exit
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    ephemeral: bool,
    /// Create this topic unless it exists. May be repeated
    #[arg(long, value_name = "NAME[:PARTITIONS]", value_delimiter = ',', value_parser = TopicFlag::parse)]
    topic: Vec<TopicFlag>,
    #[command(flatten)]
    first_user: FirstUserFlags,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

#[derive(Clone)]
struct TopicFlag {
    name: String,
    partitions: Option<i32>,
}

impl TopicFlag {
    fn parse(text: &str) -> Result<Self, String> {
        let (name, partitions) = text.split_once(':').map_or((text, None), |(name, count)| (name, Some(count)));
        let count = |count: &str| count.parse().ok().filter(|&count| count > 0).ok_or("partitions go from 1 up");
        Ok(Self { name: name.trim().into(), partitions: partitions.map(count).transpose()? })
    }
}

pub(crate) fn run(flags: &StandaloneFlags, sources: &Sources) -> Result<(), Failure> {
    for TopicFlag { name, partitions } in &flags.topic {
        Broker::check_topic(name, *partitions).map_err(|reason| bad_topic(name, &reason))?;
    }
    let machine = server::machine();
    let data_dir = sources.setting("data_dir", &flags.data_dir, "log.dir");
    let shorthands = broker::shorthands(&flags.server, sources).chain([data_dir]);
    let mut values = flags.server.settings(sources, &[&BROKER_TABLE, &BOOKIE_TABLE], shorthands)?;

    // Deleted when it is dropped, which is after every part has stopped.
    let temporary;
    let data_dir = match kept_data_dir(&mut values, flags.ephemeral.then(|| sources.of("ephemeral")))? {
        Some(data_dir) => data_dir,
        None => {
            temporary = tempfile::TempDir::with_prefix("daybook-").map_err(|cause| {
                Failure::Failed(format!("cannot make a temporary directory: {cause}. Set TMPDIR, or use --data-dir"))
            })?;
            temporary.path().into()
        }
    };
    let settings = BrokerSettings::new(&mut values, &Role::Standalone, &machine)?;
    let by_default = [WARNING_THRESHOLD, FULL_THRESHOLD].iter().all(|key| values.given(key).is_none());
    let config = Config {
        ample_bytes: by_default.then_some(AMPLE_BYTES),
        ..Config::from_settings(&values, BOOKIE_ADDRESS, &data_dir, machine.memory_limit)?
    };
    for key in [cluster::METADATA_CA, cluster::METADATA_CERT, cluster::METADATA_KEY] {
        values.disregard(key.name, "a standalone server has no etcd");
    }
    let ports = HttpPorts::of_broker((&flags.server, sources), &TlsSettings::new(&values)?, &settings.security)?;
    let admin_password = broker::admin_password(&flags.first_user, &settings.security)?;
    let server = Server::new("standalone", ports, &values, settings.network.threads);

    let metadata_file = data_dir.join(METADATA_FILE);
    data_dir::refuse_kafkas(&data_dir)?;
    data_dir::refuse_ledgers_without(&metadata_file, &config)?;
    server.run(async |parts, health| {
        let store = open_store(&metadata_file, parts, health)?;
        metrics::publish(&store, parts);
        let transport: SharedTransport = Arc::new(Memory::default());
        let bookie = bookie::start(config, store.clone(), transport.clone(), false, health).await?;
        // Its only writer stops first, so it has nobody to take leave of.
        parts.push("the bookie", bookie.stop());

        let broker = Broker::start(settings, store, transport, health, server::random()).await;
        let broker = broker.map_err(broker::unstarted)?;
        broker.await_leaders().await;
        let started = match create_topics(&broker, &flags.topic).await {
            Ok(()) => broker::started(&broker, &values, admin_password).await,
            Err(failure) => Err(failure),
        };
        parts.push("the broker", broker.stop());
        started
    })
}

/// The data directory, unless `--ephemeral` came from a later source than any that names one.
fn kept_data_dir(values: &mut Values, ephemeral: Option<Source>) -> Result<Option<PathBuf>, Failure> {
    const KEYS: [&str; 2] = ["log.dirs", "log.dir"];
    let key = values.deciding(&KEYS);
    let named_by = values.source(key);
    match ephemeral {
        Some(ephemeral) if ephemeral.rank() > named_by.rank() => {
            for key in KEYS {
                values.disregard(key, "--ephemeral keeps the data in a temporary directory");
            }
            return Ok(None);
        }
        Some(ephemeral) if ephemeral.rank() == named_by.rank() => {
            return Err(Failure::Usage(format!("{ephemeral} keeps no data, but {named_by} says where to. Drop one")));
        }
        _ => {}
    }
    let directories: Vec<_> =
        if key == "log.dirs" { values.list(key).collect() } else { values.text(key).into_iter().collect() };
    match directories[..] {
        [] if *named_by == Source::Default => Ok(Some(DEFAULT_DATA_DIR.into())),
        [directory] => Ok(Some(directory.into())),
        _ => Err(values.invalid(key, "expected one directory. To use more disks, set ledgerDirectories").into()),
    }
}

fn open_store(file: &Path, parts: &mut Parts, health: &Health) -> Result<SharedStore, Failure> {
    let store = Arc::new(Embedded::open(file).map_err(Failure::failed)?);
    let watched = store.clone();
    let watch = health.spawn_vital("the metadata store", async move { watched.failed().await.to_owned() });
    parts.push("the metadata store", async { drop(watch) });
    Ok(store)
}

async fn create_topics(broker: &Broker, topics: &[TopicFlag]) -> Result<(), Failure> {
    for TopicFlag { name, partitions } in topics {
        let created = broker.ensure_topic(name, *partitions).await;
        created.map_err(|reason| bad_topic(name, &reason))?;
    }
    Ok(())
}

fn bad_topic(name: &str, reason: &str) -> Failure {
    Failure::Usage(format!("--topic {name:?}: {reason}"))
}
