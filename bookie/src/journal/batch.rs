//! Work for a journal, with what is to be said once it is durable.

use std::sync::Arc;

use daybook_ledger::protocol::{Refusal, Response};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::format::group::Record;
use crate::outbox::Outbox;

/// All that one frame brought for one journal. It is committed whole, after every batch before it.
pub(crate) struct Batch {
    pub(crate) records: Vec<Record>,
    pub(crate) reply: Reply,
}

pub(crate) enum Reply {
    Connection {
        outbox: Arc<Outbox>,
        responses: Vec<Response>,
        /// The batch's share of the memory between sockets and journals.
        _memory: Arc<OwnedSemaphorePermit>,
    },
    /// Dropped unanswered if the journal has failed.
    Waiter(oneshot::Sender<()>),
}

impl Batch {
    pub(super) fn bytes(&self) -> usize {
        self.records.iter().map(Record::encoded_length).sum()
    }

    /// Answers and empties a group that has been synced.
    pub(super) fn confirm(group: &mut Vec<Self>) {
        // Nobody is woken until all is posted, so that a connection sends one frame for the group. And freeing the
        // payloads can wait until the answers are on their way.
        for batch in group.iter_mut() {
            if let Reply::Connection { outbox, responses, .. } = &mut batch.reply {
                outbox.post(responses);
            }
        }
        for batch in group.iter() {
            if let Reply::Connection { outbox, .. } = &batch.reply {
                outbox.wake();
            }
        }
        for batch in group.drain(..) {
            if let Reply::Waiter(waiter) = batch.reply {
                let _ = waiter.send(());
            }
        }
    }

    /// Takes back every promise that the batch was to make.
    pub(super) fn refuse(self) {
        let Reply::Connection { outbox, responses, .. } = self.reply else { return };
        let refuse = |response| match response {
            Response::Synced { ledger, .. } | Response::Rejected { ledger, .. } => {
                Response::Rejected { ledger, refusal: Refusal::Unwritable }
            }
            Response::Answer(call, _) => Response::Answer(call, Err(Refusal::Unwritable)),
        };
        outbox.post(&mut responses.into_iter().map(refuse).collect());
        outbox.wake();
    }
}
