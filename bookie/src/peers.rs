//! This bookie's way to the others.

use std::sync::{Arc, Weak};

use daybook_ledger::{Client, ClientConfig};
use daybook_metadata::{ClusterId, SharedStore};
use daybook_transport::SharedTransport;
use tokio::sync::Mutex;

/// The connections exist only while someone holds the client, so idle bookies do not all ping each other.
pub(crate) struct Peers {
    config: ClientConfig,
    store: SharedStore,
    transport: SharedTransport,
    cluster: ClusterId,
    current: Mutex<(Weak<Client>, fastrand::Rng)>,
}

impl Peers {
    pub(crate) fn new(
        zone: Option<String>,
        store: SharedStore,
        transport: SharedTransport,
        cluster: ClusterId,
        random: fastrand::Rng,
    ) -> Self {
        let config = ClientConfig { zone, ..ClientConfig::default() };
        Self { config, store, transport, cluster, current: Mutex::new((Weak::new(), random)) }
    }

    /// If there is none yet, this waits for the metadata store, and briefly for the bookies.
    pub(crate) async fn client(&self) -> Arc<Client> {
        let (current, random) = &mut *self.current.lock().await;
        if let Some(client) = current.upgrade() {
            return client;
        }
        let (config, store, transport) = (self.config.clone(), self.store.clone(), self.transport.clone());
        let client = Arc::new(Client::start(config, store, transport, self.cluster, random.fork()).await);
        *current = Arc::downgrade(&client);
        client
    }
}
