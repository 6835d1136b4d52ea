//! Just enough of Kafka's protocol: one old version of each request, for one topic.

mod fetch;
mod produce;
mod setup;

use bytes::{Buf, BufMut, Bytes};

pub(crate) use fetch::fetch;
pub(crate) use produce::produce;
pub(crate) use setup::{api_versions, create_topic, delete_topic, init_producer_id, list_offsets, metadata};

pub(crate) mod key {
    pub(crate) const PRODUCE: i16 = 0;
    pub(crate) const FETCH: i16 = 1;
    pub(crate) const LIST_OFFSETS: i16 = 2;
    pub(crate) const METADATA: i16 = 3;
    pub(crate) const API_VERSIONS: i16 = 18;
    pub(crate) const CREATE_TOPICS: i16 = 19;
    pub(crate) const DELETE_TOPICS: i16 = 20;
    pub(crate) const INIT_PRODUCER_ID: i16 = 22;
}

const NO_ERROR: i16 = 0;
const NO_THROTTLE: i32 = 0;
const NO_TIMESTAMP: i64 = -1;
/// The offset with which a batch begins.
const OFFSET_BYTES: usize = 8;

pub(crate) fn string(from: &mut Bytes) -> Bytes {
    let length = from.get_i16().max(0);
    from.split_to(length as usize)
}

fn put_string(to: &mut Vec<u8>, text: &[u8]) {
    to.put_i16(text.len() as i16);
    to.put_slice(text);
}

/// Reads the start of a list of one topic, and starts the response's list likewise.
fn echo_topic(request: &mut Bytes, out: &mut Vec<u8>) -> Bytes {
    assert_eq!(request.get_i32(), 1, "a request must name one topic");
    let name = string(request);
    out.put_i32(1);
    put_string(out, &name);
    name
}
