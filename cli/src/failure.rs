//! Why the program gives up, and the exit code for it.

use std::fmt::Display;
use std::process::ExitCode;

use crate::terminal::plain;

/// The text names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The arguments or settings are wrong, so running it again cannot help.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// A reader such as `head` has had all that it wants, which is no fault.
    #[error("nobody reads the output")]
    PipeClosed,
}

impl Failure {
    pub(crate) fn failed(reason: impl Display) -> Self {
        Self::Failed(reason.to_string())
    }

    pub(crate) fn report(&self) -> ExitCode {
        let (code, text) = match self {
            Self::PipeClosed => return ExitCode::SUCCESS,
            Self::Failed(text) => (1, text),
            Self::Usage(text) => (2, text),
        };
        for line in text.lines() {
            tracing::error!("{}", plain(line));
        }
        ExitCode::from(code)
    }
}

impl From<daybook_tls::Error> for Failure {
    fn from(error: daybook_tls::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<daybook_settings::Error> for Failure {
    fn from(error: daybook_settings::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<daybook_settings::Errors> for Failure {
    fn from(errors: daybook_settings::Errors) -> Self {
        Self::Usage(errors.to_string())
    }
}
