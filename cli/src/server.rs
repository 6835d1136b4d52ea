//! What the three servers share: the runtime, the HTTP API, and the line that says "ready".

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::num::NonZero;

use axum::Router;
use daybook_admin::serve::Api;
use daybook_server::settings::Machine;
use daybook_service::{Health, Parts};
use daybook_settings::{Address, Source, Values};

use crate::failure::Failure;
use crate::http_ports::HttpPorts;

pub(crate) struct Server {
    role: &'static str,
    ports: HttpPorts,
    threads: usize,
    pub(crate) api: Api,
}

/// What a server's parts offer once they have started.
pub(crate) struct Started {
    /// The `NAME=VALUE` words of the ready line.
    pub(crate) announcement: String,
    pub(crate) routes: Router,
}

impl Server {
    /// It follows the last check of the arguments, so it logs what those had to say.
    pub(crate) fn new(role: &'static str, ports: HttpPorts, values: &Values, threads: usize) -> Self {
        for warning in values.warnings() {
            tracing::warn!("{warning}");
        }
        Self { role, ports, threads, api: Api::default() }
    }

    /// Serves until it is told to stop.
    pub(crate) fn run(
        self,
        start: impl AsyncFnOnce(&mut Parts, &Health) -> Result<Started, Failure>,
    ) -> Result<(), Failure> {
        daybook_service::raise_open_files_limit();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(self.threads).enable_all().build().map_err(Failure::failed)?;
        let health = Health::default();
        let start = async |parts: &mut Parts| {
            // First, so that a long recovery is seen to be alive.
            let api = self.api;
            let ports = self.ports.open(&api, parts, &health).await?;
            let Started { announcement, routes } = start(parts, &health).await?;
            api.open(routes);
            parts.push("the HTTP API", async move { api.close() });
            Ok::<_, Failure>(format!("{announcement} {ports}"))
        };
        let ready = |addresses: String| {
            tracing::info!(version = env!("CARGO_PKG_VERSION"), "ready: {addresses}");
            // Nobody need be reading.
            let _ = writeln!(std::io::stdout(), "daybook {} ready: {addresses}", self.role);
        };
        let outcome = runtime.block_on(async {
            let stop = daybook_service::stop_signal().map_err(Failure::failed)?;
            daybook_service::run(&health, stop, start, ready).await.map_err(|error| match error {
                daybook_service::RunError::Start(failure) => failure,
                other => Failure::failed(other),
            })
        });
        // A thread that is stuck on a disk must not hold up the exit.
        runtime.shutdown_background();
        outcome.inspect(|()| tracing::info!("stopped"))
    }
}

/// Reads a flag that holds an address, if it was given.
pub(crate) fn address(source: Source, text: &Option<String>, default_port: u16) -> Result<Option<Address>, Failure> {
    let parse = |text: &String| {
        Address::parse(text, default_port).map_err(|why| Failure::Usage(format!("{source} cannot be {text:?}: {why}")))
    };
    text.as_ref().map(parse).transpose()
}

pub(crate) fn machine() -> Machine {
    Machine {
        cores: std::thread::available_parallelism().map_or(1, NonZero::get),
        memory_limit: daybook_service::memory_limit(),
        host_name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
    }
}

/// A generator with a seed from the operating system, which is where the standard hasher gets its keys.
pub(crate) fn random() -> fastrand::Rng {
    fastrand::Rng::with_seed(RandomState::new().hash_one(()))
}
