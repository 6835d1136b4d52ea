//! The way of a request: [`accept`], [`read`], [`admit`], [`handle`], [`respond`]. One task takes each connection
//! through all of them, after its TLS handshake and its [`login`] where the listener has those.
//!
//! - A connection's requests start in the order that they arrive, and its responses leave in that order.
//! - Produces wait for their quorums side by side. Any other request has the connection to itself.
//! - A request that waits, or a client that stalls, holds no more of what is shared than the bytes that it has sent.
//! - Whatever goes wrong closes one connection, with one line in the log.

mod accept;
mod admit;
mod closed;
mod connection;
mod handle;
mod login;
mod read;
mod respond;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use accept::Listener;

use crate::api::Table;
use crate::security::Security;
use crate::settings::NetworkSettings;

/// What all listeners and connections share.
pub(crate) struct Pipeline {
    table: Table,
    settings: NetworkSettings,
    security: Security,
    places: accept::Places,
    admission: admit::Admission,
}

impl Pipeline {
    pub(crate) fn new(table: Table, settings: NetworkSettings, security: Security) -> Arc<Self> {
        let (places, admission) = (accept::Places::new(&settings), admit::Admission::new(&settings));
        Arc::new(Self { table, settings, security, places, admission })
    }

    fn max_idle(&self) -> Duration {
        self.settings.max_idle.unwrap_or(Duration::MAX)
    }
}
