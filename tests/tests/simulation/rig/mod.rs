//! A cluster in one thread, with the means to break it and to see what it does.

pub(crate) mod bare;
mod broker;
pub(crate) mod model;
mod network;
mod observer;
mod runtime;
mod store;
mod trace;
mod wiretap;
mod world;

use std::time::Duration;

pub(crate) use broker::{AMPLE, Broker, EAGER, append, batch, config, values};
pub(crate) use network::{Network, Path};
pub(crate) use observer::Observer;
pub(crate) use runtime::{attempt, simulate};
pub(crate) use store::{FlakyStore, Mishap};
pub(crate) use trace::{Sight, Trace};
pub(crate) use world::World;

pub(crate) async fn pass(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if holds().await {
            return;
        }
        pass(50).await;
    }
    panic!("never: {what}");
}

/// The future's output, if it comes within that time. If not, the future is left as it is.
pub(crate) async fn within<F: Future + Unpin>(milliseconds: u64, future: &mut F) -> Option<F::Output> {
    tokio::time::timeout(Duration::from_millis(milliseconds), future).await.ok()
}
