//! The records of `__transaction_state`, in Kafka's format, so that Kafka's tools can read the topic.
//!
//! The key is a transactional id, and the value is all that is known of it. A null value forgets the id.

use bytes::{Buf, BufMut};

use super::{Partitions, State, Transaction, Version};
use crate::ids::{Producer, ProducerId, TransactionalId};
use crate::records::fields::{PutFields, Reader};
use crate::records::{Record, RecordError};

const KEY_TYPE: i16 = 0;
/// The first version with tagged fields.
const VALUE_VERSION: i16 = 1;

const PREVIOUS_ID_TAG: usize = 0;
const NEXT_ID_TAG: usize = 1;
const VERSION_TAG: usize = 2;
/// Our own, far from Kafka's, whose readers pass over it. Without it, a move would fence a producer that is retrying.
const LAST_EPOCH_TAG: usize = 10_000;

const SECOND_VERSION: i16 = 2;

pub(super) fn of(id: &TransactionalId, transaction: Option<&Transaction>) -> Record {
    let mut key = Vec::new();
    key.put_i16(KEY_TYPE);
    key.put_string(id.as_str());
    Record { key, value: transaction.map(Transaction::encode) }
}

pub(super) fn decode_key(key: &[u8]) -> Result<TransactionalId, RecordError> {
    let mut key = Reader(key);
    match key.i16()? {
        KEY_TYPE => Ok(key.string()?.into()),
        found => Err(RecordError::UnknownVersion { kind: "a transactional id's", found, known: KEY_TYPE }),
    }
}

impl Transaction {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut value = Vec::new();
        value.put_i16(VALUE_VERSION);
        value.put_i64(self.producer.id.0);
        value.put_i16(self.producer.epoch);
        value.put_i32(self.timeout_ms);
        value.put_u8(State::ALL.iter().position(|state| *state == self.state).expect("every state is listed") as u8);
        // An array's length is stored plus one, and zero is null.
        value.put_varint(if self.state == State::Empty { 0 } else { self.partitions.topics().len() + 1 });
        for (topic, indexes) in self.partitions.topics() {
            value.put_compact_string(topic);
            value.put_varint(indexes.len() + 1);
            indexes.iter().for_each(|&index| value.put_i32(index));
            let tagged_fields = 0;
            value.put_varint(tagged_fields);
        }
        value.put_i64(self.updated_at);
        value.put_i64(self.started_at);

        let tagged = [
            self.previous_id.map(|id| (PREVIOUS_ID_TAG, id.0.to_be_bytes().to_vec())),
            self.next_id.map(|id| (NEXT_ID_TAG, id.0.to_be_bytes().to_vec())),
            (self.version == Version::Second).then(|| (VERSION_TAG, SECOND_VERSION.to_be_bytes().to_vec())),
            self.last_epoch.map(|epoch| (LAST_EPOCH_TAG, epoch.to_be_bytes().to_vec())),
        ];
        value.put_varint(tagged.iter().flatten().count());
        for (tag, field) in tagged.iter().flatten() {
            value.put_varint(*tag);
            value.put_varint(field.len());
            value.put_slice(field);
        }
        value
    }

    pub(super) fn decode(value: &[u8]) -> Result<Self, RecordError> {
        let mut value = Reader(value);
        match value.i16()? {
            VALUE_VERSION => {}
            found => return Err(RecordError::UnknownVersion { kind: "a transaction's", found, known: VALUE_VERSION }),
        }
        let mut transaction = Self {
            producer: Producer::new(value.i64()?, value.i16()?),
            timeout_ms: value.i32()?,
            state: *State::ALL
                .get(usize::from(value.0.try_get_u8()?))
                .ok_or(RecordError::Malformed("a transaction's state is unknown"))?,
            partitions: decode_partitions(&mut value)?,
            updated_at: value.i64()?,
            started_at: value.i64()?,
            version: Version::First,
            last_epoch: None,
            previous_id: None,
            next_id: None,
        };
        for _ in 0..value.varint()? {
            match tagged_field(&mut value)? {
                (PREVIOUS_ID_TAG, mut field) => transaction.previous_id = Some(ProducerId(field.i64()?)),
                (NEXT_ID_TAG, mut field) => transaction.next_id = Some(ProducerId(field.i64()?)),
                (VERSION_TAG, mut field) => {
                    transaction.version = if field.i16()? < SECOND_VERSION { Version::First } else { Version::Second };
                }
                (LAST_EPOCH_TAG, mut field) => transaction.last_epoch = Some(field.i16()?),
                _ => {}
            }
        }
        if transaction.state == State::Ongoing && transaction.producer.is_spent() {
            return Err(RecordError::Malformed("an open transaction has no epoch left to end in"));
        }
        Ok(transaction)
    }
}

fn decode_partitions(value: &mut Reader) -> Result<Partitions, RecordError> {
    let mut partitions = Partitions::default();
    for _ in 1..value.varint()? {
        let topic = value.compact_string()?;
        for _ in 1..value.varint()? {
            partitions.insert(topic, value.i32()?);
        }
        for _ in 0..value.varint()? {
            tagged_field(value)?;
        }
    }
    Ok(partitions)
}

fn tagged_field<'a>(value: &mut Reader<'a>) -> Result<(usize, Reader<'a>), RecordError> {
    let (tag, length) = (value.varint()?, value.varint()?);
    Ok((tag, Reader(value.take(length)?)))
}
