//! The operator's certificate authorities, and the certificates that they sign.
//!
//! - A Bookie has two. The cluster's signs what servers and the operator present. The clients' signs what applications
//!   present, and only listeners trust it, so no application's certificate opens a port between the servers.
//! - All state is in Secrets, and time is an argument. Nothing here calls a server, so nothing needs one to be up.
//! - A certificate is signed only by an authority that was read back from its Secret, never by one that may yet lose
//!   the race to be stored.

mod authority;
mod certificate;
mod change;
pub(crate) mod given;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::SignedDuration;

pub(crate) use authority::{Authority, Purpose};
pub(crate) use certificate::{Certificate, Identity, Request};

/// The keys of a `kubernetes.io/tls` Secret, which ours have too.
pub(crate) const CA: &str = "ca.crt";
pub(crate) const CERT: &str = "tls.crt";
pub(crate) const KEY: &str = "tls.key";

/// The longest that anything which has become due goes unnoticed.
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);

/// What a Secret holds, by key.
pub(crate) type Files = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lifetimes {
    pub(crate) certificate: SignedDuration,
    pub(crate) ca: SignedDuration,
    /// How long each step of a change of CA lasts, for applications to take up what it brought.
    pub(crate) overlap: SignedDuration,
}

impl Lifetimes {
    /// How often to look for what is due: twice in the last third of a certificate's life.
    pub(crate) fn interval(&self) -> Duration {
        (self.certificate / 6).min(self.overlap).unsigned_abs().min(LONGEST_INTERVAL)
    }
}

/// `None` if the key is missing, or does not hold text.
pub(crate) fn text<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}

pub(crate) fn files(secret: &Secret) -> Files {
    let keys = secret.data.iter().flat_map(BTreeMap::keys);
    keys.filter_map(|key| Some((key.clone(), text(secret, key)?.to_owned()))).collect()
}
