//! What a failed call says about the endpoint, and about the call.

use std::error::Error as StdError;
use std::iter::successors;

use daybook_metadata::Error;
use tonic::{Code, Status};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// etcd answered, and any member would say the same.
    Answered(Error),
    /// The request went nowhere, so another endpoint may have it.
    NotTaken(String),
    /// The request may have been carried out, or may yet be.
    InDoubt(String),
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let reason = reason(&status);
        match (status.code(), status.message()) {
            // A revision in the future, which a restore makes of any that we know, also calls for listing again.
            (Code::OutOfRange, message) if message.contains("required revision") => Self::Answered(Error::Compacted),
            (Code::NotFound, message) if message.contains("lease not found") => Self::Answered(Error::LeaseExpired),
            (Code::InvalidArgument | Code::PermissionDenied | Code::Unauthenticated, _) => {
                Self::Answered(Error::Invalid(reason))
            }
            // These are found before the request is proposed.
            (_, "etcdserver: no leader" | "etcdserver: too many requests") => Self::NotTaken(reason),
            (_, message) if message.ends_with("rpc not supported for learner") => Self::NotTaken(reason),
            _ if causes(&status).any(|cause| cause.is::<tonic::ConnectError>()) => Self::NotTaken(reason),
            // That includes a full database, which etcd may report for a write that it has applied.
            _ => Self::InDoubt(reason),
        }
    }
}

/// What etcd said, or else the deepest cause of the failure to ask it.
pub(crate) fn reason(status: &Status) -> String {
    causes(status).last().map_or_else(|| status.message().to_owned(), ToString::to_string)
}

fn causes(status: &Status) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    successors(status.source(), |&cause| cause.source())
}
