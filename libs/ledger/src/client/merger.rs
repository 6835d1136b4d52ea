//! Transactions that many logs make at once, sent as one.
//!
//! A merged transaction has every guard of every part, so it does nothing that the parts would not have done one by one.
//! They then share a revision, which is why one that creates a record, and so a ledger id, must go alone.

use daybook_metadata::{Error, MAX_TXN_OPS, Outcome, SharedStore, Store, Txn};
use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

const MAX_PARTS: usize = 1024;

type Part = (Txn, oneshot::Sender<Result<Outcome, Error>>);

pub(crate) struct Merger {
    /// Each log waits for its outcome before it sends again, which bounds this.
    parts: mpsc::UnboundedSender<Part>,
    _sending: AbortOnDropHandle<()>,
}

impl Merger {
    pub(super) fn start(store: SharedStore) -> Self {
        let (parts, waiting) = mpsc::unbounded_channel();
        Self { parts, _sending: AbortOnDropHandle::new(tokio::spawn(send_in_rounds(store, waiting))) }
    }

    pub(crate) async fn transact(&self, txn: &Txn) -> Result<Outcome, Error> {
        let (answer, answered) = oneshot::channel();
        let _ = self.parts.send((txn.clone(), answer));
        answered.await.map_err(|_| Error::OutcomeUnknown("the process is stopping".into()))?
    }
}

async fn send_in_rounds(store: SharedStore, mut waiting: mpsc::UnboundedReceiver<Part>) {
    let mut round = Vec::new();
    while waiting.recv_many(&mut round, MAX_PARTS).await > 0 {
        let (mut groups, mut room) = (Vec::<Vec<Part>>::new(), 0);
        for part in round.drain(..).filter(|(_, answer)| !answer.is_closed()) {
            let size = part.0.guards.len().max(part.0.writes.len());
            match groups.last_mut().filter(|_| size <= room) {
                Some(group) => group.push(part),
                None => {
                    groups.push(vec![part]);
                    room = MAX_TXN_OPS;
                }
            }
            room = room.saturating_sub(size);
        }
        join_all(groups.into_iter().map(|group| send(&*store, group))).await;
    }
}

async fn send(store: &dyn Store, group: Vec<Part>) {
    let guards = group.iter().flat_map(|(txn, _)| txn.guards.clone()).collect();
    let writes = group.iter().flat_map(|(txn, _)| txn.writes.clone()).collect();
    match store.transact(&Txn { guards, writes }).await {
        // That may be the fault of any one part, and must not hold up the rest.
        Ok(Outcome::Refused) | Err(Error::Invalid(_)) if group.len() > 1 => {
            join_all(group.into_iter().map(async |(txn, answer)| answer.send(store.transact(&txn).await))).await;
        }
        outcome => group.into_iter().for_each(|(_, answer)| drop(answer.send(outcome.clone()))),
    }
}
