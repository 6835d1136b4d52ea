//! The brokers and the bookies. These answer without the metadata store, from what is known.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use daybook_admin::{Bookies, Broker, Brokers, Error, Listener};
use daybook_cluster::Advertised;
use daybook_server::Admin;
use daybook_settings::Address;

use crate::survey::Survey;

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
        leaving: broker.leaving,
        partitions: led.get(&broker.id).copied().unwrap_or(0),
    });
    Json(Brokers { brokers: brokers.collect() })
}

pub(crate) async fn bookies(State(admin): State<Admin>) -> Result<Json<Bookies>, Error> {
    Ok(Json(Bookies { bookies: Survey::take(&admin).await?.bookies().await }))
}
