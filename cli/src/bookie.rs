//! `daybook bookie`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::routing::get;
use clap::Args;
use daybook_bookie::{Bookie, Config, RealDisk, StartError};
use daybook_metadata::SharedStore;
use daybook_service::Health;
use daybook_settings::Address;
use daybook_settings::bookie::BOOKIE_TABLE;
use daybook_settings::cluster::TlsSettings;
use daybook_transport::SharedTransport;

use crate::admission::{self, Entrant};
use crate::arguments::Sources;
use crate::failure::Failure;
use crate::http_ports::HttpPorts;
use crate::links::MetadataFlags;
use crate::server::{self, Server, Started};
use crate::server_flags::ServerFlags;
use crate::{config_route, data_dir, links, metrics};

const PORT: u16 = 3181;
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(crate) struct BookieFlags {
    #[command(flatten)]
    metadata: MetadataFlags,
    /// Where the data is kept
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

pub(crate) fn run(flags: &BookieFlags, sources: &Sources) -> Result<(), Failure> {
    let machine = server::machine();
    let values = flags.server.settings(sources, &[&BOOKIE_TABLE], [])?;
    let listen = server::address(sources.of("listen"), &flags.server.listen, PORT)?.unwrap_or(Address::loopback(PORT));
    let advertise = match server::address(sources.of("advertise"), &flags.server.advertise, listen.port)? {
        Some(address) if address.is_wildcard() => {
            let reason = format!("brokers cannot connect to {}. Give a host that they can reach", address.host);
            return Err(Failure::Usage(format!("{}: {reason}", sources.of("advertise"))));
        }
        None if listen.is_wildcard() => Some(Address { host: machine.host_name, port: listen.port }),
        other => other,
    };
    let config = Config {
        advertise,
        zone: flags.server.zone.clone().filter(|zone| !zone.is_empty()),
        ..Config::from_settings(&values, &listen.to_string(), &flags.data_dir, machine.memory_limit)?
    };
    let tls = TlsSettings::new(&values)?;
    let (transport, etcd_tls) = (links::transport(tls.cluster.as_ref())?, links::etcd_tls(&flags.metadata, &tls)?);
    let server = Server::new("bookie", HttpPorts::of_bookie((&flags.server, sources), &tls)?, &values, machine.cores);
    data_dir::refuse_kafkas(&flags.data_dir)?;
    let api = server.api.clone();
    server.run(async |parts, health| {
        let store = links::connect_to_etcd(&flags.metadata, etcd_tls.as_ref()).await?;
        admission::await_cluster(&flags.metadata, &*store, &api, Entrant::Bookie).await?;
        metrics::publish(&store, parts);
        let bookie = start(config, store, transport, flags.metadata.metadata_wait, health).await?;
        let announcement = format!("id={} listen={}", bookie.id(), bookie.address());
        let routes = bookie.routes().route("/config", get(Json(config_route::config(&values))));
        parts.push("the bookie", leave_and_stop(bookie, health.clone()));
        Ok(Started { announcement, routes })
    })
}

/// With `waits`, it starts over when the metadata store goes away before the bookie has registered.
pub(crate) async fn start(
    config: Config,
    store: SharedStore,
    transport: SharedTransport,
    waits: bool,
    health: &Health,
) -> Result<Bookie, Failure> {
    loop {
        let (config, store, transport) = (config.clone(), store.clone(), transport.clone());
        match Bookie::start(config, Arc::new(RealDisk), store, transport, health, server::random()).await {
            Err(StartError::Metadata(error)) if waits && error.is_transient() => {
                tracing::warn!("{error}. Starting over");
                tokio::time::sleep(RETRY_DELAY).await;
            }
            outcome => return outcome.map_err(Failure::failed),
        }
    }
}

async fn leave_and_stop(bookie: Bookie, health: Health) {
    // One that has failed, or is retired, is of no more use to its writers.
    if health.death().is_none() {
        bookie.leave().await;
    }
    bookie.stop().await;
}
