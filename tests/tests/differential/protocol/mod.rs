//! Kafka's protocol as trees of JSON values, laid out by the schemas in Kafka's own jar.
//!
//! Daybook's message codecs play no part, so a mistake in them cannot cancel itself out. Every field of a response is
//! in its tree, so none can be left out of a comparison by oversight.

mod batches;
mod read;
mod schema;
mod write;

pub(crate) use batches::FAULTS;
pub(crate) use schema::{Api, Protocol};

/// The UUID that stands for none. In a tree, a UUID is 32 hexadecimal digits.
pub(crate) const NO_UUID: &str = "00000000000000000000000000000000";
