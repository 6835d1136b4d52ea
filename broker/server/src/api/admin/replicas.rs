//! A partition's replicas, as clients are told of them.
//!
//! Copies are on bookies, but clients can only be told of brokers. So the replicas are the running brokers among those
//! that the partition is assigned to, if any, and then the leader and the brokers after it. The in-sync list is shorter
//! by the copies that a batch would not get now, which is what alerts on under-replicated partitions are meant to
//! notice. Only the leader knows that. The others count bookies.

use daybook_cluster::{PartitionId, Topic, View};
use daybook_wire::messages::BrokerId;

use super::brokers::Reachable;
use crate::partitions::Partitions;

pub(super) struct Layout<'a> {
    pub(super) view: &'a View,
    pub(super) reachable: &'a Reachable<'a>,
    pub(super) here: &'a Partitions,
    pub(super) writable_bookies: usize,
}

pub(super) struct Replicas {
    pub(super) leader: BrokerId,
    pub(super) all: Vec<BrokerId>,
    pub(super) in_sync: Vec<BrokerId>,
}

pub(super) enum Unled {
    NoLeader,
    /// Its leader lacks the client's listener.
    Unreachable,
}

impl Layout<'_> {
    pub(super) fn epoch(&self, id: PartitionId) -> i32 {
        self.view.epoch(id).map_or(-1, |epoch| epoch.0 as i32)
    }

    pub(super) fn replicas(&self, topic: &Topic, id: PartitionId) -> Result<Replicas, Unled> {
        let leader = self.view.leader(id).ok_or(Unled::NoLeader)?.broker.id;
        let ring = self.reachable.ring_from(leader).ok_or(Unled::Unreachable)?;
        let copies = topic.replication_factor as usize;
        let all: Vec<_> = match topic.assignment.get(&id.index) {
            None => ring.take(copies).collect(),
            Some(assigned) => {
                let stand_in = Some(leader).filter(|leader| !assigned.contains(leader));
                let running = assigned.iter().copied().filter(|&broker| self.reachable.has(broker));
                let others = ring.skip(1).filter(|broker| !assigned.contains(broker));
                stand_in.into_iter().chain(running).chain(others).take(assigned.len()).collect()
            }
        };
        let missing = copies.saturating_sub(self.here.copies(id).unwrap_or(self.writable_bookies));
        let kept = all.len().saturating_sub(missing).max(1);
        let followers = all.iter().filter(|&&broker| broker != leader);
        let in_sync = [&leader].into_iter().chain(followers).take(kept).map(|broker| BrokerId(broker.0)).collect();
        Ok(Replicas { leader: BrokerId(leader.0), all: all.iter().map(|broker| BrokerId(broker.0)).collect(), in_sync })
    }
}
