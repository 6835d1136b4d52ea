//! The certificate that one end presents, and its key.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;

use crate::PROVIDER;
use crate::error::{Error, Problem};
use crate::live::{Contents, Live};
use crate::pem::{Pem, parsed};

/// The two may be the same file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The certificate, then any that lie between it and its CA.
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl Identity {
    pub(crate) fn open(&self) -> Result<Arc<Live<CertifiedKey>>, Error> {
        Live::open(vec![self.cert.clone(), self.key.clone()])
    }
}

impl Contents for CertifiedKey {
    fn parse(files: &[Pem]) -> Result<Self, Error> {
        let (cert, key) = (&files[0], &files[1]);
        let chain = cert.certificates()?;
        let signer = PROVIDER.key_provider.load_private_key(key.key()?);
        let signer = signer.map_err(|_| key.error(Problem::UnsupportedKey))?;
        // The check that rustls has would refuse a certificate of version 1, which Kafka's clients take from a server.
        if signer.public_key().is_some_and(|public| *public != *parsed(&chain[0]).public_key().raw) {
            return Err(key.error(Problem::WrongKey(cert.file.clone())));
        }
        Ok(Self::new(chain, signer))
    }

    fn certificates(&self) -> &[CertificateDer<'static>] {
        &self.cert
    }
}
