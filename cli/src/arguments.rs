//! The command line.
//!
//! A server's flags can also come from the environment: `--data-dir` is `DAYBOOK_DATA_DIR`. Other verbs run in the
//! servers' pods, and in shells with old exports. So they take from it only how to connect: never what to do, and never
//! `--yes`.

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use clap_complete::Shell;
use daybook_settings::{Errors, Given, Source, Table, Values};

use crate::failure::Failure;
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
    Status(crate::client::ClientFlags),
    /// List, describe, create, alter, trim or delete topics
    Topic(crate::client::TopicFlags),
    /// Write a record for each line of the input
    Produce(crate::client::ProduceFlags),
    /// Print the records of a topic, search them, or follow them as they arrive
    Consume(crate::client::ConsumeFlags),
    /// List consumer groups, see why one is behind, move its commits, or delete it
    Group(crate::client::GroupFlags),
    /// List, describe, set or delete users: their passwords, ACLs and quotas
    User(crate::client::UserFlags),
    /// List the servers, drain or retire a bookie, or close a partition by force
    Cluster(crate::client::ClusterFlags),
    /// Back up the metadata in etcd, or restore it
    #[command(subcommand)]
    Metadata(crate::metadata::MetadataVerb),
    /// Verify the files of a stopped bookie, and say what they hold. Changes nothing
    #[command(after_help = "Examples:
  daybook inspect ./daybook-data
  daybook inspect /mnt/journal /mnt/ledgers -o json")]
    Inspect(crate::inspect::InspectFlags),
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

#[derive(Args)]
pub(crate) struct StandaloneFlags {
    /// Where the data is kept [default: ./daybook-data]
    #[arg(long, value_name = "DIR")]
    pub(crate) data_dir: Option<String>,
    /// Keep the data in a temporary directory, and delete it on exit
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) ephemeral: bool,
    /// Create this topic unless it exists. May be repeated
    #[arg(long, value_name = "NAME[:PARTITIONS]", value_delimiter = ',', value_parser = TopicFlag::parse)]
    pub(crate) topic: Vec<TopicFlag>,
    #[command(flatten)]
    pub(crate) first_user: FirstUserFlags,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

#[derive(Args)]
pub(crate) struct BrokerFlags {
    #[command(flatten)]
    pub(crate) metadata: MetadataFlags,
    /// This broker's id [default: the one last used at its address, or else the lowest free one]
    #[arg(long, value_name = "N")]
    pub(crate) id: Option<String>,
    /// Where other brokers connect [default: a free port on the host of --listen]
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) peer_listen: Option<String>,
    #[command(flatten)]
    pub(crate) first_user: FirstUserFlags,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

#[derive(Args)]
pub(crate) struct FirstUserFlags {
    /// Make the super user admin, or give it the password in this file
    #[arg(long, value_name = "FILE")]
    pub(crate) admin_password_file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct BookieFlags {
    #[command(flatten)]
    pub(crate) metadata: MetadataFlags,
    /// Where the data is kept
    #[arg(long, value_name = "DIR")]
    pub(crate) data_dir: PathBuf,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

#[derive(Args)]
pub(crate) struct HealthFlags {
    /// The server's --http or --https address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:9192")]
    pub(crate) server: String,
    #[command(flatten)]
    pub(crate) tls: crate::tls_flags::TlsFlags,
}

#[derive(Args)]
pub(crate) struct MetadataFlags {
    /// The members of etcd, such as http://127.0.0.1:2379
    #[arg(long, value_name = "URL,...", value_delimiter = ',', required = true)]
    pub(crate) metadata: Vec<String>,
    /// Where this cluster's keys lie in etcd
    #[arg(long, value_name = "PREFIX", default_value = "/daybook")]
    pub(crate) metadata_prefix: String,
    /// Wait for etcd for as long as it takes, live but not ready, rather than give up after 5 s
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) metadata_wait: bool,
    #[command(flatten)]
    pub(crate) pin: PinFlags,
}

#[derive(Args)]
pub(crate) struct PinFlags {
    /// Once this file exists it holds the cluster's id, and metadata or a backup of any other is refused
    #[arg(long, value_name = "FILE")]
    pub(crate) cluster_id_file: Option<PathBuf>,
}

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

#[derive(Clone)]
pub(crate) struct TopicFlag {
    pub(crate) name: String,
    pub(crate) partitions: Option<i32>,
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

impl MetadataFlags {
    pub(crate) fn wants_tls(&self) -> bool {
        self.metadata.iter().any(|url| url.to_ascii_lowercase().starts_with("https://"))
    }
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

impl TopicFlag {
    fn parse(text: &str) -> Result<Self, String> {
        let (name, partitions) = text.split_once(':').map_or((text, None), |(name, count)| (name, Some(count)));
        let count = |count: &str| count.parse().ok().filter(|&count| count > 0).ok_or("partitions go from 1 up");
        Ok(Self { name: name.trim().into(), partitions: partitions.map(count).transpose()? })
    }
}
