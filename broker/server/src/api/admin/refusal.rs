//! Why one item of a request was not carried out, as Kafka's error code and a sentence for a person.

use daybook_auth::InvalidUser;
use daybook_cluster::TopicError;
use daybook_settings::Problem;
use daybook_wire::{ResponseError, StrBytes};

use crate::api::Denied;

/// A message may quote what the client sent, and older versions cannot carry a string of over 32,767 bytes.
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub error: ResponseError,
    pub message: String,
}

impl Refusal {
    pub(crate) fn new(error: ResponseError, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { error, message }
    }

    pub(crate) fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(ResponseError::InvalidRequest, message)
    }

    pub(crate) fn repeated() -> Self {
        Self::invalid_request("the request names this more than once")
    }
}

/// The error code and the message of a response.
pub(crate) fn status<T>(result: &Result<T, Refusal>) -> (i16, Option<StrBytes>) {
    match result {
        Ok(_) => (0, None),
        Err(refusal) => (refusal.error.code(), Some(refusal.message.clone().into())),
    }
}

impl From<daybook_metadata::Error> for Refusal {
    fn from(error: daybook_metadata::Error) -> Self {
        // To Kafka's clients a timeout means that the change may have been made, and that they may ask again.
        let code =
            if error.is_transient() { ResponseError::RequestTimedOut } else { ResponseError::UnknownServerError };
        Self::new(code, error.to_string())
    }
}

impl From<TopicError> for Refusal {
    fn from(error: TopicError) -> Self {
        let code = match error {
            TopicError::Exists => ResponseError::TopicAlreadyExists,
            TopicError::Unknown => ResponseError::UnknownTopicOrPartition,
            TopicError::Contended => ResponseError::RequestTimedOut,
            TopicError::Store(error) => return error.into(),
        };
        Self::new(code, error.to_string())
    }
}

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Self {
        Self::new(denied.into(), denied.to_string())
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::new(ResponseError::InvalidConfig, problem.to_string())
    }
}

impl From<InvalidUser> for Refusal {
    fn from(invalid: InvalidUser) -> Self {
        Self::invalid_request(invalid.to_string())
    }
}
