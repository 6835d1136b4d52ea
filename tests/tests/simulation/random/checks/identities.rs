//! A bookie keeps its id through any crash, and no id is retired, unless the run has harmed it. Retirement is final.

use daybook_ledger::registry::Service;

use crate::random::truth::{Event, Truth};

pub(super) fn check(truth: &Truth, event: &Event<'_>) {
    match *event {
        Event::Announced(now) => {
            let Some(former) = truth.ids.get(&now.address).filter(|&&former| former != now.id) else { return };
            assert!(truth.harmed.contains(former), "{} gives up the id {former} for no reason", now.address);
        }
        Event::Registered(now) if now.service == Service::Retired => {
            assert!(truth.harmed.contains(&now.id), "bookie {} is retired for no reason", now.id);
        }
        Event::Registered(now) => {
            assert_ne!(truth.service(now.id), Some(Service::Retired), "bookie {} is back from retirement", now.id);
        }
        _ => {}
    }
}
