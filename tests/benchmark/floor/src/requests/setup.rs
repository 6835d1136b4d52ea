//! What a client asks before it produces and fetches.

use bytes::{Buf, BufMut, Bytes};

use super::{NO_ERROR, NO_THROTTLE, NO_TIMESTAMP, echo_topic, key, put_string};
use crate::broker::{Partition, State};

const NODE: i32 = 0;
const UNSUPPORTED_VERSION: i16 = 35;

/// franz-go keeps several requests in flight only from version 4 of Produce.
const VERSIONS: [(i16, i16); 8] = [
    (key::PRODUCE, 4),
    (key::FETCH, 4),
    (key::LIST_OFFSETS, 1),
    (key::METADATA, 1),
    (key::API_VERSIONS, 0),
    (key::CREATE_TOPICS, 0),
    (key::DELETE_TOPICS, 0),
    (key::INIT_PRODUCER_ID, 0),
];

pub(crate) fn api_versions(version: i16, out: &mut Vec<u8>) {
    out.put_i16(if version == 0 { NO_ERROR } else { UNSUPPORTED_VERSION });
    out.put_i32(VERSIONS.len() as i32);
    for (key, newest) in VERSIONS {
        out.put_i16(key);
        out.put_i16(0);
        out.put_i16(newest);
    }
}

pub(crate) fn metadata(state: &State, port: u16, out: &mut Vec<u8>) {
    out.put_i32(1); // Brokers.
    out.put_i32(NODE);
    put_string(out, b"127.0.0.1");
    out.put_i32(port.into());
    out.put_i16(-1); // No rack.
    out.put_i32(NODE); // The controller.
    out.put_i32(state.topic.is_some().into());
    let Some(name) = &state.topic else { return };
    out.put_i16(NO_ERROR);
    put_string(out, name);
    out.put_u8(0); // Not internal.
    out.put_i32(state.partitions.len() as i32);
    for partition in 0..state.partitions.len() as i32 {
        out.put_i16(NO_ERROR);
        // The leader, then lists of one replica and of one in sync.
        for word in [partition, NODE, 1, NODE, 1, NODE] {
            out.put_i32(word);
        }
    }
}

/// It is asked only about a new topic.
pub(crate) fn list_offsets(mut request: Bytes, out: &mut Vec<u8>) {
    let _replica = request.get_i32();
    echo_topic(&mut request, out);
    let count = request.get_i32();
    out.put_i32(count);
    for _ in 0..count {
        let (partition, _timestamp) = (request.get_i32(), request.get_i64());
        out.put_i32(partition);
        out.put_i16(NO_ERROR);
        out.put_i64(NO_TIMESTAMP);
        out.put_i64(0);
    }
}

pub(crate) fn create_topic(state: &mut State, mut request: Bytes, out: &mut Vec<u8>) {
    state.topic = Some(echo_topic(&mut request, out));
    state.partitions = vec![Partition::default(); request.get_i32() as usize];
    out.put_i16(NO_ERROR);
}

pub(crate) fn delete_topic(state: &mut State, mut request: Bytes, out: &mut Vec<u8>) {
    echo_topic(&mut request, out);
    state.topic = None;
    state.partitions.clear();
    out.put_i16(NO_ERROR);
}

pub(crate) fn init_producer_id(out: &mut Vec<u8>) {
    out.put_i32(NO_THROTTLE);
    out.put_i16(NO_ERROR);
    out.put_i64(1); // The id.
    out.put_i16(0); // Its epoch.
}
