//! The CAs that one end believes.

use std::path::Path;
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::{ClientCertVerifierBuilder, WebPkiClientVerifier};
use x509_parser::prelude::X509Certificate;

use crate::PROVIDER;
use crate::error::{Error, Problem};
use crate::live::{Contents, Live};
use crate::peer::Peer;
use crate::pem::{Pem, parsed};

/// One file of CAs, as it is now.
#[derive(Clone)]
pub struct Trust(Arc<Live<Authorities>>);

pub(crate) struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    pub(crate) roots: Arc<RootCertStore>,
}

impl Trust {
    pub fn new(file: &Path) -> Result<Self, Error> {
        Live::open(vec![file.into()]).map(Self)
    }

    /// Whether a handshake with these CAs would take the peer's certificate at this moment.
    pub fn vouches_for(&self, peer: &Peer) -> bool {
        let verifier = client_verifier(self.roots()).build().expect("a file has a CA");
        let (own, intermediates) = peer.chain().split_first().expect("a peer has a certificate");
        verifier.verify_client_cert(own, intermediates, UnixTime::now()).is_ok()
    }

    /// Whether the two have a CA in common, or one has a CA that a CA of the other has signed. Either way, some
    /// certificates pass with both.
    pub fn shares_a_ca_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.0.get(), other.0.get());
        let theirs: Vec<_> = theirs.certificates.iter().map(parsed).collect();
        ours.certificates
            .iter()
            .map(parsed)
            .any(|a| theirs.iter().any(|b| a.public_key().raw == b.public_key().raw || signed(&a, b) || signed(b, &a)))
    }

    pub(crate) fn roots(&self) -> Arc<RootCertStore> {
        self.0.get().roots.clone()
    }
}

pub(crate) fn client_verifier(roots: Arc<RootCertStore>) -> ClientCertVerifierBuilder {
    WebPkiClientVerifier::builder_with_provider(roots, PROVIDER.clone())
}

fn signed(issuer: &X509Certificate, subject: &X509Certificate) -> bool {
    let key = &issuer.public_key().subject_public_key.data;
    let (message, signature) = (subject.tbs_certificate.as_ref(), &subject.signature_value.data);
    let mut algorithms = PROVIDER.signature_verification_algorithms.all.iter();
    subject.issuer().as_raw() == issuer.subject().as_raw()
        && algorithms.any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

impl Contents for Authorities {
    fn parse(files: &[Pem]) -> Result<Self, Error> {
        let (certificates, mut roots) = (files[0].certificates()?, RootCertStore::empty());
        for (index, certificate) in certificates.iter().enumerate() {
            roots.add(certificate.clone()).map_err(|_| files[0].error(Problem::BadCertificate(index + 1)))?;
        }
        Ok(Self { certificates, roots: Arc::new(roots) })
    }

    fn certificates(&self) -> &[CertificateDer<'static>] {
        &self.certificates
    }
}
