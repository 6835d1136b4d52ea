//! Charging one request to its client's quotas.
//!
//! As in Kafka, a request is never refused for a quota, and its response is not held back. The response says how long
//! the client should pause, and for that long nothing more is read from its connection.
//!
//! A client could escape that by connecting again. So the first requests of connections are also counted by themselves,
//! and wait for each other. They do not wait for the whole debt, which busy connections may never let fall to zero.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use daybook_auth::{Quota, Rate};
use tokio::time::Instant;

use super::Session;
use crate::metrics;

/// It costs nothing while no quota holds for the client.
#[derive(Clone, Default)]
pub(crate) struct Meter(Option<Arc<Metered>>);

struct Metered {
    session: Arc<Session>,
    rates: [Option<Rate>; Quota::ALL.len()],
}

impl Session {
    pub(crate) fn meter(self: &Arc<Self>, client_id: &str) -> Meter {
        let rates = self.shared().cluster.directory().rates(&self.user, client_id);
        Meter(rates.iter().any(Option::is_some).then(|| Arc::new(Metered { session: self.clone(), rates })))
    }

    pub(crate) fn muted_until(&self) -> Option<Instant> {
        let mut until = self.muted_until.lock().unwrap();
        until.take_if(|until| *until <= Instant::now());
        *until
    }
}

impl Meter {
    /// `amount` is in bytes, or in seconds of a thread.
    pub(crate) fn charge(&self, quota: Quota, amount: f64) {
        let Some((session, rate)) = self.rate(quota) else { return };
        let now = Instant::now();
        let delay = session.shared().buckets.lock().unwrap().take(rate, amount, now.into_std());
        if !delay.is_zero() {
            let mut muted_until = session.muted_until.lock().unwrap();
            let before = muted_until.map_or(now, |until| until.max(now));
            *muted_until = Some(before.max(now + delay));
            let added = (now + delay).saturating_duration_since(before);
            metrics::THROTTLED_SECONDS.with_label_values(&[quota.name()]).inc_by(added.as_secs_f64());
        }
    }

    /// Gives a connection's first request of `bytes` its turn among the others: how long it has to wait. If that is over
    /// `patience`, it gets none and is not counted.
    pub(crate) fn queue_newcomer(&self, quota: Quota, bytes: usize, patience: Duration) -> Option<Duration> {
        let Some((session, rate)) = self.rate(quota) else { return Some(Duration::ZERO) };
        let (rate, now) = (rate.for_newcomers(), Instant::now().into_std());
        let mut buckets = session.shared().buckets.lock().unwrap();
        let wait = Some(buckets.take(&rate, 0.0, now)).filter(|&wait| wait <= patience)?;
        buckets.take(&rate, bytes as f64, now);
        Some(wait)
    }

    /// Charges what a Fetch has been given.
    pub(crate) fn charge_fetched(&self, bytes: usize) {
        self.charge(Quota::ConsumerByteRate, bytes as f64);
        if self.0.as_ref().is_some_and(|metered| !metered.session.has_fetched.swap(true, Ordering::Relaxed)) {
            self.queue_newcomer(Quota::ConsumerByteRate, bytes, Duration::MAX);
        }
    }

    /// The most that one response should carry, or the pause after it would outlast the client's patience.
    pub(crate) fn max_fetch_bytes(&self) -> usize {
        self.rate(Quota::ConsumerByteRate).map_or(usize::MAX, |(_, rate)| rate.burst() as usize)
    }

    /// What a response says, if the connection is muted.
    pub(crate) fn throttle_ms(&self) -> Option<i32> {
        let until = self.0.as_ref()?.session.muted_until()?;
        Some(until.saturating_duration_since(Instant::now()).as_millis().try_into().unwrap_or(i32::MAX))
    }

    /// Charges the time that `work` keeps a thread.
    pub(crate) fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let began = self.rate(Quota::RequestPercentage).map(|_| Instant::now());
        let done = work();
        if let Some(began) = began {
            self.charge(Quota::RequestPercentage, began.elapsed().as_secs_f64());
        }
        done
    }

    /// The same, without the time for which it waits.
    pub(crate) fn time_polls<F: Future>(&self, mut work: Pin<&mut F>) -> impl Future<Output = F::Output> {
        poll_fn(move |context| self.time(|| work.as_mut().poll(context)))
    }

    fn rate(&self, quota: Quota) -> Option<(&Session, &Rate)> {
        let metered = self.0.as_ref()?;
        Some((&metered.session, metered.rates[quota as usize].as_ref()?))
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Meter").field(&self.0.as_ref().map(|metered| &metered.rates)).finish()
    }
}
