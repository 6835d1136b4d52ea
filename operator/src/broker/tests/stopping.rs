//! What a broker's restart waits for.

use k8s_openapi::jiff::SignedDuration;
use serde_json::json;

use super::{Cluster, NOTHING, broker, pool};
use crate::bookie::Pool;
use crate::broker::plan::{self, Backing};
use crate::control::Reason;
use crate::resources::Broker;
use crate::workload::fixture::assert_says;
use crate::workload::typed;

fn tuned() -> Broker {
    broker(json!({"config": {"num.partitions": 2}}))
}

fn told(change: impl FnOnce(&mut plan::Cluster)) -> Cluster {
    let mut cluster = Cluster::running(&broker(json!({})));
    let mut said = cluster.at_ease();
    change(&mut said);
    cluster.0.cluster = Some(Ok(said));
    cluster
}

/// The first pod of a roll has come back Ready, and has not joined.
fn with_a_straggler() -> Cluster {
    let mut cluster = Cluster::running(&broker(json!({})));
    while cluster.0.brokers.pods.len() == 3 {
        cluster.plan(&tuned()).changes.iter().for_each(|change| cluster.undergo(change));
    }
    cluster.0.cluster = Some(Ok(cluster.at_ease()));
    assert_eq!(cluster.settle(&tuned()), NOTHING);
    cluster
}

#[test]
fn the_next_broker_waits_until_the_one_before_has_joined() {
    let mut cluster = with_a_straggler();
    assert_says(&cluster.plan(&tuned()).verdict.reconciling, Reason::Rolling, "main-broker-2 to join");
    assert!(!cluster.0.brokers.is_undisturbed());
    cluster.0.cluster = None;
    assert_eq!(cluster.settle(&tuned()), ["restart pod main-broker-1", "restart pod main-broker-0"]);
}

#[test]
fn a_revert_replaces_a_broker_that_is_ready_but_never_joined() {
    assert_eq!(with_a_straggler().settle(&broker(json!({}))), ["restart pod main-broker-2"]);
}

#[test]
fn a_partition_with_no_leader_holds_a_roll_only_just_after_a_restart() {
    let mut cluster = told(|said| said.status.partitions.offline = 1);
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": cluster.0.brokers.now.to_string()});
    cluster.0.brokers.edit_pod("main-broker-0").status = typed(json!({"conditions": [ready]}));
    assert_eq!(cluster.settle(&tuned()), NOTHING);
    assert_says(&cluster.plan(&tuned()).verdict.reconciling, Reason::Rolling, "every partition has a leader");
    cluster.0.brokers.now += SignedDuration::from_mins(2);
    assert_eq!(cluster.settle(&tuned()).len(), 3);
}

#[test]
fn the_next_broker_waits_until_the_one_before_takes_partitions() {
    let mut cluster = told(|said| said.warming = Some(2));
    assert_eq!(cluster.settle(&tuned()), NOTHING);
    assert_says(&cluster.plan(&tuned()).verdict.reconciling, Reason::Rolling, "pod main-broker-2 to spread");
}

#[test]
fn a_partition_that_waits_for_bookies_holds_no_roll() {
    assert_eq!(told(|said| said.status.partitions.unavailable = 1).settle(&tuned()).len(), 3);
}

#[test]
fn brokers_that_have_lost_etcd_restart_only_if_it_has_moved() {
    let mut cluster = told(|said| said.status.metadata_available = false);
    assert_eq!(cluster.settle(&tuned()), NOTHING);
    cluster.0.backing = Backing::Pool(Pool { metadata_flags: vec!["--metadata=elsewhere".into()], ..pool() });
    assert_eq!(cluster.settle(&tuned()).len(), 3);
}
