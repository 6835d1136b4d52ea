//! What metadata says of the bookies. Brokers need it only when a person asks, so it is read then, and not mirrored.

use daybook_ledger::registry::{self, Service};
use daybook_metadata::Error;

use crate::cluster::Cluster;

impl Cluster {
    /// How many bookies are registered and not retired, whether or not they are up.
    pub async fn registered_bookies(&self) -> Result<usize, Error> {
        Ok(registry::read(self.store()).await?.values().filter(|bookie| bookie.service != Service::Retired).count())
    }
}
