//! How many bookies run in each zone: those of the spec, those that have yet to be drained, and at times a spare.

use std::collections::BTreeMap;

use daybook_admin::Obstacle;

use super::observed::to_replace;
use super::place::{self, Place};
use crate::bookie::DEFAULT_COPIES;
use crate::bookie::observed::Observed;
use crate::resources::Bookie;
use crate::workload::{Component, Group, stateful_set};

/// The number of bookies in each zone. A pool without zones has one entry, `None`.
pub(in crate::bookie) type Shares = BTreeMap<Option<String>, i32>;

/// The bookies to run. No pod stops for want of an answer: only a mark on its claim takes it out.
pub(in crate::bookie) fn shares(bookie: &Bookie, observed: &Observed) -> Shares {
    let wanted = wanted(bookie, observed);
    running(&wanted, &place::all(bookie, observed, &wanted))
}

/// The bookies that are not to be drained away.
pub(super) fn wanted(bookie: &Bookie, observed: &Observed) -> Shares {
    let mut shares = of_spec(bookie);
    if let Some(zone) = zone_of_spare(bookie, observed, &shares) {
        *shares.entry(zone).or_default() += 1;
    }
    shares
}

pub(super) fn of_spec(bookie: &Bookie) -> Shares {
    bookie.spec.shares().into_iter().map(|(zone, count)| (zone.map(Into::into), count)).collect()
}

pub(super) fn running(wanted: &Shares, places: &[Place]) -> Shares {
    let holds = |place: &&Place| place.may_hold_records() && !place.is_marked_drained();
    let mut shares = wanted.clone();
    for place in places.iter().filter(holds) {
        let share = shares.entry(place.zone.clone()).or_default();
        *share = (place.ordinal + 1).max(*share);
    }
    // A removal that has come this far is finished even if the pool is to grow again, or a pod would start on volumes
    // that are about to go.
    for place in places.iter().filter(|place| place.is_marked_drained()) {
        let is_last = !places.iter().filter(holds).any(|it| it.zone == place.zone && it.ordinal > place.ordinal);
        if let Some(share) = shares.get_mut(&place.zone).filter(|_| is_last) {
            *share = place.ordinal.min(*share);
        }
    }
    shares
}

/// Where every bookie has a copy of a ledger, one that is to be replaced has nowhere to drain to. So a further one runs
/// meanwhile, and is afterwards removed like any other that the spec does not ask for.
fn zone_of_spare(bookie: &Bookie, observed: &Observed, of_spec: &Shares) -> Option<Option<String>> {
    let id = to_replace(bookie)?;
    let places = place::all(bookie, observed, of_spec);
    let place = places.iter().find(|place| place.id() == Some(id) && place.is_within(of_spec))?;
    let set = Group::of(bookie, Component::Bookie).in_zone(place.zone.as_deref()).set_name();
    // It stays once it runs, though that has removed the reason for it.
    let is_running = observed.bookies.set(&set).is_some_and(|set| stateful_set::replicas(set) > of_spec[&place.zone])
        || places.iter().any(|it| it.zone == place.zone && !it.is_within(of_spec) && it.pod.is_some());
    let entry = observed.removal.roster.iter().flatten().find(|it| it.id == id);
    let has_no_target = entry.is_some_and(|it| it.blocked_by.iter().any(|by| by.reason == Obstacle::NoTarget));
    let is_needed = place.answer.is_some() && (bookie.spec.replicas as usize <= DEFAULT_COPIES || has_no_target);
    (is_running || is_needed).then(|| place.zone.clone())
}
