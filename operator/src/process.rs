//! The life of the process. Losing the lease ends it, which is the one sure way to end all its work.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use daybook_service::{Health, ListenError, Parts, Probes, RunError};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::arguments::{Arguments, LogFormat, Verb};
use crate::control::{Context, Defaults};
use crate::election::Candidate;
use crate::pki::Lifetimes;
use crate::{metrics, reconcilers, resources, yaml};

/// The work is waiting for other servers. A thread for each core of a large node would only cost memory.
const THREADS: usize = 2;

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("cannot find Kubernetes: {0}. Run the operator in a pod, or set KUBECONFIG")]
    Kubernetes(#[from] kube::Error),
}

/// The exit code is 0 after a clean stop, 1 on a failure or a lost lease, and 2 for a bad flag.
pub fn main() -> ExitCode {
    daybook_service::exit_on_panic();
    let arguments = Arguments::parse();
    let lifetimes = arguments.lifetimes().unwrap_or_else(|error| error.exit());
    start_logging(&arguments);
    let outcome = match arguments.verb {
        Some(Verb::Crds) => print_crds().map_err(|error| format!("cannot print the CRDs: {error}")),
        None => {
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(THREADS).enable_all().build();
            let runtime = runtime.expect("a process can start its first threads");
            let outcome = runtime.block_on(operate(arguments, lifetimes));
            // A look-up of a name may still be blocking a thread.
            runtime.shutdown_background();
            outcome.map_err(|error| error.to_string())
        }
    };
    outcome.inspect_err(|error| tracing::error!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn print_crds() -> io::Result<()> {
    let text: String = resources::definitions().iter().map(yaml::document).collect();
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

async fn operate(arguments: Arguments, lifetimes: Lifetimes) -> Result<(), RunError<StartError>> {
    let health = Health::default();
    let stop = daybook_service::stop_signal().expect("a process can handle its signals");
    let start = async |parts: &mut Parts| {
        metrics::register();
        let probes = Probes::start(daybook_service::listen(&arguments.http, "--http").await?, &health);
        let address = probes.address();
        parts.push("the HTTP server", async move { drop(probes) });

        let client = Client::try_default().await?;
        let defaults = Defaults {
            image: arguments.image,
            etcd_image: arguments.etcd_image,
            image_pull_secrets: arguments.image_pull_secret,
            lifetimes,
        };
        let context = Arc::new(Context::new(client, defaults, arguments.watch_namespace));
        let published = daybook_service::metrics::publish(metrics::Resources(context.clone()));
        parts.push("the metrics of resources", async move { drop(published) });
        let stopping = CancellationToken::new();
        let task = tokio::spawn(campaign(context, health.clone(), stopping.clone()));
        parts.push("the reconcilers", async move {
            stopping.cancel();
            task.await.expect("a panic ends the process");
        });
        Ok(address)
    };
    // A standby is ready too, or a rolling update of the operator would wait for ever.
    daybook_service::run(&health, stop, start, |http| tracing::info!(%http, "ready, and waiting for the lease")).await
}

async fn campaign(context: Arc<Context>, health: Health, stopping: CancellationToken) {
    let mut candidate = Candidate::new(context.client.clone(), identity());
    let work = async {
        metrics::LEADER.set(1);
        context.watch_during(reconcilers(context.clone())).await
    };
    let outcome = stopping.run_until_cancelled(candidate.lead(work)).await;
    metrics::LEADER.set(0);
    match outcome {
        None => candidate.resign().await,
        Some(Ok(())) => health.fail("a reconciler", "it ended"),
        Some(Err(lost)) => health.fail("leadership", lost),
    }
}

/// The name of the pod, and the time, which tells apart two operators on one host.
fn identity() -> String {
    format!("{}_{:x}", rustix::system::uname().nodename().to_string_lossy(), Timestamp::now().as_nanosecond())
}

fn start_logging(arguments: &Arguments) {
    // A closed stderr is no reason to stop, and reporting it there would panic.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match arguments.log_format {
        LogFormat::Text => lines.with_target(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // The errors of libraries reach us as values, and are logged where they are handled.
    let libraries = (arguments.log_level >= Level::DEBUG).then_some(Level::INFO);
    let targets = Targets::new().with_target("daybook", arguments.log_level).with_default(libraries);
    tracing_subscriber::registry().with(lines).with(targets).init();
}
