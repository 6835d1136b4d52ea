//! Makes pages for callers, who may be anybody. Neither their number nor their pace raises the cost past a bound.
//!
//! - One page is made at a time, for all who are waiting, and a rest follows it.
//! - Other servers are asked at most once in [`ASKING_REST`].
//! - At most [`MAX_PAGES`] are in memory, however slowly they are read.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, SizeHint};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep};

use super::{Source, render};

/// How long a page waits for other servers.
const ASKING_LIMIT: Duration = Duration::from_secs(2);
pub(super) const ASKING_REST: Duration = Duration::from_secs(2);
/// The rest after a page is this many times what it took, so scrapes get at most a fifth of one core.
const REST_FACTOR: u32 = 4;
/// A page that took long may only have waited for a core.
const MAX_REST: Duration = Duration::from_secs(2);
pub(super) const MAX_PAGES: usize = 4;
/// After this long a page that is still being read may be dropped for a new one. It is Prometheus's default timeout.
pub(super) const READING_LIMIT: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 32 << 10;
/// Further callers wait for a later page.
const MAX_WAITING: usize = 512;

#[derive(Clone)]
pub(crate) struct Scraper(mpsc::Sender<oneshot::Sender<Reading>>);

/// One caller's way through a page, which it does not keep alive.
pub(crate) struct Reading {
    page: Weak<String>,
    sent: usize,
    length: usize,
}

impl Scraper {
    /// The future does the work, so a caller that hangs up cannot make it start over.
    pub(crate) fn new(sources: impl Fn() -> Vec<Arc<dyn Source>>) -> (Self, impl Future<Output = Infallible>) {
        let (sender, callers) = mpsc::channel(MAX_WAITING);
        (Self(sender), serve(callers, sources))
    }

    /// `None` if the process is stopping.
    pub(crate) async fn scrape(&self) -> Option<Reading> {
        let (reply, replied) = oneshot::channel();
        self.0.send(reply).await.ok()?;
        replied.await.ok()
    }
}

async fn serve(
    mut callers: mpsc::Receiver<oneshot::Sender<Reading>>,
    sources: impl Fn() -> Vec<Arc<dyn Source>>,
) -> Infallible {
    let mut pages: Vec<(Instant, Arc<String>)> = Vec::new();
    let mut next_asking = Instant::now();
    while let Some(first) = callers.recv().await {
        let sources = sources();
        if Instant::now() >= next_asking {
            ask(&sources).await;
            next_asking = Instant::now() + ASKING_REST;
        }
        let others = std::iter::from_fn(|| callers.try_recv().ok()).take(MAX_WAITING);
        let waiting: Vec<_> = std::iter::once(first).chain(others).collect();

        let began = Instant::now();
        pages.retain(|(made, page)| Arc::weak_count(page) > 0 && began - *made < READING_LIMIT);
        // Otherwise slow readers hold every place, and the latest page must do.
        if pages.len() < MAX_PAGES {
            let Ok(page) = spawn_blocking(move || render(&sources)).await else { continue };
            pages.push((Instant::now(), Arc::new(page)));
        }
        let (_, page) = pages.last().expect("there is a new page, or no room for one");
        for caller in waiting {
            _ = caller.send(Reading { page: Arc::downgrade(page), sent: 0, length: page.len() });
        }
        sleep(MAX_REST.min(began.elapsed() * REST_FACTOR)).await;
    }
    std::future::pending().await
}

async fn ask(sources: &[Arc<dyn Source>]) {
    let deadline = Instant::now() + ASKING_LIMIT;
    let mut asking: JoinSet<_> = sources.iter().cloned().map(|it| async move { it.ask(deadline).await }).collect();
    while asking.join_next().await.is_some() {}
}

impl Reading {
    pub(super) fn next_chunk(&mut self) -> Option<io::Result<Bytes>> {
        let range = self.sent..self.length.min(self.sent + CHUNK_BYTES);
        if range.is_empty() {
            return None;
        }
        self.sent = range.end;
        let page = self.page.upgrade().ok_or_else(|| io::Error::other("the metrics were read too slowly"));
        Some(page.map(|page| Bytes::copy_from_slice(&page.as_bytes()[range])))
    }
}

impl Body for Reading {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready(self.next_chunk().map(|chunk| chunk.map(Frame::data)))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact((self.length - self.sent) as u64)
    }
}
