//! Why a connection ends.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use daybook_service::Panicked;
use daybook_tls::Sparse;
use daybook_wire::{ApiKey, WireError};

use crate::api::Unserved;
use crate::metrics;

/// How a TLS handshake starts, which would otherwise be reported as a request of some 350 MiB.
const TLS_HANDSHAKE: [u8; 2] = [0x16, 0x03];

#[derive(Debug, thiserror::Error)]
pub(super) enum Closed {
    #[error("the client closed it")]
    ByClient,
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("its address already has max.connections.per.ip ({0})")]
    TooManyFromAddress(usize),
    #[error("it ended in the middle of a request")]
    CutShort,
    #[error("the client stalled for {0:?} in the middle of a request")]
    RequestStalled(Duration),
    #[error("the client read nothing of its responses for connections.max.idle.ms")]
    ResponseStalled,
    #[error(
        "a request claims {size} bytes, and socket.request.max.bytes is {limit}: check that the client speaks Kafka's \
         protocol, or raise that"
    )]
    Oversized { size: i32, limit: usize },
    #[error("the client began a TLS handshake, and this listener is plaintext: take SSL out of its security.protocol")]
    Tls,
    #[error("{0}")]
    Handshake(io::Error),
    #[error("ssl.principal.mapping.rules give no user for the subject {0:?}")]
    Nameless(String),
    #[error("the client sent {0:?} where a step of its login was due: set its security.protocol to this listener's")]
    NotLoggedIn(ApiKey),
    #[error("a request before the login claims {size} bytes, and sasl.server.max.receive.size is {limit}")]
    OversizedLogin { size: i32, limit: usize },
    #[error("its {0:?} request is malformed")]
    BadLoginRequest(ApiKey),
    #[error("the client asked for a mechanism that is not among sasl.enabled.mechanisms")]
    Mechanism,
    #[error("refused a login{}: {reason}", .user.as_ref().map(|user| format!(" as {user:?}")).unwrap_or_default())]
    LoginRefused { user: Option<String>, reason: String },
    #[error("the client did not log in in time")]
    LoginTooSlow,
    #[error("{0:?} did not renew its login within connections.max.reauth.ms")]
    LoginExpired(String),
    #[error("the password of {0:?} has been changed or removed")]
    PasswordWithdrawn(String),
    #[error("the client's new connections alone have overdrawn its {0}")]
    OverQuota(&'static str),
    #[error("bad request header: {0}")]
    BadHead(WireError),
    #[error("bad {api:?} request of version {version}: {cause}")]
    BadBody { api: ApiKey, version: i16, cause: WireError },
    #[error(transparent)]
    Unserved(#[from] Unserved),
    #[error("{0}")]
    ByHandler(String),
    #[error(transparent)]
    Panicked(#[from] Panicked),
}

impl Closed {
    pub(super) fn bad_size(size: i32, limit: usize) -> Self {
        if size.to_be_bytes().starts_with(&TLS_HANDSHAKE) { Self::Tls } else { Self::Oversized { size, limit } }
    }

    pub(super) fn before_login(self) -> Self {
        if let Self::Oversized { size, limit } = self { Self::OversizedLogin { size, limit } } else { self }
    }

    /// A check of the port leaves without a word.
    pub(super) fn handshake(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotConnected { Self::ByClient } else { Self::Handshake(error) }
    }

    /// The connection's one line in the log.
    pub(super) fn report(&self, client: SocketAddr) {
        let (label, ordinary) = match self {
            Self::ByClient | Self::Io(_) => ("client", true),
            Self::Idle => ("idle", true),
            Self::TooManyFromAddress(_) | Self::OverQuota(_) => ("limit", false),
            Self::Handshake(_) => ("tls", false),
            Self::Nameless(_)
            | Self::NotLoggedIn(_)
            | Self::OversizedLogin { .. }
            | Self::BadLoginRequest(_)
            | Self::Mechanism
            | Self::LoginRefused { .. }
            | Self::LoginTooSlow
            | Self::LoginExpired(_)
            | Self::PasswordWithdrawn(_) => ("login", false),
            Self::RequestStalled(_) | Self::ResponseStalled => ("stalled", false),
            Self::CutShort | Self::Oversized { .. } | Self::Tls | Self::BadHead(_) | Self::BadBody { .. } => {
                ("malformed", false)
            }
            Self::Unserved(_) => ("unserved", false),
            Self::ByHandler(_) | Self::Panicked(_) => ("failed", false),
        };
        metrics::CONNECTIONS_CLOSED.with_label_values(&[label]).inc();
        // Scanners, and clients with an old CA, fail handshakes in great numbers.
        static HANDSHAKES: Sparse = Sparse::new();
        let held_back = if let Self::Handshake(_) = self { Some(HANDSHAKES.admit()) } else { None };
        if ordinary || held_back == Some(None) {
            tracing::debug!(%client, "closed a connection: {self}");
        } else {
            tracing::warn!(%client, held_back = held_back.flatten(), "closed a connection: {self}");
        }
    }
}
