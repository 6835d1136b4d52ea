//! The partitions that this broker leads, and the traffic of their topics.

use std::sync::Arc;

use daybook_cluster::PartitionId;
use daybook_log::Vitals;
use daybook_service::metrics::Page;

use crate::partitions::{Partitions, Served, Traffic};

struct Led {
    served: Arc<Served>,
    vitals: Vitals,
    is_preferred: bool,
}

pub(super) fn write(page: &mut Page, partitions: &Partitions) {
    let led = led(partitions);
    let count = |wanted: fn(&Vitals) -> bool| led.iter().filter(|it| wanted(&it.vitals)).count();
    let is_short = |it: &Vitals| it.copies < it.policy.copies;
    page.gauge("daybook_partitions_open", "Partitions that this broker serves.").set(led.len());
    page.gauge("daybook_partitions_unavailable", "Partitions that this broker owns and cannot open.")
        .set(partitions.unavailable());
    page.gauge("daybook_partitions_under_replicated", "Open partitions whose next batch would lack a copy.")
        .set(count(is_short));
    page.gauge("daybook_partitions_under_min_copies", "Open partitions with fewer copies than min.insync.replicas.")
        .set(count(|it| it.copies < it.policy.minimum_copies));

    let mut each = |name, help, value: &dyn Fn(&Led) -> i64| {
        let mut family = page.gauge(name, help);
        for it in &led {
            family.sample(&[("topic", &it.served.topic.name), ("partition", &it.served.index)], value(it));
        }
    };
    let me = partitions.cluster().id().0;
    each("daybook_partition_size_bytes", "The size of one copy.", &|it| it.vitals.size as i64);
    each("kafka_topic_partition_current_offset", "The high watermark.", &|it| it.vitals.offsets.high_watermark);
    each("kafka_topic_partition_oldest_offset", "The first offset that is kept.", &|it| it.vitals.offsets.start);
    each("kafka_topic_partition_leader", "The id of the broker that leads it.", &|_| me.into());
    each("kafka_topic_partition_leader_is_preferred", "0 if it is assigned to another.", &|it| it.is_preferred.into());
    each("kafka_topic_partition_replicas", "The copies wanted.", &|it| it.vitals.policy.copies as i64);
    each("kafka_topic_partition_in_sync_replica", "The copies that a batch would get.", &|it| it.vitals.copies as i64);
    let help = "1 if a batch would lack a copy.";
    each("kafka_topic_partition_under_replicated_partition", help, &|it| is_short(&it.vitals).into());

    let mut each = |name, help, value: fn(&Traffic) -> u64| {
        let mut family = page.counter(name, help);
        for topic in led.chunk_by(|one, next| one.served.topic.id == next.served.topic.id) {
            family.sample(&[("topic", &topic[0].served.topic.name)], value(&topic[0].served.traffic));
        }
    };
    each("daybook_topic_produced_bytes_total", "Bytes of valid batches from producers.", |it| it.produced.bytes());
    each("daybook_topic_produced_records_total", "Records in those batches.", |it| it.produced.records());
    each("daybook_topic_fetched_bytes_total", "Bytes of batches given to consumers.", |it| it.fetched.bytes());
    each("daybook_topic_fetched_records_total", "Records in those batches.", |it| it.fetched.records());
}

/// In order of topic and index. One that is still open, but has moved or been deleted, is another's to show or nobody's.
fn led(partitions: &Partitions) -> Vec<Led> {
    let (cluster, mut open) = (partitions.cluster(), partitions.open());
    open.sort_unstable_by(|one, other| (&one.topic.name, one.index).cmp(&(&other.topic.name, other.index)));
    let view = cluster.view();
    let owned = open.into_iter().filter_map(|served| {
        let id = PartitionId { topic: served.topic.id, index: served.index };
        view.owned(id)?;
        Some((served, view.assigned(id).first().is_none_or(|&first| first == cluster.id())))
    });
    let owned: Vec<_> = owned.collect();
    drop(view);
    owned.into_iter().map(|(served, is_preferred)| Led { vitals: served.log.vitals(), served, is_preferred }).collect()
}
