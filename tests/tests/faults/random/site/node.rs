//! Who is who, and where each listens.

use std::fmt;
use std::net::SocketAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Etcd,
    Bookie,
    Broker,
    Producer,
    Consumer,
    /// The stages of a pipeline of transactions, which carries on from what the producers send.
    First,
    Second,
    /// Reads what the pipeline commits, as it goes.
    Observer,
    /// Reads everything, after the run: one what the producers sent, and one what the pipeline made of it.
    Scanner,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Node {
    pub(crate) role: Role,
    pub(crate) index: u8,
}

#[derive(Clone, Copy)]
pub(super) enum Port {
    Main,
    /// The proxy in front of `Main`, which is the address that other nodes are given.
    MainProxy,
    Peer,
    PeerProxy,
    Http,
}

/// Below the ports that the kernel hands out.
const FIRST_PORT: u16 = 21_000;

impl Role {
    pub(crate) const SERVERS: [Self; 3] = [Self::Etcd, Self::Bookie, Self::Broker];
    pub(crate) const PIPELINE: [Self; 3] = [Self::First, Self::Second, Self::Observer];

    pub(crate) fn nodes(self) -> impl ExactSizeIterator<Item = Node> {
        let count = match self {
            Self::Etcd | Self::Broker => 3,
            Self::Bookie => 5,
            Self::Producer | Self::Consumer | Self::First | Self::Scanner => 2,
            Self::Second | Self::Observer => 1,
        };
        (0..count).map(move |index| Node { role: self, index })
    }
}

impl Node {
    /// On a loopback address that is this process's own, so that nobody takes a port while its server is down.
    pub(super) fn address(self, port: Port) -> SocketAddr {
        let [_, high, middle, low] = std::process::id().to_be_bytes();
        let port = FIRST_PORT + 100 * self.role as u16 + 10 * u16::from(self.index) + port as u16;
        ([127, 64 + high, middle, low], port).into()
    }

    pub(super) fn url(self, port: Port) -> String {
        format!("http://{}", self.address(port))
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", format!("{:?}", self.role).to_lowercase(), self.index)
    }
}
