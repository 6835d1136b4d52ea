//! Kafka's protocol as bytes: frames, messages, record batches and their compression. No I/O.
//!
//! - Nothing reserves memory because its input claims a size, and bad input is a typed error, never a panic.
//! - Records are checked where they lie in the request, and large ones reach a Fetch response without a copy.
//! - This is the only crate that instantiates `kafka-protocol`'s codecs, which are slow to compile.
//!
//! This crate is internal to Daybook and offers no stable Rust API.

mod batch;
mod fetched;
mod frame;
mod guard;
mod message;
mod varint;

pub use batch::{
    Batch, BatchBuilder, BatchError, Codec, Filter, HEAD_BYTES, Header, Levels, MAX_EXPANDED_BYTES, Marker,
    MarkerEpoch, NO_TIMESTAMP, Outcome, Record, Records, Rules, Stamped, TimestampType,
};
pub use fetched::{AbortedTransaction, Fetched, FetchedPartition, FetchedTopic};
pub use frame::Frame;
pub use guard::MAX_REQUEST_FIELDS;
pub use kafka_protocol::ResponseError;
pub use kafka_protocol::messages::{self, ApiKey};
pub use kafka_protocol::protocol::StrBytes;
pub use message::{APIS, Request, RequestHead, Response, WireError};
