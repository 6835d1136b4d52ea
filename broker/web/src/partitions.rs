//! A topic's partitions: what their leaders say of them, and where their ledgers' records put the copies.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::serve::Segments;
use daybook_admin::{Error, Holder, PartitionState, Placement, TopicPartitions};
use daybook_auth::Operation::Describe;
use daybook_auth::Resource;
use daybook_cluster::{PartitionId, Topic};
use daybook_ledger::record::{self, Copy, Ledger, Record};
use daybook_ledger::{BookieId, KnownBookie};
use daybook_metadata::KeyRange;
use daybook_server::{Access, Admin, Answers, Place};
use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use crate::guard::require;
use crate::topics;

const RECORDS_PER_PAGE: usize = 500;
/// How many partitions' records are read at once.
const MAX_READS: usize = 8;
const PLACING_TIMEOUT: Duration = Duration::from_secs(4);

type Bookies = BTreeMap<BookieId, KnownBookie>;

pub(crate) async fn list(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
) -> Result<Json<TopicPartitions>, Error> {
    require(&access, Describe, Resource::topic(&name)).await?;
    let topic = topics::find(&admin, &access, &name).await?;
    let (leaders, all) = (admin.leaders(), Vec::from_iter(0..topic.partitions));
    // Storage is what DescribeLogDirs shows, so it needs the same right.
    let storage = async {
        if access.permits_quietly(Describe, Resource::CLUSTER).await {
            tokio::join!(leaders.sizes(&topic, &all), placements(&admin, &topic))
        } else {
            (Answers::new(), BTreeMap::new())
        }
    };
    let (starts, ends, (mut sizes, mut placements)) =
        tokio::join!(leaders.offsets(&topic, &all, Place::Start), leaders.offsets(&topic, &all, Place::End), storage);
    let view = admin.cluster().view();
    let partitions = topic.partition_ids().map(|id| {
        let (start, end) = (starts[&id.index].as_ref(), ends[&id.index].as_ref());
        PartitionState {
            partition: id.index,
            leader: view.leader(id).map(|leader| leader.broker.id.0),
            start: start.ok().copied(),
            end: end.ok().copied(),
            bytes: sizes.remove(&id.index).and_then(Result::ok),
            problem: start.and(end).err().map(ToString::to_string),
            copies: placements.remove(&id.index),
        }
    });
    Ok(Json(TopicPartitions { partitions: partitions.collect() }))
}

/// Of those partitions whose records can be read in time.
async fn placements(admin: &Admin, topic: &Topic) -> BTreeMap<i32, Placement> {
    if !admin.cluster().refresh().await {
        return BTreeMap::new();
    }
    let bookies: Bookies = admin.bookies().bookies().into_iter().map(|it| (it.registration.id, it)).collect();
    let reads: Vec<_> = topic.partition_ids().map(|id| placement(admin, topic, id, &bookies)).collect();
    let placed = stream::iter(reads).buffer_unordered(MAX_READS).take_until(sleep(PLACING_TIMEOUT));
    placed.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

async fn placement(admin: &Admin, topic: &Topic, id: PartitionId, bookies: &Bookies) -> Option<(i32, Placement)> {
    let wanted = topic.replication_factor as usize;
    let (mut placement, mut holders) =
        (Placement { wanted, fewest: None, ledgers: 0, bookies: vec![] }, BTreeMap::new());
    let mut rest = KeyRange::prefix(&record::prefix(&id.log_id()));
    loop {
        let page = admin.bookies().store().range(&rest, RECORDS_PER_PAGE, None).await.ok()?;
        for item in &page.items {
            let record = Ledger::decode(item).ok()?.record;
            if record.state != record::State::Deleted && !record.is_unlinked() {
                let whole = count_copies(&record, bookies, &mut holders);
                placement.fewest = Some(placement.fewest.map_or(whole, |fewest| fewest.min(whole)));
                placement.ledgers += 1;
            }
        }
        let Some(last) = page.items.last().filter(|_| page.more) else {
            return Some((id.index, Placement { bookies: holders.into_values().collect(), ..placement }));
        };
        rest = rest.after(&last.key);
    }
}

/// Adds a ledger to the count of each of its `holders`, and gives how many of them have it whole and are in reach.
fn count_copies(record: &Record, bookies: &Bookies, holders: &mut BTreeMap<BookieId, Holder>) -> usize {
    let mut whole = 0;
    for (id, copy) in record.keepers() {
        let known = bookies.get(&id);
        let holder = holders.entry(id).or_insert_with(|| Holder {
            id: id.to_string(),
            address: known.map(|known| known.registration.address.clone()),
            zone: known.and_then(|known| known.registration.zone.clone()),
            connected: known.is_some_and(KnownBookie::is_connected),
            writing: false,
            ledgers: 0,
            incomplete: 0,
        });
        // No copy of an open ledger is marked complete.
        let is_writing = record.state == record::State::Open && record.ensemble.contains(&id);
        let is_whole = is_writing || copy == Copy::Complete;
        holder.writing |= is_writing;
        holder.ledgers += 1;
        holder.incomplete += usize::from(!is_whole);
        whole += usize::from(is_whole && holder.connected);
    }
    whole
}
