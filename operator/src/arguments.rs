//! The command line. Every flag is also a `DAYBOOK_*` variable.

use std::ops::RangeInclusive;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use k8s_openapi::jiff::SignedDuration;
use tracing::Level;

use crate::pki::Lifetimes;

const DEFAULT_IMAGE: &str = concat!("localhost/daybook:", env!("CARGO_PKG_VERSION"));
const DEFAULT_ETCD_IMAGE: &str = "gcr.io/etcd-development/etcd:v3.6.16";
/// In seconds. The kubelet needs a few to bring a file to a pod.
const PERIODS: RangeInclusive<u64> = 5..=36_500 * 24 * 3600;

/// Runs Daybook on Kubernetes, as its Bookie, Broker, Topic and User resources ask.
#[derive(Parser)]
#[command(name = "daybook-operator", version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) verb: Option<Verb>,
    /// The image of brokers and bookies whose resource names none
    #[arg(long, env = "DAYBOOK_IMAGE", default_value = DEFAULT_IMAGE)]
    pub(crate) image: String,
    /// The image of etcd
    #[arg(long, env = "DAYBOOK_ETCD_IMAGE", value_name = "IMAGE", default_value = DEFAULT_ETCD_IMAGE)]
    pub(crate) etcd_image: String,
    /// A Secret, in each pod's own namespace, with which to pull its image. May be repeated
    #[arg(long, env = "DAYBOOK_IMAGE_PULL_SECRET", value_name = "NAME", value_delimiter = ',', value_parser = name)]
    pub(crate) image_pull_secret: Vec<String>,
    /// A namespace to watch, which needs only a Role there. May be repeated. Without it, all are watched
    #[arg(long, env = "DAYBOOK_WATCH_NAMESPACE", value_name = "NAME", value_delimiter = ',', value_parser = name)]
    pub(crate) watch_namespace: Vec<String>,
    /// How long a certificate lasts. It is renewed after two thirds of that
    #[arg(long, env = "DAYBOOK_CERTIFICATE_LIFETIME", value_name = "TIME", default_value = "365d", value_parser = period)]
    certificate_lifetime: SignedDuration,
    /// How long a CA lasts. Its change begins after two thirds of that
    #[arg(long, env = "DAYBOOK_CA_LIFETIME", value_name = "TIME", default_value = "3650d", value_parser = period)]
    ca_lifetime: SignedDuration,
    /// How long applications have to take up each of the two steps of a change of CA
    #[arg(long, env = "DAYBOOK_CA_OVERLAP", value_name = "TIME", default_value = "30d", value_parser = period)]
    ca_overlap: SignedDuration,
    /// Where probes and metrics are served
    #[arg(long, env = "DAYBOOK_HTTP", value_name = "HOST:PORT", default_value = "0.0.0.0:8080")]
    pub(crate) http: String,
    /// error, warn, info, debug or trace
    #[arg(long, env = "DAYBOOK_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub(crate) log_level: Level,
    /// With json, each line is an object
    #[arg(long, env = "DAYBOOK_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
}

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Print the CustomResourceDefinitions
    Crds,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl Arguments {
    pub(crate) fn lifetimes(&self) -> Result<Lifetimes, clap::Error> {
        if self.ca_overlap * 6 > self.ca_lifetime {
            let why = "two steps of --ca-overlap must fit in the last third of --ca-lifetime";
            return Err(Self::command().error(ErrorKind::ArgumentConflict, why));
        }
        Ok(Lifetimes { certificate: self.certificate_lifetime, ca: self.ca_lifetime, overlap: self.ca_overlap })
    }
}

fn period(text: &str) -> Result<SignedDuration, &'static str> {
    let seconds =
        humantime::parse_duration(text).ok().as_ref().map(Duration::as_secs).filter(|it| PERIODS.contains(it));
    seconds.map(|it| SignedDuration::from_secs(it.cast_signed())).ok_or("give a time from 5s to 36500d, such as 90d")
}

fn name(text: &str) -> Result<String, &'static str> {
    let fits = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    if text.is_empty() || !text.bytes().all(fits) {
        return Err("give a Kubernetes name, of lower-case letters, digits, hyphens and dots");
    }
    Ok(text.into())
}
