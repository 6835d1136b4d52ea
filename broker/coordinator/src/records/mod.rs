//! The records of `__consumer_offsets`, in Kafka's formats, so that Kafka's tools can read the topic.
//!
//! A key opens with its type and a value with its version, both as 16 bits. The latest value for a key wins, and a
//! null value deletes it.

pub(crate) mod consumer;
pub(crate) mod fields;
mod offset;

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::{BufMut, Bytes};

pub(crate) use self::fields::MAX_STRING_BYTES;
use self::fields::{PutFields, Reader};
pub(crate) use self::offset::offset_key;
use crate::classic::Client;
use crate::ids::{Generation, GroupId, InstanceId, MemberId};

const OFFSET_KEY: i16 = 1;
const GROUP_KEY: i16 = 2;
const GROUP_VERSION: i16 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Vec<u8>,
    /// `None` in a tombstone.
    pub value: Option<Vec<u8>>,
}

impl Record {
    pub(crate) fn size(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Vec::len)
    }

    pub(crate) fn tombstone(key: Vec<u8>) -> Self {
        Self { key, value: None }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    #[error("{kind} record has version {found}, and this release reads only {known}: run the release that wrote it")]
    UnknownVersion { kind: &'static str, found: i16, known: i16 },
    #[error("a record is malformed: {0}")]
    Malformed(&'static str),
}

pub(crate) enum Key<'a> {
    Offset { group: &'a str, topic: &'a str, partition: i32 },
    Group(&'a str),
    Consumer(&'a str, consumer::Part<'a>),
    Other(i16),
}

impl<'a> Key<'a> {
    pub(crate) fn decode(key: &'a [u8]) -> Result<Self, RecordError> {
        let mut key = Reader(key);
        Ok(match key.i16()? {
            OFFSET_KEY => Self::Offset { group: key.string()?, topic: key.string()?, partition: key.i32()? },
            GROUP_KEY => Self::Group(key.string()?),
            other => match consumer::Part::decode(other, key)? {
                Some((group, part)) => Self::Consumer(group, part),
                None => Self::Other(other),
            },
        })
    }
}

fn open_value<'a>(value: &'a [u8], kind: &'static str, known: i16) -> Result<Reader<'a>, RecordError> {
    let mut value = Reader(value);
    match value.i16()? {
        found if found == known => Ok(value),
        found => Err(RecordError::UnknownVersion { kind, found, known }),
    }
}

/// A classic group at rest: stable, or empty.
pub(crate) struct GroupValue {
    pub(crate) protocol_type: String,
    pub(crate) generation: Generation,
    pub(crate) protocol: Option<String>,
    pub(crate) leader: Option<MemberId>,
    /// In milliseconds since 1970.
    pub(crate) changed_at: i64,
    pub(crate) members: Vec<MemberValue>,
}

pub(crate) struct MemberValue {
    pub(crate) id: MemberId,
    pub(crate) instance: Option<InstanceId>,
    pub(crate) client: Client,
    pub(crate) rebalance_timeout: Duration,
    pub(crate) session_timeout: Duration,
    /// For the group's protocol only.
    pub(crate) metadata: Bytes,
    pub(crate) assignment: Bytes,
}

impl GroupValue {
    pub(crate) fn key(group: &GroupId) -> Vec<u8> {
        let mut key = Vec::new();
        key.put_i16(GROUP_KEY);
        key.put_string(group.as_str());
        key
    }

    pub(crate) fn encode(&self, group: &GroupId) -> Record {
        let millis = |timeout: Duration| timeout.as_millis().try_into().unwrap_or(i32::MAX);
        let key = Self::key(group);

        let mut value = Vec::new();
        value.put_i16(GROUP_VERSION);
        value.put_string(&self.protocol_type);
        value.put_i32(self.generation.0);
        value.put_nullable_string(self.protocol.as_deref());
        value.put_nullable_string(self.leader.as_ref().map(MemberId::as_str));
        value.put_i64(self.changed_at);
        value.put_length(self.members.len());
        for member in &self.members {
            value.put_string(member.id.as_str());
            value.put_nullable_string(member.instance.as_ref().map(InstanceId::as_str));
            value.put_string(&member.client.id);
            value.put_string(&member.client.host);
            value.put_i32(millis(member.rebalance_timeout));
            value.put_i32(millis(member.session_timeout));
            value.put_blob(&member.metadata);
            value.put_blob(&member.assignment);
        }
        Record { key, value: Some(value) }
    }

    pub(crate) fn decode(value: &[u8]) -> Result<Self, RecordError> {
        let mut value = open_value(value, "a group's", GROUP_VERSION)?;
        let mut group = Self {
            protocol_type: value.string()?.into(),
            generation: Generation(value.i32()?),
            protocol: value.nullable_string()?.map(Into::into),
            leader: value.nullable_string()?.map(Into::into),
            changed_at: value.i64()?,
            members: Vec::new(),
        };
        for _ in 0..value.length()? {
            group.members.push(MemberValue {
                id: value.string()?.into(),
                instance: value.nullable_string()?.map(Into::into),
                client: Client { id: value.string()?.into(), host: value.string()?.into() },
                rebalance_timeout: Duration::from_millis(value.length()? as u64),
                session_timeout: Duration::from_millis(value.length()? as u64),
                metadata: Bytes::copy_from_slice(value.blob()?),
                assignment: Bytes::copy_from_slice(value.blob()?),
            });
        }
        if !group.members.is_empty() && (group.protocol.is_none() || group.leader.is_none()) {
            return Err(RecordError::Malformed("a group has members but no protocol or no leader"));
        }
        Ok(group)
    }
}

/// Adds the topics that a classic consumer's metadata names. Every version of it opens with them.
pub(crate) fn read_subscription(metadata: &[u8], topics: &mut BTreeSet<String>) -> Result<(), RecordError> {
    let mut metadata = Reader(metadata);
    let _version = metadata.i16()?;
    for _ in 0..metadata.length()? {
        topics.insert(metadata.string()?.into());
    }
    Ok(())
}

/// The partitions in a classic consumer's assignment. Every version of it opens with them.
pub fn read_assignment(assignment: &[u8]) -> Result<Vec<(&str, i32)>, RecordError> {
    let (mut assignment, mut partitions) = (Reader(assignment), Vec::new());
    let _version = assignment.i16()?;
    for _ in 0..assignment.length()? {
        let topic = assignment.string()?;
        for _ in 0..assignment.length()? {
            partitions.push((topic, assignment.i32()?));
        }
    }
    Ok(partitions)
}
