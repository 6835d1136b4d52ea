//! The verbs that use the HTTP API of any one broker.
//!
//! - The result goes to stdout, and as JSON it is the API's own answer. Progress and questions go to stderr.
//! - What is shown before a question is what is accepted: the server refuses to lose more.

mod bookie_id;
pub(crate) mod cluster;
pub(crate) mod consume;
mod drain;
mod effects;
pub(crate) mod group;
mod outage;
pub(crate) mod produce;
pub(crate) mod status;
mod tables;
#[cfg(test)]
mod tests;
pub(crate) mod topic;
pub(crate) mod user;
mod words;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use daybook_admin::{CallError, Client, Code, Error, Server};

use crate::failure::Failure;
use crate::password_file;
use crate::terminal::{OutputFlags, plain};
use crate::tls_flags::TlsFlags;

#[derive(Args)]
pub(crate) struct ClientFlags {
    /// The --http or --https address of any broker, or of a standalone server
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:9192", global = true)]
    server: String,
    /// The user to log in as, which needs an https:// server
    #[arg(long, value_name = "NAME", global = true)]
    user: Option<String>,
    /// A file that holds that user's password
    #[arg(long, value_name = "FILE", global = true)]
    password_file: Option<PathBuf>,
    #[command(flatten)]
    tls: TlsFlags,
    #[command(flatten)]
    output: OutputFlags,
}

// A verb with several actions, such as `topic`. Clap would take a doc comment for its help.
#[derive(Args)]
pub(crate) struct Actions<A: Subcommand> {
    #[command(subcommand)]
    action: A,
    #[command(flatten)]
    client: ClientFlags,
}

impl<A: Subcommand> Actions<A> {
    pub(crate) fn run(
        &self,
        act: impl AsyncFnOnce(&A, &Server, &OutputFlags) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.client.with_server(async |server| act(&self.action, server, &self.client.output).await)
    }
}

impl ClientFlags {
    fn with_server(&self, verb: impl AsyncFnOnce(&Server) -> Result<(), Failure>) -> Result<(), Failure> {
        let server = self.server()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::failed)?;
        let outcome = runtime.block_on(verb(&server));
        // A look-up of the host's name cannot be cancelled.
        runtime.shutdown_background();
        outcome
    }

    fn server(&self) -> Result<Server, Failure> {
        let usage = |reason: &str| Err(Failure::Usage(reason.into()));
        let (address, tls) = self.tls.reach(&self.server)?;
        let client = match (tls, &self.user, &self.password_file) {
            (None, None, None) => Client::default(),
            (Some(tls), None, None) => Client::with_tls(tls.config()),
            (_, Some(_), None) | (_, None, Some(_)) => return usage("--user and --password-file go together"),
            (None, Some(_), Some(_)) => {
                return usage(
                    "a password is sent only over TLS. Give --server https:// and a broker's --https address",
                );
            }
            (_, Some(user), _) if user.contains(':') => return usage("HTTP cannot log in a --user with a ':' in it"),
            (Some(tls), Some(user), Some(file)) => {
                Client::with_login(tls.config(), user, &password_file::read("--password-file", file)?)
            }
        };
        Ok(client.server(address.to_string()))
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self::Failed(plain(&match error {
            CallError::Refused(error) => format!("{}. {}", error.message, next_step(&error)),
            CallError::NoAnswer { unsure: true, .. } => format!(
                "{error}. If that is a broker's --http or --https address, it may have acted on the request, so look \
                 before you run this again"
            ),
            other => format!("{other}. Give --server the --http or --https address of a running broker"),
        }))
    }
}

/// The server's hint, unless that speaks of HTTP where a verb or a flag will do.
fn next_step(error: &Error) -> &str {
    match error.code {
        Code::Unauthenticated => "Give --user and --password-file, or --cert",
        Code::NotEnoughBookies => "`daybook cluster nodes` shows those that are registered",
        Code::TopicExists => "Change it with `daybook topic alter`, or choose another name",
        Code::WouldLoseRecords => "Run this again, to see what would be lost now",
        _ => &error.hint,
    }
}
