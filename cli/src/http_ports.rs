//! A server's `--http` and `--https`: what each presents, whom it lets in, and which of them has the API.

use std::net::SocketAddr;

use daybook_admin::serve::{self, Api};
use daybook_server::settings::SecuritySettings;
use daybook_service::{Health, Https, Parts, Probes};
use daybook_settings::Address;
use daybook_settings::cluster::TlsSettings;
use daybook_tls::{Acceptor, ClientAuth, Identity, ServerOptions, Version};

use crate::arguments::Sources;
use crate::failure::Failure;
use crate::server;
use crate::server_flags::ServerFlags;

const BROKER_PORTS: (u16, u16) = (9192, 9193);
const BOOKIE_PORTS: (u16, u16) = (3281, 3282);

pub(crate) struct HttpPorts {
    http: Address,
    https: Option<(Address, Acceptor)>,
    /// Whether the API stays off the plain port.
    is_secured: bool,
    has_console: bool,
}

impl HttpPorts {
    /// Who a caller is, and what it may do, is for the broker's routes to say.
    pub(crate) fn of_broker(
        flags: (&ServerFlags, &Sources),
        tls: &TlsSettings,
        security: &SecuritySettings,
    ) -> Result<Self, Failure> {
        let cluster = tls.cluster.clone();
        let cas = cluster.iter().map(|cluster| cluster.ca.clone()).chain(security.client_cas()).collect();
        let identity = tls.https.clone().or(cluster.map(|cluster| cluster.identity)).or(security.first_identity());
        let options = identity.map(|identity| (identity, ClientAuth::Requested(cas)));
        Ok(Self { has_console: true, ..Self::new(flags, BROKER_PORTS, tls, options, security.authenticates())? })
    }

    /// A bookie has no users, so the handshake is its whole check.
    pub(crate) fn of_bookie(flags: (&ServerFlags, &Sources), tls: &TlsSettings) -> Result<Self, Failure> {
        let cluster = tls.cluster.clone();
        let clients = cluster.as_ref().map_or(ClientAuth::None, |it| ClientAuth::Required(vec![it.ca.clone()]));
        let identity = tls.https.clone().or(cluster.map(|cluster| cluster.identity));
        Self::new(flags, BOOKIE_PORTS, tls, identity.map(|identity| (identity, clients)), tls.cluster.is_some())
    }

    fn new(
        (flags, sources): (&ServerFlags, &Sources),
        (http_port, https_port): (u16, u16),
        tls: &TlsSettings,
        terms: Option<(Identity, ClientAuth)>,
        is_secured: bool,
    ) -> Result<Self, Failure> {
        let http = server::address(sources.of("http"), &flags.http, http_port)?;
        let https = match (server::address(sources.of("https"), &flags.https, https_port)?, terms) {
            (Some(address), Some((identity, clients))) => {
                let versions = vec![Version::Tls12, Version::Tls13];
                Some((address, Acceptor::new(&ServerOptions { identity, clients, versions })?))
            }
            (Some(_), None) => {
                let reason = "has no certificate to present. Set https.tls.cert and https.tls.key";
                return Err(Failure::Usage(format!("{} {reason}", sources.of("https"))));
            }
            (None, _) if is_secured => {
                tracing::warn!("this server is secured and has no --https, so it serves no HTTP API");
                None
            }
            (None, _) if tls.https.is_some() => {
                tracing::warn!("https.tls.cert has no effect without --https");
                None
            }
            (None, _) => None,
        };
        Ok(Self { http: http.unwrap_or(Address::loopback(http_port)), https, is_secured, has_console: false })
    }

    /// Gives the `NAME=VALUE` words of the ready line.
    pub(crate) async fn open(self, api: &Api, parts: &mut Parts, health: &Health) -> Result<String, Failure> {
        let listen = async |address: Address, flag| {
            daybook_service::listen(&address.to_string(), flag).await.map_err(Failure::failed)
        };
        let with_console = |api| if self.has_console { daybook_console::router(api) } else { api };
        let mut secure = None;
        if let Some((address, acceptor)) = self.https {
            let https = Https::start(listen(address, "--https").await?, acceptor, health, with_console(api.router()));
            secure = Some(https.address());
            parts.push("the HTTPS server", async { drop(https) });
        }
        let plain = if self.is_secured { serve::not_in_the_clear(secure.map(|it| it.port())) } else { api.router() };
        let probes = Probes::start_with(listen(self.http, "--http").await?, health, with_console(plain));
        let mut words = format!("http={}", probes.address());
        words.extend(secure.map(|it| format!(" https={it}")));
        let console =
            if self.is_secured { secure.map(|it| url("https", it)) } else { Some(url("http", probes.address())) };
        words.extend(console.filter(|_| self.has_console).map(|url| format!(" console={url}")));
        parts.push("the HTTP server", async { drop(probes) });
        Ok(words)
    }
}

/// One that a browser on this machine can open.
fn url(scheme: &str, address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("{scheme}://localhost:{}/", address.port())
    } else {
        format!("{scheme}://{address}/")
    }
}
