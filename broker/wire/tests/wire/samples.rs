//! Batches to test with, and ways to spoil them.

use bytes::Bytes;
use daybook_wire::{Batch, BatchBuilder, BatchError, Codec, HEAD_BYTES, Rules, TimestampType};

pub(crate) const NOW: i64 = 1_700_000_000_000;
pub(crate) const HOUR: i64 = 3_600_000;

pub(crate) const RULES: Rules = Rules {
    max_bytes: 8 << 20,
    codec: None,
    levels: daybook_wire::Levels::DEFAULT,
    timestamp_type: TimestampType::CreateTime,
    timestamp_before_max_ms: i64::MAX,
    timestamp_after_max_ms: HOUR,
    zstd_allowed: true,
    keyed: false,
};

// From Kafka's documentation of the format, not from the code under test.
pub(crate) const BASE_OFFSET: usize = 0;
pub(crate) const LENGTH: usize = 8;
pub(crate) const MAGIC: usize = 16;
pub(crate) const CHECKSUM: usize = 17;
pub(crate) const ATTRIBUTES: usize = 21;
pub(crate) const LAST_OFFSET_DELTA: usize = 23;
pub(crate) const MAX_TIMESTAMP: usize = 35;
pub(crate) const PRODUCER_ID: usize = 43;
pub(crate) const RECORD_COUNT: usize = 57;

pub(crate) fn stamped(codec: Codec, timestamps: &[i64]) -> Vec<u8> {
    let record = |batch: BatchBuilder, &timestamp| batch.record(timestamp, Some(b"key"), Some(b"value"));
    timestamps.iter().fold(BatchBuilder::new().codec(codec), record).build().to_bytes().into()
}

/// `batch` with these bytes overwritten, and its length and checksum made right again.
pub(crate) fn patched(mut batch: Vec<u8>, patches: &[(usize, &[u8])]) -> Vec<u8> {
    for (at, bytes) in patches {
        batch[*at..][..bytes.len()].copy_from_slice(bytes);
    }
    let (length, checksum) = (batch.len() as i32 - 12, crc_fast::crc32_iscsi(&batch[ATTRIBUTES..]));
    batch[LENGTH..][..4].copy_from_slice(&length.to_be_bytes());
    batch[CHECKSUM..][..4].copy_from_slice(&checksum.to_be_bytes());
    batch
}

/// A batch that says it has one record, compressed with `codec`, and holds `body`.
pub(crate) fn with_body(codec: Codec, body: &[u8]) -> Vec<u8> {
    patched([&stamped(codec, &[NOW])[..HEAD_BYTES], body].concat(), &[])
}

pub(crate) fn validate(batch: Vec<u8>, rules: &Rules) -> Result<Batch, BatchError> {
    Batch::validate(Bytes::from(batch), rules, NOW)
}

pub(crate) fn assert_checksum_holds(batch: &Batch) {
    let bytes = batch.to_bytes();
    assert_eq!(bytes[CHECKSUM..ATTRIBUTES], crc_fast::crc32_iscsi(&bytes[ATTRIBUTES..]).to_be_bytes());
}
