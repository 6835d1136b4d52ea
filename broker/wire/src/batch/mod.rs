//! Record batches in Kafka's format 2, checked and read where they lie.
//!
//! A [`Batch`] comes from [`Batch::validate`], from a [`BatchBuilder`], from filtering one of those, or from storage.
//! So its checksum is right, its records' offsets rise within its range, and its largest timestamp is true.

mod builder;
mod codec;
mod error;
mod filter;
mod marker;
mod records;
mod validate;

use bytes::{Buf, Bytes};

pub use builder::BatchBuilder;
pub use codec::{Codec, Levels, MAX_EXPANDED_BYTES};
pub use error::BatchError;
pub use filter::Filter;
pub use marker::{Marker, MarkerEpoch, Outcome};
pub use records::{Header, Record, Records, Stamped};
pub use validate::{Rules, TimestampType};

/// The size of a batch's header.
pub const HEAD_BYTES: usize = 61;
/// The timestamp of a record that has none.
pub const NO_TIMESTAMP: i64 = -1;

const MAGIC: u8 = 2;

/// Where each field of the header starts.
mod at {
    pub(super) const BASE_OFFSET: usize = 0;
    pub(super) const LENGTH: usize = 8;
    /// The length counts from here.
    pub(super) const LEADER_EPOCH: usize = 12;
    pub(super) const MAGIC: usize = 16;
    pub(super) const CHECKSUM: usize = 17;
    /// The checksum covers everything from here.
    pub(super) const ATTRIBUTES: usize = 21;
    pub(super) const LAST_OFFSET_DELTA: usize = 23;
    pub(super) const BASE_TIMESTAMP: usize = 27;
    pub(super) const MAX_TIMESTAMP: usize = 35;
    pub(super) const PRODUCER_ID: usize = 43;
    pub(super) const PRODUCER_EPOCH: usize = 51;
    pub(super) const BASE_SEQUENCE: usize = 53;
    pub(super) const RECORD_COUNT: usize = 57;
}

/// The bits of the attributes field.
mod attribute {
    pub(super) const CODEC: i16 = 0b111;
    pub(super) const LOG_APPEND_TIME: i16 = 1 << 3;
    pub(super) const TRANSACTIONAL: i16 = 1 << 4;
    pub(super) const CONTROL: i16 = 1 << 5;
    pub(super) const DELETE_HORIZON: i16 = 1 << 6;
}

/// One batch. Its header is a copy, which the broker may patch; its records are shared with the frame they came in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    head: [u8; HEAD_BYTES],
    body: Bytes,
}

impl Batch {
    /// A batch as storage returns it, in two pieces. Storage has its own checksum, so only the shape is checked.
    ///
    /// The records are shared, unless the cut runs through them, which neither [`Self::into_parts`] nor a whole batch
    /// followed by an empty piece does.
    pub fn from_stored([first, second]: [Bytes; 2]) -> Result<Self, BatchError> {
        let mut pieces = first.chain(second);
        let mut head = [0; HEAD_BYTES];
        pieces.try_copy_to_slice(&mut head).map_err(|_| BatchError::Corrupt("it is shorter than its header"))?;
        let batch = Self { head, body: pieces.copy_to_bytes(pieces.remaining()) };
        if batch.head[at::MAGIC] != MAGIC {
            return Err(BatchError::Corrupt("its format is unknown"));
        }
        if usize::try_from(batch.i32(at::LENGTH)) != Ok(batch.size() - at::LEADER_EPOCH) {
            return Err(BatchError::Corrupt("its length is wrong"));
        }
        Ok(batch)
    }

    /// The batches of one partition in a Fetch response. The last may be cut short, and is then left out.
    pub fn split_fetched(mut fetched: Bytes) -> Result<Vec<Self>, BatchError> {
        let mut batches = Vec::new();
        while let Some(length) = fetched.get(at::LENGTH..).and_then(<[u8]>::first_chunk) {
            let size = at::LEADER_EPOCH + u32::from_be_bytes(*length) as usize;
            if size > fetched.len() {
                break;
            }
            batches.push(Self::from_stored([fetched.split_to(size), Bytes::new()])?);
        }
        Ok(batches)
    }

    /// The header, then the records.
    pub fn into_parts(self) -> [Bytes; 2] {
        [Bytes::copy_from_slice(&self.head), self.body]
    }

    /// The whole batch, copied into one piece.
    pub fn to_bytes(&self) -> Bytes {
        [&self.head[..], &self.body].concat().into()
    }

    /// The same batch, keeping no larger buffer alive.
    pub fn detached(&self) -> Self {
        Self { head: self.head, body: Bytes::copy_from_slice(&self.body) }
    }

    /// Gives the batch its place in a log. The checksum covers neither field.
    pub fn place(&mut self, base_offset: i64, leader_epoch: i32) {
        self.set(at::BASE_OFFSET, base_offset.to_be_bytes());
        self.set(at::LEADER_EPOCH, leader_epoch.to_be_bytes());
    }

    /// Its bytes on the wire, header included.
    pub fn size(&self) -> usize {
        HEAD_BYTES + self.body.len()
    }

    pub fn base_offset(&self) -> i64 {
        self.i64(at::BASE_OFFSET)
    }

    pub fn last_offset_delta(&self) -> i32 {
        self.i32(at::LAST_OFFSET_DELTA)
    }

    /// The offset after its last.
    pub fn next_offset(&self) -> i64 {
        self.base_offset() + i64::from(self.last_offset_delta()) + 1
    }

    pub fn record_count(&self) -> i32 {
        self.i32(at::RECORD_COUNT)
    }

    pub fn leader_epoch(&self) -> i32 {
        self.i32(at::LEADER_EPOCH)
    }

    pub fn max_timestamp(&self) -> i64 {
        self.i64(at::MAX_TIMESTAMP)
    }

    pub fn timestamp_type(&self) -> TimestampType {
        if self.has(attribute::LOG_APPEND_TIME) { TimestampType::LogAppendTime } else { TimestampType::CreateTime }
    }

    /// Negative unless the producer is idempotent.
    pub fn producer_id(&self) -> i64 {
        self.i64(at::PRODUCER_ID)
    }

    pub fn producer_epoch(&self) -> i16 {
        i16::from_be_bytes(self.field(at::PRODUCER_EPOCH))
    }

    pub fn base_sequence(&self) -> i32 {
        self.i32(at::BASE_SEQUENCE)
    }

    /// The sequence number of its last record. Sequence numbers wrap from `i32::MAX` to 0.
    pub fn last_sequence(&self) -> i32 {
        self.base_sequence().wrapping_add(self.last_offset_delta()) & i32::MAX
    }

    /// Fails only for a stored batch whose codec this release does not know.
    pub fn codec(&self) -> Result<Codec, BatchError> {
        Codec::from_id(self.attributes() & attribute::CODEC)
    }

    pub fn is_transactional(&self) -> bool {
        self.has(attribute::TRANSACTIONAL)
    }

    pub fn is_control(&self) -> bool {
        self.has(attribute::CONTROL)
    }

    pub(crate) fn parts(&self) -> (&[u8], &Bytes) {
        (&self.head, &self.body)
    }

    /// Replaces the records with `plain`, compressed. The checksum is left to [`Self::seal`].
    fn set_records(&mut self, codec: Codec, levels: Levels, plain: Bytes) {
        self.body = codec.compress(plain, levels);
        let length = i32::try_from(self.size() - at::LEADER_EPOCH).expect("a batch is smaller than 2 GiB");
        self.set(at::LENGTH, length.to_be_bytes());
        self.set(at::ATTRIBUTES, (self.attributes() & !attribute::CODEC | codec as i16).to_be_bytes());
    }

    /// Makes the checksum right after a change.
    fn seal(&mut self) {
        let mut digest = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi);
        digest.update(&self.head[at::ATTRIBUTES..]);
        digest.update(&self.body);
        self.set(at::CHECKSUM, (digest.finalize() as u32).to_be_bytes());
    }

    fn attributes(&self) -> i16 {
        i16::from_be_bytes(self.field(at::ATTRIBUTES))
    }

    fn has(&self, attribute: i16) -> bool {
        self.attributes() & attribute != 0
    }

    fn i32(&self, at: usize) -> i32 {
        i32::from_be_bytes(self.field(at))
    }

    fn i64(&self, at: usize) -> i64 {
        i64::from_be_bytes(self.field(at))
    }

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.head[at..].first_chunk().expect("a field lies within the header")
    }

    fn set<const N: usize>(&mut self, at: usize, value: [u8; N]) {
        self.head[at..at + N].copy_from_slice(&value);
    }
}
