//! Reads of the metadata store that many logs make at once, in shared calls.
//!
//! A call takes only what was waiting before it began, so each read is as fresh as one made alone.

use daybook_metadata::{Error, KeyRange, MAX_TXN_OPS, Page, SharedStore, Store};
use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

/// The most items in a page, which keeps the answer to a full call within a few megabytes.
const PAGE_ITEMS: usize = 64;
const MAX_QUESTIONS: usize = 1024;

type Question = (Vec<KeyRange>, oneshot::Sender<Result<Vec<Page>, Error>>);

pub(crate) struct Rounds {
    /// Each log waits for its answer before it asks again, which bounds this.
    questions: mpsc::UnboundedSender<Question>,
    _asking: AbortOnDropHandle<()>,
}

impl Rounds {
    pub(super) fn start(store: SharedStore) -> Self {
        let (questions, waiting) = mpsc::unbounded_channel();
        Self { questions, _asking: AbortOnDropHandle::new(tokio::spawn(ask_in_rounds(store, waiting))) }
    }

    /// The first page of each range, all as of one revision.
    pub(crate) async fn read<const N: usize>(&self, ranges: [KeyRange; N]) -> Result<[Page; N], Error> {
        let (answer, answered) = oneshot::channel();
        let _ = self.questions.send((ranges.into(), answer));
        let pages = answered.await.map_err(|_| Error::Unavailable("the process is stopping".into()))??;
        Ok(pages.try_into().expect("each range has a page"))
    }
}

async fn ask_in_rounds(store: SharedStore, mut waiting: mpsc::UnboundedReceiver<Question>) {
    let mut round = Vec::new();
    while waiting.recv_many(&mut round, MAX_QUESTIONS).await > 0 {
        round.retain(|(_, answer)| !answer.is_closed());
        let each_call = MAX_TXN_OPS / round.iter().map(|(ranges, _)| ranges.len()).max().unwrap_or(1);
        let calls =
            std::iter::from_fn(|| (!round.is_empty()).then(|| round.split_off(round.len().saturating_sub(each_call))));
        join_all(calls.map(|questions| call(&*store, questions))).await;
    }
}

async fn call(store: &dyn Store, questions: Vec<Question>) {
    let ranges: Vec<_> = questions.iter().flat_map(|(ranges, _)| ranges.iter().cloned()).collect();
    let mut pages = store.ranges(&ranges, PAGE_ITEMS).await.map(Vec::into_iter);
    for (ranges, answer) in questions {
        let own = pages.as_mut().map(|pages| pages.take(ranges.len()).collect());
        let _ = answer.send(own.map_err(|error| error.clone()));
    }
}
