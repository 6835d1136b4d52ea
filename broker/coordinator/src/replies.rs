//! Answers to the requests that wait for other members of their group.

use std::collections::VecDeque;

use crate::classic::{JoinResult, SyncResult};
use crate::coordinator::Context;
use crate::outbox::Held;

/// Stands for a request that waits for other members. Each ticket gets exactly one [`Reply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

#[derive(Debug)]
pub enum Reply {
    Join(Ticket, Held<JoinResult>),
    Sync(Ticket, Held<SyncResult>),
}

#[derive(Default)]
pub(crate) struct Replies {
    ready: VecDeque<Reply>,
    tickets: u64,
}

impl Replies {
    pub(crate) fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    pub(crate) fn push(&mut self, reply: Reply) {
        self.ready.push_back(reply);
    }

    pub(crate) fn pop(&mut self) -> Option<Reply> {
        self.ready.pop_front()
    }
}

impl Context<'_> {
    pub(crate) fn answer_join(&mut self, ticket: Ticket, result: JoinResult) {
        self.replies.push(Reply::Join(ticket, self.outbox.hold(result)));
    }

    pub(crate) fn answer_sync(&mut self, ticket: Ticket, result: SyncResult) {
        self.replies.push(Reply::Sync(ticket, self.outbox.hold(result)));
    }
}
