//! Serving the bookie protocol.
//!
//! A peer can harm only its own connection: what it sends is bounded by the room in the journals' queues, what it asks
//! for by its share of the memory for reads, and what it does not read ends the connection.

mod connection;
mod reads;

use std::sync::Arc;
use std::time::Duration;

use daybook_ledger::BookieId;
use daybook_metadata::ClusterId;
use daybook_transport::Listener;
use tokio::task::JoinSet;

use crate::admission::Admission;
use crate::departure::Departure;
use crate::storage::Storage;
pub(crate) use reads::Reads;

const MAX_CONNECTIONS: usize = 4096;
/// After a failed accept, which mostly means that no file descriptor is free.
const ACCEPT_DELAY: Duration = Duration::from_millis(200);

pub(crate) struct Server {
    pub(crate) cluster: ClusterId,
    pub(crate) id: BookieId,
    pub(crate) admission: Arc<Admission>,
    pub(crate) reads: Arc<Reads>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) departure: Departure,
}

impl Server {
    /// Never returns. Dropping the future ends every connection.
    pub(crate) async fn run(self, mut listener: Box<dyn Listener>) {
        let server = Arc::new(self);
        let mut connections = JoinSet::new();
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok(connection) if connections.len() >= MAX_CONNECTIONS => {
                    tracing::warn!(
                        peer = connection.peer,
                        limit = MAX_CONNECTIONS,
                        "refused a connection: too many are open"
                    );
                }
                Ok(connection) => drop(connections.spawn(connection::serve(server.clone(), connection))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_DELAY).await;
                }
            }
        }
    }
}
