//! The status of the cluster. Its size is bounded, and it answers without the metadata store, from what is known.

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::{
    Bookie, BookieCounts, BookieDisk, BrokerStatus, DiskState, Error, Partition, PartitionCounts, Role, Service,
    UnavailablePartition,
};
use daybook_cluster::{PartitionId, Topic, View};
use daybook_pool::Pool;
use daybook_server::Admin;
use futures_util::future::join;

const MAX_EXAMPLES: usize = 10;

pub(crate) async fn status(
    State(admin): State<Admin>,
    Extension(pool): Extension<Pool>,
) -> Result<Json<BrokerStatus>, Error> {
    let (is_fresh, survey) = join(admin.cluster().refresh(), pool.survey()).await;
    let survey = survey?;
    let (bookies, copies) = (count_bookies(survey.bookies().await), survey.copies());
    let cluster = admin.cluster();
    let view = cluster.view();
    let partitions = count_partitions(&view, |topic| admin.needs_more_bookies(topic, bookies.writable));
    Ok(Json(BrokerStatus {
        role: if admin.is_standalone() { Role::Standalone } else { Role::Broker },
        version: env!("CARGO_PKG_VERSION").into(),
        cluster_id: cluster.cluster_id().to_string(),
        id: cluster.id().0,
        metadata_available: is_fresh && survey.metadata_available,
        metadata_frozen: survey.metadata_frozen(),
        controller: view.controller().map(|id| id.0),
        brokers: view.brokers().count(),
        bookies,
        copies,
        topics: view.topics().count(),
        partitions,
    }))
}

fn count_bookies(mut bookies: Vec<Bookie>) -> BookieCounts {
    bookies.retain(|bookie| bookie.service != Service::Retired);
    let disks = bookies.iter().flat_map(|bookie| bookie.disks.iter().map(move |disk| (bookie, disk)));
    let fullest = disks.max_by_key(|(_, disk)| disk.percent_used());
    let troubled = bookies.iter().filter(|bookie| {
        let disks_are_fine = bookie.disks.iter().all(|disk| disk.state == DiskState::Fine);
        !(bookie.writable && bookie.service == Service::Active && disks_are_fine)
    });
    BookieCounts {
        registered: bookies.len(),
        writable: bookies.iter().filter(|bookie| bookie.writable).count(),
        fullest_disk: fullest.map(|(bookie, disk)| BookieDisk { bookie: bookie.id.clone(), disk: disk.clone() }),
        troubled: troubled.clone().count(),
        troubled_examples: troubled.take(MAX_EXAMPLES).cloned().collect(),
    }
}

fn count_partitions(view: &View, lacks_bookies: impl Fn(&Topic) -> bool) -> PartitionCounts {
    let mut counts = PartitionCounts::default();
    for topic in view.topics() {
        counts.total += topic.partitions as usize;
        let is_unwritable = !topic.is_internal() && lacks_bookies(topic);
        for partition in topic.partition_ids() {
            let tally = |count: &mut usize, examples: &mut Vec<Partition>| {
                *count += 1;
                if examples.len() < MAX_EXAMPLES {
                    examples.push(Partition { topic: topic.name.to_string(), partition: partition.index });
                }
            };
            if view.leader(partition).is_none() {
                tally(&mut counts.offline, &mut counts.offline_examples);
            }
            if is_unwritable {
                tally(&mut counts.unwritable, &mut counts.unwritable_examples);
            }
        }
    }
    for said in view.unavailable() {
        counts.unavailable += said.count;
        counts.unavailable_examples.extend(said.examples.iter().filter_map(|(id, reason)| {
            Some(UnavailablePartition { partition: name(view, *id)?, reason: reason.clone() })
        }));
    }
    counts.unavailable_examples.sort();
    counts.unavailable_examples.truncate(MAX_EXAMPLES);
    counts
}

/// `None` if its topic has been deleted.
fn name(view: &View, id: PartitionId) -> Option<Partition> {
    Some(Partition { topic: view.topic_by_id(id.topic)?.name.to_string(), partition: id.index })
}
