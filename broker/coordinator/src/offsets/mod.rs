//! Groups' offsets: committing them, alone or in a transaction, fetching them, and letting them go. They do not depend
//! on how a group manages its members.
//!
//! - Of two commits for one partition, the one whose record is later in the log wins, whenever their markers come. That
//!   is the one that compaction keeps, so memory, the log and the compacted log all agree.
//! - For the same reason a tombstone deletes the pending commits before it, and their markers do not bring them back.
//! - The partition takes whatever is written here, so every check of a producer is made here, before memory changes.

mod commit;
mod fetch;
mod producers;
mod removal;
mod store;

use std::sync::Arc;

use uuid::Uuid;

pub use self::commit::{CommitRequest, CommitResult, PartitionCommit};
pub use self::fetch::{FetchRequest, Fetched, Offsets};
pub use self::producers::Guard;
pub(crate) use self::producers::Producers;
pub use self::removal::Sweep;
pub(crate) use self::store::{GroupOffsets, OffsetValue};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    /// The topic that bore the name at the time. The offset means nothing in a later topic of that name.
    pub topic_id: Uuid,
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: Arc<str>,
}
