//! The flags that every server has, and the settings that they lead to.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use daybook_settings::{Errors, Given, Table, Values};

use crate::arguments::Sources;

#[derive(Args)]
pub(crate) struct ServerFlags {
    /// Where clients connect. Port 0 picks a free one [default: 127.0.0.1:9092, or 3181 for a bookie]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(crate) listen: Option<String>,
    /// Where the probes, the metrics and the HTTP API are served [default: 127.0.0.1:9192, or 3281 for a bookie]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(crate) http: Option<String>,
    /// Where the HTTP API is served over TLS. A secured server has it nowhere else [default port: 9193, or 3282]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(crate) https: Option<String>,
    /// The address that clients are told to use [default: that of --listen]
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) advertise: Option<String>,
    /// The zone or rack that this server is in. Copies are spread over the zones of bookies
    #[arg(long, value_name = "NAME")]
    pub(crate) zone: Option<String>,
    /// A properties file of settings, such as Kafka's server.properties
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// One setting, which wins over the file and DAYBOOK_SET_KEY. May be repeated
    #[arg(long, value_name = "KEY=VALUE", num_args = 1..)]
    set: Vec<String>,
    /// The least that is logged: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub(crate) log_level: tracing::Level,
    /// The form of the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl ServerFlags {
    /// Gathers the settings from everywhere. Within one source, those of `flags` win.
    pub(crate) fn settings(
        &self,
        sources: &Sources,
        tables: &[&'static Table],
        flags: impl IntoIterator<Item = Option<Given>>,
    ) -> Result<Values, Errors> {
        let mut given = self.config.as_deref().map(Given::from_file).transpose()?.unwrap_or_default();
        given.extend(Given::from_environment(std::env::vars_os())?);
        for assignment in &self.set {
            given.push(Given::assignment(assignment, sources.of("set"))?);
        }
        Values::resolve(tables, given.into_iter().chain(flags.into_iter().flatten()))
    }
}
