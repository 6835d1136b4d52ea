//! `daybook bookie`.

use std::sync::Arc;
use std::time::Duration;

use daybook_bookie::{Bookie, Config, RealDisk, StartError};
use daybook_metadata::SharedStore;
use daybook_service::{Health, Parts};
use daybook_settings::Address;
use daybook_settings::bookie::BOOKIE_TABLE;
use daybook_transport::{SharedTransport, Tcp};

use crate::arguments::{BookieFlags, Sources};
use crate::data_dir;
use crate::failure::Failure;
use crate::server::{self, Server, Started};

const PORT: u16 = 3181;
const HTTP_PORT: u16 = 3281;
const RETRY_DELAY: Duration = Duration::from_secs(1);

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
    let server = Server::new("bookie", (&flags.server, sources), &values, HTTP_PORT, machine.cores)?;
    data_dir::refuse_kafkas(&flags.data_dir)?;
    server.run(async |parts, health| {
        let store = server::connect_to_etcd(&flags.metadata).await?;
        start(config, store, Arc::new(Tcp), flags.metadata.metadata_wait, parts, health).await
    })
}

/// With `waits`, it starts over when the metadata store goes away before the bookie has registered.
pub(crate) async fn start(
    config: Config,
    store: SharedStore,
    transport: SharedTransport,
    waits: bool,
    parts: &mut Parts,
    health: &Health,
) -> Result<Started, Failure> {
    let bookie = loop {
        let (config, store, transport) = (config.clone(), store.clone(), transport.clone());
        match Bookie::start(config, Arc::new(RealDisk), store, transport, health, server::random()).await {
            Err(StartError::Metadata(error)) if waits && error.is_transient() => {
                tracing::warn!("{error}. Starting over");
                tokio::time::sleep(RETRY_DELAY).await;
            }
            outcome => break outcome.map_err(Failure::failed)?,
        }
    };
    let announcement = format!("id={} listen={}", bookie.id(), bookie.address());
    let started = Started { announcement, routes: bookie.routes() };
    parts.push("the bookie", bookie.stop());
    Ok(started)
}
