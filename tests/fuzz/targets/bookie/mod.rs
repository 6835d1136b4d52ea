//! The bookie's protocol and files. A real bookie on a simulated disk reads them, so what a parser lets through is used.

pub(super) mod index;
pub(super) mod journal;
mod machine;
pub(super) mod protocol;
mod sums;
