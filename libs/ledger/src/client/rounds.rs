//! Questions to the metadata store that many logs ask at once, answered in shared rounds.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use daybook_metadata::{Error, Guard, MAX_TXN_OPS, Outcome, Store, Txn};
use futures_util::future::join_all;
use tokio::sync::oneshot;

use crate::era::{self, Known};

type Waiter = (Guard, oneshot::Sender<Result<bool, Error>>);

#[derive(Default)]
pub(crate) struct Rounds {
    waiting: Mutex<Vec<Waiter>>,
    /// Held by the caller that is asking for all.
    asking: tokio::sync::Mutex<()>,
    era: tokio::sync::Mutex<Option<Result<Known, Error>>>,
    era_reads: AtomicU64,
}

impl Rounds {
    /// True only if `guard` held at some moment during the call. False proves nothing, since guards are tried together.
    pub(crate) async fn holds(&self, store: &dyn Store, guard: Guard) -> Result<bool, Error> {
        let (answer, mut answered) = oneshot::channel();
        self.waiting.lock().unwrap().push((guard, answer));
        let _asking = tokio::select! {
            biased;
            // The caller that took this question may have given up.
            answer = &mut answered => return answer.unwrap_or(Ok(false)),
            asking = self.asking.lock() => asking,
        };
        let mut waiting = std::mem::take(&mut *self.waiting.lock().unwrap()).into_iter().peekable();
        let mut rounds = Vec::new();
        while waiting.peek().is_some() {
            let (guards, answers): (Vec<_>, Vec<_>) = waiting.by_ref().take(MAX_TXN_OPS).unzip();
            rounds.push(async move {
                let outcome = store.transact(&Txn { guards, writes: Vec::new() }).await;
                let held = outcome.map(|outcome| outcome != Outcome::Refused);
                answers.into_iter().for_each(|answer| drop(answer.send(held.clone())));
            });
        }
        join_all(rounds).await;
        answered.await.unwrap_or(Ok(false))
    }

    /// The era, by a read that ended during the call. Whatever relies on it must be guarded by it.
    pub(crate) async fn era(&self, store: &dyn Store) -> Result<Known, Error> {
        let reads_before = self.era_reads.load(Relaxed);
        let mut latest = self.era.lock().await;
        if let Some(read) = latest.as_ref().filter(|_| self.era_reads.load(Relaxed) > reads_before) {
            return read.clone();
        }
        let read = era::read(store).await;
        self.era_reads.fetch_add(1, Relaxed);
        latest.insert(read).clone()
    }
}
