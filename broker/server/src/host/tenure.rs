//! This broker's time as the owner of one partition of an internal topic: it loads the coordinator, then serves it.

use std::sync::Arc;

use daybook_coordinator::WriteId;
use daybook_log::Partition;
use tokio::sync::watch;
use tokio::time::Instant;

use super::load::load;
use super::shard::{Shard, now};
use super::{ByIndex, Hosted, Seat};

/// Returns when the partition ends.
pub(super) async fn run<M: Hosted>(
    parts: Arc<M::Parts>,
    index: i32,
    partition: Arc<Partition>,
    loaded: watch::Sender<ByIndex<Shard<M>>>,
) {
    let coordinate = async {
        let started = Instant::now();
        let loader = load((M::TOPIC, index), &*partition, M::replay).await;
        let random = fastrand::Rng::with_seed(uuid::Uuid::new_v4().as_u64_pair().1);
        let machine = M::loaded(&parts, loader, Seat { epoch: partition.epoch(), random }, now());
        if partition.offsets().end > 0 {
            tracing::info!(partition = index, took = ?started.elapsed(), "loaded {}", M::NAME);
        }
        let (durable, watching) = watch::channel(WriteId::default());
        let shard = Shard::new(machine, partition.clone(), watching, M::patience(&parts));
        let serving = Serving::begin(index, shard, &loaded);
        tokio::select! {
            () = serving.shard.drive(durable) => {}
            never = M::accompany(&parts, &serving.shard) => match never {},
        }
    };
    tokio::select! {
        biased;
        () = partition.ended() => {}
        () = coordinate => {}
    }
}

/// Requests can reach the shard for as long as this lives, however its task comes to an end.
struct Serving<'a, M: Hosted> {
    index: i32,
    shard: Arc<Shard<M>>,
    loaded: &'a watch::Sender<ByIndex<Shard<M>>>,
}

impl<'a, M: Hosted> Serving<'a, M> {
    fn begin(index: i32, shard: Shard<M>, loaded: &'a watch::Sender<ByIndex<Shard<M>>>) -> Self {
        let shard = Arc::new(shard);
        loaded.send_modify(|loaded| _ = loaded.insert(index, shard.clone()));
        Self { index, shard, loaded }
    }
}

impl<M: Hosted> Drop for Serving<'_, M> {
    fn drop(&mut self) {
        self.loaded.send_modify(|loaded| {
            // An aborted task may be dropped only after its successor has begun.
            if loaded.get(&self.index).is_some_and(|shard| Arc::ptr_eq(shard, &self.shard)) {
                loaded.remove(&self.index);
            }
        });
        self.shard.close();
    }
}
