//! What a resource finds at the end of its `brokerRef`, and what it says while that is not enough.

use std::sync::Arc;

use super::Claim;
use super::catalog::address;
use crate::control::{Reason, Verdict};
use crate::resources::{Bookie, Broker};

/// A resource that is being deleted counts as absent.
pub(crate) enum Cluster<T> {
    Unwatched,
    NoBroker,
    NoBookie(String),
    Present { broker: Arc<Broker>, bookie: Arc<Bookie>, found: Found<T> },
}

/// What the brokers have under one name.
pub(crate) enum Found<T> {
    NoBrokerIsReady,
    NoAnswer { briefly: bool },
    Listed(Option<T>),
}

impl<T> Cluster<T> {
    /// Resources may be applied in any order, so a missing one is not yet anybody's fault.
    pub(crate) fn present(&self, resource: &impl Claim) -> Result<(&Broker, &Bookie, &Found<T>), Verdict> {
        let name = resource.broker_path();
        let missing = match self {
            Self::Present { broker, bookie, found } => return Ok((broker, bookie, found)),
            Self::Unwatched => {
                let message = format!("The operator does not watch the namespace of the Broker {name}. Have it do so.");
                return Err(Verdict::stalled(Reason::RefNotReady, message));
            }
            Self::NoBroker => format!("There is no Broker {name}. Create it, or check spec.brokerRef."),
            Self::NoBookie(bookie) => format!("The Broker {name} has no Bookie {bookie}. Create it."),
        };
        Err(waiting(missing))
    }
}

impl<T> Found<T> {
    pub(crate) fn listed<K: Claim>(&self, resource: &K) -> Result<Option<&T>, Verdict> {
        let name = resource.broker_path();
        Err(waiting(match self {
            Self::Listed(listed) => return Ok(listed.as_ref()),
            Self::NoBrokerIsReady => format!("No pod of the Broker {name} is ready. Its status says why."),
            Self::NoAnswer { .. } => format!(
                "{} does not list its {}. Check the Broker {name}, its etcd, and any NetworkPolicy in the operator's way.",
                address(resource.broker_namespace(), &resource.broker_ref().name),
                K::PLURAL,
            ),
        }))
    }

    pub(crate) fn is_a_brief_outage(&self) -> bool {
        matches!(self, Self::NoAnswer { briefly: true })
    }
}

fn waiting(message: String) -> Verdict {
    Verdict::waiting(Reason::RefNotReady, message)
}
