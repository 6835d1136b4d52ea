//! The brokers as a client of one listener sees them.

use daybook_auth::{Operation, Resource};
use daybook_cluster::{Advertised, Broker, BrokerId, View};

use crate::security::Access;

/// Kafka's bit for each operation that is allowed on the cluster. Only one who may describe it is told.
pub(super) async fn cluster_operations(access: &Access) -> i32 {
    let may_know = access.permits(Operation::Describe, Resource::CLUSTER).await;
    if may_know { access.operations(Resource::CLUSTER) } else { 0 }
}

pub(super) struct Reachable<'a> {
    /// In order of id.
    pub(super) brokers: Vec<(&'a Broker, &'a Advertised)>,
    /// Clients send their admin requests there, and any broker will do, so there is one even between terms.
    pub(super) controller: BrokerId,
}

impl<'a> Reachable<'a> {
    /// This broker is listed even while it is not registered: some clients never recover from an empty list.
    pub(super) fn through(listener: &str, me: &'a Broker, view: &'a View) -> Self {
        let all = view.brokers().filter(|broker| broker.id != me.id).chain([me]);
        let mut brokers: Vec<_> = all.filter_map(|broker| Some((broker, broker.listener(listener)?))).collect();
        brokers.sort_by_key(|(broker, _)| broker.id);
        let listed = |id: &BrokerId| brokers.iter().any(|(broker, _)| broker.id == *id);
        let controller = view.controller().filter(listed).unwrap_or(me.id);
        Self { brokers, controller }
    }

    pub(super) fn has(&self, id: BrokerId) -> bool {
        self.brokers.binary_search_by_key(&id, |(broker, _)| broker.id).is_ok()
    }

    /// `leader` and the brokers after it, round to the one before. `None` if it lacks this listener.
    pub(super) fn ring_from(&self, leader: BrokerId) -> Option<impl Iterator<Item = BrokerId>> {
        let place = self.brokers.binary_search_by_key(&leader, |(broker, _)| broker.id).ok()?;
        let (before, from) = self.brokers.split_at(place);
        Some(from.iter().chain(before).map(|(broker, _)| broker.id))
    }
}
