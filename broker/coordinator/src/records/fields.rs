//! The field encodings that records are made of. All integers are big-endian.

use bytes::{Buf, BufMut, TryGetError};

use super::RecordError;

/// The longest string that a record can hold, in bytes. Requests with longer ones are refused before they get here.
pub(crate) const MAX_STRING_BYTES: usize = i16::MAX as usize;

pub(crate) trait PutFields: BufMut {
    fn put_string(&mut self, text: &str) {
        self.put_i16(text.len().try_into().expect("stored strings were checked for length"));
        self.put_slice(text.as_bytes());
    }

    fn put_nullable_string(&mut self, text: Option<&str>) {
        match text {
            Some(text) => self.put_string(text),
            None => self.put_i16(-1),
        }
    }

    fn put_compact_string(&mut self, text: &str) {
        self.put_varint(text.len() + 1);
        self.put_slice(text.as_bytes());
    }

    fn put_length(&mut self, length: usize) {
        self.put_i32(length.try_into().expect("what came in one request has a 31-bit length"));
    }

    fn put_blob(&mut self, blob: &[u8]) {
        self.put_length(blob.len());
        self.put_slice(blob);
    }

    fn put_varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_u8(value as u8);
    }
}

impl PutFields for Vec<u8> {}

impl From<TryGetError> for RecordError {
    fn from(_: TryGetError) -> Self {
        Self::Malformed("it ends inside a field")
    }
}

pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn i16(&mut self) -> Result<i16, RecordError> {
        Ok(self.0.try_get_i16()?)
    }

    pub(crate) fn i32(&mut self) -> Result<i32, RecordError> {
        Ok(self.0.try_get_i32()?)
    }

    pub(crate) fn i64(&mut self) -> Result<i64, RecordError> {
        Ok(self.0.try_get_i64()?)
    }

    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8], RecordError> {
        self.0.split_off(..length).ok_or(RecordError::Malformed("it ends inside a field"))
    }

    pub(crate) fn length(&mut self) -> Result<usize, RecordError> {
        self.i32()?.try_into().map_err(|_| RecordError::Malformed("a length is negative"))
    }

    pub(crate) fn blob(&mut self) -> Result<&'a [u8], RecordError> {
        let length = self.length()?;
        self.take(length)
    }

    pub(crate) fn nullable_string(&mut self) -> Result<Option<&'a str>, RecordError> {
        usize::try_from(self.i16()?).ok().map(|length| self.text(length)).transpose()
    }

    pub(crate) fn string(&mut self) -> Result<&'a str, RecordError> {
        self.nullable_string()?.ok_or(RecordError::Malformed("a string is null"))
    }

    pub(crate) fn compact_string(&mut self) -> Result<&'a str, RecordError> {
        let length = self.varint()?.checked_sub(1).ok_or(RecordError::Malformed("a string is null"))?;
        self.text(length)
    }

    pub(crate) fn varint(&mut self) -> Result<usize, RecordError> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let byte = self.0.try_get_u8()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(RecordError::Malformed("a varint is longer than five bytes"))
    }

    fn text(&mut self, length: usize) -> Result<&'a str, RecordError> {
        str::from_utf8(self.take(length)?).map_err(|_| RecordError::Malformed("a string is not UTF-8"))
    }
}
