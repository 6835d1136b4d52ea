//! TLS from PEM files that may be replaced while they are in use.
//!
//! - A handshake uses what the files held a moment ago. A file that has gone bad leaves its last good contents in force.
//! - No session is resumed, so each connection is judged by the CAs and the time of its own handshake.
//! - A stranger is bounded in time and in bytes until its handshake ends.
//! - No message repeats what a file holds.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod accept;
mod connect;
mod error;
mod explain;
mod identity;
mod incoming;
mod live;
mod metrics;
mod peer;
mod pem;
mod socket;
mod sparse;
mod subject;
mod trust;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, aws_lc_rs};

pub use accept::{Acceptor, ClientAuth, ServerOptions, ServerStream, Version};
pub use connect::{ClientOptions, ClientStream, Connector, Name, client_trusting_nobody, cluster_client_from_pem};
pub use error::{Error, Problem};
pub use explain::{explain, explain_cause};
pub use identity::Identity;
pub use incoming::Incoming;
pub use peer::Peer;
pub use rustls::ClientConfig;
pub use socket::Socket;
pub use sparse::Sparse;
pub use trust::Trust;

/// How much is encrypted ahead of the socket, and so the most that one system call writes.
const WRITE_BUFFER_BYTES: usize = 256 * 1024;

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

/// What makes a process a member of a cluster. So is anybody whose certificate chains to `ca`, whatever its names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterFiles {
    pub ca: PathBuf,
    pub identity: Identity,
}

impl ClusterFiles {
    /// Lets in members, and nobody else.
    pub fn acceptor(&self) -> Result<Acceptor, Error> {
        let clients = ClientAuth::Required(vec![self.ca.clone()]);
        Acceptor::new(&ServerOptions { identity: self.identity.clone(), clients, versions: vec![Version::Tls13] })
    }

    /// Talks to members, and to nobody else.
    pub fn connector(&self) -> Result<Connector, Error> {
        let (ca, identity) = (Some(self.ca.clone()), Some(self.identity.clone()));
        Connector::new(&ClientOptions { ca, identity, name: Name::Any })
    }
}
