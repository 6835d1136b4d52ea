//! Giving every partition an owner that is alive and staying. The first assignment creates the partition's chain.

use std::collections::BTreeMap;
use std::convert::Infallible;

use daybook_ledger::chain::{self, Chain, Owner};
use daybook_metadata::{Error, Guard, MAX_TXN_OPS, Outcome, Stored, Txn};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::spread::spread;
use super::{REFUSED_DELAY, RETRY_DELAY};
use crate::cluster::Cluster;
use crate::ids::PartitionId;
use crate::keys;
use crate::mirror::Subscription;
use crate::records::Mark;
use crate::view::View;

/// Each move takes up to two guards, and the term takes one.
const MOVES_PER_TXN: usize = (MAX_TXN_OPS - 1) / 2;
const TXNS_IN_FLIGHT: usize = 4;

struct Move {
    partition: PartitionId,
    chain: Option<Stored<Chain>>,
    to: Owner,
    /// Keeps a late transaction from creating a chain for a topic that has been deleted and swept.
    topic_exists: Guard,
}

pub(super) async fn run(cluster: &Cluster, term: &Guard) -> Infallible {
    let mut changes = cluster.subscribe();
    loop {
        // The round that is about to start covers whatever has changed so far.
        changes.next().now_or_never();
        let before = outline(&cluster.view());
        match round(cluster, term).await {
            Ok(true) => tokio::select! {
                biased;
                () = cluster.mirror().until(|view| outline(view) != before) => {}
                () = live_partition_changes(cluster, &mut changes) => {}
            },
            Ok(false) => sleep(REFUSED_DELAY).await,
            Err(error) => {
                tracing::debug!(%error, "cannot assign partitions yet");
                sleep(RETRY_DELAY).await;
            }
        }
    }
}

/// The brokers that take work, and the number of topics.
fn outline(view: &View) -> (Vec<Owner>, usize) {
    (view.staying().collect(), view.catalog.topics.len())
}

/// Passes over the partitions of deleted topics, since a round for each step of a sweep would find nothing to do.
async fn live_partition_changes(cluster: &Cluster, changes: &mut Subscription) {
    loop {
        let partitions = changes.next().await;
        let view = cluster.view();
        if partitions.iter().any(|partition| view.topic_by_id(partition.topic).is_some()) {
            return;
        }
    }
}

/// Whether every move that was needed has been made.
async fn round(cluster: &Cluster, term: &Guard) -> Result<bool, Error> {
    // A plan that overlooked the last round's moves would make more than are needed.
    cluster.catch_up().await?;
    let moves = plan(&cluster.view());
    let txns: Vec<_> = moves.chunks(MOVES_PER_TXN).map(|moves| transaction(term, moves)).collect();
    let sent = stream::iter(txns).map(|txn| async move { cluster.store().transact(&txn).await });
    let outcomes: Vec<_> = sent.buffer_unordered(TXNS_IN_FLIGHT).try_collect().await?;
    let complete = !outcomes.contains(&Outcome::Refused);
    if complete && !moves.is_empty() {
        tracing::info!(partitions = moves.len(), "assigned partitions");
    }
    Ok(complete)
}

/// The moves that put partitions where a person has assigned them and spread the others evenly, starting with those
/// that nobody serves.
fn plan(view: &View) -> Vec<Move> {
    let brokers: Vec<_> = view.staying().collect();
    if brokers.is_empty() {
        return Vec::new();
    }
    // By id, not by incarnation: a broker that is back before it was missed keeps its partitions, under new epochs.
    let places: BTreeMap<_, _> = brokers.iter().enumerate().map(|(place, broker)| (broker.node, place)).collect();
    let owner = |partition| view.chain(partition)?.value.owner;
    let place = |partition| places.get(&owner(partition)?.node).copied();
    let is_free = |partition: &PartitionId| view.assigned_owner(*partition).is_none();
    let current: Vec<Vec<_>> =
        view.topics().map(|topic| topic.partition_ids().filter(is_free).map(place).collect()).collect();

    let mut moves = Vec::new();
    for (topic, wanted) in view.catalog.topics.values().zip(spread(brokers.len(), &current)) {
        let mut spread_out = wanted.into_iter().map(|place| brokers[place]);
        for partition in topic.value.partition_ids() {
            let to = view.assigned_owner(partition).or_else(|| spread_out.next()).expect("every free one has a place");
            if owner(partition) != Some(to) {
                let topic_exists = Guard::Created(keys::topic(&topic.value.name), topic.created);
                moves.push(Move { partition, chain: view.chain(partition).cloned(), to, topic_exists });
            }
        }
    }
    moves.sort_by_cached_key(|planned| view.leader(planned.partition).is_some());
    moves
}

fn transaction(term: &Guard, moves: &[Move]) -> Txn {
    let mut topics: Vec<_> = moves.iter().map(|planned| planned.topic_exists.clone()).collect();
    topics.dedup();
    let txn = Txn { guards: topics, writes: Vec::new() }.guard(term.clone()).put(keys::OWNERS_MARK, &Mark {});
    moves.iter().fold(txn, |txn, Move { partition, chain, to, .. }| {
        chain::assign(txn, &partition.log_id(), chain.as_ref(), Some(*to))
    })
}
