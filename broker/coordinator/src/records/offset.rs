//! The record of a committed offset.

use bytes::BufMut;
use uuid::Uuid;

use super::fields::{PutFields, Reader};
use super::{OFFSET_KEY, Record, RecordError, open_value};
use crate::ids::GroupId;
use crate::offsets::{Committed, OffsetValue};

/// The first version with room for the topic's id.
const VERSION: i16 = 4;
const TOPIC_ID_TAG: usize = 0;
/// Kafka keeps an expiry only in version 1, which has no topic id. This tag is ours, and its tools pass over it.
const EXPIRY_TAG: usize = 20_000;

pub(crate) fn offset_key(group: &GroupId, topic: &str, partition: i32) -> Vec<u8> {
    let mut key = Vec::new();
    key.put_i16(OFFSET_KEY);
    key.put_string(group.as_str());
    key.put_string(topic);
    key.put_i32(partition);
    key
}

impl OffsetValue {
    pub(crate) fn encode(&self, group: &GroupId, topic: &str, partition: i32) -> Record {
        let Committed { topic_id, offset, leader_epoch, metadata } = &self.committed;
        let mut value = Vec::new();
        value.put_i16(VERSION);
        value.put_i64(*offset);
        value.put_i32(*leader_epoch);
        value.put_compact_string(metadata);
        value.put_i64(self.committed_at);

        let expiry = self.expires_at.map(i64::to_be_bytes);
        let tagged = [(TOPIC_ID_TAG, &topic_id.as_bytes()[..])].into_iter();
        let tagged = tagged.chain(expiry.as_ref().map(|expiry| (EXPIRY_TAG, &expiry[..])));
        value.put_varint(tagged.clone().count());
        for (tag, field) in tagged {
            value.put_varint(tag);
            value.put_varint(field.len());
            value.put_slice(field);
        }
        Record { key: offset_key(group, topic, partition), value: Some(value) }
    }

    pub(crate) fn decode(value: &[u8]) -> Result<Self, RecordError> {
        let mut value = open_value(value, "an offset's", VERSION)?;
        let (offset, leader_epoch, metadata) = (value.i64()?, value.i32()?, value.compact_string()?.into());
        let committed_at = value.i64()?;
        let (mut topic_id, mut expires_at) = (None, None);
        for _ in 0..value.varint()? {
            let (tag, length) = (value.varint()?, value.varint()?);
            let field = value.take(length)?;
            match tag {
                TOPIC_ID_TAG => topic_id = Uuid::from_slice(field).ok(),
                EXPIRY_TAG => expires_at = Some(Reader(field).i64()?),
                _ => {}
            }
        }
        let topic_id = topic_id.ok_or(RecordError::Malformed("an offset has no topic id"))?;
        Ok(Self { committed: Committed { topic_id, offset, leader_epoch, metadata }, committed_at, expires_at })
    }
}
