//! Working through the items of a request.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use daybook_cluster::{Cluster, Topic};
use futures_util::{StreamExt, stream};

use super::Refusal;
use crate::clock;

/// Each item may be a transaction in the metadata store, and those that are in flight together share a sync.
const ITEMS_IN_FLIGHT: usize = 16;
/// Whatever timeout a client gives.
const MAX_LEADER_WAIT: Duration = Duration::from_secs(30);

/// An item of a request, and whether it has passed the checks so far.
pub(super) type Item<T> = (T, Result<(), Refusal>);

/// The first item with each key, in their order, and a refusal for those whose key comes again.
pub(super) fn distinct<T, K: Eq + Hash>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Item<T>> {
    let (mut places, mut firsts) = (HashMap::new(), Vec::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(firsts.len());
        match firsts.get_mut(place) {
            Some((_, once)) => *once = Err(Refusal::repeated()),
            None => firsts.push((item, Ok(()))),
        }
    }
    firsts
}

/// Those that have not been refused.
pub(super) fn admitted<T>(items: &[Item<T>]) -> impl Iterator<Item = &T> {
    items.iter().filter(|(_, checked)| checked.is_ok()).map(|(item, _)| item)
}

/// Runs `work` on a few items at a time, and gives the results in their order.
pub(super) async fn concurrently<T, F: Future>(items: Vec<T>, work: impl FnMut(T) -> F) -> Vec<F::Output> {
    stream::iter(items).map(work).buffered(ITEMS_IN_FLIGHT).collect().await
}

/// Gives partitions time to get their leaders, so that the client's next request finds them. A change stands anyway.
pub(super) async fn await_leaders(cluster: &Cluster, topics: Vec<Arc<Topic>>, timeout_ms: i32) {
    let limit = MAX_LEADER_WAIT.min(clock::duration(timeout_ms));
    let waiting = async {
        for topic in topics {
            cluster.await_leaders(&topic).await;
        }
    };
    let _ = tokio::time::timeout(limit, waiting).await;
}
