//! Who a client has proved to be.

use std::fmt;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;

use crate::accept::ServerStream;
use crate::pem::parsed;
use crate::subject;

/// A client's certificate chain, as it was verified in the handshake.
#[derive(Clone)]
pub struct Peer(Arc<[CertificateDer<'static>]>);

impl Peer {
    /// `None` if the client presented no certificate.
    pub fn of(stream: &ServerStream) -> Option<Self> {
        stream.get_ref().1.peer_certificates().filter(|chain| !chain.is_empty()).map(|chain| Self(chain.into()))
    }

    /// By RFC 2253, as Java prints it, such as `CN=checkout,O=Shop`.
    pub fn subject(&self) -> String {
        subject::print(parsed(&self.0[0]).subject())
    }

    pub(crate) fn chain(&self) -> &[CertificateDer<'static>] {
        &self.0
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Peer").field(&self.subject()).finish()
    }
}
