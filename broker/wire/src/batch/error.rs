//! Why a batch is refused, and what Kafka's protocol calls that.

use kafka_protocol::ResponseError;

use super::{Codec, MAX_EXPANDED_BYTES};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    /// Damaged on its way, so that sending it again may help.
    #[error("the batch is corrupt: {0}")]
    Corrupt(&'static str),
    #[error("a partition {0}")]
    NotOneBatch(&'static str),
    #[error("the batch is invalid: {0}")]
    Invalid(&'static str),
    #[error("record {index} of the batch is invalid: {reason}")]
    InvalidRecord { index: i32, reason: &'static str },
    #[error("message format {0} is not supported: set the client to Kafka 0.11 or later, which writes format 2")]
    OldFormat(u8),
    #[error("the batch has {size} bytes, and max.message.bytes is {limit}: send smaller batches, or raise that")]
    TooLarge { size: usize, limit: usize },
    #[error("the batch expands to more than {MAX_EXPANDED_BYTES} bytes: send smaller batches")]
    ExpandsTooFar,
    #[error("the batch is not valid {codec:?}: {reason}")]
    BadCompression { codec: Codec, reason: String },
    #[error("compression type {0} is unknown")]
    UnknownCodec(i16),
    #[error("zstd needs version 7 of Produce: upgrade the client, or choose another compression type")]
    ZstdTooEarly,
    #[error(
        "the timestamp {timestamp} of record {index} is outside {earliest} to {latest}: check the producer's clock, \
         or raise message.timestamp.before.max.ms or message.timestamp.after.max.ms"
    )]
    TimestampOutOfRange { index: i32, timestamp: i64, earliest: i64, latest: i64 },
    #[error("the batch claims to have the broker's time already: send it with CreateTime")]
    ClaimsAppendTime,
}

impl BatchError {
    pub fn code(&self) -> ResponseError {
        match self {
            Self::Corrupt(_) => ResponseError::CorruptMessage,
            Self::NotOneBatch(_)
            | Self::Invalid(_)
            | Self::InvalidRecord { .. }
            | Self::OldFormat(_)
            | Self::BadCompression { .. } => ResponseError::InvalidRecord,
            Self::TooLarge { .. } | Self::ExpandsTooFar => ResponseError::MessageTooLarge,
            Self::UnknownCodec(_) | Self::ZstdTooEarly => ResponseError::UnsupportedCompressionType,
            Self::TimestampOutOfRange { .. } | Self::ClaimsAppendTime => ResponseError::InvalidTimestamp,
        }
    }

    /// The record at fault, if it is a single one.
    pub fn record_index(&self) -> Option<i32> {
        match self {
            Self::InvalidRecord { index, .. } | Self::TimestampOutOfRange { index, .. } => Some(*index),
            Self::ClaimsAppendTime => Some(0),
            _ => None,
        }
    }
}
