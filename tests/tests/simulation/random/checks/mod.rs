//! What must hold at every instant. Each check is given an event, and the truth as it was just before.

mod chains;
mod commits;
mod disks;
mod ends;
mod entries;
mod era;
mod history;
mod holders;
mod identities;
mod promises;
mod records;
mod spares;
mod writers;

use super::truth::{Event, Truth};

#[derive(Default)]
pub(super) struct Checks {
    history: history::History,
    records: records::Records,
}

impl Checks {
    pub(super) fn check(&mut self, truth: &Truth, event: &Event<'_>) {
        chains::check(truth, event);
        commits::check(truth, event);
        disks::check(truth, event);
        ends::check(truth, event);
        entries::check(truth, event);
        era::check(event);
        holders::check(truth, event);
        identities::check(truth, event);
        promises::check(truth, event);
        spares::check(truth, event);
        writers::check(truth, event);
        self.history.check(truth, event);
        self.records.check(truth, event);
    }
}
