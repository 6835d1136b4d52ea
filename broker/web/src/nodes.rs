//! The status of the cluster, and its brokers and bookies. These answer without the metadata store, from what is known.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use daybook_admin::{
    Bookie, BookieCounts, Bookies, Broker, BrokerStatus, Brokers, Listener, Partition, PartitionCounts, Role,
};
use daybook_cluster::{Advertised, View};
use daybook_ledger::KnownBookie;
use daybook_server::Admin;
use daybook_settings::Address;

const MAX_OFFLINE_EXAMPLES: usize = 10;

pub(crate) async fn status(State(admin): State<Admin>) -> Json<BrokerStatus> {
    let cluster = admin.cluster();
    let metadata_available = cluster.refresh().await;
    let bookies = admin.bookies();
    let writable = bookies.iter().filter(|bookie| bookie.is_writable()).count();
    let view = cluster.view();
    Json(BrokerStatus {
        role: if admin.is_standalone() { Role::Standalone } else { Role::Broker },
        version: env!("CARGO_PKG_VERSION").into(),
        cluster_id: cluster.cluster_id().to_string(),
        id: cluster.id().0,
        metadata_available,
        controller: view.controller().map(|id| id.0),
        brokers: view.brokers().count(),
        bookies: BookieCounts { registered: bookies.len(), writable },
        topics: view.topics().count(),
        partitions: count_partitions(&view),
    })
}

fn count_partitions(view: &View) -> PartitionCounts {
    let mut counts = PartitionCounts { total: 0, offline: 0, offline_examples: Vec::new() };
    for topic in view.topics() {
        counts.total += topic.partitions as usize;
        for partition in topic.partition_ids().filter(|&partition| view.leader(partition).is_none()) {
            counts.offline += 1;
            if counts.offline_examples.len() < MAX_OFFLINE_EXAMPLES {
                counts.offline_examples.push(Partition { topic: topic.name.to_string(), partition: partition.index });
            }
        }
    }
    counts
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
        leaving: broker.leaving,
        partitions: led.get(&broker.id).copied().unwrap_or(0),
    });
    Json(Brokers { brokers: brokers.collect() })
}

pub(crate) async fn bookies(State(admin): State<Admin>) -> Json<Bookies> {
    let bookie = |known: KnownBookie| Bookie {
        connected: known.is_connected(),
        writable: known.is_writable(),
        id: known.registration.id.to_string(),
        zone: known.registration.zone,
        address: known.registration.address,
    };
    Json(Bookies { bookies: admin.bookies().into_iter().map(bookie).collect() })
}
