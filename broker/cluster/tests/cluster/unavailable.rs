//! What a broker tells the others of partitions that it cannot open.

use std::time::Duration;

use daybook_cluster::Unavailable;
use daybook_metadata::Store;
use tokio::time::sleep;

use crate::{AT_ONCE, LEASE, Node, World, within};

const SOON: Duration = Duration::from_secs(2);

fn heard(node: &Node) -> Vec<Unavailable> {
    node.cluster.view().unavailable().cloned().collect()
}

#[tokio::test(start_paused = true)]
async fn the_record_is_bounded_is_written_only_when_it_changes_and_goes_with_its_broker() {
    let world = World::new();
    let [hearer, owner] = world.brokers().await;
    let topic = hearer.create("t", 200).await;
    let report = || topic.partition_ids().for_each(|id| owner.cluster.report_unavailable(id, &"é".repeat(1000)));
    let stored = async || world.store.get("kafka/unavailable/1").await.unwrap();
    report();
    within(SOON, || heard(&hearer).first().is_some_and(|said| (said.count, said.examples.len()) == (200, 10))).await;
    let first = stored().await.unwrap();
    assert!(first.value.len() < 8192);
    report();
    sleep(SOON).await;
    assert_eq!(stored().await, Some(first));

    topic.partition_ids().for_each(|id| owner.cluster.withdraw_unavailable(id));
    within(SOON, || heard(&hearer).is_empty()).await;
    report();
    within(SOON, || heard(&hearer).len() == 1).await;

    drop(owner);
    within(AT_ONCE, || heard(&hearer).is_empty()).await;
    sleep(2 * LEASE).await;
    assert_eq!(stored().await, None);
}
