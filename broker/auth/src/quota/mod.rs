//! Quotas: whom each is for, and which one holds for a client.

mod buckets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use buckets::Buckets;
use serde::{Deserialize, Serialize};

/// They are stored under Kafka's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quota {
    ProducerByteRate,
    ConsumerByteRate,
    /// Of one thread's time.
    RequestPercentage,
}

/// Each is above zero, and finite.
pub type Limits = BTreeMap<Quota, f64>;

/// Whom some limits are for. It has at least one of the two.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entity {
    pub user: Option<Party>,
    pub client_id: Option<Party>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Party {
    /// Each one that has no limit under its own name, by itself.
    Default,
    Named(Arc<str>),
}

/// A limit as it holds for one client.
#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    /// Bytes, or seconds of a thread.
    pub per_second: f64,
    quota: Quota,
    /// Those who have it between them. No party is [`Party::Default`].
    sharers: Entity,
    is_for_newcomers: bool,
}

impl Quota {
    pub const ALL: [Self; 3] = [Self::ProducerByteRate, Self::ConsumerByteRate, Self::RequestPercentage];

    pub fn name(self) -> &'static str {
        match self {
            Self::ProducerByteRate => "producer_byte_rate",
            Self::ConsumerByteRate => "consumer_byte_rate",
            Self::RequestPercentage => "request_percentage",
        }
    }

    /// If it cannot be `limit`, says what it can be.
    pub fn check(self, limit: f64) -> Result<(), String> {
        let whole = self != Self::RequestPercentage;
        if limit > 0.0 && limit <= i64::MAX as f64 && (!whole || limit.fract() == 0.0) {
            return Ok(());
        }
        Err(format!("{} must be a {}number above 0, and at most 2^63", self.name(), if whole { "whole " } else { "" }))
    }
}

impl Entity {
    /// A user, whatever its client id.
    pub fn user(name: &str) -> Self {
        Self { user: Some(Party::Named(name.into())), client_id: None }
    }
}

/// The user counts before the client id, and for each a name before the default, and that before nothing.
pub(crate) fn rates(
    quotas: &BTreeMap<Entity, Limits>,
    user: &Arc<str>,
    client_id: &Arc<str>,
) -> [Option<Rate>; Quota::ALL.len()] {
    let named = |name: &Arc<str>| Party::Named(name.clone());
    let parties = |name| [Some(named(name)), Some(Party::Default), None];
    let entities = parties(user)
        .into_iter()
        .flat_map(|user| parties(client_id).map(|client_id| Entity { user: user.clone(), client_id }));
    let mut rates = [const { None }; Quota::ALL.len()];
    for (entity, limits) in entities.filter_map(|entity| quotas.get_key_value(&entity)) {
        for (&quota, &limit) in limits {
            rates[quota as usize].get_or_insert_with(|| Rate {
                per_second: if quota == Quota::RequestPercentage { limit / 100.0 } else { limit },
                quota,
                sharers: Entity {
                    user: entity.user.is_some().then(|| named(user)),
                    client_id: entity.client_id.is_some().then(|| named(client_id)),
                },
                is_for_newcomers: false,
            });
        }
    }
    rates
}
