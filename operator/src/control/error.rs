//! Why a step of a reconcile failed, sorted by who has to do something about it.

use std::fmt::Display;

use super::{Finding, Reason};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}", describe(.0))]
    Kubernetes(#[from] kube::Error),
    #[error("the {kind} {name} belongs to something else. Delete it, or choose another name")]
    Taken { kind: String, name: String },
    /// Something other than Kubernetes failed, and may not the next time.
    #[error("{0}")]
    Other(String),
    #[error("{}", .0.0.iter().map(sentence).collect::<Vec<_>>().join(" "))]
    Steps(Failures),
}

/// The steps that have failed so far, each with its name, such as `apply Service main-bootstrap`.
#[derive(Debug, Default)]
pub(crate) struct Failures(Vec<(String, Error)>);

impl Error {
    pub(crate) fn other(cause: impl Display) -> Self {
        Self::Other(cause.to_string())
    }

    /// Whether the only trouble is that we acted on an old view, which is routine.
    pub(super) fn is_stale_view(&self) -> bool {
        match self {
            Self::Kubernetes(kube::Error::Api(status)) => status.code == 409,
            Self::Steps(failures) => failures.0.iter().all(|(_, error)| error.is_stale_view()),
            _ => false,
        }
    }

    fn reason(&self) -> Reason {
        match self {
            Self::Kubernetes(kube::Error::Api(status)) if matches!(status.code, 400 | 413 | 422) => Reason::InvalidSpec,
            Self::Kubernetes(kube::Error::Api(status)) if status.code == 403 => Reason::Forbidden,
            Self::Taken { .. } => Reason::Conflict,
            _ => Reason::Retrying,
        }
    }
}

impl Failures {
    /// Keeps the error, if there is one, so that the caller can go on to its next step.
    pub(crate) fn note<T>(&mut self, step: impl Into<String>, outcome: Result<T, impl Into<Error>>) -> Option<T> {
        match outcome.map_err(Into::into) {
            Ok(value) => return Some(value),
            Err(Error::Steps(inner)) => self.0.extend(inner.0),
            Err(error) => self.0.push((step.into(), error)),
        }
        None
    }

    pub(crate) fn into_result(self) -> Result<(), Error> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::Steps(self)) }
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = Finding> {
        let real = self.0.iter().filter(|(_, error)| !error.is_stale_view());
        real.map(|failure| Finding::new(failure.1.reason(), sentence(failure)))
    }
}

/// For a write that is needless once its object has gone.
pub(crate) fn unless_gone<T>(outcome: kube::Result<T>) -> kube::Result<Option<T>> {
    match outcome {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn sentence((step, error): &(String, Error)) -> String {
    format!("Cannot {step}: {}.", error.to_string().trim_end_matches('.'))
}

/// The server's own words, without the dump of its whole answer that the library adds.
fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}
