//! The command line. Every flag can also come from the environment: `--data-dir` is `DAYBOOK_DATA_DIR`.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use daybook_settings::{Errors, Given, Source, Table, Values};

/// Kafka for Kubernetes that is safe by default and dull to run.
#[derive(Parser)]
#[command(name = "daybook", version)]
pub(crate) enum Verb {
    /// Run a whole Kafka service in this one process
    Standalone(StandaloneFlags),
    /// Run a broker of a cluster: it serves Kafka's clients and holds no data
    Broker(BrokerFlags),
    /// Run a bookie of a cluster: it stores the data
    Bookie(BookieFlags),
    /// Say what is wrong with a cluster, and what to do next
    Status(crate::client::ClientFlags),
    /// List the servers, drain or retire a bookie, or close a partition by force
    Cluster(crate::client::ClusterFlags),
    /// Back up the metadata in etcd, or restore it
    #[command(subcommand)]
    Metadata(crate::metadata::MetadataVerb),
    /// Verify the files of a stopped bookie, and say what they hold. Changes nothing
    Inspect(crate::inspect::InspectFlags),
    /// Exit with 0 if a server is ready, and with 1 if not
    Health(HealthFlags),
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
    pub(crate) server: ServerFlags,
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
    /// The server's --http address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:9192")]
    pub(crate) server: String,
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
}

#[derive(Args)]
pub(crate) struct ServerFlags {
    /// Where clients connect. Port 0 picks a free one [default: 127.0.0.1:9092, or 3181 for a bookie]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(crate) listen: Option<String>,
    /// Where the probes, the metrics and the HTTP API are served [default: 127.0.0.1:9192, or 3281 for a bookie]
    #[arg(long, value_name = "HOST[:PORT]")]
    pub(crate) http: Option<String>,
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
    let mut matches = Verb::command().mut_subcommands(with_variables).get_matches();
    let verb = Verb::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    (verb, Sources(matches.remove_subcommand().expect("a verb is required").1))
}

/// What a verb acts on is no flag, and is always spelt out.
fn with_variables(verb: Command) -> Command {
    let with_variable = |flag: Arg| {
        let name = variable(flag.get_id().as_str());
        if flag.is_positional() { flag } else { flag.env(name).hide_env_values(true) }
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
