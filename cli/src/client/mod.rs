//! The verbs that use the HTTP API of any one broker.
//!
//! - The result goes to stdout, and as JSON it is the API's own answer. Progress and questions go to stderr.
//! - What is shown before a question is what is accepted: the server refuses to lose more.

mod cluster;
mod drain;
mod effects;
mod status;
mod tables;
#[cfg(test)]
mod tests;
mod words;

use clap::Args;
use daybook_admin::{CallError, Client, Server};
use daybook_settings::Address;

use crate::failure::Failure;
use crate::terminal::{OutputFlags, plain};

pub(crate) use cluster::{ClusterFlags, run as cluster};
pub(crate) use status::run as status;

#[derive(Args)]
pub(crate) struct ClientFlags {
    /// The --http address of any broker, or of a standalone server
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:9192", global = true)]
    server: String,
    #[command(flatten)]
    output: OutputFlags,
}

impl ClientFlags {
    fn with_server(&self, verb: impl AsyncFnOnce(&Server) -> Result<(), Failure>) -> Result<(), Failure> {
        let server = Client::default().server(address(&self.server)?.to_string());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::failed)?;
        let outcome = runtime.block_on(verb(&server));
        // A look-up of the host's name cannot be cancelled.
        runtime.shutdown_background();
        outcome
    }
}

/// Reads `--server`.
pub(crate) fn address(url: &str) -> Result<Address, Failure> {
    let url = url.trim_end_matches('/');
    Address::parse(url.strip_prefix("http://").unwrap_or(url), 80)
        .map_err(|_| Failure::Usage(format!("--server cannot be {url:?}: expected http://HOST:PORT")))
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self::Failed(plain(&match error {
            CallError::Refused(error) => format!("{}. {}", error.message, error.hint),
            other => format!("{other}. Give --server the --http address of a running broker"),
        }))
    }
}
