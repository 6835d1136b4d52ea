//! The log of denials. A client retries without end, so each is logged once in a while, and counted every time.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_auth::{Operation, Resource};
use tokio::time::Instant;

use crate::metrics;

const PERIOD: Duration = Duration::from_secs(60);
/// In a period. Each user has its own, so that none can keep another's denials out of the log.
const MAX_LINES_PER_USER: usize = 200;

#[derive(Default)]
pub(super) struct Denials {
    hasher: RandomState,
    period: Mutex<Period>,
}

#[derive(Default)]
struct Period {
    began: Option<Instant>,
    logged: HashMap<Arc<str>, HashSet<u64>>,
}

impl Denials {
    pub(super) fn log(&self, user: &Arc<str>, host: IpAddr, operation: Operation, resource: Resource<'_>) {
        metrics::DENIALS.inc();
        let denial = self.hasher.hash_one((host, operation, resource));
        let mut period = self.period.lock().unwrap();
        if period.began.is_none_or(|began| began.elapsed() >= PERIOD) {
            *period = Period { began: Some(Instant::now()), logged: HashMap::new() };
        }
        let logged = period.logged.entry(user.clone()).or_default();
        if logged.len() == MAX_LINES_PER_USER || !logged.insert(denial) {
            return;
        }
        let is_last = logged.len() == MAX_LINES_PER_USER;
        drop(period);
        tracing::warn!(user = &**user, client = %host, "denied {operation:?} on {resource}");
        if is_last {
            tracing::warn!(user = &**user, "this user's further denials are only counted, for up to {PERIOD:?}");
        }
    }
}
