//! The brokers, and the settings of this one. These answer without the metadata store, from what is known.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::{Broker, Brokers, Config, Listener};
use daybook_cluster::Advertised;
use daybook_server::Admin;
use daybook_settings::Address;

pub(crate) async fn config(Extension(config): Extension<Config>) -> Json<Config> {
    Json(config)
}

pub(crate) async fn brokers(State(admin): State<Admin>) -> Json<Brokers> {
    admin.cluster().refresh().await;
    let view = admin.cluster().view();
    let mut led = BTreeMap::new();
    for leader in view.topics().flat_map(|topic| topic.partition_ids()).filter_map(|partition| view.leader(partition)) {
        *led.entry(leader.broker.id).or_default() += 1;
    }
    let listener = |Advertised { name, host, port }| Listener { name, address: Address { host, port }.to_string() };
    let brokers = view.brokers().map(|broker| Broker {
        id: broker.id.0,
        zone: broker.zone.clone(),
        listeners: broker.listeners.iter().cloned().map(listener).collect(),
        warming: broker.warming,
        leaving: broker.leaving,
        partitions: led.get(&broker.id).copied().unwrap_or(0),
    });
    Json(Brokers { brokers: brokers.collect() })
}
