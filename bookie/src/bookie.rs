//! Starting and stopping a bookie's parts.

use std::sync::Arc;

use daybook_ledger::BookieId;
use daybook_ledger::registry::Registration;
use daybook_metadata::{ClusterId, SharedStore};
use daybook_service::{Health, ListenError};
use daybook_settings::Address;
use daybook_transport::SharedTransport;
use tokio::task::JoinSet;

use crate::admission::Admission;
use crate::auditor::Auditor;
use crate::config::Config;
use crate::departure::Departure;
use crate::disk::{SharedDisk, offload};
use crate::error::StartError;
use crate::follower::RecordFollower;
use crate::identity::{Claim, Rejoin, Survey};
use crate::journal::{Journal, Resumed};
use crate::monitor::Monitor;
use crate::peers::Peers;
use crate::repair::{Copies, Repair};
use crate::server::{Reads, Server};
use crate::storage::{Inventory, Storage};
use crate::witness::Witness;
use crate::{metrics, registration, web};

/// A running bookie. Dropping it is as good as a crash: nothing acknowledged is lost, and nothing else is finished.
pub struct Bookie {
    routes: axum::Router,
    id: BookieId,
    address: String,
    tasks: JoinSet<()>,
    admission: Arc<Admission>,
    reads: Arc<Reads>,
    journals: Vec<Journal>,
    storage: Arc<Storage>,
    store: SharedStore,
    departure: Departure,
}

/// All that is on the disks, durable and ready to be served.
struct Recovered {
    id: BookieId,
    former: Vec<BookieId>,
    storage: Arc<Storage>,
    journals: Vec<Resumed>,
}

impl Bookie {
    /// Returns once the bookie is registered and serving. It needs the metadata store to start, and not to go on.
    /// Ids come from `random`, so outside a simulation that must be seeded by the operating system.
    pub async fn start(
        config: Config,
        disk: SharedDisk,
        store: SharedStore,
        transport: SharedTransport,
        health: &Health,
        mut random: fastrand::Rng,
    ) -> Result<Self, StartError> {
        metrics::register();
        let config = Arc::new(config);
        let (its_disk, its_config) = (disk.clone(), config.clone());
        let mut survey = offload(&*disk, move || Survey::take(&*its_disk, &its_config)).await?;
        let unbound = |cause| ListenError { address: config.listen.clone(), setting: "--listen", cause };
        let listener = transport.listen(&config.listen).await.map_err(unbound)?;
        let cluster = survey.cluster(&*store, &mut random).await?;
        survey.ask_registry(&*store).await?;

        let (its_disk, its_config, its_random) = (disk.clone(), config.clone(), random.fork());
        let Recovered { id, former, storage, journals } =
            offload(&*disk, move || recover(survey, &its_disk, &its_config, cluster, its_random)).await?;

        let address = listener.address();
        let port = Address::parse(&address, 0).map_or(0, |bound| bound.port);
        let advertised = config.advertise.as_ref().map_or_else(|| address.clone(), |to| to.or_port(port).to_string());
        let registration =
            Registration { id, address: advertised, zone: config.zone.clone(), service: Default::default() };
        registration::register(&*store, &registration).await?;

        let shelves: Arc<[_]> = journals.iter().map(|journal| journal.shelf.clone()).collect();
        let witness = Witness::new(id, cluster, store, shelves.clone());
        let store = witness.guarded_store();
        let started = journals.into_iter().map(|journal| journal.start(&config, &*disk, health, &mut random));
        let (journals, queues) = started.collect::<Result<_, _>>()?;
        let admission = Arc::new(Admission::new(&shelves, queues, config.queue_bytes));
        let reads = Arc::new(Reads::new(disk.clone(), shelves.clone(), config.read_bytes));
        let departure = Departure::default();
        let server = Server {
            cluster,
            id,
            admission: admission.clone(),
            reads: reads.clone(),
            storage: storage.clone(),
            departure: departure.clone(),
        };
        let mut tasks = JoinSet::new();
        tasks.spawn(server.run(listener));
        tasks.spawn(witness.clone().run(health.clone()));
        tasks.spawn(Monitor::new(disk.clone(), storage.clone(), shelves.clone(), &config).run(health.clone()));
        tasks.spawn(registration::keep(store.clone(), cluster, registration, health.clone()));
        tasks.spawn(Rejoin::new(id, former, disk.clone(), store.clone(), admission.clone(), storage.clone()).run());
        let peers = Arc::new(Peers::new(config.zone.clone(), store.clone(), transport, cluster, random.fork()));
        let routes = web::routes(cluster, id, storage.clone(), store.clone(), peers.clone());
        let copies = Copies { storage: storage.clone(), shelves: shelves.clone(), admission: admission.clone() };
        let repair = Arc::new(Repair::new(id, copies));
        tasks.spawn(repair.clone().run(store.clone(), peers.clone(), config.repair_bytes_per_second));
        tasks.spawn(RecordFollower::new(id, store.clone(), admission.clone(), repair, witness).run());
        tasks.spawn(Auditor { me: id, cluster, store: store.clone(), peers, lost_delay: config.lost_delay }.run());
        tracing::info!(%id, %cluster, address, "the bookie is serving");
        Ok(Self { routes, id, address, tasks, admission, reads, journals, storage, store, departure })
    }

    pub fn id(&self) -> BookieId {
        self.id
    }

    /// Where it listens, with the port that was picked.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Its part of the HTTP API, with paths relative to `/api/v1`.
    pub fn routes(&self) -> axum::Router {
        self.routes.clone()
    }

    /// Tells writers that it is about to stop, and serves on while they move to other bookies, for 10 s at most.
    pub async fn leave(&self) {
        self.departure.announce_and_wait(&*self.store).await;
    }

    /// Closes the connections, syncs what has been accepted, and unlocks the directories.
    pub async fn stop(mut self) {
        self.tasks.shutdown().await;
        self.admission.close();
        for journal in self.journals {
            journal.stop().await;
        }
        self.reads.drain().await;
        self.storage.directories.unlock();
    }
}

fn recover(
    survey: Survey,
    disk: &SharedDisk,
    config: &Config,
    cluster: ClusterId,
    mut random: fastrand::Rng,
) -> Result<Recovered, StartError> {
    let Claim { id, former, directories, journals } = survey.claim(disk, config, cluster, &mut random)?;
    let storage = Storage::new(directories, config.index_cache_bytes);
    let directories = &storage.directories;
    let mut inventory = Inventory::take(directories)?;
    let resumed = journals.into_iter().zip(&directories.journals);
    let resumed = resumed.map(|(journal, directory)| journal.resume(directory, &storage, &mut inventory, config));
    let journals = resumed.collect::<Result<_, _>>()?;
    inventory.tidy(directories)?;
    directories.measure();
    Ok(Recovered { id, former, storage, journals })
}
