//! The operator's own way into each cluster: a certificate that it signs for itself, and keeps only in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use daybook_admin::{Client, Server};
use daybook_settings::Address;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::{Context, OPERATOR};
use crate::pki::{Authority, Purpose, Request};

/// By the namespace and name of the Bookie.
pub(super) type Clients = Mutex<BTreeMap<(String, String), Certified>>;

pub(super) struct Certified {
    client: Client,
    /// Of the CA's Secret.
    version: Option<String>,
    until: Timestamp,
}

impl Context {
    /// For the brokers and bookies of one Bookie. `None` while it has no CA. Ask again for each call.
    pub(crate) fn admin(&self, namespace: &str, bookie: &str) -> Option<Client> {
        let (now, lifetime) = (Timestamp::now(), self.defaults.lifetimes.certificate);
        let version = self.secrets.get(namespace, &Purpose::Cluster.secret_name(bookie))?.resource_version();
        let key = (namespace.to_owned(), bookie.to_owned());
        let mut clients = self.admin_clients.lock().unwrap();
        if let Some(known) = clients.get(&key).filter(|known| known.version == version && now < known.until) {
            return Some(known.client.clone());
        }
        let authority = Authority::stored(&self.secrets, namespace, bookie, Purpose::Cluster)?;
        let own = authority.certify(None, &Request::client(OPERATOR), now, lifetime);
        let tls = daybook_tls::cluster_client_from_pem(
            authority.bundle().as_bytes(),
            own.cert.as_bytes(),
            own.key.as_bytes(),
        );
        let tls = tls.inspect_err(|error| tracing::warn!(namespace, bookie, %error, "cannot use the CA")).ok()?;
        let client = Client::with_tls(tls);
        clients.retain(|(namespace, bookie), _| self.bookies.get(namespace, bookie).is_some());
        clients.insert(key, Certified { client: client.clone(), version, until: now + lifetime / 2 });
        Some(client)
    }

    /// The API of the server in this pod, which belongs to the cluster of this Bookie.
    pub(crate) fn server_in(&self, pod: &Pod, port: u16, bookie: &str) -> Option<Server> {
        let address = Address { host: pod.status.as_ref()?.pod_ip.clone()?, port };
        Some(self.admin(pod.metadata.namespace.as_ref()?, bookie)?.server(address.to_string()))
    }
}
