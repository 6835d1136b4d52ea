//! Writing one ledger to take the place of several closed ones, with the same positions and less in them.
//!
//! The output has a record from before its first byte, but is no part of the log until [the swap](super::swap). Nothing
//! depends on it till then, so it is never recovered: after any trouble it is deleted, by this owner or the next.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout};

use super::note::{self, Description};
use super::swap::{Errand, Finished, Opened};
use super::writer::{Draft, Writer};
use super::{Log, Machine, Segment};
use crate::client::Sink;
use crate::entry::{MAX_PAYLOAD_BYTES, Payload};
use crate::ids::{BookieId, EntryId, LedgerId, Position, Stamp};
use crate::protocol::Refusal;
use crate::record::Rewritten;

/// The most ledgers that one output replaces, which keeps the swap to one transaction.
pub const MAX_REWRITTEN: usize = 32;
/// After sending this much it waits for the members, so that it neither fills memory nor crowds out appends.
const WINDOW_BYTES: usize = 4 << 20;
/// A member that takes longer than this over a window is left behind, and repair completes its copy.
const MEMBER_PATIENCE: Duration = Duration::from_secs(2);
const QUORUM_PATIENCE: Duration = Duration::from_secs(10);

/// The log is as it was, unless it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RewriteError {
    #[error("the log is no longer owned here")]
    Ended,
    #[error("the ledgers to be replaced, or their replacement, have changed meanwhile")]
    Overtaken,
    #[error("too few bookies are writable")]
    TooFewBookies,
    #[error("too few bookies have synced the new ledger in time")]
    Stalled,
}

/// Dropping it abandons the output.
pub struct Rewrite<'a, M: Machine> {
    log: &'a Log<M>,
    inputs: Vec<Segment>,
    description: Description,
    output: Arc<Output>,
    unsettled_bytes: usize,
    /// The driver deletes an unlinked output once this is gone.
    wanted: Option<Arc<()>>,
}

struct Output {
    writer: Mutex<Writer>,
    heard: Notify,
}

impl<M: Machine> Log<M> {
    /// `inputs` must be adjacent, and among those that were [rewritable](super::Locked::rewritable).
    pub async fn rewrite(&self, inputs: &[Segment]) -> Result<Rewrite<'_, M>, RewriteError> {
        assert!((1..=MAX_REWRITTEN).contains(&inputs.len()), "{} ledgers cannot be rewritten as one", inputs.len());
        let wanted = Arc::new(());
        let open = |reply| Errand::Open { inputs: inputs.to_vec(), wanted: Arc::downgrade(&wanted), reply };
        let Opened { ledger, ensemble, need, previous } = self.ask_driver(open).await?;

        let (client, name) = (&self.shared.client, self.shared.identity.name.clone());
        let description = Description { name, key: ledger.key.clone(), record: ledger.record.clone(), previous };
        let output = Arc::new_cyclic(|sink: &Weak<Output>| {
            let route = client.0.pool.route(ledger.id, sink.clone());
            let writer = Writer::new(client.clone(), need, ledger, ensemble, route, Instant::now());
            Output { writer: Mutex::new(writer), heard: Notify::new() }
        });
        let (inputs, wanted) = (inputs.to_vec(), Some(wanted));
        let rewrite = Rewrite { log: self, inputs, description, output, unsettled_bytes: 0, wanted };
        rewrite.describe();
        Ok(rewrite)
    }

    async fn ask_driver<T>(
        &self,
        errand: impl FnOnce(oneshot::Sender<Result<T, RewriteError>>) -> Errand,
    ) -> Result<T, RewriteError> {
        let (reply, answer) = oneshot::channel();
        self.readable().map_err(|_| RewriteError::Ended)?.errands.push_back(errand(reply));
        self.shared.steer.notify_one();
        answer.await.map_err(|_| RewriteError::Ended)?
    }
}

impl<M: Machine> Rewrite<'_, M> {
    /// Adds an entry that covers all positions from where the last one ended up to `end`.
    pub async fn append(&mut self, payload: Payload, end: Position, stamp: Stamp) -> Result<(), RewriteError> {
        let start = self.reached();
        assert!(start < end && end <= self.end() && (1..=MAX_PAYLOAD_BYTES).contains(&payload.len()));
        self.send(Draft::new(payload, end.0 - start.0, stamp)).await
    }

    /// Adds a note, at the position where the last entry ended.
    pub async fn note(&mut self, state: Bytes) -> Result<(), RewriteError> {
        self.send(Draft::new(note::encode(None, state), 0, Stamp::NONE)).await
    }

    /// Puts the output in its inputs' place. If this is cancelled, that may still happen.
    ///
    /// # Panics
    ///
    /// If the entries stop short of the inputs' last, which would let a reader wait for positions that never come.
    pub async fn swap(mut self, rewritten: Rewritten) -> Result<(), RewriteError> {
        let last_filled = self.inputs.iter().rfind(|input| input.first < input.extent.end);
        assert!(last_filled.is_none_or(|input| input.extent.end == self.reached()), "an output ends with its inputs");
        // A restore knows a whole output by this closing note.
        self.describe();
        self.settle().await?;
        let finished = {
            let writer = self.output.writer.lock().unwrap();
            let (output, extent) = (writer.ledger.id, writer.committed);
            let complete = writer.holders_of(extent.note).collect();
            Finished { inputs: std::mem::take(&mut self.inputs), output, extent, complete, rewritten }
        };
        self.log.ask_driver(|reply| Errand::Swap { finished, reply }).await
    }

    fn reached(&self) -> Position {
        self.output.writer.lock().unwrap().sent.end
    }

    fn end(&self) -> Position {
        self.inputs[self.inputs.len() - 1].extent.end
    }

    fn describe(&self) {
        let payload = note::encode(Some(&self.description), Bytes::new());
        self.output.writer.lock().unwrap().send(Draft::new(payload, 0, Stamp::NONE));
    }

    async fn send(&mut self, draft: Draft) -> Result<(), RewriteError> {
        self.unsettled_bytes += draft.payload.len();
        self.output.writer.lock().unwrap().send(draft);
        if self.unsettled_bytes >= WINDOW_BYTES { self.settle().await } else { Ok(()) }
    }

    /// Waits until all that was sent is committed. Nothing is ever sent again: it is simpler to start afresh.
    async fn settle(&mut self) -> Result<(), RewriteError> {
        self.unsettled_bytes = 0;
        let settled = async {
            if timeout(MEMBER_PATIENCE, self.output.until(Writer::is_settled)).await.is_err() {
                let committed = self.output.until(|writer| writer.committed == writer.sent);
                timeout(QUORUM_PATIENCE, committed).await.map_err(|_| RewriteError::Stalled)?;
                self.output.writer.lock().unwrap().leave_laggards();
            }
            Ok(())
        };
        tokio::select! {
            biased;
            () = self.log.ended() => Err(RewriteError::Ended),
            outcome = settled => outcome,
        }
    }
}

impl<M: Machine> Drop for Rewrite<'_, M> {
    fn drop(&mut self) {
        self.wanted.take();
        self.log.shared.steer.notify_one();
    }
}

impl Output {
    async fn until(&self, holds: impl Fn(&Writer) -> bool) {
        while !holds(&self.writer.lock().unwrap()) {
            self.heard.notified().await;
        }
    }
}

impl Sink for Output {
    fn synced(&self, _: LedgerId, from: BookieId, entries: EntryId) {
        self.writer.lock().unwrap().synced(from, entries, |_| {});
        self.heard.notify_one();
    }

    fn rejected(&self, _: LedgerId, from: BookieId, refusal: Refusal) {
        self.writer.lock().unwrap().rejected(from, refusal);
        self.heard.notify_one();
    }
}
