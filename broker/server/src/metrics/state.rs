//! The metrics that are read from the broker's state at each scrape.

use std::sync::{Arc, Mutex};

use daybook_service::metrics::{Asking, Page, Source};
use tokio::time::Instant;

use super::groups::{self, Measured};
use super::{cluster, partitions};
use crate::groups::Groups;
use crate::lag::Lags;
use crate::partitions::Partitions;

pub(crate) struct State {
    partitions: Partitions,
    groups: Groups,
    lags: Arc<Lags>,
    measured: Mutex<Measured>,
}

impl State {
    pub(crate) fn new(partitions: Partitions, groups: Groups, lags: Arc<Lags>) -> Self {
        Self { partitions, groups, lags, measured: Mutex::default() }
    }
}

impl Source for State {
    fn ask(&self, deadline: Instant) -> Asking<'_> {
        Box::pin(async move {
            let measured = groups::measure(&self.groups, &self.lags, deadline).await;
            *self.measured.lock().unwrap() = measured;
        })
    }

    fn write(&self, page: &mut Page) {
        let cluster = self.partitions.cluster();
        cluster::write(page, cluster);
        partitions::write(page, &self.partitions);
        groups::write(page, &self.groups, &mut self.measured.lock().unwrap(), cluster);
    }
}
