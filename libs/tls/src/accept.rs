//! The server's side of a handshake.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::error::Error;
use crate::explain::explain;
use crate::identity::Identity;
use crate::live::Live;
use crate::socket::Socket;
use crate::trust::{Trust, client_verifier};
use crate::{PROVIDER, WRITE_BUFFER_BYTES, metrics};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client that was refused has to read why.
const LINGER: Duration = Duration::from_millis(500);

/// What is written to it is sure to be sent only after a flush.
pub type ServerStream = tokio_rustls::server::TlsStream<Socket>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerOptions {
    pub identity: Identity,
    pub clients: ClientAuth,
    /// At least one.
    pub versions: Vec<Version>,
}

/// Whether clients present a certificate, and the files of the CAs that it must chain to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    /// A client may present none. One that presents a bad one is refused.
    Requested(Vec<PathBuf>),
    Required(Vec<PathBuf>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Tls12,
    Tls13,
}

#[derive(Clone)]
pub struct Acceptor {
    identity: Arc<Live<CertifiedKey>>,
    trusts: Arc<[Trust]>,
    requires_certificate: bool,
    versions: Arc<[&'static SupportedProtocolVersion]>,
}

impl Acceptor {
    pub fn new(ServerOptions { identity, clients, versions }: &ServerOptions) -> Result<Self, Error> {
        std::sync::LazyLock::force(&metrics::FAILED_HANDSHAKES);
        let cas = match clients {
            ClientAuth::None => &[][..],
            ClientAuth::Requested(cas) | ClientAuth::Required(cas) => cas,
        };
        let requires_certificate = matches!(clients, ClientAuth::Required(_));
        assert!(!(requires_certificate && cas.is_empty()), "a certificate is required, and no CA could sign it");
        assert!(!versions.is_empty(), "no version of TLS is allowed");
        let version = |version: &Version| match version {
            Version::Tls12 => &rustls::version::TLS12,
            Version::Tls13 => &rustls::version::TLS13,
        };
        Ok(Self {
            identity: identity.open()?,
            trusts: cas.iter().map(|file| Trust::new(file)).collect::<Result<_, _>>()?,
            requires_certificate,
            versions: versions.iter().map(version).collect(),
        })
    }

    /// An error says in plain words what went wrong. Its kind is `NotConnected` if the caller left without a word, as
    /// a check of the port does, which is not worth a line in a log.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<ServerStream> {
        let outcome = self.shake_hands(socket).await;
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::NotConnected) {
            metrics::FAILED_HANDSHAKES.inc();
        }
        outcome
    }

    async fn shake_hands(&self, socket: TcpStream) -> io::Result<ServerStream> {
        let handshake = TlsAcceptor::from(Arc::new(self.config())).accept(Socket::new(socket)).into_fallible();
        let mut stream = match timeout(HANDSHAKE_TIMEOUT, handshake).await {
            Ok(Ok(stream)) => stream,
            Ok(Err((_, socket))) if socket.has_heard_nothing() => return Err(ErrorKind::NotConnected.into()),
            Ok(Err((error, socket))) => {
                let _ = timeout(LINGER, linger(socket)).await;
                return Err(explain(error));
            }
            Err(_) => {
                let reason = format!("the other end finished no TLS handshake within {HANDSHAKE_TIMEOUT:?}");
                return Err(io::Error::new(ErrorKind::TimedOut, reason));
            }
        };
        let (socket, session) = stream.get_mut();
        // Verifying does not read the subject, and `Peer` counts on being able to.
        let own = session.peer_certificates().and_then(<[_]>::first);
        if own.is_some_and(|certificate| X509Certificate::from_der(certificate).is_err()) {
            return Err(io::Error::new(ErrorKind::InvalidData, "the other end's certificate is not valid X.509"));
        }
        socket.end_handshake();
        session.set_buffer_limit(Some(WRITE_BUFFER_BYTES));
        Ok(stream)
    }

    /// Made for each handshake, from what the files hold now. That costs far less than the handshake's signature.
    fn config(&self) -> ServerConfig {
        let roots: RootCertStore = self.trusts.iter().flat_map(|trust| trust.roots().roots.clone()).collect();
        let verifier = match client_verifier(Arc::new(roots)) {
            _ if self.trusts.is_empty() => Ok(WebPkiClientVerifier::no_client_auth()),
            verifier if self.requires_certificate => verifier.build(),
            verifier => verifier.allow_unauthenticated().build(),
        };
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(&self.versions)
            .expect("the provider has both versions")
            .with_client_cert_verifier(verifier.expect("a file has a CA"))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(self.identity.get())));
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        config
    }
}

/// Closing with bytes unread would reset the connection, and the client would see that in place of our alert.
async fn linger(mut socket: Socket) -> io::Result<u64> {
    socket.shutdown().await?;
    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
}
