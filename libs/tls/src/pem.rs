//! Reading certificates and keys out of a PEM file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::error::{Error, Problem};

/// Several times a bundle of every public CA.
pub(crate) const MAX_FILE_BYTES: u64 = 1 << 20;

/// It may hold a key, so it has no `Debug`.
#[derive(PartialEq, Eq)]
pub(crate) struct Pem {
    pub(crate) file: PathBuf,
    bytes: Vec<u8>,
}

/// A certificate that is known to parse.
pub(crate) fn parsed<'a>(certificate: &'a CertificateDer) -> X509Certificate<'a> {
    X509Certificate::from_der(certificate).expect("it was parsed when it was read").1
}

impl Pem {
    /// `name` stands for the file in messages.
    pub(crate) fn new(name: &str, bytes: &[u8]) -> Self {
        Self { file: name.into(), bytes: bytes.into() }
    }

    pub(crate) fn read(file: &Path) -> Result<Self, Error> {
        if file.to_string_lossy().contains("-----BEGIN") {
            return Err(Error { file: "-----BEGIN...".into(), problem: Problem::NotAPath });
        }
        let mut pem = Self { file: file.into(), bytes: Vec::new() };
        match File::open(file).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut pem.bytes)) {
            Ok(length) if length as u64 > MAX_FILE_BYTES => Err(pem.error(Problem::TooLarge)),
            Ok(_) => Ok(pem),
            Err(cause) => Err(pem.error(Problem::Unreadable(cause))),
        }
    }

    /// At least one, in the file's order.
    pub(crate) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(self.text()?.as_bytes()).collect();
        let all = all.map_err(|_| self.error(Problem::Damaged))?;
        match all.iter().position(|certificate| X509Certificate::from_der(certificate).is_err()) {
            Some(index) => Err(self.error(Problem::BadCertificate(index + 1))),
            None if all.is_empty() => Err(self.error(Problem::NoCertificate)),
            None => Ok(all),
        }
    }

    pub(crate) fn key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        let text = self.text()?;
        if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(self.error(Problem::EncryptedKey));
        }
        PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| match error {
            pem::Error::NoItemsFound => self.error(Problem::NoKey),
            _ => self.error(Problem::Damaged),
        })
    }

    pub(crate) fn error(&self, problem: Problem) -> Error {
        Error { file: self.file.clone(), problem }
    }

    /// The parser passes over a section whose first line is not just so, which would drop a CA without a word. So this
    /// undoes what editors and `cat` do: byte order marks, indentation, and two files joined with no line break.
    fn text(&self) -> Result<String, Error> {
        match self.bytes[..] {
            [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => Err(self.error(Problem::Jks)),
            [0x30, 0x80..=0x84, ..] => Err(self.error(Problem::Der)),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(self.error(Problem::Utf16)),
            _ => {
                let text = String::from_utf8_lossy(&self.bytes).replace('\u{feff}', "");
                let text = text.replace("----------BEGIN", "-----\n-----BEGIN");
                Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
            }
        }
    }
}
