//! The `daybook` program: it reads arguments and settings, and wires the other crates together.
//!
//! - A server prints one line on stdout, once it is ready. All else goes to stderr.
//! - Settings are checked before anything is opened or created.
//! - The exit code is 0 when done, 1 on a failure and 2 for bad usage or settings.

mod admission;
mod arguments;
mod bookie;
mod broker;
mod client;
mod config_route;
mod data_dir;
mod failure;
mod health;
mod http_ports;
mod inspect;
mod links;
mod logging;
mod metadata;
mod metrics;
mod password_file;
mod progress;
mod server;
mod server_flags;
#[cfg(test)]
mod settings_page;
mod standalone;
mod terminal;
mod tls_flags;

use std::process::ExitCode;

use crate::arguments::Verb;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    daybook_service::exit_on_panic();
    let (verb, sources) = arguments::parse();
    logging::start(verb.server_flags());
    let outcome = match verb {
        Verb::Standalone(flags) => standalone::run(&flags, &sources),
        Verb::Broker(flags) => broker::run(&flags, &sources),
        Verb::Bookie(flags) => bookie::run(&flags, &sources),
        Verb::Status(flags) => client::status::run(&flags),
        Verb::Topic(actions) => actions.run(client::topic::run),
        Verb::Produce(flags) => client::produce::run(&flags),
        Verb::Consume(flags) => client::consume::run(&flags),
        Verb::User(actions) => actions.run(client::user::run),
        Verb::Group(actions) => actions.run(client::group::run),
        Verb::Cluster(actions) => actions.run(client::cluster::run),
        Verb::Metadata(verb) => metadata::run(&verb),
        Verb::Inspect(flags) => inspect::run(&flags),
        Verb::Health(flags) => health::run(&flags),
        Verb::Completions { shell } => arguments::print_completions(shell),
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
