//! What a plan can ask of the bookies, and the asking.

use std::fmt;

use daybook_admin::{Drain, Retire, Server};

use crate::control::{Context, Error, Failures};
use crate::resources::Bookie;

/// Each has a bookie's id, and may be repeated.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::bookie) enum Call {
    Drain(String),
    Cancel(String),
    /// The bookies refuse it if it may lose a last copy.
    Retire(String),
}

pub(in crate::bookie) async fn make_calls(
    context: &Context,
    bookie: &Bookie,
    spokesman: Option<&Server>,
    calls: &[Call],
    failures: &mut Failures,
) {
    let Some(server) = spokesman else { return };
    for call in calls {
        let made = match call {
            Call::Drain(id) => server.drain(id, Drain { cancel: false }).await.map(|_| "Draining"),
            Call::Cancel(id) => server.drain(id, Drain { cancel: true }).await.map(|_| "Cancelled"),
            Call::Retire(id) => server.retire(id, Retire { accept_loss: false }).await.map(|_| "Retired"),
        };
        if let Some(reason) = failures.note(call.to_string(), made.map_err(Error::other)) {
            context.announce(bookie, reason, format!("Had the pool {call}.")).await;
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drain(id) => write!(f, "drain bookie {id}"),
            Self::Cancel(id) => write!(f, "cancel the drain of bookie {id}"),
            Self::Retire(id) => write!(f, "retire bookie {id}"),
        }
    }
}
