//! What a producer's batch must satisfy before it is stored, checked in Kafka's order so that it gets Kafka's error.

use std::cmp::Ordering;

use bytes::Bytes;

use super::{
    Batch, BatchError, Codec, Levels, MAGIC, MAX_EXPANDED_BYTES, NO_TIMESTAMP, Record, Records, at, attribute,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    CreateTime,
    LogAppendTime,
}

/// What the topic and the request allow.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// `max.message.bytes`, which holds both before and after recompression.
    pub max_bytes: usize,
    /// `compression.type`. `None` keeps the producer's.
    pub codec: Option<Codec>,
    /// For a batch that has to be given that codec.
    pub levels: Levels,
    /// `message.timestamp.type`
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`
    pub timestamp_before_max_ms: i64,
    /// `message.timestamp.after.max.ms`
    pub timestamp_after_max_ms: i64,
    /// Whether the request's version knows zstd.
    pub zstd_allowed: bool,
    /// Whether every record needs a key, as on a compacted topic.
    pub keyed: bool,
}

impl Batch {
    /// Checks all that a Produce request holds for one partition, and patches the header to follow `rules`. The
    /// records are not copied, unless the topic has a codec of its own.
    pub fn validate(sent: Bytes, rules: &Rules, now_ms: i64) -> Result<Self, BatchError> {
        check_extent(&sent)?;
        let checksum = crc_fast::crc32_iscsi(sent.get(at::ATTRIBUTES..).unwrap_or_default());
        let mut batch = Self::from_stored([sent, Bytes::new()])?;
        let codec = batch.codec()?;
        if codec == Codec::Zstd && !rules.zstd_allowed {
            return Err(BatchError::ZstdTooEarly);
        }
        batch.check_size(rules)?;
        if checksum.to_be_bytes() != batch.field(at::CHECKSUM) {
            return Err(BatchError::Corrupt("its checksum is wrong"));
        }
        batch.check_header()?;

        let head_as_sent = batch.head;
        if rules.timestamp_type == TimestampType::LogAppendTime && batch.has(attribute::LOG_APPEND_TIME) {
            return Err(BatchError::ClaimsAppendTime);
        }
        // The timestamp type is the topic's to choose.
        batch.set(at::ATTRIBUTES, (batch.attributes() & !attribute::LOG_APPEND_TIME).to_be_bytes());
        let records = batch.records()?;
        if records.plain.len() > MAX_EXPANDED_BYTES {
            return Err(BatchError::ExpandsTooFar);
        }
        let largest_timestamp = check_records(&records, rules, now_ms)?;
        match rules.timestamp_type {
            // Some clients leave this at -1, and both time seeks and retention depend on it.
            TimestampType::CreateTime => batch.set(at::MAX_TIMESTAMP, largest_timestamp.to_be_bytes()),
            TimestampType::LogAppendTime => {
                batch.set(at::MAX_TIMESTAMP, now_ms.to_be_bytes());
                batch.set(at::ATTRIBUTES, (batch.attributes() | attribute::LOG_APPEND_TIME).to_be_bytes());
            }
        }
        if let Some(wanted) = rules.codec.filter(|&wanted| wanted != codec) {
            batch.set_records(wanted, rules.levels, records.plain);
            batch.check_size(rules)?;
        }
        if batch.head != head_as_sent {
            batch.seal();
        }
        Ok(batch)
    }

    /// The producer's id and epoch, if the header of a batch that has yet to be checked says that it is transactional.
    pub fn transactional_producer(sent: &[u8]) -> Option<(i64, i16)> {
        let head = Self { head: *sent.first_chunk()?, body: Bytes::new() };
        (head.head[at::MAGIC] == MAGIC && head.is_transactional()).then(|| (head.producer_id(), head.producer_epoch()))
    }

    fn check_size(&self, rules: &Rules) -> Result<(), BatchError> {
        let (size, limit) = (self.size(), rules.max_bytes);
        if size > limit { Err(BatchError::TooLarge { size, limit }) } else { Ok(()) }
    }

    fn check_header(&self) -> Result<(), BatchError> {
        let refuse = |reason| Err(BatchError::Invalid(reason));
        if self.base_offset() != 0 {
            refuse("its base offset is not 0")
        } else if self.record_count() <= 0 {
            refuse("it has no records")
        } else if self.last_offset_delta() != self.record_count() - 1 {
            refuse("its last offset does not match its record count")
        } else if self.is_control() {
            refuse("only the broker may write control records")
        } else if self.producer_id() >= 0 && self.base_sequence() < 0 {
            refuse("it has a producer id but no sequence number")
        } else {
            Ok(())
        }
    }
}

/// Checks that `sent` is exactly one batch, of format 2. Every format has its length and its number in the same place.
fn check_extent(sent: &[u8]) -> Result<(), BatchError> {
    let missing = BatchError::NotOneBatch("needs one whole batch");
    let (Some(length), Some(&magic)) = (sent.get(at::LENGTH..).and_then(<[u8]>::first_chunk), sent.get(at::MAGIC))
    else {
        return Err(missing);
    };
    let claimed =
        usize::try_from(i32::from_be_bytes(*length)).map_err(|_| BatchError::Corrupt("its length is wrong"))?;
    match (magic, (sent.len() - at::LEADER_EPOCH).cmp(&claimed)) {
        (..MAGIC, _) => Err(BatchError::OldFormat(magic)),
        (MAGIC, Ordering::Equal) => Ok(()),
        (MAGIC, Ordering::Less) => Err(missing),
        (MAGIC, Ordering::Greater) => Err(BatchError::NotOneBatch("may have only one batch")),
        _ => Err(BatchError::Corrupt("its format is unknown")),
    }
}

/// Returns the largest timestamp.
fn check_records(records: &Records, rules: &Rules, now_ms: i64) -> Result<i64, BatchError> {
    let (earliest, latest) = match rules.timestamp_type {
        TimestampType::CreateTime => {
            (now_ms.saturating_sub(rules.timestamp_before_max_ms), now_ms.saturating_add(rules.timestamp_after_max_ms))
        }
        TimestampType::LogAppendTime => (i64::MIN, i64::MAX),
    };
    let mut largest = NO_TIMESTAMP;
    for (index, record) in (0..).zip(records.iter()) {
        let Record { offset, timestamp, key, .. } = record?;
        if offset != i64::from(index) {
            return Err(BatchError::InvalidRecord { index, reason: "its offset is out of sequence" });
        }
        if rules.keyed && key.is_none() {
            return Err(BatchError::InvalidRecord { index, reason: "it has no key, which a compacted topic needs" });
        }
        if timestamp != NO_TIMESTAMP && !(earliest..=latest).contains(&timestamp) {
            return Err(BatchError::TimestampOutOfRange { index, timestamp, earliest, latest });
        }
        largest = largest.max(timestamp);
    }
    Ok(largest)
}
