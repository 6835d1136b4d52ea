//! The client's side of a handshake.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::error::Error;
use crate::explain::explain;
use crate::identity::Identity;
use crate::live::{Contents, Live};
use crate::pem::Pem;
use crate::socket::Socket;
use crate::trust::{Authorities, Trust};
use crate::{PROVIDER, WRITE_BUFFER_BYTES};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// What is written to it is sure to be sent only after a flush.
pub type ClientStream = tokio_rustls::client::TlsStream<Socket>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientOptions {
    /// `None` stands for the CAs of the operating system.
    pub ca: Option<PathBuf>,
    pub identity: Option<Identity>,
    pub name: Name,
}

/// The name that a server's certificate must have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    /// The host that is called.
    Host,
    Fixed(ServerName<'static>),
    /// For a CA that signs only servers which are trusted alike.
    Any,
}

#[derive(Clone)]
pub struct Connector {
    source: Source,
    name: Name,
}

#[derive(Clone)]
enum Source {
    Files { trust: Option<Trust>, identity: Option<Arc<Live<CertifiedKey>>> },
    Memory(Arc<ClientConfig>),
}

#[derive(Debug)]
struct Verifier {
    roots: Arc<RootCertStore>,
    name: Name,
}

/// The client of a cluster's member that holds its certificates in memory.
pub fn cluster_client_from_pem(ca: &[u8], cert: &[u8], key: &[u8]) -> Result<ClientConfig, Error> {
    let roots = Authorities::parse(&[Pem::new("the CA", ca)])?.roots;
    let identity = CertifiedKey::parse(&[Pem::new("the certificate", cert), Pem::new("the key", key)])?;
    Ok(config(Verifier { roots, name: Name::Any }, Some(Arc::new(identity))))
}

/// For a library that wants TLS settings even if it is to use none.
pub fn client_trusting_nobody() -> ClientConfig {
    config(Verifier { roots: Arc::new(RootCertStore::empty()), name: Name::Host }, None)
}

impl Name {
    /// `None` if it is neither a host's name nor an IP address.
    pub fn fixed(name: &str) -> Option<Self> {
        server_name(name).map(Self::Fixed)
    }
}

impl Connector {
    pub fn new(ClientOptions { ca, identity, name }: &ClientOptions) -> Result<Self, Error> {
        let trust = ca.as_deref().map(Trust::new).transpose()?;
        let identity = identity.as_ref().map(Identity::open).transpose()?;
        Ok(Self { source: Source::Files { trust, identity }, name: name.clone() })
    }

    /// For a cluster's member that holds its certificates in memory.
    pub fn cluster_from_pem(ca: &[u8], cert: &[u8], key: &[u8]) -> Result<Self, Error> {
        Ok(Self { source: Source::Memory(Arc::new(cluster_client_from_pem(ca, cert, key)?)), name: Name::Any })
    }

    /// With what the files hold now.
    pub fn config(&self) -> ClientConfig {
        match &self.source {
            Source::Files { trust, identity } => {
                let roots = trust.as_ref().map_or_else(|| SYSTEM_ROOTS.clone(), Trust::roots);
                config(Verifier { roots, name: self.name.clone() }, identity.as_ref().map(|identity| identity.get()))
            }
            Source::Memory(config) => ClientConfig::clone(config),
        }
    }

    /// The caller sets the deadline. `protocols` are offered by ALPN.
    ///
    /// A server judges our certificate after this has returned, so its refusal is the error of the first read.
    pub async fn connect(&self, socket: TcpStream, host: &str, protocols: &[&str]) -> io::Result<ClientStream> {
        let host = match (&self.name, server_name(host)) {
            (Name::Fixed(name), _) => name.clone(),
            (Name::Any, _) => socket.peer_addr()?.ip().into(),
            (Name::Host, Some(host)) => host,
            (Name::Host, None) => {
                return Err(io::Error::new(ErrorKind::InvalidInput, format!("no certificate can name {host:?}")));
            }
        };
        let mut config = self.config();
        config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
        let handshake = TlsConnector::from(Arc::new(config)).connect(host, Socket::new(socket)).into_fallible();
        let mut stream = handshake.await.map_err(|(error, socket)| match socket.has_heard_nothing() {
            true => io::Error::other("the other end hung up on a TLS hello: it may not speak TLS on that port"),
            false => explain(error),
        })?;
        let (socket, session) = stream.get_mut();
        socket.end_handshake();
        session.set_buffer_limit(Some(WRITE_BUFFER_BYTES));
        Ok(stream)
    }
}

fn server_name(host: &str) -> Option<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok()
}

fn config(verifier: Verifier, identity: Option<Arc<CertifiedKey>>) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("the provider has both versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    };
    config.resumption = Resumption::disabled();
    config
}

/// It differs from the usual one only in which name it asks for.
impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (own, algorithms) = (ParsedCertificate::try_from(own)?, PROVIDER.signature_verification_algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&own, &self.roots, intermediates, now, algorithms)?;
        match &self.name {
            Name::Host => verify_server_name(&own, host)?,
            Name::Fixed(name) => verify_server_name(&own, name)?,
            Name::Any => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
