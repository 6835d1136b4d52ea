//! Why an append or a read fails, and what Kafka calls that.

use daybook_ledger::Unwritable;
use daybook_wire::{BatchError, ResponseError};

use crate::note::NoteError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AppendError {
    /// Nothing was written.
    #[error(transparent)]
    Unwritable(#[from] Unwritable),
    #[error("the producer's epoch is {sent}, but epoch {current} has been seen")]
    StaleEpoch { sent: i16, current: i16 },
    #[error("the batch starts at sequence number {sent}, but {expected} is next")]
    OutOfOrder { sent: i32, expected: i32 },
    /// It is out of order, but the batch before it may yet come.
    #[error("the batch starts at sequence number {sent}, but {expected} is next: send them again in order")]
    Early { sent: i32, expected: i32 },
    #[error("the batch's transaction has ended, or does not include this partition")]
    NotInTransaction,
    #[error("the batch is not transactional, and its producer has a transaction open here")]
    InTransaction,
    #[error("{0} transactions are open in the partition, which is the most: try again when some have ended")]
    TooManyTransactions(usize),
    #[error("the marker's coordinator epoch is {sent}, but epoch {current} has been seen")]
    StaleCoordinator { sent: i32, current: i32 },
    #[error("the marker has been written already, and its producer has begun another transaction")]
    LateMarker,
    /// The partition has ended here. The next owner has the batch or never will, and knows which.
    #[error("the partition moved while the batch was being written")]
    OutcomeUnknown,
}

impl AppendError {
    pub fn code(self) -> ResponseError {
        match self {
            Self::Unwritable(Unwritable::Ended) | Self::OutcomeUnknown => ResponseError::NotLeaderOrFollower,
            // Of the errors that clients retry, this is the one that says that nothing was written.
            Self::Unwritable(Unwritable::TooFewBookies { .. } | Unwritable::Backlog)
            | Self::Early { .. }
            | Self::TooManyTransactions(_) => ResponseError::NotEnoughReplicas,
            Self::Unwritable(Unwritable::TooLarge) => ResponseError::MessageTooLarge,
            Self::StaleEpoch { .. } | Self::LateMarker => ResponseError::InvalidProducerEpoch,
            Self::NotInTransaction | Self::InTransaction => ResponseError::InvalidTxnState,
            Self::StaleCoordinator { .. } => ResponseError::TransactionCoordinatorFenced,
            Self::OutOfOrder { .. } => ResponseError::OutOfOrderSequenceNumber,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the partition is no longer owned here")]
    NotLeader,
    #[error("the offset is outside the partition")]
    OutOfRange,
    #[error("{0}")]
    Unavailable(String),
    #[error("a stored batch cannot be read: {0}")]
    Stored(#[from] BatchError),
}

impl ReadError {
    pub fn code(&self) -> ResponseError {
        match self {
            Self::NotLeader => ResponseError::NotLeaderOrFollower,
            Self::OutOfRange => ResponseError::OffsetOutOfRange,
            Self::Unavailable(_) => ResponseError::KafkaStorageError,
            Self::Stored(_) => ResponseError::CorruptMessage,
        }
    }
}

impl From<NoteError> for ReadError {
    fn from(error: NoteError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<daybook_ledger::ReadError> for ReadError {
    fn from(error: daybook_ledger::ReadError) -> Self {
        match error {
            daybook_ledger::ReadError::Ended => Self::NotLeader,
            daybook_ledger::ReadError::Trimmed => Self::OutOfRange,
            daybook_ledger::ReadError::Unavailable(reason) => Self::Unavailable(reason),
        }
    }
}
