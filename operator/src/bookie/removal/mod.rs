//! Taking bookies out of a pool, and giving one new volumes.
//!
//! - A volume is known by the id that the bookie on it gave, which is noted on its claims. An ordinal says only which
//!   bookie is to go.
//! - A claim that has a volume is deleted only when no record names that id: it is drained, or a person has named it
//!   and it is retired. Every other id must then be accounted for, since a bookie can change its id as it starts.
//! - A bookie is retired only when it has stopped. One that runs would come back under a new id, on the same volumes.
//! - All progress lies in the claims and in the bookies' metadata, and a pass takes one step for each bookie. So an
//!   operator that is killed loses nothing.

mod calls;
mod observed;
mod place;
mod plan;
mod report;
mod shares;
#[cfg(test)]
mod tests;

pub(super) use calls::{Call, make_calls};
pub(super) use observed::Observed;
pub(super) use plan::{Removal, plan};
pub(super) use report::replace_command;
pub(super) use shares::{Shares, shares};
