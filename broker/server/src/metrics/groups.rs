//! The groups that this broker coordinates, and their lag. Any client can make groups, so their series have limits.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use daybook_admin::at_least;
use daybook_cluster::Cluster;
use daybook_coordinator::{GroupId, Summary};
use daybook_service::metrics::{Family, Page};
use tokio::time::Instant;

use crate::groups::{Groups, Shard};
use crate::lag::{Lag, Lags, TopicLag};

const MAX_GROUPS: usize = 10_000;
/// Every series repeats the name, which may have 32,767 bytes.
const MAX_NAME_BYTES: usize = 255;
/// Over all groups, the partitions of the topics in which each has commits.
const MAX_PARTITIONS: usize = 50_000;
/// What kafka-exporter shows for the offset and the lag of a partition with no commit.
const NO_COMMIT: i64 = -1;

/// `None` for a group whose partitions were past the limit.
pub(super) type Measured = BTreeMap<GroupId, Option<Vec<TopicLag>>>;

/// The groups that get series, each with its coordinator, and how many there are in all.
fn shown(groups: &Groups) -> (Vec<(Summary, Arc<Shard>)>, usize) {
    let (mut shown, mut count) = (Vec::new(), 0);
    for shard in groups.loaded() {
        // It fails only if the coordinator has just gone.
        let all = shard.list().unwrap_or_default();
        count += all.len();
        let named = all.into_iter().filter(|group| group.id.as_str().len() <= MAX_NAME_BYTES);
        shown.extend(named.take(MAX_GROUPS - shown.len()).map(|group| (group, shard.clone())));
    }
    (shown, count)
}

pub(super) async fn measure(groups: &Groups, lags: &Lags, deadline: Instant) -> Measured {
    let (mut measured, mut room) = (Measured::new(), MAX_PARTITIONS);
    for (group, shard) in shown(groups).0 {
        let Ok(topics) = lags.commits(&shard, &group.id) else { continue };
        let left = room.checked_sub(topics.iter().map(|lag| lag.topic.partitions as usize).sum());
        room = left.unwrap_or(room);
        measured.insert(group.id, left.map(|_| topics));
        tokio::task::consume_budget().await;
    }
    lags.measure(measured.values_mut().flatten().flatten().collect(), deadline).await;
    measured
}

pub(super) fn write(page: &mut Page, groups: &Groups, measured: &mut Measured, cluster: &Cluster) {
    let (shown, count) = shown(groups);
    // Since the measurement, topics may have been deleted. Groups that have gone are no longer among those shown.
    let view = cluster.view();
    measured.values_mut().flatten().for_each(|lags| lags.retain(|lag| view.topic_by_id(lag.topic.id).is_some()));
    drop(view);
    let measured: Vec<_> = shown.iter().filter_map(|(group, _)| measured.get_key_value(&group.id)).collect();
    let omitted = count - shown.len() + measured.iter().filter(|(_, lags)| lags.is_none()).count();

    page.gauge("daybook_groups", "Groups that this broker coordinates.").set(count);
    page.gauge("daybook_groups_omitted", "Groups that lack series, because of the limits on those.").set(omitted);
    let mut family = page.gauge("daybook_group_state", "1 for the state that a group is in.");
    for (group, _) in &shown {
        family.sample(&[("group", &group.id.as_str()), ("state", &group.status.names().1)], 1);
    }
    let mut family = page.counter("daybook_group_rebalances_total", "A group's generation, or its epoch.");
    for (group, _) in &shown {
        family.sample(&[("group", &group.id.as_str())], group.rebalances);
    }
    let mut family = page.gauge("kafka_consumergroup_members", "A group's members.");
    for (group, _) in &shown {
        family.sample(&[("consumergroup", &group.id.as_str())], group.members);
    }
    let lags = measured.iter().flat_map(|(group, lags)| lags.iter().flatten().map(|lag| (group.as_str(), lag)));
    write_lags(page, &lags.collect::<Vec<_>>());
}

fn write_lags(page: &mut Page, lags: &[(&str, &TopicLag)]) {
    let unknown = lags.iter().flat_map(|(_, lag)| lag.partitions.values()).filter(|lag| lag.age.is_none());
    page.gauge("daybook_group_lag_unknown_partitions", "Commits whose lag in time could not be measured.")
        .set(unknown.count());

    let family =
        page.gauge("daybook_group_lag_seconds", "The age of the oldest record that a group has not committed.");
    by_topic(family, "group", lags, |lag| lag.age.map(|age| age.as_secs_f64()), f64::max);
    let family = page.gauge("kafka_consumergroup_current_offset", "A group's commit, or -1 if it has none.");
    by_partition(family, lags, |lag| Some(lag.committed));
    let family = page.gauge("kafka_consumergroup_lag", "Offsets from a group's commit to the high watermark, or -1.");
    by_partition(family, lags, |lag| lag.records);
    // Only histograms and summaries may end in `_sum`.
    let family = page.untyped("kafka_consumergroup_current_offset_sum", "The sum of a group's commits in a topic.");
    by_topic(family, "consumergroup", lags, |lag| Some(lag.committed), i64::saturating_add);
    let family = page.untyped("kafka_consumergroup_lag_sum", "The sum of a group's lag in a topic.");
    by_topic(family, "consumergroup", lags, |lag| lag.records, i64::saturating_add);
}

fn by_partition(mut family: Family<'_>, lags: &[(&str, &TopicLag)], value: impl Fn(&Lag) -> Option<i64>) {
    for (group, TopicLag { topic, partitions }) in lags {
        for index in 0..topic.partitions {
            if let Some(value) = partitions.get(&index).map_or(Some(NO_COMMIT), &value) {
                family.sample(&[("consumergroup", group), ("topic", &topic.name), ("partition", &index)], value);
            }
        }
    }
}

fn by_topic<T: Display + Default + PartialEq>(
    mut family: Family<'_>,
    label: &str,
    lags: &[(&str, &TopicLag)],
    figure: fn(&Lag) -> Option<T>,
    add: fn(T, T) -> T,
) {
    for (group, TopicLag { topic, partitions }) in lags {
        if let Some(value) = at_least(partitions.values().map(figure), add) {
            family.sample(&[(label, group), ("topic", &topic.name)], value);
        }
    }
}
