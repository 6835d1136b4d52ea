//! What etcd, bookies and brokers have in common: a StatefulSet of pods that are replaced one at a time.
//!
//! - Only `observed`, `apply` and `eviction` touch Kubernetes. The rest are pure functions.
//! - A pod needs nothing from the operator: its StatefulSet brings it back, complete, while the operator is away.
//! - A roll takes a pod that serves through the same budget as a node drain, so the two never take one each.
//! - Children are found by the labels of their [`Group`]. None gets a label or an annotation of its resource.

mod apply;
mod budget;
mod change;
mod eviction;
#[cfg(test)]
pub(crate) mod fixture;
mod group;
pub(crate) mod member;
mod observed;
pub(crate) mod pod;
mod progress;
pub(crate) mod quantity;
mod rolling;
pub(crate) mod secrets;
pub(crate) mod service;
pub(crate) mod settings;
pub(crate) mod stateful_set;
mod template;
#[cfg(test)]
mod tests;
pub(crate) mod trouble;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use apply::apply;
pub(crate) use budget::is_caught_up;
pub(crate) use change::Change;
pub(crate) use group::{Component, Group};
pub(crate) use observed::Observed;
pub(crate) use progress::{Objection, Roll, is_stalled_for, next_look};

/// Objects are written as JSON, which reads like the manifests that people know. A `null` leaves its field out.
pub(crate) fn typed<K: DeserializeOwned>(object: Value) -> K {
    serde_json::from_value(object).expect("a generated object fits its kind")
}
