//! `daybook broker`.

use std::path::PathBuf;

use clap::Args;
use daybook_server::settings::{BrokerSettings, Role, SecuritySettings};
use daybook_server::{Broker, StartError};
use daybook_settings::broker::BROKER_TABLE;
use daybook_settings::cluster::TlsSettings;
use daybook_settings::{Given, Values};

use crate::admission::{self, Entrant};
use crate::arguments::Sources;
use crate::failure::Failure;
use crate::http_ports::HttpPorts;
use crate::links::MetadataFlags;
use crate::server::{self, Server, Started};
use crate::server_flags::ServerFlags;
use crate::{config_route, links, metrics, password_file};

#[derive(Args)]
pub(crate) struct BrokerFlags {
    #[command(flatten)]
    metadata: MetadataFlags,
    /// This broker's id [default: the one last used at its address, or else the lowest free one]
    #[arg(long, value_name = "N")]
    id: Option<String>,
    /// Where other brokers connect [default: a free port on the host of --listen]
    #[arg(long, value_name = "HOST:PORT")]
    peer_listen: Option<String>,
    #[command(flatten)]
    first_user: FirstUserFlags,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

#[derive(Args)]
pub(crate) struct FirstUserFlags {
    /// Make the super user admin, or give it the password in this file
    #[arg(long, value_name = "FILE")]
    admin_password_file: Option<PathBuf>,
}

pub(crate) fn run(flags: &BrokerFlags, sources: &Sources) -> Result<(), Failure> {
    let id = sources.setting("id", &flags.id, "broker.id");
    let mut values =
        flags.server.settings(sources, &[&BROKER_TABLE], shorthands(&flags.server, sources).chain([id]))?;
    let peer_listen = server::address(sources.of("peer_listen"), &flags.peer_listen, 0)?;
    let settings = BrokerSettings::new(&mut values, &Role::Broker { peer_listen }, &server::machine())?;
    let tls = TlsSettings::new(&values)?;
    let (transport, etcd_tls) = (links::transport(tls.cluster.as_ref())?, links::etcd_tls(&flags.metadata, &tls)?);
    let ports = HttpPorts::of_broker((&flags.server, sources), &tls, &settings.security)?;
    let admin_password = admin_password(&flags.first_user, &settings.security)?;

    let server = Server::new("broker", ports, &values, settings.network.threads);
    let api = server.api.clone();
    server.run(async |parts, health| {
        let store = links::connect_to_etcd(&flags.metadata, etcd_tls.as_ref()).await?;
        admission::await_cluster(&flags.metadata, &*store, &api, Entrant::Broker).await?;
        metrics::publish(&store, parts);
        let broker = Broker::start(settings, store, transport, health, server::random()).await.map_err(unstarted)?;
        let started = started(&broker, &values, admin_password).await;
        parts.push("the broker", broker.stop());
        started
    })
}

/// The flags that are short for a broker's keys.
pub(crate) fn shorthands(flags: &ServerFlags, sources: &Sources) -> impl Iterator<Item = Option<Given>> {
    [
        sources.setting("listen", &flags.listen, "listeners"),
        sources.setting("advertise", &flags.advertise, "advertised.listeners"),
        sources.setting("zone", &flags.zone, "broker.rack"),
    ]
    .into_iter()
}

/// Reads the first user's password, and warns if the logins will protect less than they seem to.
pub(crate) fn admin_password(flags: &FirstUserFlags, security: &SecuritySettings) -> Result<Option<String>, Failure> {
    const FLAG: &str = "--admin-password-file";
    let password = flags.admin_password_file.as_ref().map(|file| password_file::read(FLAG, file)).transpose()?;
    if security.authenticates() && !security.enforces_acls() {
        tracing::warn!("whoever logs in may do everything, and change every password: set authorizer.class.name");
    } else if password.is_some() && !security.authenticates() {
        tracing::warn!("no listener asks for a login, so nobody needs the password in {FLAG}: add a SASL_SSL listener");
    }
    Ok(password)
}

pub(crate) fn unstarted(error: StartError) -> Failure {
    if let StartError::Door(error) = error { Failure::Usage(error.to_string()) } else { Failure::failed(error) }
}

pub(crate) async fn started(
    broker: &Broker,
    values: &Values,
    admin_password: Option<String>,
) -> Result<Started, Failure> {
    if let Some(password) = admin_password {
        let made = broker.admin().ensure_first_user(&password).await;
        made.map_err(|refusal| Failure::Failed(format!("cannot make the user admin: {refusal}")))?;
    }
    let listen: Vec<_> = broker.addresses().iter().map(ToString::to_string).collect();
    let peer = broker.peer_address().map(|address| format!(" peer-listen={address}")).unwrap_or_default();
    let announcement = format!("id={} listen={}{peer}", broker.id(), listen.join(","));
    Ok(Started { announcement, routes: daybook_web::routes(broker.admin(), config_route::config(values)) })
}
