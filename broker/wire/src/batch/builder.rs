//! Making a batch from records.

use bytes::{BufMut, Bytes};

use super::{Batch, Codec, HEAD_BYTES, Header, Levels, MAGIC, NO_TIMESTAMP, at, attribute};
use crate::varint;

#[derive(Clone, Debug)]
pub struct BatchBuilder {
    codec: Codec,
    attributes: i16,
    producer: (i64, i16, i32),
    count: i32,
    base_timestamp: i64,
    max_timestamp: i64,
    plain: Vec<u8>,
}

impl Default for BatchBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl BatchBuilder {
    /// An uncompressed batch, from no producer in particular.
    pub fn new() -> Self {
        Self {
            codec: Codec::None,
            attributes: 0,
            producer: (-1, -1, -1),
            count: 0,
            base_timestamp: NO_TIMESTAMP,
            max_timestamp: NO_TIMESTAMP,
            plain: Vec::new(),
        }
    }

    pub fn codec(mut self, codec: Codec) -> Self {
        self.codec = codec;
        self
    }

    pub fn producer(mut self, id: i64, epoch: i16, base_sequence: i32) -> Self {
        self.producer = (id, epoch, base_sequence);
        self
    }

    /// Makes it part of its producer's open transaction.
    pub fn transactional(self) -> Self {
        self.attribute(attribute::TRANSACTIONAL)
    }

    pub(super) fn attribute(mut self, bits: i16) -> Self {
        self.attributes |= bits;
        self
    }

    pub fn record(self, timestamp: i64, key: Option<&[u8]>, value: Option<&[u8]>) -> Self {
        self.record_with_headers(timestamp, key, value, &[])
    }

    pub fn record_with_headers(
        mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header<'_>],
    ) -> Self {
        if self.count == 0 {
            self.base_timestamp = timestamp;
        }
        let unused_attributes = 0;
        let mut fields = vec![unused_attributes];
        varint::put_i64(&mut fields, timestamp.wrapping_sub(self.base_timestamp));
        varint::put_i64(&mut fields, self.count.into());
        put_bytes(&mut fields, key);
        put_bytes(&mut fields, value);
        varint::put_i64(&mut fields, headers.len() as i64);
        for header in headers {
            put_bytes(&mut fields, Some(header.key));
            put_bytes(&mut fields, header.value);
        }
        put_bytes(&mut self.plain, Some(&fields));
        self.count += 1;
        self.max_timestamp = self.max_timestamp.max(timestamp);
        self
    }

    /// The batch, at offset 0 as a producer would send it.
    ///
    /// # Panics
    /// If it has no records.
    pub fn build(self) -> Batch {
        assert!(self.count > 0, "a batch has at least one record");
        let (producer_id, producer_epoch, base_sequence) = self.producer;
        let mut batch = Batch { head: [0; HEAD_BYTES], body: Bytes::new() };
        batch.place(0, -1);
        batch.set(at::MAGIC, [MAGIC]);
        batch.set(at::ATTRIBUTES, self.attributes.to_be_bytes());
        batch.set(at::LAST_OFFSET_DELTA, (self.count - 1).to_be_bytes());
        batch.set(at::BASE_TIMESTAMP, self.base_timestamp.to_be_bytes());
        batch.set(at::MAX_TIMESTAMP, self.max_timestamp.to_be_bytes());
        batch.set(at::PRODUCER_ID, producer_id.to_be_bytes());
        batch.set(at::PRODUCER_EPOCH, producer_epoch.to_be_bytes());
        batch.set(at::BASE_SEQUENCE, base_sequence.to_be_bytes());
        batch.set(at::RECORD_COUNT, self.count.to_be_bytes());
        batch.set_records(self.codec, Levels::DEFAULT, self.plain.into_boxed_slice().into());
        batch.seal();
        batch
    }
}

fn put_bytes(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    varint::put_i64(output, bytes.map_or(-1, |bytes| bytes.len() as i64));
    output.put_slice(bytes.unwrap_or_default());
}
