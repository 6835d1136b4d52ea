//! Calls from one broker to another: Kafka's requests, on the peer port.
//!
//! A connection opens with a greeting: an ApiVersions request whose client id names the cluster and the broker that the
//! caller means to reach. After that it differs from a client's in one way: requests run side by side, and each is
//! answered when it is done.
//!
//! - A broker keeps one connection to each peer that it calls. It calls itself in the same way, through memory.
//! - Every call ends within [`CALL_TIMEOUT`], and is not retried here. One that failed may have had its effect.
//! - Calls share no bound with clients' requests, so a request may wait for a call while it holds its admission.

mod link;
mod links;
mod serve;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use daybook_cluster::{BrokerId, Caller, Cluster};
use daybook_transport::{Listener, Memory, SharedTransport, Transport};
use daybook_wire::{ApiKey, Request, WireError};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

use self::link::Target;
use self::links::Links;
use self::serve::Server;
use crate::api::{Route, Table};
use crate::metrics;

/// What peers may ask of the routes that clients have too.
const SERVED: &[ApiKey] = &[
    ApiKey::AddPartitionsToTxn,
    ApiKey::WriteTxnMarkers,
    // The rest are for the HTTP API.
    ApiKey::Produce,
    ApiKey::Fetch,
    ApiKey::ListOffsets,
    ApiKey::DeleteRecords,
    ApiKey::DescribeLogDirs,
    ApiKey::ListGroups,
    ApiKey::DescribeGroups,
    ApiKey::ConsumerGroupDescribe,
    ApiKey::OffsetFetch,
    ApiKey::OffsetCommit,
    ApiKey::DeleteGroups,
];
/// Longer than a coordinator waits for its log by default, so that the peer's own error comes first.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 8 << 20;
/// A Fetch is given its first batch whatever its size.
const MAX_ANSWER_BYTES: usize = daybook_ledger::MAX_PAYLOAD_BYTES + MAX_FRAME_BYTES;
/// On one connection. Further calls wait for a place.
const MAX_IN_FLIGHT: usize = 1024;
/// A connection that brings no request for this long is closed, since one from a vanished host never closes.
const MAX_IDLE: Duration = Duration::from_secs(60);
const OWN_ADDRESS: &str = "self";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum CallError {
    #[error("the broker is not registered, or has no peer port")]
    Unknown,
    #[error("the connection to its peer port failed: {0}")]
    Broken(String),
    #[error("it did not answer in time")]
    TimedOut,
    #[error("the broker serves no version of {0:?} that this one sends: finish the upgrade")]
    Unserved(ApiKey),
    #[error("a request of {0} bytes is over the peer port's limit of {MAX_FRAME_BYTES}")]
    TooLarge(usize),
    #[error(transparent)]
    Wire(#[from] WireError),
}

#[derive(Clone)]
pub(crate) struct Peers(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    network: SharedTransport,
    loopback: SharedTransport,
    links: Links,
}

/// Where calls arrive. They wait there until [`Self::serve`] runs.
pub(crate) struct Arrivals {
    name: String,
    others: mpsc::Receiver<Caller>,
    own: Box<dyn Listener>,
}

impl Peers {
    /// `others` are the callers that the peer port has accepted.
    pub(crate) async fn new(
        cluster: Cluster,
        network: SharedTransport,
        others: mpsc::Receiver<Caller>,
    ) -> (Self, Arrivals) {
        let loopback = Arc::new(Memory::default());
        let own = loopback.listen(OWN_ADDRESS).await.expect("a new network has every address free");
        let arrivals = Arrivals { name: name_of(&cluster, cluster.id()), others, own };
        (Self(Arc::new(Shared { cluster, network, loopback, links: Links::default() })), arrivals)
    }

    /// Sends `request` in the highest of `versions` that `broker` serves.
    pub(crate) async fn call<R: Request>(
        &self,
        broker: BrokerId,
        versions: RangeInclusive<i16>,
        request: &R,
    ) -> Result<R::Response, CallError> {
        let Shared { cluster, network, loopback, links } = &*self.0;
        let name = name_of(cluster, broker);
        let result = if broker == cluster.id() {
            links.call(loopback, &Target { name, address: OWN_ADDRESS.into() }, versions, request).await
        } else if let Some(address) = cluster.peer_address(broker) {
            let target = Target { name, address };
            tokio::select! {
                biased;
                result = links.call(network, &target, versions, request) => result,
                // A broker that has frozen is replaced well before a call to it would time out.
                () = cluster.peer_left(broker, &target.address) => Err(CallError::Unknown),
            }
        } else {
            Err(CallError::Unknown)
        };
        metrics::PEER_CALLS.with_label_values(&[if result.is_ok() { "answered" } else { "failed" }]).inc();
        result
    }
}

impl Arrivals {
    /// Answers calls with `own`, and those of the clients' `routes` that are for peers too. Where both have a version of
    /// an API, `own` serves it. Anything else closes the connection, as dropping the future does.
    pub(crate) fn serve(
        self,
        routes: &[Route],
        own: impl IntoIterator<Item = Route>,
    ) -> BoxFuture<'static, Infallible> {
        let mut routes: Vec<_> = routes.iter().filter(|route| SERVED.contains(&route.api)).cloned().collect();
        for own in own {
            match routes.iter_mut().find(|route| route.api == own.api) {
                Some(route) => route.give_way_to(own),
                None => routes.push(own),
            }
        }
        Server::new(self.name, Table::new(routes)).run(self.others, self.own).boxed()
    }
}

/// An address may pass to a broker of another cluster, which has topics and producers of the same names.
fn name_of(cluster: &Cluster, broker: BrokerId) -> String {
    format!("{}/{}", cluster.cluster_id(), broker.0)
}

/// A transport puts the length in front of a frame by itself.
fn without_length(frame: daybook_wire::Frame) -> daybook_transport::Frame {
    let mut bytes = frame.into_bytes();
    bytes.advance(size_of::<i32>());
    bytes.into()
}
