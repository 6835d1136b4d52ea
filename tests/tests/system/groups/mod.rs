//! The group APIs, request by request. The rules themselves are tested in `daybook-coordinator`.

mod consumers;
mod moves;
mod offsets;
mod pending_offsets;
mod rebalances;
mod removal;
pub(crate) mod requests;
mod versions;
