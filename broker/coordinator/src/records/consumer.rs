//! The records of a consumer group: two for its epochs, and three for each member.
//!
//! Values are in Kafka's flexible encoding: lengths are varints, one too high so that zero is null, and each structure
//! ends with its tagged fields. What a pattern matches is worked out again after a load, so it has no record.

use std::sync::Arc;

use bytes::BufMut;
use uuid::Uuid;

use super::fields::{PutFields, Reader};
use super::{Record, RecordError, open_value};
use crate::classic::Client;
use crate::consumer::{Assignor, Partitions, Profile, Progress, Standing, Subscription, Viewer};
use crate::ids::{Epoch, GroupId, InstanceId, MemberId};

const GROUP_EPOCH_KEY: i16 = 3;
const PROFILE_KEY: i16 = 5;
const ASSIGNMENT_EPOCH_KEY: i16 = 6;
const TARGET_KEY: i16 = 7;
const STANDING_KEY: i16 = 8;
const VERSION: i16 = 0;
const FINGERPRINT_TAG: usize = 0;
/// Our own, in a member's record. Kafka counts its tags up from 0.
const VIEWER_TAG: usize = 127;
const NO_TAGS: usize = 0;

/// Which of a group's records a key names. The text is a member id.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    GroupEpoch,
    AssignmentEpoch,
    Profile(&'a str),
    Target(&'a str),
    Standing(&'a str),
}

impl<'a> Part<'a> {
    /// The group and the part that the rest of a `key` names. `None` if it is not a consumer group's.
    pub(crate) fn decode(record_type: i16, mut key: Reader<'a>) -> Result<Option<(&'a str, Self)>, RecordError> {
        Ok(Some(match record_type {
            GROUP_EPOCH_KEY => (key.string()?, Self::GroupEpoch),
            ASSIGNMENT_EPOCH_KEY => (key.string()?, Self::AssignmentEpoch),
            PROFILE_KEY => (key.string()?, Self::Profile(key.string()?)),
            TARGET_KEY => (key.string()?, Self::Target(key.string()?)),
            STANDING_KEY => (key.string()?, Self::Standing(key.string()?)),
            _ => return Ok(None),
        }))
    }

    pub(crate) fn key(self, group: &GroupId) -> Vec<u8> {
        let (record_type, member) = match self {
            Self::GroupEpoch => (GROUP_EPOCH_KEY, None),
            Self::AssignmentEpoch => (ASSIGNMENT_EPOCH_KEY, None),
            Self::Profile(member) => (PROFILE_KEY, Some(member)),
            Self::Target(member) => (TARGET_KEY, Some(member)),
            Self::Standing(member) => (STANDING_KEY, Some(member)),
        };
        let mut key = Vec::new();
        key.put_i16(record_type);
        key.put_string(group.as_str());
        if let Some(member) = member {
            key.put_string(member);
        }
        key
    }

    fn record(self, group: &GroupId, fill: impl FnOnce(&mut Vec<u8>)) -> Record {
        let mut value = Vec::new();
        value.put_i16(VERSION);
        fill(&mut value);
        Record { key: self.key(group), value: Some(value) }
    }
}

pub(crate) fn removal(group: &GroupId, member: &MemberId) -> [Record; 3] {
    [Part::Standing, Part::Target, Part::Profile].map(|part| Record::tombstone(part(member.as_str()).key(group)))
}

pub(crate) fn group_epoch(group: &GroupId, epoch: Epoch, fingerprint: i64) -> Record {
    Part::GroupEpoch.record(group, |value| {
        value.put_i32(epoch.0);
        put_only_tag(value, FINGERPRINT_TAG, &fingerprint.to_be_bytes());
    })
}

pub(crate) fn read_group_epoch(value: &[u8]) -> Result<(Epoch, i64), RecordError> {
    let mut value = open_value(value, "a group epoch's", VERSION)?;
    let epoch = Epoch(value.i32()?);
    let fingerprint = read_tags(&mut value, FINGERPRINT_TAG)?.map(|field| Reader(field).i64()).transpose()?;
    Ok((epoch, fingerprint.unwrap_or(0)))
}

pub(crate) fn assignment_epoch(group: &GroupId, epoch: Epoch) -> Record {
    Part::AssignmentEpoch.record(group, |value| {
        value.put_i32(epoch.0);
        value.put_varint(NO_TAGS);
    })
}

pub(crate) fn read_assignment_epoch(value: &[u8]) -> Result<Epoch, RecordError> {
    open_value(value, "an assignment epoch's", VERSION)?.i32().map(Epoch)
}

pub(crate) fn target(group: &GroupId, member: &MemberId, target: &Partitions) -> Record {
    Part::Target(member.as_str()).record(group, |value| {
        put_partitions(value, target);
        value.put_varint(NO_TAGS);
    })
}

pub(crate) fn read_target(value: &[u8]) -> Result<Partitions, RecordError> {
    read_partitions(&mut open_value(value, "a target assignment's", VERSION)?)
}

impl Profile {
    pub(crate) fn encode(&self, group: &GroupId, member: &MemberId) -> Record {
        Part::Profile(member.as_str()).record(group, |value| {
            put_nullable(value, self.instance.as_ref().map(InstanceId::as_str));
            put_nullable(value, self.rack.as_deref());
            value.put_compact_string(&self.client.id);
            value.put_compact_string(&self.client.host);
            value.put_varint(self.subscription.names.len() + 1);
            for name in &self.subscription.names {
                value.put_compact_string(name);
            }
            value.put_compact_string(&self.subscription.pattern);
            value.put_i32(self.rebalance_timeout_ms);
            put_nullable(value, self.assignor.map(Assignor::name));
            match &self.subscription.viewer {
                Some(viewer) => put_only_tag(value, VIEWER_TAG, &viewer.encode()),
                None => value.put_varint(NO_TAGS),
            }
        })
    }

    pub(crate) fn decode(value: &[u8]) -> Result<Self, RecordError> {
        let value = &mut open_value(value, "a member's", VERSION)?;
        let (instance, rack) = (read_nullable(value)?.map(Into::into), read_nullable(value)?.map(Into::into));
        let client = Client { id: value.compact_string()?.into(), host: value.compact_string()?.into() };
        let names = (1..value.varint()?).map(|_| value.compact_string().map(Arc::from)).collect::<Result<_, _>>()?;
        let pattern = read_nullable(value)?.unwrap_or_default().into();
        let (rebalance_timeout_ms, assignor) = (value.i32()?, read_nullable(value)?.and_then(Assignor::named));
        let viewer = read_tags(value, VIEWER_TAG)?.map(Viewer::decode).transpose()?;
        let subscription = Arc::new(Subscription { names, pattern, viewer });
        Ok(Self { instance, rack, client, subscription, rebalance_timeout_ms, assignor })
    }
}

impl Viewer {
    fn encode(&self) -> Vec<u8> {
        let mut field = Vec::new();
        field.put_compact_string(&self.user);
        field.put_compact_string(&self.address.to_string());
        field
    }

    fn decode(field: &[u8]) -> Result<Self, RecordError> {
        let field = &mut Reader(field);
        let (user, address) = (field.compact_string()?.into(), field.compact_string()?.parse());
        Ok(Self { user, address: address.map_err(|_| RecordError::Malformed("a viewer has no IP address"))? })
    }
}

impl Standing {
    pub(crate) fn encode(&self, group: &GroupId, member: &MemberId) -> Record {
        Part::Standing(member.as_str()).record(group, |value| {
            value.put_i32(self.epoch.0);
            value.put_i32(self.previous_epoch.0);
            value.put_u8(match self.progress {
                Progress::Stable => 0,
                Progress::Revoking => 1,
                Progress::Waiting => 2,
            });
            put_partitions(value, &self.assigned);
            put_partitions(value, &self.revoking);
            value.put_varint(NO_TAGS);
        })
    }

    pub(crate) fn decode(value: &[u8]) -> Result<Self, RecordError> {
        let value = &mut open_value(value, "a current assignment's", VERSION)?;
        Ok(Self {
            epoch: Epoch(value.i32()?),
            previous_epoch: Epoch(value.i32()?),
            progress: match value.take(1)? {
                [0] => Progress::Stable,
                [1] => Progress::Revoking,
                [2] => Progress::Waiting,
                _ => return Err(RecordError::Malformed("a member is in an unknown state")),
            },
            assigned: read_partitions(value)?,
            revoking: read_partitions(value)?,
        })
    }
}

fn put_nullable(value: &mut Vec<u8>, text: Option<&str>) {
    match text {
        Some(text) => value.put_compact_string(text),
        None => value.put_varint(0),
    }
}

fn read_nullable<'a>(value: &mut Reader<'a>) -> Result<Option<&'a str>, RecordError> {
    match value.0 {
        [0, ..] => value.take(1).map(|_| None),
        _ => value.compact_string().map(Some),
    }
}

fn put_partitions(value: &mut Vec<u8>, partitions: &Partitions) {
    let topics = partitions.by_topic();
    value.put_varint(topics.len() + 1);
    for (topic, indexes) in topics {
        value.put_slice(topic.as_bytes());
        value.put_varint(indexes.len() + 1);
        for index in indexes {
            value.put_i32(index);
        }
        value.put_varint(NO_TAGS);
    }
}

fn read_partitions(value: &mut Reader) -> Result<Partitions, RecordError> {
    let mut partitions = Partitions::default();
    for _ in 1..value.varint()? {
        let topic = Uuid::from_slice(value.take(size_of::<Uuid>())?).expect("that is the length of an id");
        for _ in 1..value.varint()? {
            partitions.0.insert((topic, value.i32()?));
        }
        read_tags(value, 0)?;
    }
    Ok(partitions)
}

fn put_only_tag(value: &mut Vec<u8>, tag: usize, field: &[u8]) {
    let tagged_fields = 1;
    value.put_varint(tagged_fields);
    value.put_varint(tag);
    value.put_varint(field.len());
    value.put_slice(field);
}

/// Passes over a structure's tagged fields, and gives the `wanted` one if it is there.
fn read_tags<'a>(value: &mut Reader<'a>, wanted: usize) -> Result<Option<&'a [u8]>, RecordError> {
    let mut found = None;
    for _ in 0..value.varint()? {
        let (tag, length) = (value.varint()?, value.varint()?);
        found = Some(value.take(length)?).filter(|_| tag == wanted).or(found);
    }
    Ok(found)
}
