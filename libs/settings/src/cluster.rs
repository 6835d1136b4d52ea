//! The keys that brokers and bookies share: the certificates with which they meet each other, etcd and callers of
//! `--https`. No file is opened here.

use std::path::PathBuf;

use daybook_tls::{ClientOptions, ClusterFiles, Identity, Name};

use crate::Kind::Text;
use crate::{Error, Key, Values};

pub const CA: Key = Key::optional(
    "cluster.tls.ca",
    Text,
    "A PEM file of the cluster's own CAs. With it, brokers and bookies take only certificates that these have signed.",
);
pub const CERT: Key =
    Key::optional("cluster.tls.cert", Text, "A PEM file of this server's certificate within the cluster.");
pub const KEY: Key = Key::optional("cluster.tls.key", Text, "A PEM file of the key of cluster.tls.cert.");
pub const METADATA_CA: Key = Key::optional(
    "metadata.tls.ca",
    Text,
    "A PEM file of etcd's CAs, if they are not the cluster's. With it, etcd's host names are checked.",
);
pub const METADATA_CERT: Key =
    Key::optional("metadata.tls.cert", Text, "A PEM file of the certificate that such an etcd is shown, if it asks.");
pub const METADATA_KEY: Key = Key::optional("metadata.tls.key", Text, "A PEM file of the key of metadata.tls.cert.");
pub(crate) const HTTPS_CERT: Key = Key::optional(
    "https.tls.cert",
    Text,
    "A PEM file of what --https presents. Without it, that is cluster.tls.cert, or else the first TLS listener's.",
);
pub(crate) const HTTPS_KEY: Key = Key::optional("https.tls.key", Text, "A PEM file of the key of https.tls.cert.");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsSettings {
    pub cluster: Option<ClusterFiles>,
    /// For an etcd that has a CA of its own.
    pub metadata: Option<ClientOptions>,
    pub https: Option<Identity>,
}

impl TlsSettings {
    pub fn new(values: &Values) -> Result<Self, Error> {
        let cluster = together(values, [CA, CERT, KEY])?;
        let towards_etcd = match values.text(METADATA_CERT.name).or(values.text(METADATA_KEY.name)) {
            Some(_) => together(values, [METADATA_CA, METADATA_CERT, METADATA_KEY])?,
            None => None,
        };
        Ok(Self {
            cluster: cluster.map(|[ca, cert, key]| ClusterFiles { ca, identity: Identity { cert, key } }),
            metadata: values.text(METADATA_CA.name).map(|ca| ClientOptions {
                ca: Some(ca.into()),
                identity: towards_etcd.map(|[_, cert, key]| Identity { cert, key }),
                name: Name::Host,
            }),
            https: together(values, [HTTPS_CERT, HTTPS_KEY])?.map(|[cert, key]| Identity { cert, key }),
        })
    }
}

/// The paths of keys that are given all or not at all.
fn together<const N: usize>(values: &Values, keys: [Key; N]) -> Result<Option<[PathBuf; N]>, Error> {
    let names = keys.map(|key| key.name);
    let (given, missing): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| values.text(name).is_some());
    match (given.first(), missing.is_empty()) {
        (None, _) => Ok(None),
        (Some(name), false) => Err(values.invalid(name, format!("it needs {} too", missing.join(" and ")))),
        (Some(_), true) => Ok(Some(names.map(|name| values.text(name).unwrap_or_default().into()))),
    }
}

#[cfg(test)]
mod tests {
    use crate::{bookie, broker};

    #[test]
    fn a_part_of_a_set_is_refused_and_a_pasted_key_is_not_repeated() {
        for (pair, expected) in [
            (("cluster.tls.cert", "a"), "it needs cluster.tls.ca and cluster.tls.key too"),
            (("metadata.tls.key", "a"), "it needs metadata.tls.ca and metadata.tls.cert too"),
            (("https.tls.cert", "a"), "it needs https.tls.key too"),
            (("https.tls.key", "'-----BEGIN PRIVATE KEY----- secret'"), "not its contents"),
        ] {
            for refusal in [broker::check("config", [pair]), bookie::check("config", [pair])] {
                let refusal = refusal.unwrap_err().to_string();
                assert!(refusal.ends_with(expected) && !refusal.contains("secret"), "{refusal}");
            }
        }
        assert_eq!(bookie::check("config", [("metadata.tls.ca", "a")]), Ok(vec![]));
    }
}
