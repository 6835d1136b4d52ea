//! Sweeps one coordinator's groups, every `offsets.retention.check.interval.ms`.

use std::convert::Infallible;

use daybook_cluster::TopicId;
use daybook_coordinator::Sweep;
use daybook_wire::ResponseError;

use super::Shard;
use super::state::Parts;

pub(super) async fn keep_sweeping(parts: &Parts, shard: &Shard) -> Infallible {
    let mut caught_up = false;
    loop {
        tokio::time::sleep(parts.settings.groups.offsets_retention_check_interval).await;
        // An earlier coordinator may have known topics that this broker has not heard of yet. Later commits are
        // checked against this broker's own view, so after catching up once, a topic that the view lacks is deleted.
        caught_up = caught_up || parts.cluster.refresh().await;
        // It fails only when the coordinator is about to be dropped.
        _ = sweep(parts, shard, caught_up).await;
    }
}

async fn sweep(parts: &Parts, shard: &Shard, caught_up: bool) -> Result<(), ResponseError> {
    let is_deleted = |id| caught_up && parts.cluster.view().topic_by_id(TopicId(id)).is_none();
    let mut sweep = Sweep::new(parts.settings.groups.offsets_retention);
    while !shard.durable(shard.change(|state, now| state.coordinator.sweep(now, &mut sweep, is_deleted))?).await? {
        tokio::task::yield_now().await;
    }
    Ok(())
}
