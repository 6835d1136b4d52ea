//! What `/metrics` serves: the counters of Prometheus's default registry, and what each [`Source`] says at the time.
//!
//! A series that names something which can go, such as a topic, belongs in a source. It is then written from the state
//! itself, so it cannot outlive that, and costs nothing between scrapes.

mod page;
mod process;
mod scraper;
#[cfg(test)]
mod tests;

use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};

use prometheus::TextEncoder;
use tokio::time::Instant;

pub use self::page::{Family, Page};
pub(crate) use self::scraper::Scraper;

static SOURCES: Mutex<Vec<Weak<dyn Source>>> = Mutex::new(Vec::new());

pub type Asking<'a> = Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

pub trait Source: Send + Sync + 'static {
    /// Learns what only other servers know, and is done by `deadline`. Pages in quick succession share one call.
    fn ask(&self, _deadline: Instant) -> Asking<'_> {
        Box::pin(async {})
    }

    /// Writes from memory.
    fn write(&self, page: &mut Page);
}

/// Dropping it takes the source off `/metrics`.
pub struct Published {
    _source: Arc<dyn Source>,
}

pub fn publish(source: impl Source) -> Published {
    let source: Arc<dyn Source> = Arc::new(source);
    let mut sources = SOURCES.lock().unwrap();
    sources.retain(|source| source.strong_count() > 0);
    sources.push(Arc::downgrade(&source));
    Published { _source: source }
}

pub(crate) fn sources() -> Vec<Arc<dyn Source>> {
    SOURCES.lock().unwrap().iter().filter_map(Weak::upgrade).collect()
}

fn render(sources: &[Arc<dyn Source>]) -> String {
    let registered = TextEncoder::new().encode_to_string(&prometheus::gather());
    let mut page = Page(registered.expect("gathered families have names and samples"));
    process::write(&mut page);
    sources.iter().for_each(|source| source.write(&mut page));
    page.0
}
