//! Walking the records of a batch, with no allocation for any of them.

use bytes::Bytes;

use super::{Batch, BatchError, TimestampType, at};
use crate::varint;

/// The records of one batch, expanded if they were compressed.
#[derive(Clone, Debug)]
pub struct Records {
    pub(super) plain: Bytes,
    count: i32,
    base_offset: i64,
    base_timestamp: i64,
    /// Stands for every record's own timestamp.
    append_time: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Already found to be well formed.
    headers: &'a [u8],
    /// The key, the value and the headers, as they are encoded.
    pub(super) content: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// A record that was found by its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped {
    pub offset: i64,
    pub timestamp: i64,
}

impl Batch {
    pub fn records(&self) -> Result<Records, BatchError> {
        Ok(Records {
            plain: self.codec()?.expand(&self.body)?,
            count: self.record_count(),
            base_offset: self.base_offset(),
            base_timestamp: self.i64(at::BASE_TIMESTAMP),
            append_time: (self.timestamp_type() == TimestampType::LogAppendTime).then(|| self.max_timestamp()),
        })
    }

    /// The first record stamped at or after `timestamp`, among those at or after `from_offset`.
    pub fn first_at_or_after(&self, timestamp: i64, from_offset: i64) -> Result<Option<Stamped>, BatchError> {
        if self.max_timestamp() < timestamp {
            return Ok(None);
        }
        for record in self.records()?.iter() {
            let record = record?;
            if record.timestamp >= timestamp && record.offset >= from_offset {
                return Ok(Some(Stamped { offset: record.offset, timestamp: record.timestamp }));
            }
        }
        Ok(None)
    }
}

impl Records {
    /// Ends after the first error. It is an error if the records are more or fewer than the header says.
    pub fn iter(&self) -> impl Iterator<Item = Result<Record<'_>, BatchError>> {
        let (mut rest, mut index) = (&self.plain[..], 0);
        std::iter::from_fn(move || {
            let record = match (index < self.count, rest.is_empty()) {
                (false, true) => return None,
                (false, false) => Err(BatchError::Invalid("it holds more than its record count says")),
                (true, true) => Err(BatchError::Invalid("it holds fewer records than its count says")),
                (true, false) => self
                    .take_record(&mut rest)
                    .ok_or(BatchError::Invalid("a record's fields do not add up to its length")),
            };
            match record {
                Ok(_) => index += 1,
                Err(_) => (rest, index) = (&[], self.count),
            }
            Some(record)
        })
    }

    #[inline]
    fn take_record<'a>(&self, rest: &mut &'a [u8]) -> Option<Record<'a>> {
        let mut fields = take_bytes(rest)??;
        let _unused_attributes = fields.split_off_first()?;
        let timestamp = self.base_timestamp.wrapping_add(varint::take_i64(&mut fields)?);
        let offset = self.base_offset.wrapping_add(varint::take_i32(&mut fields)?.into());
        let content = fields;
        let (key, value) = (take_bytes(&mut fields)?, take_bytes(&mut fields)?);
        let header_count = u32::try_from(varint::take_i32(&mut fields)?).ok()?;
        let headers = fields;
        for _ in 0..header_count {
            take_header(&mut fields)?;
        }
        let timestamp = self.append_time.unwrap_or(timestamp);
        fields.is_empty().then_some(Record { offset, timestamp, key, value, headers, content })
    }
}

impl<'a> Record<'a> {
    /// In order, repeated keys included.
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let mut rest = self.headers;
        std::iter::from_fn(move || take_header(&mut rest))
    }
}

#[inline]
fn take_header<'a>(rest: &mut &'a [u8]) -> Option<Header<'a>> {
    Some(Header { key: take_bytes(rest)??, value: take_bytes(rest)? })
}

/// A length and that many bytes. The outer `None` is malformed input, and the inner one is null.
#[inline]
fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match varint::take_i32(rest)? {
        -1 => Some(None),
        length => rest.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}
