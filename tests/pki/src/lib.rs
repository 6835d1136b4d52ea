//! CAs and certificates for one test, as PEM files. It panics if anything goes wrong.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

use std::fs;
use std::path::{Path, PathBuf};

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair, KeyUsagePurpose,
    date_time_ymd,
};
use tempfile::TempDir;

/// Dropping it deletes its files, and those of all that it has issued.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// What follows an issued certificate in its file: this CA's own, unless it is a root.
    chain: String,
    folder: TempDir,
}

#[derive(Clone, Debug)]
pub struct Issued {
    pub cert: PathBuf,
    /// As PKCS#8.
    pub key: PathBuf,
    /// The key, then the chain.
    pub both: PathBuf,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::keep(CertifiedIssuer::self_signed(authority(name), key()).unwrap(), String::new())
    }

    /// A CA that this one has signed.
    pub fn intermediate(&self, name: &str) -> Self {
        let issuer = CertifiedIssuer::signed_by(authority(name), key(), &self.issuer).unwrap();
        let chain = issuer.pem() + &self.chain;
        Self::keep(issuer, chain)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// For a server or a client, and valid for `localhost` and 127.0.0.1.
    pub fn issue(&self, common_name: &str) -> Issued {
        self.issue_for(common_name, &["localhost", "127.0.0.1"])
    }

    pub fn issue_for(&self, common_name: &str, hosts: &[&str]) -> Issued {
        self.sign(&holder(common_name, hosts))
    }

    /// It expired as the year 2001 began.
    pub fn issue_expired(&self, common_name: &str) -> Issued {
        let mut params = holder(common_name, &["localhost", "127.0.0.1"]);
        params.not_after = date_time_ymd(2001, 1, 1);
        self.sign(&params)
    }

    fn keep(issuer: CertifiedIssuer<'static, KeyPair>, chain: String) -> Self {
        let authority = Self { issuer, chain, folder: TempDir::new().unwrap() };
        fs::write(authority.ca_file(), authority.issuer.pem()).unwrap();
        authority
    }

    fn sign(&self, params: &CertificateParams) -> Issued {
        let key = key();
        let (cert, key) = (params.signed_by(&key, &self.issuer).unwrap().pem() + &self.chain, key.serialize_pem());
        let folder = TempDir::new_in(&self.folder).unwrap().keep();
        let write = |name: &str, text: &str| {
            fs::write(folder.join(name), text).unwrap();
            folder.join(name)
        };
        Issued { cert: write("tls.crt", &cert), key: write("tls.key", &key), both: write("tls.pem", &(key + &cert)) }
    }
}

/// Gives `file` the contents of `sources`, one after the other, in one instant.
pub fn replace(file: &Path, sources: &[&Path]) {
    let next = file.with_extension("next");
    fs::write(&next, sources.iter().flat_map(|source| fs::read(source).unwrap()).collect::<Vec<_>>()).unwrap();
    fs::rename(next, file).unwrap();
}

/// The default curve is P-384, which is slow in etcd.
fn key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn authority(name: &str) -> CertificateParams {
    let mut params = named(name, &[]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn holder(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let mut params = named(common_name, hosts);
    params.extended_key_usages = vec![ServerAuth, ClientAuth];
    params.use_authority_key_identifier_extension = true;
    params
}

fn named(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(hosts.iter().map(|&host| host.into()).collect::<Vec<_>>()).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}
