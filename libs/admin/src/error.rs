//! How a server says no.

use serde::{Deserialize, Serialize};

/// A message may quote the request.
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} ({hint})")]
pub struct Error {
    /// For programs. The other two are for people, and their words may change.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// What to do next.
    pub hint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    /// The path, the query or the body is not what the route takes.
    BadRequest,
    /// It is well formed, but a name, a number or a setting in it is not allowed.
    InvalidValue,
    /// The request has no login, or a wrong one.
    Unauthenticated,
    /// This user may not do this, or nobody may, or not from there.
    Forbidden,
    UnknownRoute,
    UnknownTopic,
    UnknownPartition,
    UnknownBookie,
    UnknownUser,
    UnknownGroup,
    MethodNotAllowed,
    TopicExists,
    CannotShrink,
    NotEnoughBookies,
    BookieRetired,
    GroupHasMembers,
    /// Acknowledged records may be lost, and the request does not accept that.
    WouldLoseRecords,
    BodyTooLarge,
    NotJson,
    /// This server cannot do it.
    Unsupported,
    /// Ask again. A change may have been made, or may yet be.
    Unavailable,
    /// None of the records was appended or will be, so they can be sent again.
    NotWritten,
    /// Some of the records were appended, and the others will not be.
    PartlyWritten,
    /// Some of the records may have been appended, or may yet be. Sending them again may store them twice.
    OutcomeUnknown,
    /// The server waits to start, since its metadata store has lost the cluster and holds none.
    MetadataEmpty,
    /// The same, but the store holds another cluster.
    MetadataForeign,
    /// The server's fault. A client also reads a code of a later release as this one.
    #[serde(other)]
    Internal,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { code, message, hint: hint.into() }
    }
}
