//! Giving every partition an owner that is alive and staying. The first assignment creates the partition's chain.

use std::collections::BTreeSet;
use std::convert::Infallible;

use daybook_ledger::chain;
use daybook_metadata::{Error, Guard, MAX_TXN_OPS, Outcome, Txn};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::plan::{Move, Planner};
use super::{REFUSED_DELAY, RETRY_DELAY};
use crate::cluster::Cluster;
use crate::ids::TopicId;
use crate::keys;
use crate::mirror::Subscription;
use crate::records::Mark;

/// Each move takes up to two guards, and the term takes one.
const MOVES_PER_TXN: usize = (MAX_TXN_OPS - 1) / 2;
const TXNS_IN_FLIGHT: usize = 4;

pub(super) async fn run(cluster: &Cluster, term: &Guard) -> Infallible {
    let (mut changes, mut planner, mut changed) = (cluster.subscribe(), Planner::default(), BTreeSet::new());
    loop {
        let delay = match round(cluster, term, &mut planner, &mut changes, changed).await {
            Ok(true) => {
                changed = tokio::select! {
                    biased;
                    () = cluster.mirror().until(|view| !planner.knows_brokers(view)) => BTreeSet::new(),
                    changed = changed_topics(cluster, &planner, &mut changes) => changed,
                };
                continue;
            }
            Ok(false) => REFUSED_DELAY,
            Err(error) => {
                tracing::debug!(%error, "cannot assign partitions yet");
                RETRY_DELAY
            }
        };
        (planner, changed) = Default::default();
        sleep(delay).await;
    }
}

/// Passes over topics whose deletion is known, since a round for each step of a sweep would find nothing to do.
async fn changed_topics(cluster: &Cluster, planner: &Planner, changes: &mut Subscription) -> BTreeSet<TopicId> {
    loop {
        let topics: BTreeSet<_> = changes.next().await.iter().map(|partition| partition.topic).collect();
        let view = cluster.view();
        if topics.iter().any(|&id| view.topic_by_id(id).is_some() || planner.knows_topic(id)) {
            return topics;
        }
    }
}

/// Whether every move that was needed has been made.
async fn round(
    cluster: &Cluster,
    term: &Guard,
    planner: &mut Planner,
    changes: &mut Subscription,
    mut changed: BTreeSet<TopicId>,
) -> Result<bool, Error> {
    // A plan that overlooked the last round's moves would make more than are needed.
    cluster.catch_up().await?;
    changed.extend(changes.next().now_or_never().into_iter().flatten().map(|partition| partition.topic));
    let moves = planner.plan(&cluster.view(), &changed);
    let txns: Vec<_> = moves.chunks(MOVES_PER_TXN).map(|moves| transaction(term, moves)).collect();
    let sent = stream::iter(txns).map(|txn| async move { cluster.store().transact(&txn).await });
    let outcomes: Vec<_> = sent.buffer_unordered(TXNS_IN_FLIGHT).try_collect().await?;
    let complete = !outcomes.contains(&Outcome::Refused);
    if complete && !moves.is_empty() {
        tracing::info!(partitions = moves.len(), "assigned partitions");
    }
    Ok(complete)
}

fn transaction(term: &Guard, moves: &[Move]) -> Txn {
    let mut topics: Vec<_> = moves.iter().map(|planned| planned.topic_exists.clone()).collect();
    topics.dedup();
    let txn = Txn { guards: topics, writes: Vec::new() }.guard(term.clone()).put(keys::OWNERS_MARK, &Mark {});
    moves.iter().fold(txn, |txn, Move { partition, chain, to, .. }| {
        chain::assign(txn, &partition.log_id(), chain.as_ref(), Some(*to))
    })
}
