//! The broker's refusals as the API's errors, each with its next step.

use daybook_admin::{Code, Error};
use daybook_server::Refusal;
use daybook_wire::ResponseError;

pub(crate) fn refused(Refusal { error, message }: Refusal) -> Error {
    use ResponseError::*;
    let (code, hint) = match error {
        UnknownTopicOrPartition => (Code::UnknownTopic, "`daybook topic list` shows those that exist"),
        TopicAlreadyExists => (Code::TopicExists, "Change it with PATCH, or choose another name"),
        InvalidTopicException | InvalidRequest => (Code::InvalidValue, "Choose another name"),
        InvalidPartitions | InvalidReplicationFactor | PolicyViolation => (Code::InvalidValue, "Give another number"),
        InvalidConfig => (Code::InvalidValue, "docs/settings.md lists a topic's keys, and what each takes"),
        TopicDeletionDisabled => (Code::Forbidden, "Restart the brokers with delete.topic.enable=true"),
        RequestTimedOut => (Code::Unavailable, "Check that etcd is healthy, and ask again"),
        _ => (Code::Internal, "Look in the logs of the broker and of etcd"),
    };
    Error::new(code, message, hint)
}

/// For the error of a change. Whoever has not answered may have made it all the same.
pub(crate) fn of_a_change(mut error: Error) -> Error {
    if error.code == Code::Unavailable {
        error.hint += ". The change may have been made";
    }
    error
}
