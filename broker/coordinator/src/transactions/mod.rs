//! The transaction coordinator: the transactional ids of one partition of `__transaction_state`.
//!
//! Requests and the time go in. Records to write, markers to send and the next deadline come out. As for groups,
//! memory runs ahead of the log, and nothing is ever undone.
//!
//! - An outcome is decided by one record. Its [`Markers`] are [`Held`](crate::Held) behind that record, so no
//!   partition hears of an outcome that a later coordinator could reverse.
//! - From that record until every marker is written, the id changes in no other way.
//! - The records hold all that an answer depends on, so a request that is retried after a move is judged as before.
//! - The highest epoch is never given to a producer. It is kept for fencing the one that has the epoch before it.

mod coordinator;
mod end;
mod init;
mod loader;
mod record;
mod transaction;

pub use coordinator::{Config, Coordinator, Markers, Step};
pub use end::EndRequest;
pub use init::InitRequest;
pub use loader::Loader;
pub use transaction::{Partitions, State, Transaction, Version};

pub use crate::ids::TransactionalId;
