//! The response to a Fetch, encoded here because `kafka-protocol` wants each partition's batches copied into one piece.

use bytes::{BufMut, BytesMut};
use kafka_protocol::messages::fetch_response::{LeaderIdAndEpoch, NodeEndpoint};
use kafka_protocol::messages::{ApiKey, TopicName};
use uuid::Uuid;

use crate::frame::{Frame, FrameBuilder};
use crate::message::{self, Response, WireError};
use crate::{Batch, varint};

const DIVERGING_EPOCH_TAG: u8 = 0;
const CURRENT_LEADER_TAG: u8 = 1;
const NODE_ENDPOINTS_TAG: u8 = 0;

/// Fields that the version lacks are left out.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    pub throttle_time_ms: i32,
    pub error_code: i16,
    pub session_id: i32,
    pub topics: Vec<FetchedTopic>,
    /// The brokers that `current_leader` names.
    pub node_endpoints: Vec<NodeEndpoint>,
}

#[derive(Clone, Debug, Default)]
pub struct FetchedTopic {
    pub name: TopicName,
    pub id: Uuid,
    pub partitions: Vec<FetchedPartition>,
}

#[derive(Clone, Debug, Default)]
pub struct FetchedPartition {
    pub index: i32,
    pub error_code: i16,
    pub high_watermark: i64,
    pub last_stable_offset: i64,
    pub log_start_offset: i64,
    /// The last epoch that the client's log shares with this one, and the offset where it ends.
    pub diverging_epoch: Option<(i32, i64)>,
    pub current_leader: Option<LeaderIdAndEpoch>,
    /// `None` unless the client reads only what is committed.
    pub aborted_transactions: Option<Vec<AbortedTransaction>>,
    pub batches: Vec<Batch>,
}

/// From this offset to the producer's next abort marker, a consumer drops that producer's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    pub producer_id: i64,
    pub first_offset: i64,
}

impl Fetched {
    pub fn record_bytes(&self) -> usize {
        let partitions = self.topics.iter().flat_map(|topic| &topic.partitions);
        partitions.flat_map(|partition| &partition.batches).map(Batch::size).sum()
    }
}

impl Response for Fetched {
    const API: ApiKey = ApiKey::Fetch;

    fn encode(&self, version: i16, correlation_id: i32) -> Result<Frame, WireError> {
        let frame = message::start_response(Self::API, version, correlation_id)?;
        let mut encoder = Encoder { frame, version, flexible: message::is_flexible(Self::API, version) };
        encoder.response(self);
        encoder.frame.finish()
    }

    fn set_throttle(&mut self, milliseconds: i32) {
        self.throttle_time_ms = milliseconds;
    }
}

struct Encoder {
    frame: FrameBuilder,
    version: i16,
    flexible: bool,
}

impl Encoder {
    fn response(&mut self, response: &Fetched) {
        self.frame.copied.put_i32(response.throttle_time_ms);
        if self.version >= 7 {
            self.frame.copied.put_i16(response.error_code);
            self.frame.copied.put_i32(response.session_id);
        }
        self.length(response.topics.len());
        response.topics.iter().for_each(|topic| self.topic(topic));
        let endpoints = (self.version >= 16 && !response.node_endpoints.is_empty())
            .then(|| (NODE_ENDPOINTS_TAG, node_endpoints(&response.node_endpoints)));
        self.tagged_fields(&[endpoints]);
    }

    fn topic(&mut self, topic: &FetchedTopic) {
        let out = &mut self.frame.copied;
        match self.version {
            13.. => out.put_slice(topic.id.as_bytes()),
            12 => put_compact_string(out, Some(&topic.name)),
            _ => {
                // It came in a request of this version, so its length fits.
                out.put_i16(topic.name.len() as i16);
                out.put_slice(topic.name.as_bytes());
            }
        }
        self.length(topic.partitions.len());
        topic.partitions.iter().for_each(|partition| self.partition(partition));
        self.tagged_fields(&[]);
    }

    fn partition(&mut self, partition: &FetchedPartition) {
        let out = &mut self.frame.copied;
        out.put_i32(partition.index);
        out.put_i16(partition.error_code);
        out.put_i64(partition.high_watermark);
        out.put_i64(partition.last_stable_offset);
        if self.version >= 5 {
            out.put_i64(partition.log_start_offset);
        }
        self.aborted_transactions(partition.aborted_transactions.as_deref());
        if self.version >= 11 {
            let no_preferred_read_replica = -1;
            self.frame.copied.put_i32(no_preferred_read_replica);
        }
        self.length(partition.batches.iter().map(Batch::size).sum());
        for (head, records) in partition.batches.iter().map(Batch::parts) {
            self.frame.copied.put_slice(head);
            self.frame.put_shared(records);
        }
        let diverging = partition
            .diverging_epoch
            .map(|(epoch, end_offset)| (DIVERGING_EPOCH_TAG, pair(&epoch.to_be_bytes(), &end_offset.to_be_bytes())));
        let leader = partition.current_leader.as_ref().map(|leader| {
            (CURRENT_LEADER_TAG, pair(&leader.leader_id.to_be_bytes(), &leader.leader_epoch.to_be_bytes()))
        });
        self.tagged_fields(&[diverging, leader]);
    }

    fn aborted_transactions(&mut self, aborted: Option<&[AbortedTransaction]>) {
        match aborted {
            Some(aborted) => self.length(aborted.len()),
            None if self.flexible => self.frame.copied.put_u8(0),
            None => self.frame.copied.put_i32(-1),
        }
        for transaction in aborted.unwrap_or_default() {
            self.frame.copied.put_i64(transaction.producer_id);
            self.frame.copied.put_i64(transaction.first_offset);
            self.tagged_fields(&[]);
        }
    }

    /// Of an array or of bytes. One that does not fit makes the whole frame too large, which is checked at its end.
    fn length(&mut self, length: usize) {
        if self.flexible {
            varint::put_u64(&mut self.frame.copied, length as u64 + 1);
        } else {
            self.frame.copied.put_i32(length as i32);
        }
    }

    fn tagged_fields(&mut self, fields: &[Option<(u8, BytesMut)>]) {
        if !self.flexible {
            return;
        }
        let out = &mut self.frame.copied;
        out.put_u8(fields.iter().flatten().count() as u8);
        for (tag, value) in fields.iter().flatten() {
            out.put_u8(*tag);
            varint::put_u64(out, value.len() as u64);
            out.put_slice(value);
        }
    }
}

const NO_TAGGED_FIELDS: u8 = 0;

/// A struct of two fields.
fn pair(first: &[u8], second: &[u8]) -> BytesMut {
    first.iter().chain(second).chain(&[NO_TAGGED_FIELDS]).collect()
}

fn node_endpoints(endpoints: &[NodeEndpoint]) -> BytesMut {
    let mut out = BytesMut::new();
    varint::put_u64(&mut out, endpoints.len() as u64 + 1);
    for endpoint in endpoints {
        out.put_i32(*endpoint.node_id);
        put_compact_string(&mut out, Some(&endpoint.host));
        out.put_i32(endpoint.port);
        put_compact_string(&mut out, endpoint.rack.as_deref());
        out.put_u8(NO_TAGGED_FIELDS);
    }
    out
}

fn put_compact_string(out: &mut BytesMut, text: Option<&str>) {
    varint::put_u64(out, text.map_or(0, |text| text.len() as u64 + 1));
    out.put_slice(text.unwrap_or_default().as_bytes());
}
