//! Accept: giving each new connection a task, within the limits on their number.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use super::closed::Closed;
use super::{Pipeline, connection};
use crate::metrics;
use crate::security::Door;
use crate::settings::NetworkSettings;

/// Accepting fails when the process is out of file descriptors, and would again at once.
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct Listener {
    pub(crate) door: Arc<Door>,
    pub(crate) socket: TcpListener,
}

impl Pipeline {
    /// Serves a listener for ever. Dropping the future closes the listener and its connections.
    pub(crate) async fn accept(self: Arc<Self>, listener: Listener) -> Infallible {
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                Some(_ended) = connections.join_next() => continue,
                accepted = listener.socket.accept() => accepted,
            };
            let (socket, client) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(listener = &*listener.door.name, %error, "cannot accept a connection, and will try again");
                    tokio::time::sleep(RETRY_DELAY).await;
                    continue;
                }
            };
            let place = self.places.take(client.ip(), &self.settings).await;
            let (pipeline, door) = (self.clone(), listener.door.clone());
            connections.spawn(async move {
                metrics::CONNECTIONS.inc();
                let Err(closed) = async {
                    let _place = place?;
                    tune(&socket, &pipeline.settings)?;
                    connection::serve(&pipeline, socket, client, &door).await
                }
                .await;
                closed.report(client);
                metrics::CONNECTIONS.dec();
            });
        }
    }
}

fn tune(socket: &TcpStream, settings: &NetworkSettings) -> io::Result<()> {
    if let Some(bytes) = settings.send_buffer_bytes {
        sockopt::set_socket_send_buffer_size(socket, bytes)?;
    }
    if let Some(bytes) = settings.receive_buffer_bytes {
        sockopt::set_socket_recv_buffer_size(socket, bytes)?;
    }
    socket.set_nodelay(true)
}

type CountByAddress = Arc<Mutex<HashMap<IpAddr, usize>>>;

/// The connections that clients may have, over all listeners.
pub(super) struct Places {
    free: Arc<Semaphore>,
    taken: CountByAddress,
}

struct Place {
    _permit: OwnedSemaphorePermit,
    taken: CountByAddress,
    address: IpAddr,
}

impl Places {
    pub(super) fn new(settings: &NetworkSettings) -> Self {
        let free = Arc::new(Semaphore::new(settings.max_connections.min(Semaphore::MAX_PERMITS)));
        Self { free, taken: Arc::default() }
    }

    /// As in Kafka, a connection waits when the broker is full, and is turned away when its address is.
    async fn take(&self, address: IpAddr, settings: &NetworkSettings) -> Result<Place, Closed> {
        let _timer = metrics::ACCEPT_SECONDS.start_timer();
        let permit = self.free.clone().acquire_owned().await.expect("the semaphore is never closed");
        let address = address.to_canonical();
        let limit =
            *settings.max_connections_per_ip_overrides.get(&address).unwrap_or(&settings.max_connections_per_ip);
        let mut taken = self.taken.lock().unwrap();
        if taken.get(&address).copied().unwrap_or(0) >= limit {
            return Err(Closed::TooManyFromAddress(limit));
        }
        *taken.entry(address).or_default() += 1;
        Ok(Place { _permit: permit, taken: self.taken.clone(), address })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.taken.lock().unwrap().entry(self.address) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
