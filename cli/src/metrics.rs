//! Whether the metadata store answers, and whether it is frozen. A scrape asks it, so the figures are never left over.

use std::sync::Mutex;

use daybook_ledger::era;
use daybook_metadata::SharedStore;
use daybook_service::Parts;
use daybook_service::metrics::{self, Asking, Page, Source};
use tokio::time::{Instant, timeout_at};

struct Metadata {
    store: SharedStore,
    seen: Mutex<Seen>,
}

#[derive(Clone, Copy)]
struct Seen {
    reachable: bool,
    /// As of the last answer.
    frozen: bool,
}

/// For a store that has just answered.
pub(crate) fn publish(store: &SharedStore, parts: &mut Parts) {
    let seen = Mutex::new(Seen { reachable: true, frozen: false });
    let published = metrics::publish(Metadata { store: store.clone(), seen });
    parts.push("the metrics of metadata", async { drop(published) });
}

impl Source for Metadata {
    fn ask(&self, deadline: Instant) -> Asking<'_> {
        Box::pin(async move {
            let answer = timeout_at(deadline, era::read(&*self.store)).await;
            let mut seen = self.seen.lock().unwrap();
            *seen = match answer {
                Ok(Ok(known)) => Seen { reachable: true, frozen: known.era.frozen.is_some() },
                Ok(Err(_)) | Err(_) => Seen { reachable: false, ..*seen },
            };
        })
    }

    fn write(&self, page: &mut Page) {
        let Seen { reachable, frozen } = *self.seen.lock().unwrap();
        page.gauge("daybook_metadata_reachable", "1 if the metadata store answers.").set(u8::from(reachable));
        page.gauge("daybook_metadata_frozen", "1 while metadata waits for a restore.").set(u8::from(frozen));
    }
}
