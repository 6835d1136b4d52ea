//! What is true of the whole cluster. Only the controller says it, so that a sum over brokers counts it once.

use daybook_cluster::Cluster;
use daybook_service::metrics::Page;

pub(super) fn write(page: &mut Page, cluster: &Cluster) {
    let view = cluster.view();
    let is_controller = view.controller() == Some(cluster.id());
    let brokers: Vec<_> = view.brokers().filter(|_| is_controller).cloned().collect();
    let topics: Vec<_> = view.topics().filter(|_| is_controller).cloned().collect();
    let offline = topics.iter().flat_map(|topic| topic.partition_ids()).filter(|&id| view.leader(id).is_none()).count();
    drop(view);

    page.gauge("daybook_controller", "1 on the broker that is the controller.").set(u8::from(is_controller));
    page.gauge("daybook_partitions_offline", "Partitions with no leader, as the controller counts them.").set(offline);
    let count = page.gauge("kafka_brokers", "Registered brokers.");
    if is_controller {
        count.set(brokers.len());
    }
    let mut family = page.gauge("kafka_broker_info", "1 for each broker, with the address of its first listener.");
    for broker in &brokers {
        family.sample(&[("id", &broker.id.0), ("address", &broker.address())], 1);
    }
    let mut family = page.gauge("kafka_topic_partitions", "A topic's partitions.");
    for topic in &topics {
        family.sample(&[("topic", &topic.name)], topic.partitions);
    }
}
