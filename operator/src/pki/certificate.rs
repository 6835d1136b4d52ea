//! Reading and signing one certificate.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::CertifiedKey;
use time::OffsetDateTime;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::{CERT, Files, KEY, text};

/// A certificate is valid from this long before it was signed, for the sake of clocks that are behind.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);
const PEM_TAG: &str = "CERTIFICATE";

/// A certificate, with any chain after it, and its private key. Both are PEM.
#[derive(Clone, PartialEq)]
pub(crate) struct Identity {
    pub(crate) cert: String,
    pub(crate) key: String,
}

/// DER that is known to parse.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Certificate(Vec<u8>);

/// What a certificate is to say.
pub(crate) struct Request {
    common_name: String,
    /// Names and IP addresses.
    hosts: BTreeSet<String>,
    uses: Vec<ExtendedKeyUsagePurpose>,
}

impl Request {
    pub(crate) fn client(common_name: &str) -> Self {
        Self { common_name: common_name.into(), hosts: [].into(), uses: vec![ExtendedKeyUsagePurpose::ClientAuth] }
    }

    pub(crate) fn server(common_name: &str, hosts: impl IntoIterator<Item = String>) -> Self {
        // As a certificate gives it back, or it would seem to lack an address that was spelt otherwise.
        let canonical = |host: String| host.parse::<IpAddr>().map_or(host, |address| address.to_string());
        let hosts = hosts.into_iter().map(canonical).collect();
        Self { common_name: common_name.into(), hosts, uses: vec![ExtendedKeyUsagePurpose::ServerAuth] }
    }

    /// For a server that also calls others.
    pub(crate) fn peer(common_name: &str, hosts: impl IntoIterator<Item = String>) -> Self {
        let uses = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        Self { uses, ..Self::server(common_name, hosts) }
    }

    pub(super) fn is_met_by(&self, certificate: &Certificate) -> bool {
        let parsed = certificate.parsed();
        let name = parsed.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
        name == Some(&self.common_name) && self.hosts.is_subset(&certificate.hosts())
    }
}

impl Identity {
    pub(crate) fn of(secret: &Secret) -> Option<Self> {
        Some(Self { cert: text(secret, CERT)?.into(), key: text(secret, KEY)?.into() })
    }

    pub(crate) fn into_files(self) -> Files {
        [(CERT.into(), self.cert), (KEY.into(), self.key)].into()
    }

    /// Its own certificate, if a server could load the two. The error quotes neither.
    pub(crate) fn certificate(&self) -> Result<Certificate, &'static str> {
        let mut chain = Certificate::all_in(&self.cert).ok_or("the certificate is not in PEM")?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes());
        let key = key.map_err(|_| "the key is not an unencrypted private key in PEM")?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        match CertifiedKey::from_der(chain.iter().map(|it| it.0.clone().into()).collect(), key, &provider) {
            Ok(_) => Ok(chain.swap_remove(0)),
            Err(rustls::Error::InconsistentKeys(_)) => Err("the key is not that of the first certificate"),
            Err(_) => {
                Err("the key is not ECDSA, Ed25519, or RSA of 2048 bits or more, with a certificate of version 3")
            }
        }
    }

    /// A new CA. Part of its key goes into its name, since some clients tell the CAs of a bundle apart by name alone.
    pub(super) fn new_ca(title: &str, now: Timestamp, lifetime: SignedDuration) -> Self {
        let key = new_key();
        let mut params = params(&format!("{title} {}", key_id(key.der_bytes())), &[].into(), now, lifetime);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Self { cert: params.self_signed(&key).expect("a new key can sign").pem(), key: key.serialize_pem() }
    }

    /// `None` if this is not a CA that can sign.
    pub(super) fn issuer(&self) -> Option<Issuer<'static, KeyPair>> {
        Issuer::from_ca_cert_pem(&self.cert, KeyPair::from_pem(&self.key).ok()?).ok()
    }

    /// With a new key each time, so that a stolen one is of use for one lifetime at most.
    pub(super) fn sign(&self, request: &Request, now: Timestamp, lifetime: SignedDuration) -> Self {
        let key = new_key();
        let mut params = params(&request.common_name, &request.hosts, now, lifetime);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = request.uses.clone();
        params.use_authority_key_identifier_extension = true;
        let signed = params.signed_by(&key, &self.issuer().expect("a CA is checked when it is read"));
        Self { cert: signed.expect("a CA can sign").pem(), key: key.serialize_pem() }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("cert", &self.cert).finish_non_exhaustive()
    }
}

impl Certificate {
    /// `None` unless there is at least one, and each is sound.
    pub(crate) fn all_in(text: &str) -> Option<Vec<Self>> {
        let blocks = pem::parse_many(text).ok()?.into_iter().filter(|block| block.tag() == PEM_TAG);
        let all: Vec<_> = blocks.map(|block| Self(block.into_contents())).collect();
        (!all.is_empty() && all.iter().all(|it| X509Certificate::from_der(&it.0).is_ok())).then_some(all)
    }

    pub(crate) fn bundle(certificates: &[Self]) -> String {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        certificates.iter().map(|it| pem::encode_config(&Pem::new(PEM_TAG, &*it.0), config)).collect()
    }

    /// A short name for its key.
    pub(crate) fn key_id(&self) -> String {
        key_id(&self.parsed().public_key().subject_public_key.data)
    }

    pub(crate) fn hosts(&self) -> BTreeSet<String> {
        let host = |name: &GeneralName| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                Some(v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
            }
            _ => None,
        };
        let parsed = self.parsed();
        let names = parsed.subject_alternative_name().ok().flatten();
        names.iter().flat_map(|names| &names.value.general_names).filter_map(host).collect()
    }

    pub(crate) fn is_signed_by(&self, ca: &Self) -> bool {
        self.parsed().verify_signature(Some(ca.parsed().public_key())).is_ok()
    }

    pub(crate) fn expires(&self) -> Timestamp {
        Timestamp::from_second(self.parsed().validity().not_after.timestamp()).unwrap_or(Timestamp::MAX)
    }

    /// Whether two thirds of its life have passed, or of `lifetime` if that is shorter.
    pub(super) fn is_due(&self, now: Timestamp, lifetime: SignedDuration) -> bool {
        let signed = self.parsed().validity().not_before.timestamp() + BACKDATING.as_secs();
        let life = (self.expires().as_second() - signed).min(lifetime.as_secs());
        now.as_second() - signed >= life * 2 / 3
    }

    fn parsed(&self) -> X509Certificate<'_> {
        X509Certificate::from_der(&self.0).expect("it has parsed before").1
    }
}

/// Every client has P-256. The library's default is P-384, which costs etcd so much that busy members lose each other.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("the system has randomness")
}

/// The end of a public key is as random as a digest of it would be.
fn key_id(public_key: &[u8]) -> String {
    public_key.iter().rev().take(8).map(|byte| format!("{byte:02x}")).collect()
}

fn params(common_name: &str, hosts: &BTreeSet<String>, now: Timestamp, lifetime: SignedDuration) -> CertificateParams {
    let date = |time: Timestamp| OffsetDateTime::from_unix_timestamp(time.as_second()).expect("lifetimes are bounded");
    let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().cloned())).expect("hosts are ASCII");
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (date(now - BACKDATING), date(now + lifetime));
    params
}
