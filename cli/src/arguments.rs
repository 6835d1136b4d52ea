//! The list of verbs, and where their flags come from. A verb's own flags are beside its code.
//!
//! A server's flags can also come from the environment: `--data-dir` is `DAYBOOK_DATA_DIR`. Other verbs run in the
//! servers' pods, and in shells with old exports. So they take from it only how to connect: never what to do, and never
//! `--yes`.

#[cfg(test)]
mod tests;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;
use daybook_settings::{Given, Source};

use crate::bookie::BookieFlags;
use crate::broker::BrokerFlags;
use crate::client::{Actions, ClientFlags, cluster, consume, group, produce, topic, user};
use crate::failure::Failure;
use crate::health::HealthFlags;
use crate::inspect::InspectFlags;
use crate::metadata::MetadataVerb;
use crate::server_flags::ServerFlags;
use crate::standalone::StandaloneFlags;
use crate::terminal::{print, tell};

/// The verbs of which every flag has a variable.
const SERVERS: [&str; 3] = ["standalone", "broker", "bookie"];
/// The flags that have one on other verbs: those that say where a cluster is, and who asks.
const CONNECTION_FLAGS: [&str; 14] = [
    "server",
    "user",
    "password_file",
    "ca",
    "cert",
    "cert_key",
    "tls_server_name",
    "metadata",
    "metadata_prefix",
    "metadata_wait",
    "metadata_ca",
    "metadata_cert",
    "metadata_cert_key",
    "cluster_id_file",
];

/// Kafka for Kubernetes that is safe by default and dull to run.
#[derive(Parser)]
#[command(name = "daybook", version)]
#[command(after_help = "Examples:
  daybook standalone
  daybook status
  daybook help topic create")]
pub(crate) enum Verb {
    /// Run a whole Kafka service in this one process
    #[command(after_help = "Examples:
  daybook standalone
  daybook standalone --ephemeral --topic orders:3
  daybook standalone --listen 0.0.0.0 --advertise kafka.example.com:9092 --set log.retention.ms=3d")]
    Standalone(StandaloneFlags),
    /// Run a broker of a cluster: it serves Kafka's clients and holds no data
    #[command(after_help = "Examples:
  daybook broker --metadata http://127.0.0.1:2379
  daybook broker --metadata http://etcd-0:2379,http://etcd-1:2379 --zone eu-1a --config server.properties")]
    Broker(BrokerFlags),
    /// Run a bookie of a cluster: it stores the data
    #[command(after_help = "Examples:
  daybook bookie --metadata http://127.0.0.1:2379 --data-dir /var/lib/daybook")]
    Bookie(BookieFlags),
    /// Say what is wrong with a cluster, and what to do next
    #[command(after_help = "Examples:
  daybook status
  daybook status --server https://localhost:9193 --ca ca.crt --user admin --password-file admin.txt
  daybook status -o json | jq .partitions.offline")]
    Status(ClientFlags),
    /// List, describe, create, alter, trim or delete topics
    #[command(after_help = "Examples:
  daybook topic list
  daybook topic create orders --partitions 12")]
    Topic(Actions<topic::Action>),
    /// Write a record for each line of the input
    Produce(produce::ProduceFlags),
    /// Print the records of a topic, search them, or follow them as they arrive
    Consume(consume::ConsumeFlags),
    /// List consumer groups, see why one is behind, move its commits, or delete it
    #[command(after_help = "Examples:
  daybook group list
  daybook group describe billing")]
    Group(Actions<group::Action>),
    /// List, describe, set or delete users: their passwords, ACLs and quotas
    #[command(after_help = "Examples:
  daybook user list
  daybook user set shop --new-password-file shop.txt --allow read:topic:orders")]
    User(Actions<user::Action>),
    /// List the servers, drain or retire a bookie, or close a partition by force
    #[command(after_help = "Examples:
  daybook cluster nodes
  daybook cluster drain 381440cd3c87f387")]
    Cluster(Actions<cluster::Action>),
    /// Back up the metadata in etcd, or restore it
    #[command(subcommand)]
    #[command(after_help = "Examples:
  daybook metadata backup today.backup --metadata http://127.0.0.1:2379
  daybook metadata verify today.backup")]
    Metadata(MetadataVerb),
    /// Verify the files of a stopped bookie, and say what they hold. Changes nothing
    #[command(after_help = "Examples:
  daybook inspect ./daybook-data
  daybook inspect /mnt/journal /mnt/ledgers -o json")]
    Inspect(InspectFlags),
    /// Exit with 0 if a server is ready, and with 1 if not
    #[command(after_help = "Examples:
  daybook health
  daybook health --server http://127.0.0.1:3281")]
    Health(HealthFlags),
    /// Print the script with which a shell completes verbs and flags
    #[command(after_help = "Examples:
  daybook completions bash > ~/.local/share/bash-completion/completions/daybook
  daybook completions zsh > ~/.zfunc/_daybook
  daybook completions fish > ~/.config/fish/completions/daybook.fish")]
    Completions { shell: Shell },
}

/// Which flags came from the command line, and which from the environment.
pub(crate) struct Sources(ArgMatches);

/// Exits with code 2 if the arguments make no sense.
pub(crate) fn parse() -> (Verb, Sources) {
    let mut matches = command().try_get_matches().unwrap_or_else(|error| exit(&error));
    let verb = Verb::from_arg_matches(&matches).unwrap_or_else(|error| exit(&error));
    (verb, Sources(matches.remove_subcommand().expect("a verb is required").1))
}

pub(crate) fn print_completions(shell: Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "daybook", &mut script);
    print(&script)
}

fn command() -> Command {
    Verb::command().mut_subcommands(with_variables)
}

fn exit(error: &clap::Error) -> ! {
    if !error.use_stderr() {
        error.exit();
    }
    // It quotes the argument, which a script may have taken from anywhere.
    tell(&error.to_string().lines().map(String::from).collect::<Vec<_>>());
    std::process::exit(error.exit_code())
}

fn with_variables(verb: Command) -> Command {
    let is_server = SERVERS.contains(&verb.get_name());
    let with_variable = |flag: Arg| {
        let field = flag.get_id().to_string();
        let flag = match (is_server, CONNECTION_FLAGS.contains(&&*field)) {
            (true, _) => flag,
            (false, true) => flag.help_heading("Connection"),
            (false, false) => return flag,
        };
        flag.env(variable(&field)).hide_env_values(true)
    };
    verb.args_override_self(true).mut_args(with_variable).mut_subcommands(with_variables)
}

fn variable(field: &str) -> String {
    format!("DAYBOOK_{}", field.to_uppercase())
}

impl Verb {
    pub(crate) fn server_flags(&self) -> Option<&ServerFlags> {
        match self {
            Self::Standalone(flags) => Some(&flags.server),
            Self::Broker(flags) => Some(&flags.server),
            Self::Bookie(flags) => Some(&flags.server),
            _ => None,
        }
    }
}

impl Sources {
    /// Where the flag with this field name got its value.
    pub(crate) fn of(&self, field: &str) -> Source {
        match self.0.value_source(field) {
            Some(ValueSource::CommandLine) => Source::Flag(format!("--{}", field.replace('_', "-"))),
            Some(ValueSource::EnvVariable) => Source::Environment(variable(field)),
            _ => Source::Default,
        }
    }

    /// The setting that a flag is short for, if the flag was given.
    pub(crate) fn setting(&self, field: &str, value: &Option<String>, key: &str) -> Option<Given> {
        value.as_ref().map(|value| Given::new(key, value, self.of(field)))
    }
}
