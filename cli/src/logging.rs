//! The log, on stderr.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::server_flags::{LogFormat, ServerFlags};

/// A verb that is not a server logs only its failure, which needs no time.
pub(crate) fn start(server: Option<&ServerFlags>) {
    // A closed stderr is no reason to stop serving, and reporting it there would panic.
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let lines = match server.map(|flags| flags.log_format) {
        None => lines.with_target(false).without_time().boxed(),
        Some(LogFormat::Text) => lines.with_target(false).boxed(),
        Some(LogFormat::Json) => lines.json().flatten_event(true).boxed(),
    };
    let level = server.map_or(Level::INFO, |flags| flags.log_level);
    // Below warnings, libraries log every packet.
    let targets = Targets::new().with_target("daybook", level).with_default(level.min(Level::WARN));
    tracing_subscriber::registry().with(lines).with(targets).init();
}
