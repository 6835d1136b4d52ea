//! Why a batch is not acknowledged, and how its producer is told.

use daybook_log::AppendError;
use daybook_wire::messages::produce_response::{BatchIndexAndErrorMessage, PartitionProduceResponse};
use daybook_wire::{BatchError, ResponseError, StrBytes};

use crate::api::Denied;

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("acks must be 0, 1 or all")]
    Acks,
    /// Its code says all that there is to say.
    #[error("{0}")]
    Plain(ResponseError),
    #[error("only the broker may write to an internal topic")]
    Internal,
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error("a request with transactional batches needs a transactional id")]
    NoTransactionalId,
    #[error(transparent)]
    Denied(Denied),
    #[error("a request's transactional batches must all have the same producer id and epoch")]
    SeveralProducers,
    /// The partition has refused a transactional batch before its coordinator was asked.
    #[error(transparent)]
    Unguarded(AppendError),
    #[error("the transaction's coordinator has not confirmed that it includes the partition: {answer}")]
    Unverified { answer: ResponseError, told: ResponseError },
    #[error(transparent)]
    Log(#[from] AppendError),
    #[error("no quorum of bookies has synced the batch in time, though one still may")]
    TimedOut,
}

impl Refusal {
    /// As in Kafka, only once the partition has looked inside the batch.
    fn comes_with_start_offset(&self) -> bool {
        use BatchError::{Corrupt, NotOneBatch, OldFormat, TooLarge, ZstdTooEarly};
        match self {
            Self::Batch(error) => {
                !matches!(error, NotOneBatch(_) | OldFormat(_) | ZstdTooEarly | TooLarge { .. } | Corrupt(_))
            }
            _ => matches!(self, Self::Log(_) | Self::TimedOut),
        }
    }
}

pub(super) fn refuse(result: &mut PartitionProduceResponse, refusal: &Refusal) {
    let error = match refusal {
        Refusal::Acks => ResponseError::InvalidRequiredAcks,
        Refusal::Plain(error) => *error,
        Refusal::Internal => ResponseError::InvalidTopicException,
        Refusal::Batch(error) => error.code(),
        Refusal::NoTransactionalId => ResponseError::TransactionalIdAuthorizationFailed,
        Refusal::Denied(denied) => (*denied).into(),
        Refusal::SeveralProducers => ResponseError::InvalidProducerIdMapping,
        Refusal::Unverified { told, .. } => *told,
        Refusal::Unguarded(error) | Refusal::Log(error) => error.code(),
        Refusal::TimedOut => ResponseError::RequestTimedOut,
    };
    (result.error_code, result.base_offset) = (error.code(), -1);
    if !refusal.comes_with_start_offset() {
        result.log_start_offset = -1;
    }
    result.error_message = (!matches!(refusal, Refusal::Plain(_))).then(|| StrBytes::from(refusal.to_string()));
    if let Refusal::Batch(error) = refusal
        && let Some(index) = error.record_index()
    {
        let culprit = BatchIndexAndErrorMessage::default().with_batch_index(index);
        result.record_errors = vec![culprit.with_batch_index_error_message(result.error_message.clone())];
    }
}
